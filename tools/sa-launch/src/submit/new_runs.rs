//! Publishes staged runs and starts their supervisors.

use std::io::PipeWriter;

use sa_cli::Result;
use sa_os::daemon::PendingDaemon;
use sa_os::resources::raise_file_limit;
use sa_runs::deadlock::check_wait;
use sa_store::{AttemptId, RegistrationOutcome, RunId, RunKind, StagedRun, Store};

use crate::resolve::context::LaunchContext;
use crate::resolve::pool::PoolPlanner;
use crate::submit::deduplicate::{DeduplicatedRuns, deduplicate_runs, needs_launch_lock};
use crate::submit::error::SubmitError;
use crate::submit::fork::{fork_dispatcher, fork_halt_monitor, fork_supervisor};
use crate::submit::staging::{RunGroup, StagedEntry, StagedRuns};
use crate::supervisor::{BatchPlan, HaltPlan};
use crate::wait::submission::Submission;
use crate::wait::submitted_run::collect_reused_ids;

const MAX_AGENT_DESCENDANT_COUNT: usize = 200;

/// The processes of one group, which have been forked but have not started.
struct ForkedGroup<'a> {
    group: &'a RunGroup,
    last_attempt_id: AttemptId,
    daemons: Vec<PendingDaemon>,
}

pub fn submit_new_runs<'a>(
    context: &'a LaunchContext,
    staged: StagedRuns,
    pools: &PoolPlanner,
) -> Result<Submission<'a>> {
    let store = &context.store;
    let StagedRuns { entries, groups, features } = staged;
    let launch_lock = if needs_launch_lock(&entries) { Some(store.lock_launches()?) } else { None };
    let DeduplicatedRuns { mut new_entries, mut submitted_runs } =
        deduplicate_runs(context, entries, &groups)?;
    submitted_runs.features = features;
    let reused_ids = collect_reused_ids(&submitted_runs);
    if context.invocation.should_wait {
        check_deadlock(context, &groups, &reused_ids)?;
    }

    let submission = Submission::new(&context.invocation, store, submitted_runs)?;
    register_with_ancestors(context, &new_entries)?;
    pools.apply_settings(store)?;

    // Forking can fail, so it precedes publishing. An error before the commit deletes every run.
    raise_file_limit();
    let halt =
        context.invocation.halt_policy.map(|policy| HaltPlan { policy, reused_ids: &reused_ids });
    let halt_monitor = halt.map(|plan| fork_halt_monitor(store, plan, &new_entries)).transpose()?;
    let forked_groups =
        fork_groups(store, &groups, &new_entries, submission.get_hook_status_pipe(), halt)?;
    for entry in &mut new_entries {
        entry.staged_run.publish_run()?;
    }
    for entry in new_entries {
        entry.staged_run.commit_run();
    }
    for forked in &forked_groups {
        forked.group.conditions.join_pool(store, forked.last_attempt_id);
    }
    drop(launch_lock);

    for daemon in forked_groups.into_iter().flat_map(|forked| forked.daemons).chain(halt_monitor) {
        // If the process has already died, the consequences are those of any later crash.
        let _ = daemon.start_daemon();
    }
    Ok(submission)
}

fn check_deadlock(
    context: &LaunchContext,
    groups: &[RunGroup],
    reused_ids: &[RunId],
) -> Result<()> {
    let mut awaited_ids = Vec::new();
    for group in groups {
        awaited_ids.extend(&group.conditions.dependencies);
    }
    awaited_ids.extend(reused_ids);
    Ok(check_wait(&context.store, &context.caller, &awaited_ids)?)
}

/// Starts at the most distant ancestor, which is the most likely to be at its limit.
fn register_with_ancestors(context: &LaunchContext, entries: &[StagedEntry]) -> Result<()> {
    let run_ids: Vec<RunId> = entries.iter().map(|entry| entry.staged_run.get_id()).collect();
    if run_ids.is_empty() {
        return Ok(());
    }

    for ancestor_id in context.caller.get_ancestry_ids().into_iter().rev() {
        let ancestor = context.store.get_run(ancestor_id);
        let Ok(record) = ancestor.read_record() else { continue };
        let is_agent = matches!(record.kind, RunKind::Agent | RunKind::External);
        let max_count = is_agent.then_some(MAX_AGENT_DESCENDANT_COUNT);
        match ancestor.get_descendants().register_descendants(&run_ids, max_count)? {
            RegistrationOutcome::Registered => {}
            RegistrationOutcome::LimitExceeded => {
                let max_count = MAX_AGENT_DESCENDANT_COUNT;
                return Err(SubmitError::DescendantLimit { run_id: ancestor_id, max_count }.into());
            }
        }
    }
    Ok(())
}

/// Forks the processes of each group that has an entry.
fn fork_groups<'a>(
    store: &Store,
    groups: &'a [RunGroup],
    entries: &[StagedEntry],
    hook_status_pipe: Option<&PipeWriter>,
    halt: Option<HaltPlan>,
) -> Result<Vec<ForkedGroup<'a>>> {
    let mut attempt_ids_by_group = vec![Vec::new(); groups.len()];
    for entry in entries {
        let attempt_id = AttemptId { run_id: entry.staged_run.get_id(), attempt: 1 };
        attempt_ids_by_group[entry.group_index].push(attempt_id);
    }

    let mut forked_groups = Vec::new();
    for (group, attempt_ids) in groups.iter().zip(attempt_ids_by_group) {
        let Some(&last_attempt_id) = attempt_ids.last() else { continue };
        let daemons = match group.batch_id {
            Some(batch_id) => {
                let conditions = &group.conditions;
                let plan = BatchPlan {
                    store,
                    conditions,
                    attempt_ids: &attempt_ids,
                    hook_status_pipe,
                    halt,
                };
                fork_dispatcher(batch_id, plan)?
            }
            None => vec![fork_single_run(group, &entries[0].staged_run, hook_status_pipe)?],
        };
        forked_groups.push(ForkedGroup { group, last_attempt_id, daemons });
    }
    Ok(forked_groups)
}

fn fork_single_run(
    group: &RunGroup,
    staged_run: &StagedRun,
    hook_status_pipe: Option<&PipeWriter>,
) -> Result<PendingDaemon> {
    let lock = staged_run.acquire_lock()?;
    let wakeup_receiver = staged_run.create_wakeup_receiver()?;
    fork_supervisor(lock, wakeup_receiver, &group.conditions, hook_status_pipe)
        .map_err(|failure| SubmitError::Fork(failure.error).into())
}
