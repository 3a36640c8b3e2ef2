//! Decides when the result of each awaited run is printed.

use sa_runs::wait::RunWaiter;
use sa_store::{RunId, Store};

use super::options::{WaitOptions, WaitOrder};

/// In its methods, `ended_ids` are the runs that have ended since the previous call.
pub(super) struct ResultQueue<'a> {
    order: WaitOrder,
    /// The awaited runs in input order. With `WaitOrder::Input`, only those that have not been printed.
    run_ids: &'a [RunId],
    /// Whether results in input order are held back until the last run has ended, so that a question is the only
    /// output of the wait.
    is_deferred: bool,
}

impl<'a> ResultQueue<'a> {
    /// `waiter` must have read the runs.
    pub fn new(
        store: &Store,
        waiter: &RunWaiter,
        run_ids: &'a [RunId],
        options: &WaitOptions,
    ) -> Self {
        let is_deferred = options.order == WaitOrder::Input
            && run_ids.len() > 1
            && options.has_intercom.unwrap_or_else(|| has_intercom(store, waiter, run_ids));
        Self { order: options.order, run_ids, is_deferred }
    }

    /// Returns the runs whose results are due.
    pub fn take_printable(&mut self, waiter: &RunWaiter, ended_ids: Vec<RunId>) -> Vec<RunId> {
        if self.order != WaitOrder::Input {
            return ended_ids;
        }
        if self.is_deferred && waiter.has_pending_runs() {
            return Vec::new();
        }

        let ended_count = self.run_ids.iter().take_while(|&&id| !waiter.is_pending(id)).count();
        let (printable_ids, unprinted_ids) = self.run_ids.split_at(ended_count);
        self.run_ids = unprinted_ids;
        printable_ids.to_vec()
    }

    /// Returns every ended run that has not been printed, even if it follows a live one.
    pub fn take_ended(self, waiter: &RunWaiter, ended_ids: Vec<RunId>) -> Vec<RunId> {
        if self.order != WaitOrder::Input {
            return ended_ids;
        }
        self.run_ids.iter().copied().filter(|&run_id| !waiter.is_pending(run_id)).collect()
    }

    pub fn list_unprinted(&self, waiter: &RunWaiter) -> Vec<RunId> {
        let mut run_ids = self.run_ids.to_vec();
        if self.order != WaitOrder::Input {
            run_ids.retain(|&run_id| waiter.is_pending(run_id));
        }
        run_ids
    }
}

/// Returns whether a pending run was launched with `--intercom`.
fn has_intercom(store: &Store, waiter: &RunWaiter, run_ids: &[RunId]) -> bool {
    run_ids.iter().any(|&run_id| {
        waiter.is_pending(run_id)
            && store.get_run(run_id).read_request().is_ok_and(|request| request.intercom)
    })
}
