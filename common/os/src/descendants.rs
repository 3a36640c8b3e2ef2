//! Lists the processes of a supervisor's run, in time proportional to their number and not to the host's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rustix::process::{Pid, getpid};

use crate::platform;
use crate::process_info::ProcessInfo;

/// The live children of each process.
pub(crate) enum ProcessTree {
    /// The kernel lists the children of a process on request.
    OnDemand,
    /// A copy of the whole process table, by parent.
    Snapshot(HashMap<Pid, Vec<ProcessInfo>>),
}

impl ProcessTree {
    pub(crate) fn from_processes(processes: &[ProcessInfo]) -> Self {
        let mut children_by_parent: HashMap<Pid, Vec<ProcessInfo>> = HashMap::new();
        for &process in processes {
            if let Some(parent_pid) = process.parent_pid {
                children_by_parent.entry(parent_pid).or_default().push(process);
            }
        }
        Self::Snapshot(children_by_parent)
    }

    fn open_current() -> Self {
        if platform::can_list_children() {
            return Self::OnDemand;
        }
        Self::from_processes(&platform::list_processes())
    }

    fn list_children(&self, pid: Pid) -> Vec<ProcessInfo> {
        match self {
            Self::OnDemand => platform::list_children(pid),
            Self::Snapshot(children_by_parent) => {
                children_by_parent.get(&pid).cloned().unwrap_or_default()
            }
        }
    }

    /// Returns the descendants of `root_pids`. It omits, with their own descendants, the supervisors of other runs
    /// and the processes that fail `should_include`.
    pub(crate) fn list_descendants(
        &self,
        root_pids: &[Pid],
        should_include: impl Fn(&ProcessInfo) -> bool,
    ) -> Vec<ProcessInfo> {
        let mut descendants = Vec::new();
        let mut visited_pids: HashSet<Pid> = root_pids.iter().copied().collect();
        let mut pending_pids = root_pids.to_vec();
        while let Some(pid) = pending_pids.pop() {
            for child in self.list_children(pid) {
                if !child.is_supervisor && visited_pids.insert(child.pid) && should_include(&child)
                {
                    pending_pids.push(child.pid);
                    descendants.push(child);
                }
            }
        }
        descendants
    }
}

/// Returns the descendants of this supervisor, without the [shared](crate::ownership) ones.
pub(crate) fn list_run_processes() -> Vec<ProcessInfo> {
    ProcessTree::open_current()
        .list_descendants(&[getpid()], |process| !platform::is_marked_as_shared(process.pid))
}

/// Returns the descendants of this supervisor, with the shared ones.
pub(crate) fn list_all_descendants() -> Vec<ProcessInfo> {
    ProcessTree::open_current().list_descendants(&[getpid()], |_| true)
}

/// Returns the total number of bytes written so far by the run's processes whose working directory is inside
/// `directory`, or `None` if there are none. Processes that have the variable `excluded_variable` do not count.
pub fn count_written_bytes(directory: &Path, excluded_variable: &str) -> Option<u64> {
    let directory = directory.canonicalize().ok()?;
    let mut total_bytes = None;
    for process in list_run_processes() {
        let is_inside = platform::read_working_directory(process.pid)
            .is_some_and(|working_directory| working_directory.starts_with(&directory));
        if is_inside
            && platform::read_environment(process.pid).get_variable(excluded_variable).is_none()
        {
            *total_bytes.get_or_insert(0) += platform::read_written_bytes(process.pid);
        }
    }
    total_bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descendants_exclude_other_runs_and_rejected_subtrees() {
        let to_pid = |number| Pid::from_raw(number).unwrap();
        let build_process = |number, parent_number, is_supervisor| ProcessInfo {
            pid: to_pid(number),
            parent_pid: Some(to_pid(parent_number)),
            group_id: None,
            is_supervisor,
            is_suspended: false,
        };
        let tree = ProcessTree::from_processes(&[
            build_process(3, 2, false),
            build_process(2, 1, false),
            build_process(4, 2, true),
            build_process(5, 4, false),
            build_process(6, 9, false),
            build_process(7, 1, false),
            build_process(8, 7, false),
        ]);

        let descendants = tree.list_descendants(&[to_pid(1)], |process| process.pid != to_pid(7));

        let pids: Vec<Pid> = descendants.iter().map(|process| process.pid).collect();
        assert_eq!(pids, [2, 3].map(to_pid));
    }
}
