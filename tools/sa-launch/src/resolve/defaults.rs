//! The values that a run starts from, before its options are applied.

use std::rc::Rc;

use sa_config::AgentDefinition;
use sa_store::{
    Gate, Grant, Hooks, Limits, OutputFile, PlaceholderOffset, Record, RefreshedInput,
    RemoteLauncher, RunId, SandboxRequest, Work, WorktreeRequest,
};
use serde_json::Value;

/// `new_run.rs` builds this from the caller and the agent file, and `resumed_run.rs` from the stored request.
pub struct RunDefaults {
    pub record: Record,
    /// The agent file. It is empty without `--agent`, and for a resumed run.
    pub definition: Rc<AgentDefinition>,
    pub grant: Grant,
    pub ancestor_ids: Vec<RunId>,
    pub remaining_depth: u32,
    pub limits: Limits,
    pub launcher: Option<RemoteLauncher>,
    pub schema: Option<Value>,
    pub gate: Option<Gate>,
    pub output: Option<OutputFile>,
    pub hooks: Hooks,
    pub intercom: bool,
    pub sandbox: Option<SandboxRequest>,
    /// `None` for a new run.
    pub previous: Option<PreviousAttempt>,
}

/// The parts of an ended attempt that have no counterpart in a new run.
pub struct PreviousAttempt {
    pub record: Record,
    /// An agent keeps its images only if its task is sent again.
    pub work: Work,
    pub worktree: Option<WorktreeRequest>,
    /// The task to run again, or an agent's instruction to continue. `None` if the invocation has the task.
    pub repeated_task: Option<Vec<u8>>,
    /// The placeholders that are still in the repeated task or in the command's arguments.
    pub placeholders: Vec<PlaceholderOffset>,
    /// The `-i` files in `repeated_task` that are read again.
    pub refreshed_inputs: Vec<RefreshedInput>,
    /// The dependencies that apply unless `--after` replaces them.
    pub dependency_ids: Vec<RunId>,
}
