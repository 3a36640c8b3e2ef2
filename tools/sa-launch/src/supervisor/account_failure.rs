//! Passes an `auth` or `quota` failure to the queued runs of a pool that would meet it too, slowly or at a cost.

use std::time::Duration;

use sa_config::Config;
use sa_model::pacing::time::{get_current_seconds, to_duration};
use sa_runner::account::compute_account_id;
use sa_store::{AccountFailure, AccountTicket, Failure, FailureReason, Run, Store, Work};

use super::context::AttemptContext;
use super::conversation::find_runner;

/// A shorter rate limit shows nothing about the requests of later runs.
const MIN_BLOCKED_TIME: Duration = Duration::from_secs(1);

/// Reports the `failure` that ends the run of `ticket` to its pool.
pub fn report_failure(context: &mut AttemptContext, ticket: &AccountTicket, failure: &Failure) {
    let record = context.recorder.get_record();
    let Some(pool_id) = record.pool_id else { return };
    if !matches!(failure.reason, FailureReason::Auth | FailureReason::Quota) {
        return;
    }

    let mut min_wait_time = None;
    if failure.rejection.is_some() {
        let Some(blockage) = ticket.get_throttle().get_blockage() else { return };
        let blocked_time = to_duration(blockage.retry_at - blockage.started_at);
        if blocked_time < MIN_BLOCKED_TIME {
            return;
        }
        min_wait_time = Some(blocked_time);
    }

    let message = format!("not started, because {} failed: {}", record.id, failure.message);
    let account_failure = AccountFailure {
        account_id: ticket.get_account_id(),
        failure: Failure::new(failure.reason.clone(), message),
        min_wait_time,
        rejection: failure.rejection,
    };
    let pool = Store::from_run(context.run).get_pool(pool_id);
    let _ = context.event_loop.retry_while_exhausted(|| pool.report_failure(&account_failure));
}

/// Returns the one of `failures` that the queued `run` would meet. The caller must have the environment of its launch.
pub fn select_failure(run: &Run, failures: &[AccountFailure]) -> Option<Failure> {
    let request = run.read_request().ok()?;
    let Work::Agent(agent) = &request.work else { return None };
    let config = Config::load_file().ok()?;
    let runner = find_runner(agent).ok()?;
    let account_id =
        compute_account_id(runner, &config, agent.model.as_deref(), request.launcher.as_ref());

    let AccountFailure { failure, min_wait_time, rejection, .. } =
        failures.iter().find(|failure| failure.account_id == account_id)?;
    let can_fall_back = failure.reason == FailureReason::Quota && !agent.fallback_models.is_empty();
    let can_wait = min_wait_time.is_some_and(|time| time < request.limits.get_retry_max_time());
    let retry_at = rejection.and_then(|rejection| rejection.retry_at);
    let is_reset = retry_at.is_some_and(|retry_at| retry_at < get_current_seconds());
    if can_fall_back || can_wait || is_reset {
        return None;
    }
    Some(Failure { rejection: *rejection, ..failure.clone() })
}
