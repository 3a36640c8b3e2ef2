//! The cost of all runs in the last 24 hours: `daily-cost.jsonl`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::context::StoreContext;
use crate::error::Result;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::{JsonlLock, encode_line};

const WINDOW_MINUTES: u64 = 24 * 60;
/// A file of this size is replaced by one line for each minute of the window, which takes at most half as much.
const MAX_FILE_BYTES: u64 = 160 << 10;

#[derive(Serialize, Deserialize)]
struct CostEntry {
    /// Since the Unix epoch.
    minute: u64,
    cost: f64,
}

/// A handle on `daily-cost.jsonl`.
pub struct DailyCost<'a> {
    context: &'a StoreContext,
}

impl<'a> DailyCost<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Adds `cost`, in US dollars, at the current time. It adds nothing if it fails, so it can be retried.
    pub fn record_cost(&self, cost: f64) -> Result<()> {
        let entry = CostEntry { minute: get_current_minute(), cost };
        let path = self.context.layout.get_daily_cost_path();
        let mut lock = JsonlLock::acquire_lock(&self.context.fs, &path)?;
        if lock.writer.byte_count < MAX_FILE_BYTES {
            return lock.append_value(&entry);
        }

        let mut costs_by_minute = BTreeMap::from([(entry.minute, entry.cost)]);
        for CostEntry { minute, cost } in self.read_current_entries()? {
            *costs_by_minute.entry(minute).or_default() += cost;
        }
        let mut content = Vec::new();
        for (minute, cost) in costs_by_minute {
            content.extend(encode_line(&CostEntry { minute, cost }));
        }
        lock.replace_content(&content)
    }

    /// Returns the cost of the last 24 hours, in US dollars.
    pub fn read_total_cost(&self) -> Result<f64> {
        Ok(self.read_current_entries()?.iter().map(|entry| entry.cost).sum())
    }

    /// Includes entries up to a day in the future, which exist after the clock is set back.
    fn read_current_entries(&self) -> Result<Vec<CostEntry>> {
        let path = self.context.layout.get_daily_cost_path();
        let mut entries: Vec<CostEntry> =
            JsonlReader::new(&self.context.fs, path).read_new_entries()?;
        let current_minute = get_current_minute();
        entries.retain(|entry| entry.minute.abs_diff(current_minute) <= WINDOW_MINUTES);
        Ok(entries)
    }
}

fn get_current_minute() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 60
}
