//! What the system reports about another process.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::process::Pid;

/// A process that is not a zombie.
#[derive(Clone, Copy)]
pub(crate) struct ProcessInfo {
    pub pid: Pid,
    pub parent_pid: Option<Pid>,
    pub group_id: Option<Pid>,
    /// A supervisor and its descendants belong to a separate run.
    pub is_supervisor: bool,
    pub is_suspended: bool,
}

/// The inode number of a pipe, which is the same for both of its ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PipeId(pub u64);

/// The environment that another process was started with.
pub struct ProcessEnvironment {
    /// `NAME=value` entries, each terminated by NUL.
    pub(crate) entries: Vec<u8>,
}

impl ProcessEnvironment {
    pub fn get_variable(&self, name: &str) -> Option<&OsStr> {
        let mut entries = self.entries.split(|&byte| byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.map(OsStr::from_bytes)
    }
}
