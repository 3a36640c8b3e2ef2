//! Starts the run of a workflow or of `--author`, by replacing this process with sa-launch.

use sa_cli::args::STDIN_ARGUMENT;
use sa_cli::client::launch::{LaunchAction, LaunchRequest, OutputFlags};
use sa_cli::input::{MAX_INPUT_BYTES, read_stdin};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::unread_stdin::reject_unread_stdin;
use sa_cli::{Error, Result, print_diagnostic};
use sa_config::Config;
use sa_store::{Record, Run, RunId, RunKind, Store, Work};

use crate::args::Args;
use crate::engine::compiler::check_syntax;
use crate::guide::format_author_prompt;
use crate::script::arguments::parse_script_args;
use crate::script::lookup::load_script;
use crate::script::source::Script;
use crate::stored_command::StoredCommand;

const AUTHOR_GATE: &str = "sa-flow --check -";
const AUTHOR_GATE_RETRY_COUNT: u32 = 2;

#[derive(Debug, thiserror::Error)]
enum LaunchError {
    #[error("--author is empty; describe the task of the workflow")]
    EmptyAuthorTask,
    #[error("run {run_id} is not a workflow; use sa-launch --resume")]
    NotWorkflow { run_id: RunId },
    #[error(
        "workflow {run_id} is read-only, and a resume never widens a grant; start a new workflow with --write"
    )]
    WriteOnResume { run_id: RunId },
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        Self::new_usage(error)
    }
}

/// Starts a new workflow, or the next attempt of the one that `--resume` names.
pub fn launch_workflow(args: &Args) -> Result<!> {
    let script = load_checked_script(args)?;
    // Invalid `--args` must be rejected before a run exists.
    if let Some(text) = &args.settings.args {
        parse_script_args(text)?;
    }

    let mut options = build_common_options(args);
    let mut command = StoredCommand { script_name: String::new(), settings: args.settings.clone() };
    let mut resumed_run_id = None;
    if let Some(reference) = &args.resume {
        let run = Store::open_default()?.find_run(reference)?;
        let previous = read_resumable_command(&run, args)?;
        command.script_name = previous.script_name;
        command.settings = command.settings.with_defaults(previous.settings);
        resumed_run_id = Some(run.get_id());
    } else {
        options.write = args.write;
        let config = Config::load_file().map_err(Error::new_usage)?;
        command.settings.apply_configured_limit(config.max_cost);
    }

    let mut stdin = Vec::new();
    if let Some(script) = script {
        options.task = Some(STDIN_ARGUMENT.to_owned());
        command.script_name = script.name;
        stdin = script.text.into_bytes();
    }

    options.exec = command.to_args();
    exec_launcher(args, LaunchAction::Workflow { options, resumed_run_id }, stdin)
}

/// Starts an agent whose answer is a script for `task`.
pub fn launch_author(args: &Args, task: &str) -> Result<!> {
    if task.trim().is_empty() {
        return Err(LaunchError::EmptyAuthorTask.into());
    }

    // sa-launch does not inherit the stdin of this process.
    let mut stdin = Vec::new();
    if task == STDIN_ARGUMENT {
        stdin = read_stdin("the task", MAX_INPUT_BYTES)?;
    }

    let options = LaunchOptions {
        task: Some(task.to_owned()),
        append_system: vec![format_author_prompt()],
        runner: args.settings.runner,
        model: args.settings.model.clone(),
        gate: Some(AUTHOR_GATE.to_owned()),
        gate_retries: Some(AUTHOR_GATE_RETRY_COUNT),
        max_cost: args.settings.max_cost,
        max_tokens: args.settings.max_tokens,
        fresh: true,
        ..build_common_options(args)
    };
    exec_launcher(args, LaunchAction::Single { options }, stdin)
}

/// Returns `None` if the command line names no script, which only `--resume` allows.
fn load_checked_script(args: &Args) -> Result<Option<Script>> {
    let Some(argument) = &args.script else { return Ok(None) };
    let script = load_script(argument, args.settings.get_trust_mode())?;
    check_syntax(&script)?;
    Ok(Some(script))
}

/// Returns the options that have the same meaning in sa-flow and sa-launch.
fn build_common_options(args: &Args) -> LaunchOptions {
    LaunchOptions {
        trust: args.settings.trust,
        name: args.name.clone(),
        tag: args.tag.clone(),
        output: args.output.clone(),
        timeout: args.timeout,
        key: args.key.clone(),
        ..LaunchOptions::default()
    }
}

fn exec_launcher(args: &Args, action: LaunchAction, stdin: Vec<u8>) -> Result<!> {
    reject_unread_stdin(&args.script, "pass it as the value of --args or --author")?;
    let request = LaunchRequest {
        action,
        caller_tools: args.caller_tools.clone(),
        client: args.client.clone(),
        stdin,
    };
    request.exec_launcher(OutputFlags { wait: !args.detach, json: args.json })
}

/// Returns the command of the last attempt of `run`. Fails if `args` cannot resume that run.
fn read_resumable_command(run: &Run, args: &Args) -> Result<StoredCommand> {
    let run_id = run.get_id();
    let record = run.read_record()?;
    let request = run.read_request()?;

    let argv = match &request.work {
        Work::Command { argv } if record.kind == RunKind::Workflow => argv,
        _ => return Err(LaunchError::NotWorkflow { run_id }.into()),
    };
    if args.write && !request.grant.get_explicit_tools().has_tool("write") {
        return Err(LaunchError::WriteOnResume { run_id }.into());
    }

    let command = StoredCommand::parse_argv(argv)?;
    if args.script.is_none() {
        warn_if_script_changed(run, &record, &command.script_name)?;
    }
    Ok(command)
}

fn warn_if_script_changed(run: &Run, record: &Record, script_name: &str) -> Result<()> {
    if let Ok(current_script) = Script::read_file(&record.cwd.join(script_name))
        && current_script.text.as_bytes() != run.read_task(record.attempt)?
    {
        print_diagnostic(format!(
            "{script_name} has changed, but the stored script will run; pass the file as SCRIPT to use the edits"
        ));
    }
    Ok(())
}
