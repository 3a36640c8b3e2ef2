//! One call of sa-launch, whether it came from a command line or from another tool's JSON request.

use std::io;

use sa_cli::args::STDIN_ARGUMENT;
use sa_cli::client::launch::{ClientRequest, LaunchAction, LaunchRequest};
use sa_cli::launch::checks::{check_argument_values, check_conflicts};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::terminal::truncate_line;
use sa_cli::unread_stdin::reject_unread_stdin;
use sa_cli::wait::WaitOrder;
use sa_cli::{Error, Result};
use sa_runs::halt::HaltPolicy;
use sa_store::RunId;

use crate::args::Args;
use crate::item_placeholder::ItemPlaceholder;

const MAX_EXAMPLE_CHARS: usize = 60;

#[derive(Debug, thiserror::Error)]
#[error(
    "TASK is one argument, but {argument_count} were given; quote it, as in: sa-launch {example}"
)]
struct UnquotedTaskError {
    argument_count: usize,
    example: String,
}

/// Where the runs of an invocation come from.
pub enum RunSource {
    /// One run, described by `Invocation::options`.
    Single,
    /// `--each`: one run for each item on stdin.
    Each { terminator: ItemTerminator, max_count: usize },
    /// `--batch`: one run for each JSON line on stdin.
    BatchLines { max_count: usize },
    /// The complete options of each run, from another tool.
    List(Vec<LaunchOptions>),
    /// `--resume`: the next attempt of the run that `reference` selects.
    Resume { reference: String, is_message_in_inbox: bool },
    /// `--resume -`: the next attempt of each run on stdin.
    ResumeList { max_count: usize },
}

impl RunSource {
    fn from_args(args: &Args) -> Self {
        let max_count = args.max_runs;
        if args.resume.as_deref() == Some(STDIN_ARGUMENT) {
            Self::ResumeList { max_count }
        } else if let Some(reference) = &args.resume {
            Self::Resume { reference: reference.clone(), is_message_in_inbox: false }
        } else if args.each {
            let terminator = if args.null { ItemTerminator::Nul } else { ItemTerminator::Newline };
            Self::Each { terminator, max_count }
        } else if args.batch {
            Self::BatchLines { max_count }
        } else {
            Self::Single
        }
    }

    fn from_resumed_run(run_id: RunId) -> Self {
        Self::Resume { reference: run_id.to_string(), is_message_in_inbox: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ItemTerminator {
    Newline,
    Nul,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OutputFormat {
    Text,
    Json,
}

pub struct Invocation {
    /// The options of the only run, or the defaults of each item.
    pub options: LaunchOptions,
    pub source: RunSource,
    pub item_placeholder: ItemPlaceholder,
    pub format: OutputFormat,
    pub appends_stdin: bool,
    pub allows_empty: bool,
    pub should_wait: bool,
    pub wait_order: WaitOrder,
    pub halt_policy: Option<HaltPolicy>,
    pub is_dry_run: bool,
    /// The run is a workflow, and `options.exec` holds the arguments of sa-flow.
    pub is_workflow: bool,
    /// A model chose the options, through sa-mcp.
    pub is_delegated: bool,
    /// Identifies the batch's private pool, so that a later batch can share it.
    pub private_pool: Option<String>,
    /// Restricts the caller's grant to these tools.
    pub caller_tools: Option<Vec<String>>,
    /// Set if sa-mcp made the request.
    pub client: Option<ClientRequest>,
}

impl Invocation {
    /// With `--request`, this reads the first line of stdin.
    pub fn from_args(args: &Args) -> Result<Self> {
        check_task_quoting(args)?;
        let mut invocation = Self {
            options: args.options.clone(),
            source: RunSource::from_args(args),
            item_placeholder: ItemPlaceholder::from_argument(args.replace.as_deref()),
            format: if args.json { OutputFormat::Json } else { OutputFormat::Text },
            appends_stdin: args.stdin,
            allows_empty: args.allow_empty,
            should_wait: args.wait,
            wait_order: if args.unordered { WaitOrder::Completion } else { WaitOrder::Input },
            halt_policy: args.halt,
            is_dry_run: args.dry_run,
            is_workflow: false,
            is_delegated: false,
            private_pool: None,
            caller_tools: None,
            client: None,
        };
        if args.request {
            invocation.apply_request(LaunchRequest::read_json_line(&mut io::stdin().lock())?);
            check_request_options(&invocation.options)?;
        }
        Ok(invocation)
    }

    fn apply_request(&mut self, request: LaunchRequest) {
        self.caller_tools = request.caller_tools;
        self.client = request.client;
        match request.action {
            LaunchAction::Single { options } => self.options = options,
            LaunchAction::Batch { runs, is_delegated, private_pool } => {
                self.source = RunSource::List(runs);
                self.is_delegated = is_delegated;
                self.private_pool = private_pool;
            }
            LaunchAction::Resume { run_id, options } => {
                self.source = RunSource::from_resumed_run(run_id);
                self.options = options;
            }
            LaunchAction::ResumeFromInbox { run_id } => {
                self.source =
                    RunSource::Resume { reference: run_id.to_string(), is_message_in_inbox: true };
            }
            LaunchAction::Workflow { options, resumed_run_id } => {
                self.source = resumed_run_id.map_or(RunSource::Single, RunSource::from_resumed_run);
                self.options = options;
                self.is_workflow = true;
            }
        }
    }

    /// Rejects text that is left on stdin after the runs have been resolved.
    pub fn check_stdin_consumed(&self) -> Result<()> {
        let LaunchOptions { input, schema, agent, fork, .. } = &self.options;
        let input_paths = input.iter().chain(schema).chain(agent).chain(fork);
        reject_unread_stdin(input_paths, "pass --stdin to append it to the task")
    }

    /// Returns whether the invocation has a list of items, of any length.
    pub fn has_item_list(&self) -> bool {
        self.is_batch()
            || matches!(self.source, RunSource::Each { .. } | RunSource::ResumeList { .. })
    }

    /// Returns whether each item has its own options, which may name an earlier item.
    pub fn is_batch(&self) -> bool {
        matches!(self.source, RunSource::BatchLines { .. } | RunSource::List(_))
    }

    /// Returns whether TASK, `--stdin` or `-i` is set.
    pub fn has_task_argument(&self) -> bool {
        self.options.task.is_some() || self.appends_stdin || !self.options.input.is_empty()
    }

    pub fn is_untrusted_batch(&self) -> bool {
        matches!(self.source, RunSource::BatchLines { .. }) && !self.options.trust
    }

    /// Returns whether the first message of the resumed attempt is already in the run's inbox.
    pub fn is_message_in_inbox(&self) -> bool {
        matches!(self.source, RunSource::Resume { is_message_in_inbox: true, .. })
    }
}

fn check_task_quoting(args: &Args) -> Result<()> {
    if args.extra_arguments.is_empty() {
        return Ok(());
    }
    let words: Vec<&str> =
        args.options.task.iter().chain(&args.extra_arguments).map(String::as_str).collect();
    let task = truncate_line(&words.join(" "), MAX_EXAMPLE_CHARS);
    let example = shell_words::quote(&task).into_owned();
    Err(Error::new_usage(UnquotedTaskError { argument_count: words.len(), example }))
}

/// Applies the checks that clap and the kernel apply to a command line.
pub fn check_request_options(options: &LaunchOptions) -> Result<()> {
    check_conflicts(options)?;
    Ok(check_argument_values(options)?)
}
