//! Determines whether stdin was set up for this process, or is shared with the process that started it.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::process::{Pid, getpid, getppid};

use crate::{environment, platform};

/// Programs that run one command as a child, and never read the stdin that they pass to it.
const WRAPPER_NAMES: [&str; 6] = ["timeout", "time", "flock", "setsid", "sudo", "doas"];

/// A pipe, socket or regular file that is the stdin of this process, but not of its parent.
pub struct RedirectedStdin {
    metadata: Metadata,
    parent_pid: Pid,
}

impl RedirectedStdin {
    /// Also returns `None` if the system does not show the parent's stdin, or if the parent is a supervisor,
    /// which gives input to every hook and gate.
    pub fn detect_redirection() -> Option<Self> {
        let metadata = fs::metadata("/dev/stdin").ok()?;
        if metadata.file_type().is_char_device()
            || environment::get_raw(environment::SA_SHARED_STDIN).is_some()
        {
            return None;
        }

        let mut parent = platform::find_process(getppid()?)?;
        while is_same_file(&metadata, &platform::read_stdin_metadata(parent.pid)?) {
            if !WRAPPER_NAMES.contains(&platform::read_process_name(parent.pid)?.as_str()) {
                return None;
            }
            parent = platform::find_process(parent.parent_pid?)?;
        }
        (!parent.is_supervisor).then_some(Self { metadata, parent_pid: parent.pid })
    }

    /// Returns whether `path` names the same file, as `/dev/stdin` does.
    pub fn is_opened_by(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| is_same_file(&self.metadata, &metadata))
    }

    /// Returns whether stdin is a pipe that the parent cannot write to, as in a shell's pipeline.
    pub fn is_pipeline(&self) -> bool {
        platform::find_stdin_pipe(getpid())
            .is_some_and(|pipe| !platform::list_written_pipes(self.parent_pid).contains(&pipe))
    }
}

fn is_same_file(left: &Metadata, right: &Metadata) -> bool {
    left.dev() == right.dev() && left.ino() == right.ino()
}
