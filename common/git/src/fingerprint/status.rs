//! Parses the listings from which a checkout's fingerprint is computed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Each option overrides a setting that could hide a change or slow the command.
pub(super) const STATUS_ARGUMENTS: [&str; 7] = [
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignore-submodules=none",
];
pub(super) const INDEX_FLAG_ARGUMENTS: [&str; 2] = ["-v", "-z"];

#[derive(Default)]
pub(super) struct CheckoutStatus<'a> {
    /// A commit id, or `(initial)` before the first commit.
    pub head: String,
    /// The changed, unmerged and untracked paths.
    pub paths: Vec<&'a Path>,
}

pub(super) fn parse_status(stdout: &[u8]) -> CheckoutStatus<'_> {
    let mut status = CheckoutStatus::default();
    for line in stdout.split(|&byte| byte == 0) {
        if let Some(head) = line.strip_prefix(b"# branch.oid ") {
            status.head = String::from_utf8_lossy(head).into_owned();
        }

        let field_count = match line.first() {
            Some(b'1') => 9,
            Some(b'u') => 11,
            Some(b'?') => 2,
            _ => continue,
        };
        let last_field = line.splitn(field_count, |&byte| byte == b' ').last().unwrap_or_default();
        status.paths.push(Path::new(OsStr::from_bytes(last_field)));
    }
    status
}

/// Returns the paths marked assume-unchanged or skip-worktree, whose changes `git status` omits.
pub(super) fn parse_hidden_paths(stdout: &[u8]) -> impl Iterator<Item = &Path> {
    stdout.split(|&byte| byte == 0).filter_map(|line| match line {
        [b'h' | b's' | b'S', b' ', path @ ..] => Some(Path::new(OsStr::from_bytes(path))),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_status_keeps_spaces_in_paths_of_every_entry_type() {
        let stdout = b"# branch.oid abc\0# branch.head main\0\
            1 .M N... 100644 100644 100644 a1 a1 changed file\0\
            u UU N... 100644 100644 100644 100644 a1 b2 c3 1 unmerged\0\
            ? ? new\nline\0";
        let status = parse_status(stdout);

        assert_eq!(status.head, "abc");
        assert_eq!(status.paths, ["changed file", "1 unmerged", "? new\nline"].map(Path::new));
    }
}
