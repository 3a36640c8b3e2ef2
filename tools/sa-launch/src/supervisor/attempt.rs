//! The steps of an admitted attempt, in order, up to a checked answer.

use std::time::Instant;

use sa_runs::job_provider::JobProvider;
use sa_store::{Record, Work};

use super::context::AttemptContext;
use super::error::AttemptResult;
use super::task::DependencyAnswers;
use super::{checks, command, conversation, external_job, hooks, retry, worktree};

/// Does the work of the request. `dependencies` are the records of its `--after` runs.
pub fn run_attempt(context: &mut AttemptContext, dependencies: &[Record]) -> AttemptResult<()> {
    let run = context.run;
    let request = context.request;

    context.usage.check_ancestor_budgets()?;
    // Each agent process checks this too, but only after a slow checkout and `--setup`.
    if let Work::Agent(agent) = &request.work
        && request.worktree.is_some()
    {
        conversation::check_daily_limit(context, agent)?;
    }
    sa_os::process::become_subreaper();
    context.sandboxes.record_start(&mut context.recorder)?;
    hooks::run_start_hook(context)?;
    context.timer.start_timer(Instant::now());

    let answers = DependencyAnswers::read_answers(run, request, dependencies)?;
    let record = context.recorder.get_record();
    let task_template =
        context.event_loop.retry_while_exhausted(|| run.read_verified_task(record))?;
    let task = answers.expand_task(task_template, record.kind)?;
    worktree::prepare_worktree(context)?;

    match &request.work {
        Work::Agent(agent) => retry::run_agent(context, agent, task),
        Work::Command { argv } => {
            command::run_command(context, &answers.expand_arguments(argv), task)?;
            checks::check_final_output(context)
        }
        Work::Job { provider, program, options } => {
            let provider = JobProvider {
                name: provider.clone(),
                program: program.clone(),
                options: options.clone(),
                run: run.clone(),
                working_directory: context.environment.get_working_directory().to_owned(),
                item: context.recorder.get_record().item.clone(),
            };
            external_job::run_job(context, &provider, &task)?;
            checks::check_final_output(context)
        }
    }
}
