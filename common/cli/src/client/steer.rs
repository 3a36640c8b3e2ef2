//! Runs sa-steer, for an operation that needs its own process. Other callers use `sa_runs` directly.

use sa_os::command::ProcessGroup;
use sa_store::RunId;

use super::tool::{ToolCommand, ToolProcess};
use crate::error::Result;

/// One invocation of sa-steer.
pub enum SteerRequest<'a> {
    /// Resumes the run if it has completed. Stdout is the message's delivery state.
    SendMessage {
        run_id: RunId,
        text: &'a str,
    },
    Reply {
        run_id: RunId,
        text: &'a str,
    },
    Stop {
        run_id: RunId,
    },
    /// Asks on behalf of the calling run. Stdout is the reply, and `ErrorKind::Failed` means that there is none.
    /// Terminating the process withdraws the question.
    Ask {
        question: &'a str,
    },
}

impl SteerRequest<'_> {
    /// Starts sa-steer. With `ProcessGroup::Independent`, the operation finishes even if this process exits.
    pub fn spawn_tool(&self, process_group: ProcessGroup) -> Result<ToolProcess> {
        let mut command = ToolCommand::new("sa-steer")?;
        command.set_process_group(process_group);
        match *self {
            Self::SendMessage { run_id, text } => {
                command.add_arg(run_id.as_str()).spawn_tool(text.as_bytes())
            }
            Self::Reply { run_id, text } => {
                command.add_args(["--reply", run_id.as_str()]).spawn_tool(text.as_bytes())
            }
            Self::Stop { run_id } => command.add_args(["--stop", run_id.as_str()]).spawn_tool(&[]),
            Self::Ask { question } => command.add_arg("--ask").spawn_tool(question.as_bytes()),
        }
    }
}
