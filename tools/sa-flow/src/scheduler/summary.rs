//! Counts the outcomes of an attempt's calls, and derives the attempt's result and its final warnings.

use std::collections::HashMap;

use sa_store::{Digest, Failure, FailureReason};

const MAX_LISTED_FAILURE_COUNT: usize = 5;

struct FailedCall {
    reason: FailureReason,
    /// The error that the script received.
    error: String,
    has_agent: bool,
}

impl FailedCall {
    fn format_message(&self) -> String {
        if self.has_agent { self.error.clone() } else { format!("not started: {}", self.error) }
    }
}

#[derive(Default)]
pub struct CallSummary {
    answer_count: usize,
    failed_calls: Vec<FailedCall>,
    /// The indexes in `failed_calls` of the interrupted agents that the script has not retried, by retry digest.
    interrupted_calls: HashMap<Digest, Vec<usize>>,
}

impl CallSummary {
    pub fn record_answer(&mut self) {
        self.answer_count += 1;
    }

    /// Counts a new call as the retry of one interrupted call that has the same `retry_digest`, if there is any.
    pub fn record_submission(&mut self, retry_digest: Digest) {
        if let Some(indexes) = self.interrupted_calls.get_mut(&retry_digest) {
            indexes.pop();
        }
    }

    /// `reason` is `None` for a stopped agent.
    pub fn record_failed_agent(
        &mut self,
        retry_digest: Digest,
        reason: Option<FailureReason>,
        error: &str,
    ) {
        if reason.as_ref().is_none_or(is_interruption) {
            self.interrupted_calls.entry(retry_digest).or_default().push(self.failed_calls.len());
        }
        let reason = reason.unwrap_or(FailureReason::Dependency);
        self.failed_calls.push(FailedCall { reason, error: error.to_owned(), has_agent: true });
    }

    pub fn record_unstarted_call(&mut self, reason: FailureReason, error: &str) {
        self.failed_calls.push(FailedCall { reason, error: error.to_owned(), has_agent: false });
    }

    /// Returns `script_result`, unless the script lacked the answers for a valid result. In that case the attempt
    /// fails with the reason of the first call that has none.
    pub fn determine_result(
        &self,
        script_result: Result<String, Failure>,
    ) -> Result<String, Failure> {
        let Some(call_failure) = self.find_call_failure() else { return script_result };
        match script_result {
            Ok(_) => Err(call_failure),
            // The script probably threw because of a `null` answer, so the call's reason is the root cause.
            Err(failure) if failure.reason == FailureReason::Exit => {
                Err(Failure { reason: call_failure.reason, ..failure })
            }
            Err(failure) => Err(failure),
        }
    }

    /// Returns a failure if every call failed, or if an interrupted call was not retried.
    fn find_call_failure(&self) -> Option<Failure> {
        if self.answer_count == 0 {
            let first_call = self.failed_calls.first()?;
            let message = format!("every agent failed; the first: {}", first_call.format_message());
            return Some(Failure::new(first_call.reason.clone(), message));
        }

        let indexes = self.interrupted_calls.values().flatten();
        let first_call = &self.failed_calls[*indexes.clone().min()?];
        let message = format!(
            "{} of {} agents were interrupted; sa-flow --resume runs them again; the first: {}",
            indexes.count(),
            self.failed_calls.len() + self.answer_count,
            first_call.error,
        );
        Some(Failure::new(first_call.reason.clone(), message))
    }

    /// Returns a count of the failed calls, followed by their first errors. An error that `attempt_failure`
    /// already quotes is omitted, and the result is empty if no error remains.
    pub fn format_warnings(&self, attempt_failure: Option<&Failure>) -> Vec<String> {
        let mut warnings = Vec::new();
        for call in &self.failed_calls {
            if !attempt_failure.is_some_and(|failure| failure.message.ends_with(&call.error)) {
                warnings.push(call.format_message());
            }
        }
        if warnings.is_empty() {
            return warnings;
        }
        warnings.dedup();
        warnings.truncate(MAX_LISTED_FAILURE_COUNT);

        let failure_count = self.failed_calls.len();
        let call_count = failure_count + self.answer_count;
        warnings.insert(0, format!("{failure_count} of {call_count} agents failed"));
        warnings
    }
}

/// Returns whether `reason` is unrelated to the agent's task, so that the same call can succeed on a resume.
fn is_interruption(reason: &FailureReason) -> bool {
    use FailureReason::{Auth, Lost, Provider, Quota};
    matches!(reason, Provider | Auth | Quota | Lost)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_digest(task: &str) -> Digest {
        Digest::from_parts(&[task.as_bytes()])
    }

    #[test]
    fn each_interrupted_call_needs_its_own_retry() {
        let mut summary = CallSummary::default();
        summary.record_answer();
        summary.record_failed_agent(compute_digest("a"), Some(FailureReason::Quota), "a failed");
        summary.record_failed_agent(compute_digest("a"), None, "a was stopped");

        summary.record_submission(compute_digest("b"));
        summary.record_submission(compute_digest("a"));
        let failure = summary.determine_result(Ok("done".into())).unwrap_err();
        assert_eq!(failure.reason, FailureReason::Quota);

        summary.record_submission(compute_digest("a"));
        assert_eq!(summary.determine_result(Ok("done".into())).unwrap(), "done");
    }

    #[test]
    fn returned_value_becomes_failure_only_when_no_call_succeeded() {
        let mut summary = CallSummary::default();
        summary.record_unstarted_call(FailureReason::Launch, "unknown model");
        summary.record_failed_agent(compute_digest("a"), Some(FailureReason::Gate), "a failed");

        let failure = summary.determine_result(Ok("done".into())).unwrap_err();
        assert_eq!(failure.reason, FailureReason::Launch);
        assert_eq!(failure.message, "every agent failed; the first: not started: unknown model");

        summary.record_answer();
        assert_eq!(summary.determine_result(Ok("done".into())).unwrap(), "done");
    }

    #[test]
    fn exception_takes_reason_of_first_call_unless_budget_is_exceeded() {
        let mut summary = CallSummary::default();
        summary.record_failed_agent(compute_digest("a"), Some(FailureReason::Auth), "a failed");
        let get_final_reason = |reason| {
            summary.determine_result(Err(Failure::new(reason, "thrown"))).unwrap_err().reason
        };

        assert_eq!(get_final_reason(FailureReason::Exit), FailureReason::Auth);
        assert_eq!(get_final_reason(FailureReason::Budget), FailureReason::Budget);
    }

    #[test]
    fn warnings_omit_repeated_and_quoted_errors() {
        let mut summary = CallSummary::default();
        summary.record_answer();
        summary.record_unstarted_call(FailureReason::Launch, "unknown model");
        let failure = Failure::new(FailureReason::Exit, "flow.js:1: unknown model");
        assert!(summary.format_warnings(Some(&failure)).is_empty());

        summary.record_unstarted_call(FailureReason::Budget, "limit reached");
        summary.record_unstarted_call(FailureReason::Budget, "limit reached");
        let expected = ["3 of 4 agents failed", "not started: limit reached"];
        assert_eq!(summary.format_warnings(Some(&failure)), expected);
    }
}
