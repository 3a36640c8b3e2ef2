//! Steers, replies to or stops a run through sa-steer.

use std::thread;

use sa_cli::Result;
use sa_cli::client::steer::SteerRequest;
use sa_cli::client::tool::ToolProcess;
use sa_os::command::ProcessGroup;
use sa_store::{Record, RunId, RunKind, RunState};

#[derive(Clone, Copy, PartialEq)]
pub enum ActionKind {
    Steer,
    Reply,
    Stop,
}

impl ActionKind {
    pub fn is_applicable_to(self, record: &Record) -> bool {
        match self {
            Self::Steer => {
                record.kind == RunKind::Agent
                    && (record.state.is_live() || record.state == RunState::Completed)
            }
            Self::Reply => record.state == RunState::Asking,
            Self::Stop => record.state.is_live(),
        }
    }
}

/// An action on one run. The run is fixed when the action's key is pressed, even if the list is reordered later.
pub struct RunAction {
    pub kind: ActionKind,
    pub run_id: RunId,
    pub run_label: String,
    pub text: String,
}

pub struct ActionOutcome {
    pub action: RunAction,
    /// The stdout of sa-steer, or its error.
    pub result: Result<String>,
}

/// Starts sa-steer before returning, so that quitting cannot lose the action, and calls `on_finished` from
/// another thread when it has exited.
pub fn start_action(action: RunAction, on_finished: impl FnOnce(ActionOutcome) + Send + 'static) {
    let process = spawn_steer(&action);
    thread::spawn(move || {
        let output = process.and_then(ToolProcess::wait_for_output);
        let result = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
        on_finished(ActionOutcome { action, result });
    });
}

fn spawn_steer(action: &RunAction) -> Result<ToolProcess> {
    let run_id = action.run_id;
    let request = match action.kind {
        ActionKind::Steer => SteerRequest::SendMessage { run_id, text: &action.text },
        ActionKind::Reply => SteerRequest::Reply { run_id, text: &action.text },
        ActionKind::Stop => SteerRequest::Stop { run_id },
    };
    // In its own process group, sa-steer finishes even if the terminal closes.
    request.spawn_tool(ProcessGroup::Independent)
}
