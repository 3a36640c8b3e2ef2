//! The operations that need Linux. `posix.rs` has the same items for other systems.

mod file_watcher;
pub mod namespaces;
mod procfs;
mod restrictions;
pub mod seccomp;

use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, FallocateFlags, Mode};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit, setrlimit};

pub use self::file_watcher::FileWatcher;
use self::procfs::SUPERVISOR_NAME;
pub(crate) use self::procfs::{
    can_list_children, find_process, find_stdin_pipe, has_any_open, is_marked_as_shared,
    list_children, list_processes, list_written_pipes, read_environment, read_process_name,
    read_stdin_metadata, read_working_directory, read_written_bytes,
};
pub(crate) use self::restrictions::apply_restrictions;
pub use self::restrictions::read_landlock_abi;
use crate::ownership::SHARED_PROCESS_LOCK_LIMIT;

pub(crate) const SUPPORTS_SUBREAPER: bool = true;

/// The index of `num_threads` among the fields that follow the name in `/proc/PID/stat`.
const THREAD_COUNT_FIELD_INDEX: usize = 17;

pub(crate) fn mark_as_supervisor() {
    // SAFETY: the name is a valid C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, SUPERVISOR_NAME.as_ptr()) };
}

/// Marks this process and its future descendants as [shared](crate::ownership). This is async-signal-safe.
pub(crate) fn add_shared_marker() {
    let limit = Rlimit { current: Some(SHARED_PROCESS_LOCK_LIMIT), ..getrlimit(Resource::Locks) };
    // Under a lower hard limit, the processes are terminated with the run.
    let _ = setrlimit(Resource::Locks, limit);
}

/// Raises the limit of `pid` to the hard limit, which it has inherited from this process or shares with it.
pub(crate) fn remove_shared_marker(pid: Pid) {
    let limit = getrlimit(Resource::Locks);
    let _ = prlimit(Some(pid), Resource::Locks, Rlimit { current: limit.maximum, ..limit });
}

pub(crate) fn request_signal_on_parent_death() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// Makes this process the parent of its orphaned descendants, so that it finds them after `setsid` or `nohup`.
pub fn become_subreaper() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Returns the number of threads in this process, or `None` if `/proc` does not report it.
pub(crate) fn count_threads() -> Option<u64> {
    // The directory has one link for each thread, plus two.
    let task_count = fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)?;
    if task_count <= 1 {
        return Some(task_count);
    }

    // Under qemu-user, `task_count` includes the emulator's own threads. The slower `stat` excludes them.
    parse_thread_count(&String::from_utf8_lossy_owned(fs::read("/proc/self/stat").ok()?))
}

/// Returns `None` if `stat` is malformed or reports 0 threads, as older versions of qemu-user do.
fn parse_thread_count(stat: &str) -> Option<u64> {
    let (_, after_name) = stat.rsplit_once(") ")?;
    let thread_count = after_name.split(' ').nth(THREAD_COUNT_FIELD_INDEX)?.parse().ok()?;
    (thread_count > 0).then_some(thread_count)
}

/// Closes the descriptors from `first_fd` to `last_fd` inclusive. Only for a newly forked child.
pub(crate) fn close_range(first_fd: RawFd, last_fd: RawFd) {
    // SAFETY: the child never uses or drops the values that own these descriptors.
    if unsafe { libc::syscall(libc::SYS_close_range, first_fd, last_fd, 0) } == 0 {
        return;
    }

    // The call is unavailable before Linux 5.9, and under old seccomp profiles.
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open_fds: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open_fds.into_iter().filter(|fd| (first_fd..=last_fd).contains(fd)) {
        // SAFETY: as for `close_range`.
        unsafe { libc::close(fd) };
    }
}

/// Creates a FIFO that only its owner can open.
pub fn create_fifo(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?)
}

/// Allocates blocks for the first `length` bytes of `file`, so that appends up to there succeed on a full disk.
pub fn reserve_space(file: &File, length: u64) -> io::Result<()> {
    match rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, length) {
        Ok(()) | Err(rustix::io::Errno::OPNOTSUPP) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Returns the allocator's free pages to the kernel. Useful before a long wait or many forks.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn parse_thread_count_returns_none_when_emulator_reports_zero() {
        let kernel_stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 3 0 328957 5754880";
        assert_eq!(parse_thread_count(kernel_stat), Some(3));

        let qemu_stat = "26761 (cat) 0 23125 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 328957 0";
        assert_eq!(parse_thread_count(qemu_stat), None);
    }

    #[test]
    fn count_threads_includes_spawned_thread() {
        let thread_count = thread::spawn(count_threads).join().unwrap();
        assert!(thread_count >= Some(2), "{thread_count:?}");
    }
}
