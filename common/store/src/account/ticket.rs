//! One run's access to an account: its position in the queue, and its permit.

use sa_model::pacing::rejection::Rejection;
use sa_model::pacing::retry::RetrySchedule;
use sa_model::pacing::throttle::{Permit, Throttle};
use sa_model::pacing::time::{Seconds, get_current_seconds};

use crate::account::state::AccountState;
use crate::context::StoreContext;
use crate::id::{AccountId, RunId};
use crate::jsonl::writer::JsonlLock;
use crate::wakeup::{WakeupSender, send_wakeup};

/// The Nth waiter checks for killed runs after N times this interval.
const RECHECK_INTERVAL: Seconds = 2.0;
const MAX_RECHECK_INTERVAL: Seconds = 60.0;
const MIN_VERIFICATION_INTERVAL: Seconds = 1.0;

/// The result of [`AccountTicket::try_acquire`].
pub enum PermitStatus {
    Granted(Permit),
    /// The call must be repeated at `recheck_at`, and after each wakeup of the run.
    Pending {
        recheck_at: Seconds,
    },
}

/// No method fails. If the file cannot be used, as on a full disk, the run is paced by its own copy of the state.
pub struct AccountTicket {
    context: StoreContext,
    account_id: AccountId,
    run_id: RunId,
    /// As of the latest update.
    state: AccountState,
    is_saved: bool,
}

impl AccountTicket {
    pub(crate) fn new(context: &StoreContext, account_id: AccountId, run_id: RunId) -> Self {
        let context = context.without_retries();
        Self { context, account_id, run_id, state: AccountState::default(), is_saved: true }
    }

    pub fn get_account_id(&self) -> AccountId {
        self.account_id
    }

    /// Returns the throttle as of the latest call of another method.
    pub fn get_throttle(&self) -> &Throttle {
        &self.state.throttle
    }

    /// Enters the queue, and leaves it if the run may send a request. See `Throttle::get_start_time` for
    /// `response_delay`.
    pub fn try_acquire(
        &mut self,
        schedule: &RetrySchedule,
        response_delay: Seconds,
    ) -> PermitStatus {
        self.update_state(|ticket, now| {
            let queue_index = ticket.state.find_or_enqueue(ticket.run_id);
            if queue_index == 0 && ticket.state.throttle.is_limited() {
                ticket.remove_killed_permits(now);
            }

            let AccountState { throttle, active, waiting, .. } = &mut ticket.state;
            let mut start_time = schedule.get_last_attempt_time(throttle);
            if queue_index == 0 || !throttle.is_limited() {
                start_time = start_time.min(throttle.get_start_time(active.len(), response_delay));
            }
            if start_time <= now {
                let permit = throttle.start_request(active.len(), now);
                active.push(waiting.remove(queue_index));
                return PermitStatus::Granted(permit);
            }

            let unblocked_at = throttle.get_blockage().map_or(now, |blockage| blockage.retry_at);
            let interval = (RECHECK_INTERVAL * (queue_index + 1) as f64).min(MAX_RECHECK_INTERVAL);
            PermitStatus::Pending { recheck_at: start_time.min(unblocked_at.max(now) + interval) }
        })
    }

    /// Records that the provider serves the request of `permit`. The run counts as active until it is released.
    pub fn record_acceptance(&mut self, permit: Permit) {
        self.update_state(|ticket, now| {
            ticket.state.remove_run(ticket.run_id);
            ticket.state.active.push(ticket.run_id);
            ticket.state.throttle.record_acceptance(permit, now);
        });
    }

    /// Records that the provider rejected the request of `permit`, and releases the run.
    pub fn record_rejection(&mut self, permit: Permit, rejection: Rejection) {
        self.update_state(|ticket, now| {
            ticket.state.remove_run(ticket.run_id);
            ticket.remove_killed_permits(now);
            let AccountState { throttle, active, .. } = &mut ticket.state;
            throttle.record_rejection(permit, rejection, active.len(), now);
        });
    }

    /// Removes the run from the account, after recording the acceptance of `accepted_permit`.
    pub fn release_run(&mut self, accepted_permit: Option<Permit>) {
        self.update_state(|ticket, now| {
            ticket.state.remove_run(ticket.run_id);
            if let Some(permit) = accepted_permit {
                ticket.state.throttle.record_acceptance(permit, now);
            }
        });
    }

    /// Calls `update` with the current time, under the file's lock. Then wakes the first waiter if it is affected.
    fn update_state<T>(&mut self, update: impl FnOnce(&mut Self, Seconds) -> T) -> T {
        let path = self.context.layout.get_accounts_directory().join(self.account_id.as_str());
        let lock = JsonlLock::acquire_with_parent(&self.context.fs, &path).ok();
        if let Some(lock) = &lock
            && (self.is_saved || lock.writer.byte_count > 0)
        {
            self.state = AccountState::read_from_file(&lock.writer);
        }

        // It is read under the lock, so that only a jump of the clock makes it decrease.
        let now = get_current_seconds();
        self.state.throttle.advance_clock(now);
        let previous_first_id = self.state.waiting.first().copied();
        while self.state.waiting.first().is_some_and(|&run_id| !self.is_supervised(run_id)) {
            self.state.waiting.remove(0);
        }
        let result = update(self, now);
        self.is_saved = lock.is_some_and(|lock| self.state.write_to_file(&lock.writer).is_ok());

        if let Some(&first_id) = self.state.waiting.first()
            && first_id != self.run_id
            && (previous_first_id != Some(first_id) || !self.state.waiting.contains(&self.run_id))
        {
            send_wakeup(&self.context.layout.get_run_directory(first_id));
        }
        result
    }

    fn remove_killed_permits(&mut self, now: Seconds) {
        if (now - self.state.verified_at).abs() < MIN_VERIFICATION_INTERVAL {
            return;
        }
        self.state.verified_at = now;
        let mut active_ids = std::mem::take(&mut self.state.active);
        active_ids.retain(|&run_id| self.is_supervised(run_id));
        self.state.active = active_ids;
    }

    fn is_supervised(&self, run_id: RunId) -> bool {
        run_id == self.run_id
            || WakeupSender::open_in(&self.context.layout.get_run_directory(run_id)).is_some()
    }
}
