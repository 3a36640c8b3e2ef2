//! The reasons for which a run is rejected while it is resolved. All are usage errors.

use std::io;
use std::path::PathBuf;

use sa_config::RunnerName;
use sa_model::BudgetExceeded;
use sa_store::RunId;

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    // The caller and its permissions.
    #[error(
        "run {run_id} is at the depth limit for nested agents or runs; complete the task without a subagent"
    )]
    DepthLimit { run_id: RunId },
    #[error("agent must be a name that the agents tool lists, not a path ('{reference}')")]
    DelegatedAgentPath { reference: String },
    #[error("agent {agent} disables invocation by a model; choose another agent")]
    ManualAgent { agent: String },
    #[error(
        "agent {agent} may write only in a sandbox (workspace-write); pass --sandbox, or use --runner codex"
    )]
    SandboxRequired { agent: String },
    #[error("model must be the name of a model, but '{model}' starts with a dash")]
    DelegatedModelFlag { model: String },
    #[error(
        "the line adds the tool {tool} to the command line's tools; pass --trust if you wrote this batch"
    )]
    UntrustedTool { tool: String },
    #[error(
        "agent {agent} has an external runner, which can run code; pass --trust if you wrote this batch"
    )]
    UntrustedExternalRunner { agent: String },

    // Directories, labels and checks.
    #[error("cannot use {} as a directory: {source}", path.display())]
    InvalidDirectory { path: PathBuf, source: io::Error },
    #[error("cannot use {} as a directory: its path is not UTF-8", path.display())]
    NonUtf8Directory { path: PathBuf },
    #[error("--name cannot be '-', which means stdin")]
    NameIsDash,
    #[error("invalid name or tag '{label}': it must have 1 to {max_bytes} bytes and not be blank")]
    InvalidLabel { label: String, max_bytes: usize },
    #[error("--gate is empty; specify a command")]
    EmptyGate,
    #[error("--gate-retries requires --gate, --protect-path or --require-changes")]
    RetriesWithoutGate,
    #[error("two runs have the output path {}; put {placeholder} in {flag}", path.display())]
    DuplicateOutput { path: PathBuf, placeholder: String, flag: &'static str },
    #[error("unknown launcher '{name}'; add [launchers.{name}] to the config, see sa-config(5)")]
    UnknownLauncher { name: String },

    // Pools and dependencies.
    #[error("invalid SA_JOBS '{value}': expected a whole number above 0")]
    InvalidJobsVariable { value: String },
    #[error(
        "--total-cost and --total-tokens require a pool; add --pool, --each or --batch, \
         or limit one run with --max-cost or --max-tokens"
    )]
    TotalWithoutPool,
    #[error("run {run_id} cannot name itself in --after")]
    SelfDependency { run_id: RunId },
    #[error(
        "an earlier line names '{name}' in \"{option_name}\", which selects an older run; \
         move this line before it, or use that run's id"
    )]
    ForwardReference { name: String, option_name: &'static str },
    #[error("--unique requires --name")]
    UniqueWithoutName,

    // The task.
    #[error(
        "TASK is missing; pass it as an argument or on stdin, as in: sa-launch -w 'Explain this project'"
    )]
    MissingTask,
    #[error("the task cannot be '-', because stdin holds the items; pass the task as an argument")]
    TaskAndItemsOnStdin,
    #[error("every item would get the same task; put {placeholder} in the task or in -i")]
    TaskWithoutItem { placeholder: String },
    #[error(
        "the message is empty; --resume of a completed agent takes a message, as in: sa-launch --resume RUN 'Add tests'"
    )]
    ResumeWithoutMessage,
    #[error(
        "the task and its inputs exceed the limit of {max_mib} MiB; split them into several runs"
    )]
    TaskTooLarge { max_mib: usize },

    // Worktrees.
    #[error("--{name} does not apply to a run without --worktree; remove it")]
    RequiresWorktree { name: &'static str },
    #[error("--{name} checks the patch of a worktree; add --worktree")]
    PatchCheckWithoutWorktree { name: &'static str },
    #[error("agent {agent} forbids a worktree; remove --worktree")]
    WorktreeForbidden { agent: String },
    #[error("--base '{base}' is neither a git revision nor a run")]
    UnknownBase { base: String },
    #[error(
        "--base run {run_id} has not ended, so its changes do not exist yet; add --after {run_id}"
    )]
    BaseRunIsLive { run_id: RunId },
    #[error("--base run {run_id} has no saved work in this repository")]
    BaseRunWithoutRef { run_id: RunId },
    #[error("--worktree-cache '{path}' must be a subdirectory of the checkout, outside .git")]
    InvalidCacheDirectory { path: String },
    #[error(
        "--worktree-cache '{path}' is not a directory that git ignores; add it to .gitignore, and track no file in it"
    )]
    CacheDirectoryNotIgnored { path: String },

    // Agents.
    #[error(
        "agent {agent} requires the tool {tool}, which {runner} lacks; choose another --runner"
    )]
    RequiredToolMissing { agent: String, tool: String, runner: RunnerName },
    #[error(
        "agent {agent} requires the tool {tool}, which pi gets only from an extension such as pi-web-access; \
         add its path to pi_extensions as sa-runners(7) shows, or use the runner claude or codex"
    )]
    WebExtensionMissing { agent: String, tool: String },
    #[error("no tool is left without {}; select others with --tools", omitted_tools.join(" and "))]
    NoToolLeft { omitted_tools: Vec<String> },
    #[error("--fork caller works only inside pi or an agent's run; name a run or a file instead")]
    NoCallingConversation,
    #[error("{setting} does not apply to agent {agent}, which has an external runner; remove it")]
    UnsupportedByExternalRunner { setting: &'static str, agent: String },
    #[error("{program} is neither on PATH nor in the directory of sa-launch; see sa-provider(7)")]
    ProviderNotFound { program: String },
    #[error("agent {agent} runs {command}, which is not installed or not executable")]
    ExternalCommandNotFound { agent: String, command: String },

    // Resuming.
    #[error("the directory {} of run {run_id} no longer exists; if it has moved, continue in a new run with --fork {run_id} -C DIR", path.display())]
    AgentDirectoryDeleted { run_id: RunId, path: PathBuf },
    #[error("the directory {} of run {run_id} no longer exists; launch a new run", path.display())]
    DirectoryDeleted { run_id: RunId, path: PathBuf },
    #[error("run {run_id} has no saved conversation; it was launched with --ephemeral")]
    EphemeralConversation { run_id: RunId },
    #[error(
        "the base URL of the model differs from that of run {run_id}; restore it, \
         or pass -m {model} to sa-launch to send the conversation to the new server"
    )]
    BaseUrlChanged { run_id: RunId, model: String },
    #[error(
        "run {run_id} has no saved conversation, because its task was never sent; resume it without a message"
    )]
    UnsentTask { run_id: RunId },
    #[error("run {run_id} has no saved conversation; launch a new run")]
    NoConversation { run_id: RunId },
    #[error(
        "run {run_id} has an external runner, so it resumes with its own prompt only; remove the task"
    )]
    ExternalRunWithNewTask { run_id: RunId },
    #[error("run {run_id}: {source}; raise --max-cost or --max-tokens")]
    RunBudgetExceeded { run_id: RunId, source: BudgetExceeded },
    #[error(
        "the pool of run {run_id}: {source}; resume it with a higher --total-cost or --total-tokens"
    )]
    PoolBudgetExceeded { run_id: RunId, source: BudgetExceeded },
    #[error(
        "ancestor {ancestor_id} of run {run_id}: {source}; continue in a new run with --fork {run_id}"
    )]
    AncestorBudgetExceeded { run_id: RunId, ancestor_id: RunId, source: BudgetExceeded },
}

impl From<ResolveError> for sa_cli::Error {
    fn from(error: ResolveError) -> Self {
        Self::new_usage(error)
    }
}
