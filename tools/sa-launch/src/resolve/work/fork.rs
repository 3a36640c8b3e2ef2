//! Finds and copies the conversation that a new agent starts from.

use std::path::{Path, PathBuf};

use sa_cli::launch::options::{FORK_CALLER, is_fork_file};
use sa_cli::{Error, Result};
use sa_config::{ContextMode, RunnerName};
use sa_os::environment;
use sa_runner::conversation::{ForkError, ForkSource, ForkedConversation};
use sa_runner::runner::Runner;
use sa_store::{Record, Run, RunFile, RunId, WorktreeRequest};

use crate::resolve::context::LaunchContext;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

pub enum ConversationSource {
    Run {
        run: Run,
        record: Box<Record>,
    },
    File(PathBuf),
    /// The session file of a calling pi that sa did not start.
    PiSession(PathBuf),
}

#[derive(Debug, thiserror::Error)]
enum ConversationError {
    #[error(
        "run {run_id} uses the runner {source_runner}, and {runner} cannot read its conversation"
    )]
    RunnerMismatch { run_id: RunId, source_runner: String, runner: RunnerName },
    #[error("{runner} cannot read pi's conversation")]
    RequiresPi { runner: RunnerName },
    #[error(transparent)]
    Fork(#[from] ForkError),
}

/// Returns the source that `--fork` or the default context selects.
pub fn find_conversation_source(inputs: RunInputs) -> Result<Option<ConversationSource>> {
    let RunInputs { context, options, defaults, .. } = inputs;
    if let Some(reference) = &options.fork {
        return find_requested_source(context, reference).map(Some);
    }

    let default_context = context.config.default_context.or(defaults.definition.default_context);
    if options.fresh || default_context != Some(ContextMode::Fork) {
        return Ok(None);
    }
    let source = find_calling_conversation(context);
    if source.is_none() {
        context.warn_once("there is no calling conversation to fork, so the agent starts fresh");
    }
    Ok(source)
}

fn find_requested_source(context: &LaunchContext, reference: &str) -> Result<ConversationSource> {
    if reference == FORK_CALLER {
        return Ok(find_calling_conversation(context).ok_or(ResolveError::NoCallingConversation)?);
    }
    if is_fork_file(reference) {
        return Ok(ConversationSource::File(reference.into()));
    }

    let run = context
        .store
        .find_run(reference)
        .map_err(|error| Error::from(error).with_context("--fork names no file"))?;
    let record = Box::new(run.read_record()?);
    Ok(ConversationSource::Run { run, record })
}

fn find_calling_conversation(context: &LaunchContext) -> Option<ConversationSource> {
    // Inside an agent's run, `PI_SESSION_FILE` is either that run's own session or stale.
    if let Some(record) = context.find_calling_agent() {
        let run = context.store.get_run(record.id);
        return Some(ConversationSource::Run { run, record: Box::new(record.clone()) });
    }
    let path = environment::get_text(environment::PI_SESSION_FILE)?;
    Some(ConversationSource::PiSession(path.into()))
}

/// A failure is an error if `--fork` was passed. If forking was only the default, it is a warning and the
/// result is `None`.
pub fn fork_conversation(
    inputs: RunInputs,
    source: &ConversationSource,
    runner: &dyn Runner,
    worktree: Option<&WorktreeRequest>,
) -> Result<Option<ForkedConversation>> {
    let record = &inputs.defaults.record;
    let working_directory = match worktree {
        Some(worktree) => {
            let run = inputs.context.store.get_run(record.id);
            worktree.get_working_directory(&run.get_file_path(RunFile::Worktree))
        }
        None => record.cwd.clone(),
    };

    match copy_conversation(source, runner, record.id, &working_directory) {
        Ok(conversation) => Ok(Some(conversation)),
        Err(error) if inputs.options.fork.is_some() => {
            Err(Error::new_usage(error).with_context("--fork"))
        }
        Err(error) => {
            inputs.context.warn_once(format!("{error}, so the agent starts fresh"));
            Ok(None)
        }
    }
}

fn copy_conversation(
    source: &ConversationSource,
    runner: &dyn Runner,
    new_run_id: RunId,
    working_directory: &Path,
) -> Result<ForkedConversation, ConversationError> {
    let runner_name = runner.get_name();
    let fork_source = match source {
        ConversationSource::Run { record, .. } if record.runner != runner_name.as_str() => {
            return Err(ConversationError::RunnerMismatch {
                run_id: record.id,
                source_runner: record.runner.clone(),
                runner: runner_name,
            });
        }
        ConversationSource::PiSession(_) if runner_name != RunnerName::Pi => {
            return Err(ConversationError::RequiresPi { runner: runner_name });
        }
        ConversationSource::Run { run, record } => ForkSource::Run(run, record),
        ConversationSource::File(path) | ConversationSource::PiSession(path) => {
            ForkSource::File(path)
        }
    };
    Ok(runner.fork_conversation(fork_source, new_run_id, working_directory)?)
}
