//! The results of a script's asynchronous requests. `api.js` matches the serialized names.

use sa_store::{CompletedCall, Failure, FailureReason, RunId, RunState};
use serde::{Deserialize, Serialize};

/// The number that `api.js` assigns to an agent call, a steering message or a status query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct RequestId(pub u32);

/// Settles the promise of one request.
pub struct Settlement {
    pub request_id: RequestId,
    pub outcome: RequestOutcome,
}

#[derive(Serialize)]
#[serde(tag = "is")]
pub enum RequestOutcome {
    #[serde(rename = "answer")]
    CallCompleted(CompletedCall),
    /// The call's agent failed or was stopped.
    #[serde(rename = "failure")]
    AgentFailed {
        #[serde(rename = "run")]
        run_id: RunId,
        error: String,
        reason: Option<FailureReason>,
    },
    #[serde(rename = "exit")]
    CommandEnded { result: CommandResult },
    /// sa-launch rejected the call's options, so no agent started.
    #[serde(rename = "refusal")]
    CallRejected { error: String },
    #[serde(rename = "overBudget")]
    BudgetExceeded { error: String },
    #[serde(rename = "receipt")]
    SteerReceipt(SteerReceipt),
    #[serde(rename = "status")]
    AgentStatus {
        #[serde(rename = "run")]
        run_id: Option<RunId>,
        state: RunState,
    },
}

/// The result of `runs.host()`, without its key.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandResult {
    #[serde(rename = "ok")]
    pub is_success: bool,
    pub run_id: RunId,
    pub exit_code: Option<i32>,
    pub output: String,
    #[serde(rename = "truncated")]
    pub is_truncated: bool,
    /// Adds `reason` and `error`.
    #[serde(flatten)]
    pub failure: Option<Failure>,
}

/// The result of `runs.steer()`.
#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum SteerReceipt {
    Queued,
    Delivered,
    Missed,
    Failed { error: String },
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn receipt_serializes_state_and_error_next_to_outcome_tag() {
        let outcome = RequestOutcome::SteerReceipt(SteerReceipt::Failed { error: "lost".into() });
        assert_eq!(json!(outcome), json!({"is": "receipt", "state": "failed", "error": "lost"}));
    }
}
