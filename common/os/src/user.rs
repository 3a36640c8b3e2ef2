//! The user that this process runs as.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Returns the effective uid, which owns the files that this process creates.
pub fn get_user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Returns the user's home directory from `/etc/passwd`. `getpwuid` would load NSS modules for a uid that is not
/// in that file, which crashes a static binary.
pub(crate) fn read_account_home() -> Option<PathBuf> {
    find_account_home(&std::fs::read("/etc/passwd").ok()?, get_user_id())
}

fn find_account_home(passwd: &[u8], user_id: u32) -> Option<PathBuf> {
    let user_id = user_id.to_string();
    for line in passwd.split(|&byte| byte == b'\n') {
        let fields: Vec<&[u8]> = line.split(|&byte| byte == b':').collect();
        if let [_name, _password, account_id, _group_id, _comment, home, ..] = fields[..]
            && account_id == user_id.as_bytes()
        {
            return Some(OsStr::from_bytes(home).into());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn account_home_is_found_by_user_id_and_not_by_group_id() {
        let passwd = b"malformed\nfirst:x:10:7:J\xf6rg:/home/first:/bin/sh\nsecond:x:7:8::/srv:\n";
        assert_eq!(find_account_home(passwd, 7), Some("/srv".into()));
        assert_eq!(find_account_home(passwd, 10), Some("/home/first".into()));
        assert_eq!(find_account_home(passwd, 8), None);
    }
}
