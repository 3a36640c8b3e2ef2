//! A line of a pool's file, and recovery of the pool's limits if the last line does not parse.

use std::fs::File;
use std::path::Path;

use sa_model::{Budget, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::account::failure::AccountFailure;
use crate::error::Result;
use crate::id::AttemptId;
use crate::jsonl::reverse::ReverseLineReader;
use crate::unknown_keys::UnknownKeys;

/// A pool's limits, and the usage that counts against them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoolAccount {
    /// `None` if no launch has set it.
    pub size: Option<u32>,
    pub budget: Budget,
    /// The usage since the pool first had a budget.
    pub total_usage: Usage,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueueEntry {
    /// A batch has one entry, which names its last run.
    #[serde(rename = "seat")]
    pub(crate) attempt_id: AttemptId,
    /// The latest failure of each account while the entry was queued.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) failures: Vec<AccountFailure>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PoolState {
    /// `deserialize_with` makes the key required, so that a corrupt key is not read as "unset".
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) size: Option<u32>,
    pub(crate) budget: Budget,
    #[serde(rename = "spent")]
    pub(crate) total_usage: Usage,
    pub(crate) waiting: Vec<QueueEntry>,
    pub(crate) running: Vec<AttemptId>,
    #[serde(skip)]
    unknown_keys: UnknownKeys,
}

impl PoolState {
    pub(crate) fn encode_line(&self) -> Vec<u8> {
        self.unknown_keys.encode_document(self)
    }

    pub(crate) fn get_account(&self) -> PoolAccount {
        PoolAccount { size: self.size, budget: self.budget, total_usage: self.total_usage }
    }

    pub(crate) fn find_waiting(&self, attempt_id: AttemptId) -> Option<usize> {
        self.waiting.iter().position(|entry| entry.attempt_id == attempt_id)
    }

    /// Returns the index of `attempt_id` in `waiting`, after appending it if it is absent.
    pub(crate) fn find_or_enqueue(&mut self, attempt_id: AttemptId) -> usize {
        if let Some(index) = self.find_waiting(attempt_id) {
            return index;
        }
        self.waiting.push(QueueEntry { attempt_id, failures: Vec::new() });
        self.waiting.len() - 1
    }
}

/// The content of a pool's file.
pub(crate) enum StoredPoolState {
    /// The file has no complete line.
    Empty,
    Valid(PoolState),
    /// The last line does not parse. The state has the recovered limits, and no queue.
    Corrupt(PoolState),
}

impl StoredPoolState {
    pub(crate) fn read_from_file(file: &File, path: &Path) -> Result<Self> {
        let mut reader = ReverseLineReader::new(file, path)?;
        let Some(last_line) = reader.read_previous_line()? else { return Ok(Self::Empty) };
        match UnknownKeys::parse_document::<PoolState>(&last_line) {
            Ok((state, unknown_keys)) => Ok(Self::Valid(PoolState { unknown_keys, ..state })),
            Err(_) => recover_limits(last_line, reader).map(Self::Corrupt),
        }
    }

    pub(crate) fn into_state(self) -> PoolState {
        match self {
            Self::Empty => PoolState::default(),
            Self::Valid(state) | Self::Corrupt(state) => state,
        }
    }
}

/// Takes the size, the budget and the usage each from the newest line in which that field parses.
fn recover_limits(last_line: Vec<u8>, mut earlier_lines: ReverseLineReader) -> Result<PoolState> {
    let mut size: Option<Option<u32>> = None;
    let mut budget: Option<Budget> = None;
    let mut total_usage: Option<Usage> = None;

    let mut next_line = Some(last_line);
    while let Some(line) = next_line {
        if let Ok(document) = serde_json::from_slice(&line) {
            size = size.or_else(|| parse_field(&document, "size"));
            budget = budget.or_else(|| parse_field(&document, "budget"));
            total_usage = total_usage.or_else(|| parse_field(&document, "spent"));
        }
        if size.is_some() && budget.is_some() && total_usage.is_some() {
            break;
        }
        next_line = earlier_lines.read_previous_line()?;
    }

    Ok(PoolState {
        size: size.flatten(),
        budget: budget.unwrap_or_default(),
        total_usage: total_usage.unwrap_or_default(),
        ..PoolState::default()
    })
}

fn parse_field<T: DeserializeOwned>(document: &Value, key: &str) -> Option<T> {
    T::deserialize(document.get(key)?).ok()
}
