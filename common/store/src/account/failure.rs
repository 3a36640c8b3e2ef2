//! A failure that other runs of the same account would meet too.

use std::time::Duration;

use sa_model::pacing::rejection::Rejection;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::id::AccountId;

/// A run's failure, as it is stored with the runs that were queued in its pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccountFailure {
    #[serde(rename = "account")]
    pub account_id: AccountId,
    #[serde(flatten)]
    pub failure: Failure,
    /// The time that a run would have to wait, at least. `None` if waiting does not help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_wait_time: Option<Duration>,
    /// Has the reset time, if the provider reported one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
}
