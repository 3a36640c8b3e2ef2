//! Builds the defaults of a resumed run from its last attempt.

use std::rc::Rc;

use sa_cli::launch::checks::{check_resume, invalidates_key};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::launch::workflow::list_key_arguments;
use sa_cli::{Error, Result};
use sa_store::{Record, Request, Run, RunKind, RunState, StoreError, Work};

use crate::resolve::context::LaunchContext;
use crate::resolve::defaults::{PreviousAttempt, RunDefaults};
use crate::resolve::error::ResolveError;
use crate::resolve::resumed_prompt::{ResumedPrompt, select_resumed_prompt};
use crate::resolve::tags::add_tags;

pub fn build_resumed_defaults(
    context: &LaunchContext,
    run: &Run,
    ended_record: &Record,
) -> Result<RunDefaults> {
    let invocation = &context.invocation;
    let options = &invocation.options;
    let run_id = ended_record.id;
    let mut origin = context.get_origin();
    origin.is_workflow &= ended_record.kind == RunKind::Workflow;
    check_resume(options, origin)?;

    let Request {
        mut work,
        grant,
        ancestor_ids,
        remaining_depth,
        mut dependency_ids,
        mut placeholders,
        mut refreshed_inputs,
        limits,
        launcher,
        worktree,
        schema,
        gate,
        mut output,
        hooks,
        intercom,
        sandbox,
    } = read_resumable_request(run)?;

    let directory = worktree.as_ref().map_or(&ended_record.cwd, |worktree| &worktree.repository);
    // The slot in which a child run worked may have passed to an unrelated run.
    let trees = context.store.get_trees();
    let is_in_foreign_slot = trees.contains_path(directory)
        && trees.find_owner(directory).is_none_or(|owner_id| !ancestor_ids.contains(&owner_id));
    if !directory.is_dir() || is_in_foreign_slot {
        let path = directory.clone();
        if ended_record.kind == RunKind::Agent {
            return Err(ResolveError::AgentDirectoryDeleted { run_id, path }.into());
        }
        return Err(ResolveError::DirectoryDeleted { run_id, path }.into());
    }

    let mut record = ended_record.clone();
    record.queue_next_attempt();
    add_tags(&mut record.tags, &options.tag)?;
    // A key identifies the request that it was computed from.
    if invocation.appends_stdin || invalidates_key(options) || changes_work(options, &work) {
        record.key = None;
    }

    // The answer to a follow-up message must not overwrite the answer to the original task.
    if ended_record.state == RunState::Completed || invocation.is_message_in_inbox() {
        output = None;
    }

    let mut repeated_task = None;
    if let Work::Agent(agent) = &mut work {
        let prompt = select_resumed_prompt(invocation, run, ended_record, agent)?;
        if !matches!(prompt, ResumedPrompt::UnsentTask(_)) {
            agent.images.clear();
            placeholders.clear();
            refreshed_inputs.clear();
            dependency_ids.clear();
        }
        match prompt {
            ResumedPrompt::Message => record.key = None,
            ResumedPrompt::UnsentTask(task) | ResumedPrompt::Continuation(task) => {
                repeated_task = Some(task);
            }
        }
    } else if !invocation.has_task_argument() {
        repeated_task = Some(run.read_verified_task(ended_record)?);
    } else if ended_record.kind == RunKind::External {
        return Err(ResolveError::ExternalRunWithNewTask { run_id }.into());
    } else {
        placeholders.retain(|placeholder| placeholder.argument_index.is_some());
    }

    // Dependencies still apply if their answers are substituted, or if the run never started.
    if placeholders.is_empty() && ended_record.started_at.is_some() {
        dependency_ids.clear();
    }

    Ok(RunDefaults {
        record,
        definition: Rc::default(),
        grant,
        ancestor_ids,
        remaining_depth,
        limits,
        launcher,
        schema,
        gate,
        output,
        hooks,
        intercom,
        sandbox,
        previous: Some(PreviousAttempt {
            record: ended_record.clone(),
            work,
            worktree,
            repeated_task,
            placeholders,
            refreshed_inputs,
            dependency_ids,
        }),
    })
}

/// Rejects a request with unknown keys. One of them may be a restriction from a newer sa, which this version
/// would not enforce and would erase when it rewrites the request.
fn read_resumable_request(run: &Run) -> Result<Request> {
    match run.read_request_strictly() {
        Err(error @ StoreError::UnknownRequestKeys { .. }) => Err(Error::new_usage(error)),
        result => Ok(result?),
    }
}

/// Returns whether `options` replace the models of an agent or the arguments of a workflow, which its key covers.
fn changes_work(options: &LaunchOptions, work: &Work) -> bool {
    match work {
        Work::Agent(_) => {
            options.model.is_some() || !options.fallback.is_empty() || options.thinking.is_some()
        }
        Work::Command { argv } if !options.exec.is_empty() => {
            list_key_arguments(&options.exec)
                != list_key_arguments(argv.get(1..).unwrap_or_default())
        }
        Work::Command { .. } | Work::Job { .. } => false,
    }
}
