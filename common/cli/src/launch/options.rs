//! The options that describe one run, as command-line flags and as JSON.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_config::{RunnerName, ThinkingLevel};
use serde::{Deserialize, Serialize};

use crate::args::{parse_count, parse_dollars, parse_duration};

/// The value of `fork` that selects the conversation of the calling agent.
pub const FORK_CALLER: &str = "caller";

/// The value of `tools` that grants no tool.
const NO_TOOLS: &str = "none";

/// Converts an exact list of tools to a value of `tools`, where an empty list would select the default tools.
pub fn to_tools_option(tools: Vec<String>) -> Vec<String> {
    if tools.is_empty() { vec![NO_TOOLS.to_owned()] } else { tools }
}

/// Returns whether a value of `schema` is a JSON object, and not the path of a file.
pub fn is_inline_schema(argument: &str) -> bool {
    argument.trim_start().starts_with('{')
}

/// Returns whether a value of `fork` names a session file, and not a run or the caller.
pub fn is_fork_file(reference: &str) -> bool {
    reference != FORK_CALLER && Path::new(reference).is_file()
}

/// The options of one run. Each field is a flag of sa-launch and a key of a `--batch` line, and has a row in
/// the table in `policy.rs`.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LaunchOptions {
    /// The prompt for the agent
    #[arg(value_name = "TASK")]
    pub task: Option<String>,
    /// Run a plain command, with the task (if any) on its stdin and its stdout as the answer; must come last
    #[arg(long, value_name = "CMD", num_args = 1.., allow_hyphen_values = true)]
    pub exec: Vec<String>,

    /// An agent's name, or the path of its file; sa-agents list shows the names
    #[arg(short, long, value_name = "AGENT", help_heading = "Agent")]
    pub agent: Option<String>,
    /// Replace the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Agent")]
    pub system: Option<String>,
    /// Append to the system prompt; repeatable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Agent")]
    pub append_system: Vec<String>,
    /// pi, claude, codex or native [default: the first that is installed]
    #[arg(long, value_name = "RUNNER", help_heading = "Agent")]
    pub runner: Option<RunnerName>,
    /// An exact id, an alias, or a pattern with one match
    #[arg(short, long, value_name = "MODEL", help_heading = "Agent")]
    pub model: Option<String>,
    /// Switch to this model after a quota, provider or model error; repeatable
    #[arg(long, value_name = "MODEL", value_delimiter = ',', help_heading = "Agent")]
    pub fallback: Vec<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", help_heading = "Agent")]
    pub thinking: Option<ThinkingLevel>,
    /// Grant exactly these tools, separated by commas [default: read,grep,find,ls]
    #[arg(long, value_name = "LIST", help_heading = "Agent")]
    pub tools: Vec<String>,
    /// Add the tools bash, edit and write
    #[arg(long, help_heading = "Agent")]
    pub write: bool,
    /// Accept this project's agent files, and --batch lines that run code, add tools, relax limits or use paths outside the working directory
    #[arg(long, help_heading = "Agent")]
    pub trust: bool,

    /// Run in this directory
    #[arg(short = 'C', long, value_name = "DIR", help_heading = "Location")]
    pub cwd: Option<PathBuf>,
    /// Let the run use this directory as it uses the working directory; repeatable
    #[arg(long, value_name = "DIR", help_heading = "Location")]
    pub add_dir: Vec<PathBuf>,
    /// Work in a copy of the checkout, and keep the changes as a patch
    #[arg(long, help_heading = "Location")]
    pub worktree: bool,
    /// Start the worktree from a git revision or from another run's changes
    #[arg(long, value_name = "REF|RUN", help_heading = "Location")]
    pub base: Option<String>,
    /// Prepare the worktree with this shell command
    #[arg(long, value_name = "CMD", help_heading = "Location")]
    pub setup: Option<String>,
    /// Pass this ignored directory, such as target, to the pool's next worktree, so that builds are incremental; repeatable
    #[arg(long, value_name = "DIR", help_heading = "Location")]
    pub worktree_cache: Vec<String>,
    /// Start through a launcher from the config, such as srun or ssh
    #[arg(long, value_name = "LAUNCHER", help_heading = "Location")]
    pub via: Option<String>,

    /// Let the sandbox read this file or directory; repeatable
    #[arg(long, value_name = "PATH", help_heading = "Sandbox", hide_short_help = true)]
    pub allow_read: Vec<PathBuf>,

    /// Keep the credentials whose names match in the sandbox's environment; repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Sandbox", hide_short_help = true)]
    pub allow_env: Vec<String>,

    /// Let the sandbox reach this host, which may contain *; repeatable
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Sandbox")]
    pub allow_net: Vec<String>,

    /// Run the tools and the gate with all your permissions
    #[arg(long, overrides_with = "sandbox", help_heading = "Sandbox")]
    pub no_sandbox: bool,

    /// Use the sandbox even for --exec, or if the config disables it; see sa-sandbox(7)
    #[arg(long, help_heading = "Sandbox", hide_short_help = true)]
    pub sandbox: bool,

    /// Name the run; a name refers to the newest run that has it
    #[arg(short, long, value_name = "NAME", help_heading = "Labels")]
    pub name: Option<String>,
    /// Tag the run; repeatable
    #[arg(short, long, value_name = "TAG", help_heading = "Labels")]
    pub tag: Vec<String>,
    /// The workflow phase that the run belongs to
    #[arg(long, hide = true)]
    pub phase: Option<String>,

    /// Add a text file, or for an agent a PNG, JPEG, GIF or WebP image, to the task; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Input and output")]
    pub input: Vec<String>,
    /// Write the answer to this file, only on success, with the launch time as its mtime
    #[arg(short, long, value_name = "FILE", help_heading = "Input and output")]
    pub output: Option<String>,
    /// With -o, write a make rule to this file, as gcc -MD -MP does: -o depends on the inputs, the agent file and the files that the agent read
    #[arg(long, value_name = "FILE", help_heading = "Input and output")]
    pub depfile: Option<String>,
    /// Validate the answer against this JSON Schema, given as a file or inline; an agent gets two retries
    #[arg(long, value_name = "FILE|JSON", help_heading = "Input and output")]
    pub schema: Option<String>,
    /// Require this shell command to succeed, in the run's directory with the answer on stdin
    #[arg(long, value_name = "CMD", help_heading = "Input and output")]
    pub gate: Option<String>,
    /// Fail like a gate if the worktree's patch changes a path that matches; repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Input and output")]
    pub protect_path: Vec<String>,
    /// Fail like a gate if the worktree's patch is empty
    #[arg(long, help_heading = "Input and output")]
    pub require_changes: bool,
    /// Send a gate's failure back to the agent this many times [default: 0]
    #[arg(long, value_name = "N", help_heading = "Input and output")]
    pub gate_retries: Option<u32>,
    /// Run this shell command when the run starts, with its record on stdin and a 60-second timeout
    #[arg(long, value_name = "CMD", help_heading = "Input and output")]
    pub on_start: Option<String>,
    /// Like --on-start, but after the run has ended
    #[arg(long, value_name = "CMD", help_heading = "Input and output")]
    pub on_end: Option<String>,

    /// Fail an attempt after this long; 0 disables the limit [default: 30m for agents]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Fail after this long without output, outside tool calls; 0 disables the limit [default: 10m for agents]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub idle_timeout: Option<Duration>,
    /// Wait this long through a provider's rate limit, outage or exhausted quota; 0 fails at once [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub retry_max_time: Option<Duration>,
    /// Ask the agent for its final answer after this many replies, and fail it three replies later; 0 disables the limit
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_turns: Option<u32>,
    /// Fail once the run and its descendants have cost more than this; 0 disables the limit
    #[arg(long, value_name = "USD", value_parser = parse_dollars, help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Like --max-cost, but in tokens, cached ones included
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_tokens: Option<u64>,

    /// Set the pool's maximum number of concurrent runs [default: 8]
    #[arg(short, long, value_name = "N", value_parser = parse_count, help_heading = "Batches and queues")]
    pub jobs: Option<NonZeroU32>,
    /// Queue in this pool [default: "default"; --each and --batch get their own; a single -w run skips the queue]
    #[arg(long, value_name = "NAME", help_heading = "Batches and queues")]
    pub pool: Option<String>,
    /// Fail the pool's queued runs once it has cost more than this; needs --pool, --each or --batch
    #[arg(long, value_name = "USD", value_parser = parse_dollars, help_heading = "Batches and queues")]
    pub total_cost: Option<f64>,
    /// Like --total-cost, but in tokens, cached ones included
    #[arg(long, value_name = "N", help_heading = "Batches and queues")]
    pub total_tokens: Option<u64>,
    /// Start once this run has completed, with its answer substituted for {previous}; repeatable
    #[arg(long, value_name = "RUN", help_heading = "Batches and queues")]
    pub after: Vec<String>,
    /// Reuse the live or completed run that has this key and the same request
    #[arg(long, value_name = "KEY", help_heading = "Batches and queues")]
    pub key: Option<String>,
    /// Start nothing while a run of this --name is live
    #[arg(long, help_heading = "Batches and queues")]
    pub unique: bool,

    /// Start from a copy of the conversation of a run, a session file, or the calling agent
    #[arg(
        long,
        value_name = "RUN|FILE|caller",
        conflicts_with = "fresh",
        help_heading = "Context"
    )]
    pub fork: Option<String>,
    /// Start a new conversation, regardless of the default context
    #[arg(long, help_heading = "Context")]
    pub fresh: bool,
    /// Delete the conversation when the run ends
    #[arg(long, help_heading = "Context")]
    pub ephemeral: bool,
    /// Keep the checkout's AGENTS.md, CLAUDE.md and skills out of the prompt
    #[arg(long, help_heading = "Context")]
    pub no_project_context: bool,

    /// Give the agent tools to ask and notify its parent, and to send messages to its siblings
    #[arg(long, help_heading = "Intercom")]
    pub intercom: bool,
    /// Answer questions with this shell command: the question on stdin, the reply on stdout
    #[arg(long, value_name = "CMD", help_heading = "Intercom")]
    pub on_ask: Option<String>,
    /// Reply "no answer" to a question after this long; 0 disables the limit [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Intercom")]
    pub ask_timeout: Option<Duration>,
}
