//! Enforces `--halt`. A monitor process stops the runs of the launch when the limit is reached, and each dispatcher
//! checks the limit before it starts a run, because a free slot can wake it before the monitor.

use sa_runs::halt::{HaltPolicy, HaltTiming};
use sa_runs::stop::stop_attempts;
use sa_runs::wait::RunWaiter;
use sa_store::{AttemptId, RunId, RunState, Store, StoreError};

/// The `--halt` of one launch.
#[derive(Clone, Copy)]
pub struct HaltPlan<'a> {
    pub policy: HaltPolicy,
    /// The runs that `--key` reused. They count toward the limit, but are never stopped.
    pub reused_ids: &'a [RunId],
}

/// The body of the monitor process. `started_ids` are the runs that the launch starts.
pub fn run_halt_monitor(store: &Store, plan: HaltPlan, started_ids: &[RunId]) {
    let run_ids = [plan.reused_ids, started_ids].concat();
    let _gc_lease = store.get_gc().acquire_lease(&run_ids);
    let mut waiter = RunWaiter::new(store, &run_ids);

    let mut matching_count = 0;
    while !plan.policy.is_limit_reached(matching_count) {
        if !waiter.has_pending_runs() {
            return;
        }
        let Ok(events) = waiter.wait_for_events(&[], None) else { return };
        let ended_records = events.ended_ids.iter().filter_map(|&id| waiter.get_record(id));
        matching_count +=
            ended_records.filter(|record| plan.policy.matches_outcome(record)).count();
    }

    let mut stopped_ids = started_ids.to_vec();
    stopped_ids.retain(|&run_id| waiter.is_pending(run_id));
    if plan.policy.timing == HaltTiming::Soon {
        stopped_ids.retain(|&run_id| {
            store.get_run(run_id).read_record().is_ok_and(|record| record.state == RunState::Queued)
        });
    }
    let attempt_ids: Vec<AttemptId> =
        stopped_ids.into_iter().map(|run_id| AttemptId { run_id, attempt: 1 }).collect();
    let _ = stop_attempts(store, &attempt_ids);
}

/// A dispatcher's count of the outcomes of the runs that are no longer in its queue.
pub struct HaltCounter {
    policy: HaltPolicy,
    uncounted_ids: Vec<RunId>,
    matching_count: usize,
}

impl HaltCounter {
    /// `dequeued_ids` are the runs that an earlier dispatcher of the batch has started.
    pub fn new(plan: HaltPlan, dequeued_ids: impl Iterator<Item = RunId>) -> Self {
        let mut uncounted_ids: Vec<RunId> = dequeued_ids.collect();
        uncounted_ids.extend(plan.reused_ids);
        Self { policy: plan.policy, uncounted_ids, matching_count: 0 }
    }

    pub fn add_runs(&mut self, run_ids: &[RunId]) {
        self.uncounted_ids.extend(run_ids);
    }

    /// Reads the records of the runs that were running at the previous call. A queued run belongs to another
    /// launch, so only the monitor counts it.
    pub fn is_limit_reached(&mut self, store: &Store) -> bool {
        self.uncounted_ids.retain(|&run_id| match store.get_run(run_id).read_record() {
            Ok(record) => {
                self.matching_count += usize::from(self.policy.matches_outcome(&record));
                matches!(record.state, RunState::Running | RunState::Asking)
            }
            Err(error) => matches!(error, StoreError::Io { .. }),
        });
        self.policy.is_limit_reached(self.matching_count)
    }
}
