//! Paces one agent and one model with the other runs of the same provider account.
//!
//! sa-native asks for a permit before each request. An agent CLI cannot, so its process has one permit. When a
//! request of the CLI is rejected, the permit is released while the CLI retries. If its retries end, the
//! conversation continues in a new process with a new permit.

use std::time::{Duration, Instant};

use humantime::{format_duration, format_rfc3339_seconds};
use sa_config::{Config, RunnerName};
use sa_model::pacing::rejection::RejectionCause;
use sa_model::pacing::retry::{RetryLimit, RetrySchedule};
use sa_model::pacing::throttle::Permit;
use sa_model::pacing::time::{Seconds, get_current_seconds, to_duration};
use sa_runner::account::compute_account_id;
use sa_runner::runner::Runner;
use sa_store::{AccountTicket, Failure, PermitStatus, Store, Timestamp};

use super::context::AttemptContext;
use super::error::{AttemptError, AttemptResult, LaunchError};
use super::provider_wait::ProviderWait;

/// The time from the start of an agent CLI to the rejection of its first request.
const CLI_RESPONSE_DELAY: Seconds = 3.0;
/// The longest delay of a CLI's own retry. For a longer one, its process is ended.
const MAX_CLI_RETRY_DELAY: Seconds = 60.0;

/// What one permit covers.
#[derive(Clone, Copy, PartialEq)]
enum PermitScope {
    Request,
    Process,
}

#[derive(Clone, Copy)]
enum PacerState {
    Idle,
    Queued {
        recheck_at: Seconds,
    },
    Active {
        permit: Permit,
        is_accepted: bool,
    },
    /// An agent CLI repeats a rejected request by itself, without a permit.
    CliRetrying {
        rejected_at: Seconds,
    },
}

pub struct ProviderPacer {
    ticket: AccountTicket,
    scope: PermitScope,
    max_time: Duration,
    has_fallback: bool,
    state: PacerState,
    /// Set from the first attempt at a request until its reply.
    schedule: Option<RetrySchedule>,
    /// The cause of the latest rejection.
    cause: RejectionCause,
    has_reached_limit: bool,
    wait: ProviderWait,
}

impl ProviderPacer {
    pub fn new(
        context: &AttemptContext,
        runner: &dyn Runner,
        model: Option<&str>,
        has_fallback: bool,
    ) -> AttemptResult<Self> {
        let config = Config::load_file().map_err(LaunchError::Config)?;
        let account_id =
            compute_account_id(runner, &config, model, context.request.launcher.as_ref());
        let is_native = runner.get_name() == RunnerName::Native;
        Ok(Self {
            ticket: Store::from_run(context.run)
                .create_account_ticket(account_id, context.run.get_id()),
            scope: if is_native { PermitScope::Request } else { PermitScope::Process },
            max_time: context.request.limits.get_retry_max_time(),
            has_fallback,
            state: PacerState::Idle,
            schedule: None,
            cause: RejectionCause::RateLimit,
            has_reached_limit: false,
            wait: ProviderWait::default(),
        })
    }

    pub fn get_ticket(&self) -> &AccountTicket {
        &self.ticket
    }

    pub fn is_waiting(&self) -> bool {
        self.wait.is_waiting()
    }

    /// Returns whether a new process of an agent CLI can continue a conversation that ended with `failure`.
    pub fn can_continue(&self, failure: &Failure) -> bool {
        self.scope == PermitScope::Process
            && failure.rejection.is_some()
            && !self.has_reached_limit
            && self.ticket.get_throttle().has_answered()
    }

    /// Blocks until the agent's process may start.
    pub fn wait_before_process(&mut self, context: &mut AttemptContext) -> AttemptResult<()> {
        if self.scope == PermitScope::Request {
            return Ok(());
        }
        self.request_permit(context);
        while !self.poll_permit(context) {
            context.process_events(None, self.get_deadline())?;
        }
        Ok(())
    }

    /// Starts to wait for a permit, which a later [`Self::poll_permit`] acquires.
    pub fn request_permit(&mut self, context: &mut AttemptContext) {
        // The request for a summary ends without a reply event.
        if let PacerState::Active { is_accepted: true, .. } = self.state {
            self.handle_reply(context);
        }
        self.state = PacerState::Queued { recheck_at: 0.0 };
    }

    /// Returns when [`Self::poll_permit`] must be called, if no event occurs earlier.
    pub fn get_deadline(&self) -> Option<Instant> {
        let time = match self.state {
            PacerState::Queued { recheck_at } => recheck_at,
            PacerState::CliRetrying { rejected_at } if self.is_waiting() => {
                rejected_at + MAX_CLI_RETRY_DELAY
            }
            _ => return None,
        };
        Some(Instant::now() + to_duration(time - get_current_seconds()))
    }

    /// Returns true once for each [`Self::request_permit`], when the permit is acquired.
    pub fn poll_permit(&mut self, context: &mut AttemptContext) -> bool {
        match self.state {
            PacerState::Queued { .. } => return self.try_acquire(context),
            // The CLI has sent its request by now, so the run's timeouts apply again.
            PacerState::CliRetrying { rejected_at }
                if get_current_seconds() >= rejected_at + MAX_CLI_RETRY_DELAY =>
            {
                self.wait.end_wait(context);
            }
            _ => {}
        }
        false
    }

    fn try_acquire(&mut self, context: &mut AttemptContext) -> bool {
        let now = get_current_seconds();
        let schedule = self.get_schedule(now);
        self.schedule = Some(schedule);
        let response_delay = match self.scope {
            PermitScope::Request => 0.0,
            PermitScope::Process => CLI_RESPONSE_DELAY,
        };

        let status = if now < schedule.retry_at {
            PermitStatus::Pending { recheck_at: schedule.retry_at }
        } else {
            self.ticket.try_acquire(&schedule, response_delay)
        };
        match status {
            PermitStatus::Granted(permit) => {
                self.state = PacerState::Active { permit, is_accepted: false };
                self.wait.end_wait(context);
                true
            }
            PermitStatus::Pending { recheck_at } => {
                self.state = PacerState::Queued { recheck_at };
                let blockage = self.ticket.get_throttle().get_blockage();
                let cause = blockage.map_or(self.cause, |blockage| blockage.cause);
                let account_retry_at = blockage.map_or_default(|blockage| blockage.retry_at);
                self.wait.update_wait(context, cause, account_retry_at.max(schedule.retry_at));
                false
            }
        }
    }

    fn get_schedule(&self, now: Seconds) -> RetrySchedule {
        self.schedule.unwrap_or_else(|| RetrySchedule::new(self.max_time, self.has_fallback, now))
    }

    /// Handles the first output of a reply. Later output has no effect.
    pub fn handle_acceptance(&mut self, context: &mut AttemptContext) {
        let permit = match self.state {
            PacerState::Active { permit, is_accepted: false } => permit,
            PacerState::CliRetrying { rejected_at } => Permit::new_implicit(rejected_at),
            _ => return,
        };
        self.state = PacerState::Active { permit, is_accepted: true };
        self.wait.end_wait(context);

        // Otherwise no run waits for it, and the release after the reply records it.
        let throttle = self.ticket.get_throttle();
        if self.scope == PermitScope::Process || throttle.is_limited() || !throttle.has_answered() {
            self.ticket.record_acceptance(permit);
        }
    }

    /// Handles the end of a successful reply.
    pub fn handle_reply(&mut self, context: &mut AttemptContext) {
        self.handle_acceptance(context);
        if !matches!(self.state, PacerState::Active { .. }) {
            return;
        }
        self.schedule = None;
        match self.scope {
            PermitScope::Request => self.release_permit(context),
            PermitScope::Process => {
                let permit = Permit::new_implicit(get_current_seconds());
                self.state = PacerState::Active { permit, is_accepted: false };
            }
        }
    }

    /// Handles the end of a failed reply. sa-native reports its rejections separately.
    pub fn handle_failed_reply(
        &mut self,
        context: &mut AttemptContext,
        failure: &Failure,
    ) -> AttemptResult<()> {
        match (self.scope, self.state) {
            (PermitScope::Process, _) => return self.handle_rejection(context, failure),
            (PermitScope::Request, PacerState::Active { .. }) => self.release_permit(context),
            (PermitScope::Request, _) => {}
        }
        Ok(())
    }

    /// Records the rejection in `failure`, if it has one. Fails if the process must not repeat the request.
    pub fn handle_rejection(
        &mut self,
        context: &mut AttemptContext,
        failure: &Failure,
    ) -> AttemptResult<()> {
        let Some(rejection) = failure.rejection else { return Ok(()) };
        let permit = match self.state {
            PacerState::Active { permit, .. } => permit,
            PacerState::CliRetrying { rejected_at } => Permit::new_implicit(rejected_at),
            PacerState::Idle | PacerState::Queued { .. } => return Ok(()),
        };
        let now = get_current_seconds();
        let mut schedule = self.get_schedule(now);
        self.ticket.record_rejection(permit, rejection);
        self.cause = rejection.cause;

        let throttle = self.ticket.get_throttle();
        let mut result = Ok(());
        if matches!(self.state, PacerState::Active { .. }) {
            result = schedule.count_rejection(rejection.cause, throttle, now);
        }
        result = result.and(schedule.schedule_retry(rejection, throttle, now));
        self.schedule = Some(schedule);
        self.state = PacerState::Idle;

        if let Err(limit) = result {
            self.has_reached_limit = true;
            return Err(AttemptError::Reported(self.explain_limit(failure.clone(), limit)));
        }
        if self.scope == PermitScope::Request {
            context.recorder.log_diagnostic(&format!("retrying after {}", failure.message));
            return Ok(());
        }
        if schedule.retry_at > now + MAX_CLI_RETRY_DELAY {
            return Err(AttemptError::Reported(failure.clone()));
        }
        self.state = PacerState::CliRetrying { rejected_at: now };
        self.wait.update_wait(context, rejection.cause, rejection.retry_at.unwrap_or_default());
        Ok(())
    }

    fn explain_limit(&self, mut failure: Failure, limit: RetryLimit) -> Failure {
        if limit == RetryLimit::Count || self.has_fallback {
            return failure;
        }
        let max_time = format_duration(self.max_time);
        failure.message += &match failure.get_reset_time() {
            Some(Timestamp(time)) => format!(
                "; a retry at {} would exceed --retry-max-time {max_time}",
                format_rfc3339_seconds(time)
            ),
            None => format!("; no retry succeeded within --retry-max-time {max_time}"),
        };
        failure
    }

    /// Releases the permit or leaves the queue, and ends the wait.
    pub fn release_permit(&mut self, context: &mut AttemptContext) {
        match self.state {
            PacerState::Active { permit, is_accepted } => {
                self.ticket.release_run(is_accepted.then_some(permit));
            }
            PacerState::Queued { .. } => self.ticket.release_run(None),
            PacerState::Idle | PacerState::CliRetrying { .. } => {}
        }
        self.state = PacerState::Idle;
        self.wait.end_wait(context);
    }
}
