//! The policy of `--halt`, which ends a fan-out after a number of failed or completed runs.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use sa_store::{Record, RunState};
use strum::{Display, EnumString};

/// Which runs are stopped when the limit is reached.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum HaltTiming {
    /// The queued and the running ones.
    Now,
    /// Only the queued ones.
    Soon,
}

/// The outcome that counts toward the limit. A stopped run has neither.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum HaltOutcome {
    Fail,
    Success,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HaltPolicy {
    pub timing: HaltTiming,
    pub outcome: HaltOutcome,
    run_limit: NonZeroUsize,
}

impl HaltPolicy {
    pub fn matches_outcome(&self, record: &Record) -> bool {
        match self.outcome {
            HaltOutcome::Fail => record.state == RunState::Failed,
            HaltOutcome::Success => record.state == RunState::Completed,
        }
    }

    /// `matching_count` is the number of runs for which [`Self::matches_outcome`] holds.
    pub fn is_limit_reached(&self, matching_count: usize) -> bool {
        matching_count >= self.run_limit.get()
    }
}

/// clap adds the flag and the rejected value to the message.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected now or soon, then fail=N or success=N with N above 0, as in now,fail=1")]
pub struct ParseHaltError;

impl FromStr for HaltPolicy {
    type Err = ParseHaltError;

    fn from_str(text: &str) -> Result<Self, ParseHaltError> {
        let (timing, condition) = text.split_once(',').ok_or(ParseHaltError)?;
        let (outcome, run_limit) = condition.split_once('=').ok_or(ParseHaltError)?;
        Ok(Self {
            timing: timing.parse().or(Err(ParseHaltError))?,
            outcome: outcome.parse().or(Err(ParseHaltError))?,
            run_limit: run_limit.parse().or(Err(ParseHaltError))?,
        })
    }
}

impl fmt::Display for HaltPolicy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{},{}={}", self.timing, self.outcome, self.run_limit)
    }
}
