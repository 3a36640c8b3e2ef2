//! The line of an account's file.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

use sa_model::pacing::throttle::Throttle;
use sa_model::pacing::time::Seconds;
use serde::{Deserialize, Serialize};

use crate::error::{IoResultExt, Result};
use crate::id::RunId;
use crate::jsonl::writer::{JsonlWriter, encode_line};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AccountState {
    pub throttle: Throttle,
    /// The runs that have a permit.
    pub active: Vec<RunId>,
    pub waiting: Vec<RunId>,
    /// When killed runs were last removed from `active`.
    pub verified_at: Seconds,
}

impl AccountState {
    /// Returns the default for an empty or corrupt file. The limits are then learned again.
    pub fn read_from_file(writer: &JsonlWriter) -> Self {
        let mut line = Vec::new();
        let _ = BufReader::new(&writer.file).read_until(b'\n', &mut line);
        serde_json::from_slice(&line).unwrap_or_default()
    }

    /// Overwrites the file in place, which is cheaper than a replacement and safe under its lock.
    pub fn write_to_file(&self, writer: &JsonlWriter) -> Result<()> {
        let line = encode_line(self);
        writer.file.write_all_at(&line, 0).with_context("write", &writer.path)?;
        if (line.len() as u64) < writer.byte_count {
            writer.file.set_len(line.len() as u64).with_context("truncate", &writer.path)?;
        }
        Ok(())
    }

    pub fn remove_run(&mut self, run_id: RunId) {
        self.active.retain(|&active_id| active_id != run_id);
        self.waiting.retain(|&waiting_id| waiting_id != run_id);
    }

    /// Returns the index of `run_id` in `waiting`, after appending it if it is absent.
    pub fn find_or_enqueue(&mut self, run_id: RunId) -> usize {
        if let Some(index) = self.waiting.iter().position(|&waiting_id| waiting_id == run_id) {
            return index;
        }
        self.remove_run(run_id);
        self.waiting.push(run_id);
        self.waiting.len() - 1
    }
}
