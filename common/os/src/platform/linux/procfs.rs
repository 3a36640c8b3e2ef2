//! Reads the state of other processes from `/proc`. A process that has exited reads as empty.

use std::ffi::CStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use rustix::process::Pid;

use crate::ownership::SHARED_PROCESS_LOCK_LIMIT;
use crate::process_info::{PipeId, ProcessEnvironment, ProcessInfo};

/// The process name that distinguishes a supervisor from an orphaned process. `ps -o comm` shows it.
pub(super) const SUPERVISOR_NAME: &CStr = c"sa-supervisor";

pub(crate) fn list_processes() -> Vec<ProcessInfo> {
    list_entries("/proc").filter_map(|entry| read_process(entry.file_name().to_str()?)).collect()
}

/// Whether [`list_children`] works. It needs a kernel that was built with `CONFIG_PROC_CHILDREN`.
pub(crate) fn can_list_children() -> bool {
    Path::new("/proc/thread-self/children").exists()
}

pub(crate) fn list_children(pid: Pid) -> Vec<ProcessInfo> {
    let mut children = Vec::new();
    for thread in list_entries(&format!("/proc/{pid}/task")) {
        let child_pids = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(child_pids.split_whitespace().filter_map(read_process));
    }
    children
}

pub(crate) fn find_process(pid: Pid) -> Option<ProcessInfo> {
    read_process(&pid.to_string())
}

pub(crate) fn read_process_name(pid: Pid) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim_end().to_owned())
}

/// Returns `None` if the entry `file_name` of `/proc` is not a process, or is a zombie.
fn read_process(file_name: &str) -> Option<ProcessInfo> {
    let pid = parse_pid(file_name)?;
    let stat = String::from_utf8_lossy_owned(fs::read(format!("/proc/{pid}/stat")).ok()?);
    // The format is `PID (NAME) STATE PARENT_PID GROUP_ID …`, and NAME may contain parentheses.
    let (name, after_name) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = after_name.split(' ');
    let state = fields.next()?;
    if state == "Z" {
        return None;
    }
    Some(ProcessInfo {
        pid,
        parent_pid: parse_pid(fields.next()?),
        group_id: parse_pid(fields.next()?),
        is_supervisor: name.as_bytes() == SUPERVISOR_NAME.to_bytes(),
        is_suspended: state == "T",
    })
}

/// Returns `None` for 0 and for -1, which `stat` has for the group of a process that is being reaped.
fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse::<i32>().ok()?.max(0))
}

pub(crate) fn read_environment(pid: Pid) -> ProcessEnvironment {
    ProcessEnvironment { entries: fs::read(format!("/proc/{pid}/environ")).unwrap_or_default() }
}

pub(crate) fn is_marked_as_shared(pid: Pid) -> bool {
    read_number(&format!("/proc/{pid}/limits"), "Max file locks") == Some(SHARED_PROCESS_LOCK_LIMIT)
}

/// Returns the number of bytes that `pid` and its reaped children have passed to write(2) and the like.
pub(crate) fn read_written_bytes(pid: Pid) -> u64 {
    read_number(&format!("/proc/{pid}/io"), "wchar:").unwrap_or(0)
}

pub(crate) fn read_working_directory(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub(crate) fn has_any_open(pid: Pid, paths: &[PathBuf]) -> bool {
    let get_file_id =
        |path: &PathBuf| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let open_file_ids: Vec<_> = list_entries(&format!("/proc/{pid}/fd"))
        .filter_map(|entry| get_file_id(&entry.path()))
        .collect();
    paths.iter().filter_map(get_file_id).any(|file_id| open_file_ids.contains(&file_id))
}

pub(crate) fn read_stdin_metadata(pid: Pid) -> Option<fs::Metadata> {
    fs::metadata(format!("/proc/{pid}/fd/0")).ok()
}

pub(crate) fn find_stdin_pipe(pid: Pid) -> Option<PipeId> {
    read_pipe_id(Path::new(&format!("/proc/{pid}/fd/0")))
}

/// Returns the pipes whose write end `pid` has open.
pub(crate) fn list_written_pipes(pid: Pid) -> Vec<PipeId> {
    let mut pipes = Vec::new();
    for entry in list_entries(&format!("/proc/{pid}/fd")) {
        // The permissions of the link itself are the access mode of the descriptor.
        if entry.metadata().is_ok_and(|metadata| metadata.mode() & Mode::WUSR.bits() != 0) {
            pipes.extend(read_pipe_id(&entry.path()));
        }
    }
    pipes
}

fn read_pipe_id(fd_link: &Path) -> Option<PipeId> {
    let target = fs::read_link(fd_link).ok()?;
    target.to_str()?.strip_circumfix("pipe:[", "]")?.parse().ok().map(PipeId)
}

/// Returns the first field after `label`, which starts a line of the file at `path`.
fn read_number(path: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

fn list_entries(directory: &str) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}
