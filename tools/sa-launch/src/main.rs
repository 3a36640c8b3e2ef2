//! sa-launch: starts runs and supervises them.
//!
//! `resolve` turns each item of an `Invocation` into a `Request`. `submit` writes the requests to the store and
//! forks. The forked process, in `supervisor`, reads only the store. `wait` prints the ids or the answers.

mod args;
mod cost_limit;
mod depfile;
mod input_file;
mod invocation;
mod item_placeholder;
mod items;
mod output_file;
mod protected_paths;
mod relative_path;
mod resolve;
mod resume;
mod reuse;
mod schema;
mod submit;
mod supervisor;
mod wait;

use std::process::ExitCode;

use sa_cli::output::Stdout;
use sa_cli::{Exit, Result};

use crate::invocation::{Invocation, RunSource};
use crate::items::{RunItem, read_resumed_ids, visit_items};
use crate::resolve::context::LaunchContext;
use crate::resolve::pipeline::ResolvePipeline;
use crate::resolve::preview::append_preview;
use crate::resume::resume_runs;
use crate::submit::keyed_workflow::submit_keyed_workflow;
use crate::submit::new_runs::submit_new_runs;
use crate::submit::staging::RunStager;

fn main() -> ExitCode {
    sa_cli::run_main(|args| run_invocation(Invocation::from_args(&args)?))
}

fn run_invocation(invocation: Invocation) -> Result<Exit> {
    let context = LaunchContext::new(invocation)?;
    let LaunchContext { invocation, store, .. } = &context;
    match &invocation.source {
        RunSource::Resume { reference, .. } => {
            resume_runs(&context, &[store.find_run(reference)?.get_id()])
        }
        RunSource::ResumeList { max_count } => {
            resume_runs(&context, &read_resumed_ids(invocation, store, *max_count)?)
        }
        _ if invocation.is_dry_run => preview_new_runs(&context),
        _ if invocation.is_workflow && invocation.options.key.is_some() => {
            launch_keyed_workflow(&context)
        }
        _ => launch_new_runs(&context),
    }
}

fn launch_new_runs(context: &LaunchContext) -> Result<Exit> {
    let mut pipeline = ResolvePipeline::new(context);
    let mut stager = RunStager::new(&context.store);
    visit_items(&context.invocation, |item| match pipeline.resolve_new_run(item)? {
        Some(run) => stager.add_run(run, item.total_count),
        None => Ok(()),
    })?;
    context.invocation.check_stdin_consumed()?;
    submit_new_runs(context, stager.finish_staging()?, pipeline.get_pool_planner())?.report_runs()
}

/// Prints nothing unless every item is valid.
fn preview_new_runs(context: &LaunchContext) -> Result<Exit> {
    let mut pipeline = ResolvePipeline::new(context);
    let mut previews = Vec::new();
    visit_items(&context.invocation, |item| match pipeline.resolve_new_run(item)? {
        Some(run) => append_preview(&mut previews, &run, context.invocation.format),
        None => Ok(()),
    })?;
    context.invocation.check_stdin_consumed()?;
    Stdout::new().write_bytes(&previews)?;
    Ok(Exit::Success)
}

fn launch_keyed_workflow(context: &LaunchContext) -> Result<Exit> {
    let mut pipeline = ResolvePipeline::new(context);
    let item = RunItem { options: &context.invocation.options, text: None, total_count: 1 };
    let Some(run) = pipeline.resolve_new_run(item)? else { return Ok(Exit::Success) };
    submit_keyed_workflow(context, run, pipeline.get_pool_planner())?.report_runs()
}
