//! Portable replacements for the items of `linux/`, which documents them.
//!
//! Without a subreaper or `/proc`, two kinds of process cannot be found: one that has left both its session and
//! its parent, and the orphaned processes of a lost run.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Pid;

use crate::file_watch::{WatchEvents, WatchId, WatchKind};
use crate::process_info::{PipeId, ProcessEnvironment, ProcessInfo};

pub(crate) const SUPPORTS_SUBREAPER: bool = false;

pub(crate) fn mark_as_supervisor() {}

pub(crate) fn add_shared_marker() {}

pub(crate) fn remove_shared_marker(_pid: Pid) {}

pub(crate) fn request_signal_on_parent_death() -> io::Result<()> {
    Ok(())
}

pub fn become_subreaper() {}

pub fn read_landlock_abi() -> i32 {
    0
}

pub(crate) fn apply_restrictions(
    _landlock_ruleset: BorrowedFd,
    _seccomp_filter: &[u64],
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn count_threads() -> Option<u64> {
    None
}

pub(crate) fn close_range(first_fd: RawFd, last_fd: RawFd) {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open_fds: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open_fds.into_iter().filter(|fd| (first_fd..=last_fd).contains(fd)) {
        // SAFETY: the caller is a newly forked child, which never uses or drops the owner of this descriptor.
        unsafe { libc::close(fd) };
    }
}

pub(crate) fn list_processes() -> Vec<ProcessInfo> {
    // `CommandSpec` depends on this module, so it cannot be used here.
    #[allow(clippy::disallowed_methods)]
    let mut command = Command::new("ps");
    command.args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "comm="]);
    let Ok(ps) = command.stdout(Stdio::piped()).spawn() else { return Vec::new() };
    let ps_pid = Pid::from_child(&ps);

    let stdout = ps.wait_with_output().map_or_default(|output| output.stdout);
    let listing = String::from_utf8_lossy_owned(stdout);
    listing.lines().filter_map(parse_process).filter(|process| process.pid != ps_pid).collect()
}

/// Returns `None` if `line` is malformed or describes a zombie.
fn parse_process(line: &str) -> Option<ProcessInfo> {
    let mut fields = line.split_whitespace();
    let pid = Pid::from_raw(fields.next()?.parse().ok()?)?;
    let parent_pid = Pid::from_raw(fields.next()?.parse().ok()?);
    let state = fields.next()?;
    if state.starts_with('Z') {
        return None;
    }

    // SAFETY: `getsid` has no preconditions. rustix's wrapper cannot return 0, which means no session.
    let session_leader = Pid::from_raw(unsafe { libc::getsid(pid.as_raw_pid()) }.max(0));
    Some(ProcessInfo {
        pid,
        // Each supervisor leads a session, so an orphan's session identifies its supervisor.
        parent_pid: if parent_pid == Some(Pid::INIT) { session_leader } else { parent_pid },
        group_id: None,
        is_supervisor: session_leader == Some(pid) && line.ends_with("sa-launch"),
        is_suspended: state.starts_with('T'),
    })
}

pub(crate) fn can_list_children() -> bool {
    false
}

pub(crate) fn list_children(_pid: Pid) -> Vec<ProcessInfo> {
    Vec::new()
}

pub(crate) fn read_environment(_pid: Pid) -> ProcessEnvironment {
    ProcessEnvironment { entries: Vec::new() }
}

pub(crate) fn is_marked_as_shared(_pid: Pid) -> bool {
    false
}

pub(crate) fn read_written_bytes(_pid: Pid) -> u64 {
    0
}

pub(crate) fn read_working_directory(_pid: Pid) -> Option<PathBuf> {
    None
}

pub(crate) fn find_process(_pid: Pid) -> Option<ProcessInfo> {
    None
}

pub(crate) fn read_process_name(_pid: Pid) -> Option<String> {
    None
}

pub(crate) fn read_stdin_metadata(_pid: Pid) -> Option<fs::Metadata> {
    None
}

pub(crate) fn find_stdin_pipe(_pid: Pid) -> Option<PipeId> {
    None
}

pub(crate) fn list_written_pipes(_pid: Pid) -> Vec<PipeId> {
    Vec::new()
}

pub(crate) fn has_any_open(_pid: Pid, _paths: &[PathBuf]) -> bool {
    false
}

pub fn create_fifo(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a valid C string.
    if unsafe { libc::mkfifo(path.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

pub fn reserve_space(_file: &File, _length: u64) -> io::Result<()> {
    Ok(())
}

pub fn release_free_memory() {}

pub struct FileWatcher;

impl FileWatcher {
    pub fn open_instance() -> Self {
        Self
    }

    pub fn add_watch(&self, _path: &Path, _kind: WatchKind) -> Option<WatchId> {
        None
    }

    pub fn remove_watch(&self, _watch_id: WatchId) {}

    pub fn get_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    pub fn drain_events(&self) -> WatchEvents {
        WatchEvents::default()
    }
}
