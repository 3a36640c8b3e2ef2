//! Submits a workflow with `--key`, as the next attempt of an unfinished workflow with that key if there is one.

use sa_cli::{Result, print_diagnostic};
use sa_store::{Record, Store};

use crate::resolve::context::LaunchContext;
use crate::resolve::pool::PoolPlanner;
use crate::resolve::resolved::ResolvedRun;
use crate::reuse::finder::ReuseFinders;
use crate::submit::new_runs::submit_new_runs;
use crate::submit::next_attempt::{NextAttempt, submit_next_attempts};
use crate::submit::staging::RunStager;
use crate::wait::submission::Submission;

pub fn submit_keyed_workflow<'a>(
    context: &'a LaunchContext,
    run: ResolvedRun,
    pools: &PoolPlanner,
) -> Result<Submission<'a>> {
    let store = &context.store;
    if store.is_initialized() {
        // A concurrent retry then finds the resumed workflow live, and reuses it.
        let _launch_lock = store.lock_launches()?;
        if let Some(ended_record) = find_unfinished_workflow(store, &run)? {
            let run_id = ended_record.id;
            let _gc_lease = store.get_gc().acquire_lease(&[run_id]);
            context.caller.require_control(&store.get_run(run_id))?;

            let attempt = NextAttempt { run: run.into_next_attempt(&ended_record)?, ended_record };
            let submission = submit_next_attempts(context, &[run_id], vec![attempt], pools)?;
            print_diagnostic(format!("--key: resuming run {run_id}"));
            return Ok(submission);
        }
    }

    let mut stager = RunStager::new(store);
    stager.add_run(run, 1)?;
    submit_new_runs(context, stager.finish_staging()?, pools)
}

/// The parents must be equal, because the earlier agents count toward the budgets of their ancestors.
fn find_unfinished_workflow(store: &Store, run: &ResolvedRun) -> Result<Option<Record>> {
    let Some(key) = &run.key else { return Ok(None) };
    let list_output_paths =
        || run.request.output.iter().map(|output| output.path.clone()).collect();
    let record = ReuseFinders::new(store)
        .get_finder(key, list_output_paths)
        .find_resumable_run(key.digest)?;
    Ok(record.filter(|record| record.parent_id == run.record.parent_id))
}
