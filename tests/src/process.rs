//! Finds the processes of a test environment by their variables, even after they are reparented.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

/// A snapshot of one process, read from `/proc`.
#[derive(Clone, Debug)]
pub struct ProcessInfo {
    pub pid: u32,
    pub parent_pid: u32,
    /// The kernel's short process name, such as `sa-launch` or `sleep`.
    pub name: String,
    /// The arguments, joined by spaces.
    pub command_line: String,
    /// The value of `SA_RUN_ID` when the process started.
    pub run_id: Option<String>,
}

/// Sends `signal` to `pid`. A process that has already exited is not an error.
pub fn send_signal(pid: u32, signal: Signal) {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).expect("`pid` is a positive i32");
    let _ = kill_process(pid, signal);
}

/// Returns the live processes whose `SA_HOME` or `HOME` is inside `root_directory`.
pub(crate) fn list_processes_in(root_directory: &Path) -> Vec<ProcessInfo> {
    let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
    let mut processes = Vec::new();
    for entry in entries.flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse()
            && let Some(process) = read_process(pid, root_directory)
        {
            processes.push(process);
        }
    }
    processes
}

/// Returns `None` if `pid` has exited, or if its home directories are outside `root_directory`.
fn read_process(pid: u32, root_directory: &Path) -> Option<ProcessInfo> {
    let environ = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut homes =
        ["SA_HOME", "HOME"].into_iter().filter_map(|name| find_variable(&environ, name));
    if !homes.any(|home| Path::new(home).starts_with(root_directory)) {
        return None;
    }

    let status = read_proc_file(pid, "status")?;
    let command_line = read_proc_file(pid, "cmdline")?.replace('\0', " ");
    Some(ProcessInfo {
        pid,
        parent_pid: find_status_field(&status, "PPid:")?.parse().ok()?,
        name: find_status_field(&status, "Name:")?.to_owned(),
        command_line: command_line.trim_end().to_owned(),
        run_id: find_variable(&environ, "SA_RUN_ID").map(|id| id.to_string_lossy().into_owned()),
    })
}

fn read_proc_file(pid: u32, file_name: &str) -> Option<String> {
    fs::read(format!("/proc/{pid}/{file_name}")).ok().map(String::from_utf8_lossy_owned)
}

fn find_variable<'a>(environ: &'a [u8], name: &str) -> Option<&'a OsStr> {
    environ
        .split(|&byte| byte == 0)
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
        .map(OsStr::from_bytes)
}

fn find_status_field<'a>(status: &'a str, label: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(label)).map(str::trim)
}
