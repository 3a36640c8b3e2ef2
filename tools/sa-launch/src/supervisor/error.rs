//! The errors that end an attempt, and the failure reason that each one is recorded with.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use humantime::format_duration;
use sa_config::ConfigError;
use sa_git::GitError;
use sa_model::{BudgetExceeded, ProviderError};
use sa_runner::tool_server::ToolServerError;
use sa_runs::job_provider::JobProviderError;
use sa_sandbox_core::SandboxError;
use sa_store::{Failure, FailureReason, Record, RunId, RunState, StoreError};

use super::secrets;
use crate::cost_limit::CostLimitError;
use crate::protected_paths::ProtectedPathError;
use crate::schema::AnswerError;

pub type AttemptResult<T> = Result<T, AttemptError>;

/// The cause of an attempt that does not complete. A `summary` field is a process's exit status, followed by the
/// last lines of its output.
#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error("the run was stopped")]
    Stopped,
    /// A failure that a runner, a pool or a workflow script has classified already.
    #[error("{}", .0.message)]
    Reported(Failure),

    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("{source}")]
    Spawn { reason: FailureReason, source: SpawnError },
    #[error(transparent)]
    Dependency(#[from] DependencyError),
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    ExternalJob(#[from] ExternalJobError),

    #[error("timeout: still running after {}; increase --timeout", format_duration(*timeout))]
    Timeout { timeout: Duration },
    #[error("idle timeout: no output for {}; increase --idle-timeout", format_duration(*idle_timeout))]
    IdleTimeout { idle_timeout: Duration },
    #[error(
        "the agent kept calling tools after its limit of {max_turns} turns; increase --max-turns"
    )]
    TurnLimit { max_turns: u32 },
    #[error(transparent)]
    Budget(BudgetExceeded),
    #[error(transparent)]
    CostLimit(CostLimitError),
    #[error("budget of ancestor run {ancestor_id}: {source}")]
    AncestorBudget { ancestor_id: RunId, source: BudgetExceeded },
    #[error("sa-mcp --max-cost: the total {0}")]
    ServerBudget(BudgetExceeded),
    #[error("the answer exceeds {} MiB", max_bytes >> 20)]
    AnswerTooLong { max_bytes: usize },
    #[error("{runner} wrote a line that exceeds {} MiB", max_bytes >> 20)]
    LineTooLong { runner: String, max_bytes: usize },

    #[error(
        "the agent made the same {tool} call {call_count} times without a new result; see sa-status --log"
    )]
    Loop { tool: String, call_count: u32 },

    #[error("{program} {summary}")]
    CommandFailed { program: String, summary: String },
    #[error("before the conversation ended, {runner} {summary}")]
    AgentExited { runner: String, summary: String },
    #[error("the remote command failed or was disconnected, although its launcher {summary}")]
    RemoteCommandFailed { summary: String },
    #[error("{job_label} {summary}")]
    JobExited { job_label: String, summary: String },
    #[error("the supervisor was terminated by a signal")]
    SupervisorSignalled,

    #[error("the agent ended without an answer")]
    EmptyAnswer,
    #[error("{}", if explanation.is_empty() { "the agent reported failure" } else { explanation })]
    TaskFailed { explanation: String },
    #[error(
        "the model wrote a tool call as text, so no tool ran; \
         enable the server's tool call parser, or use a model that supports tools"
    )]
    ToolCallAsText,
    #[error("the answer does not match --schema: {0}")]
    SchemaMismatch(#[source] AnswerError),
    #[error("the answer exceeds {} MiB, the limit for --schema", max_bytes >> 20)]
    JsonTooLong { max_bytes: u64 },
    #[error("the gate {summary}")]
    GateFailed { summary: String },
    #[error(transparent)]
    PatchRejected(#[from] PatchViolation),

    /// `source` ended the attempt, and its job was not cancelled.
    #[error("{source}")]
    JobOrphaned { source: Box<AttemptError>, job_label: String, run_id: RunId },
}

impl AttemptError {
    /// Returns the failure to record, without secrets, or `None` if the run was stopped.
    pub fn to_failure(&self) -> Option<Failure> {
        let mut failure = self.to_unredacted_failure()?;
        secrets::create_redactor().redact_excerpt(&mut failure.message);
        Some(failure)
    }

    fn to_unredacted_failure(&self) -> Option<Failure> {
        let reason = match self {
            Self::Stopped => return None,
            Self::Reported(failure) => return Some(failure.clone()),
            Self::JobOrphaned { source, job_label, run_id } => {
                // `Failure::new` truncates a long message, so the hint is appended afterwards.
                let mut failure = source.to_unredacted_failure()?;
                failure.message += &format!(
                    "; {job_label} may still be running: sa-launch --resume {run_id} reattaches to it, \
                     sa-steer --stop {run_id} cancels it"
                );
                return Some(failure);
            }
            Self::Launch(_) => FailureReason::Launch,
            Self::Spawn { reason, .. } => reason.clone(),
            Self::Dependency(_) => FailureReason::Dependency,
            Self::Worktree(_) => FailureReason::Worktree,
            Self::Output(_) => FailureReason::Output,
            Self::ExternalJob(_) | Self::ToolCallAsText => FailureReason::Provider,
            Self::Timeout { .. } => FailureReason::Timeout,
            Self::IdleTimeout { .. } => FailureReason::Idle,
            Self::TurnLimit { .. } => FailureReason::Turns,
            Self::Budget(_)
            | Self::CostLimit(_)
            | Self::AncestorBudget { .. }
            | Self::ServerBudget(_) => FailureReason::Budget,
            Self::AnswerTooLong { .. } | Self::LineTooLong { .. } => FailureReason::Length,
            Self::CommandFailed { .. }
            | Self::AgentExited { .. }
            | Self::RemoteCommandFailed { .. }
            | Self::JobExited { .. } => FailureReason::Exit,
            Self::SupervisorSignalled => FailureReason::Lost,
            Self::Loop { .. } => FailureReason::Loop,
            Self::TaskFailed { .. } => FailureReason::TaskFailed,
            Self::EmptyAnswer => FailureReason::Empty,
            Self::SchemaMismatch(_) | Self::JsonTooLong { .. } => FailureReason::Schema,
            Self::GateFailed { .. } | Self::PatchRejected(_) => FailureReason::Gate,
        };
        Some(Failure::new(reason, self))
    }

    /// Puts `record` in the final state for this error.
    pub fn end_record(&self, record: &mut Record) {
        match self.to_failure() {
            Some(failure) => record.mark_ended(RunState::Failed, Some(failure)),
            None => record.mark_ended(RunState::Stopped, None),
        }
    }
}

impl From<StoreError> for AttemptError {
    fn from(error: StoreError) -> Self {
        OutputError::Store(error).into()
    }
}

impl From<JobProviderError> for AttemptError {
    fn from(error: JobProviderError) -> Self {
        ExternalJobError::Provider(error).into()
    }
}

/// Recorded with the reason `launch`: the work never began.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    Store(StoreError),
    #[error(transparent)]
    Config(ConfigError),
    #[error(transparent)]
    Prices(ProviderError),
    #[error("cannot install the supervisor's signal handlers: {0}")]
    SignalHandlers(#[source] io::Error),
    #[error(transparent)]
    Sandbox(SandboxError),
    #[error(transparent)]
    ToolServer(ToolServerError),
    #[error("the directory {} has been replaced by a symlink since the launch", directory.display())]
    DirectoryReplaced { directory: PathBuf },
    #[error("cannot fork a supervisor: {0}")]
    Fork(#[source] io::Error),
    #[error("the request names the unknown runner '{runner}'; upgrade sa")]
    UnknownRunner { runner: String },
    #[error("before the conversation began, {runner} {summary}")]
    AgentExited { runner: String, summary: String },
    #[error("before the remote command started, the launcher {launcher} {summary}")]
    LauncherExited { launcher: String, summary: String },
    #[error(
        "the launcher {launcher} wrote a line that exceeds {} MiB before it ran its arguments",
        max_bytes >> 20
    )]
    LauncherLineTooLong { launcher: String, max_bytes: usize },
    #[error(
        "the launcher {launcher} allocates a terminal, which corrupts stdin and stdout; disable terminal allocation"
    )]
    LauncherAllocatesTerminal { launcher: String },
}

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("cannot start {}: {source}", program.display())]
    Program { program: PathBuf, source: io::Error },
    #[error("cannot start {}: {source}; check the limits on processes, or lower -j", program.display())]
    ResourceExhausted { program: PathBuf, source: io::Error },
    #[error("cannot enter the working directory {}: {source}", directory.display())]
    WorkingDirectory { directory: PathBuf, source: io::Error },
}

/// Recorded with the reason `dependency`.
#[derive(Debug, thiserror::Error)]
pub enum DependencyError {
    #[error("not started: the --after run {run_label} {state}")]
    Unsuccessful { run_label: String, state: RunState },
    #[error("not started: {0}")]
    UnreadableRecord(#[source] StoreError),
    #[error(transparent)]
    UnreadableAnswer(StoreError),
    #[error("the answer of run {run_label} makes {{previous}} exceed {} MiB", max_bytes >> 20)]
    AnswerTooLong { run_label: String, max_bytes: usize },
    #[error(transparent)]
    UnreadableInput(sa_cli::Error),
    #[error("-i {} {problem}", path.display())]
    InvalidInput { path: PathBuf, problem: &'static str },
    #[error("the task contains only {{previous}}, which is empty")]
    EmptyTask,
}

/// Recorded with the reason `worktree`.
#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error(transparent)]
    Git(GitError),
    #[error("the base revision {revision} is not in the repository {}", repository.display())]
    MissingBase { revision: String, repository: PathBuf },
    #[error("git read-tree {summary}")]
    CheckoutFailed { summary: String },
    #[error("cannot create the working directory {}: {source}", directory.display())]
    CreateDirectory { directory: PathBuf, source: io::Error },
    #[error("cannot update the --worktree-cache in {}: {source}", worktree_path.display())]
    UpdateCache { worktree_path: PathBuf, source: io::Error },
    #[error(transparent)]
    Pattern(#[from] ProtectedPathError),
    #[error("--setup {summary}")]
    SetupFailed { summary: String },
    #[error("cannot capture the worktree: {0}")]
    Capture(#[source] GitError),
    #[error(
        "git timed out after {} in {}; check the clean filters in .gitattributes",
        format_duration(*timeout),
        worktree_path.display()
    )]
    CaptureTimeout { timeout: Duration, worktree_path: PathBuf },
}

/// Recorded with the reason `gate`.
#[derive(Debug, thiserror::Error)]
pub enum PatchViolation {
    #[error("the patch is empty, which --require-changes forbids")]
    NoChanges,
    #[error("the patch changes files that --protect-path protects: {}", format_paths(paths))]
    ProtectedPaths { paths: Vec<PathBuf> },
}

fn format_paths(paths: &[PathBuf]) -> String {
    const MAX_LISTED_COUNT: usize = 20;
    let names: Vec<_> =
        paths.iter().take(MAX_LISTED_COUNT).map(|path| path.to_string_lossy()).collect();
    match paths.len() - names.len() {
        0 => names.join(", "),
        omitted_count => format!("{} and {omitted_count} more", names.join(", ")),
    }
}

/// Recorded with the reason `output`: a file of the run cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error(transparent)]
    Store(StoreError),
    #[error(transparent)]
    UnreadableAnswer(sa_cli::Error),
    #[error("cannot write {}: {source}; sa-status {run_id} shows the answer", path.display())]
    WriteOutputFile { path: PathBuf, run_id: RunId, source: io::Error },
    #[error("cannot create the job directory {}: {source}", directory.display())]
    CreateJobDirectory { directory: PathBuf, source: io::Error },
}

/// Recorded with the reason `provider`. A `summary` field ends with the provider's own message, if it sent one.
#[derive(Debug, thiserror::Error)]
pub enum ExternalJobError {
    #[error(transparent)]
    Provider(JobProviderError),
    #[error(
        "the prompt differs from the one that {job_label} was submitted with; launch a new run"
    )]
    PromptChanged { job_label: String },
    /// The provider rejected the job, or has not reported its state for too long.
    #[error("provider {provider} {summary}")]
    Unavailable { provider: String, summary: String },
    /// The job ended with neither an answer nor an exit code.
    #[error("{job_label} {summary}")]
    Unsuccessful { job_label: String, summary: String },
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrap_in_orphaned_job(source: AttemptError) -> AttemptError {
        let job_label = "job 7 at slurm".into();
        AttemptError::JobOrphaned {
            source: source.into(),
            job_label,
            run_id: RunId::generate_random(),
        }
    }

    #[test]
    fn orphaned_job_hint_survives_truncation_of_long_cause() {
        let cause = AttemptError::GateFailed { summary: "x".repeat(5000) };
        let failure = wrap_in_orphaned_job(cause).to_failure().unwrap();

        assert_eq!(failure.reason, FailureReason::Gate);
        assert!(failure.message.len() < 5000);
        assert!(failure.message.contains("job 7 at slurm may still be running"));
    }

    #[test]
    fn stop_has_no_failure_even_with_orphaned_job() {
        assert_eq!(wrap_in_orphaned_job(AttemptError::Stopped).to_failure(), None);
    }
}
