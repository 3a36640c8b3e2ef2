//! Lists runs. `live/` and `index.jsonl` make that fast. Both are caches of the run directories, and
//! are rebuilt from them.

pub(crate) mod file;
pub(crate) mod listing;
pub(crate) mod live;
pub(crate) mod pins;
pub(crate) mod retention;
mod scan;

use std::collections::HashSet;

use self::file::{INDEX_HEADER, IndexFile, UnknownKeyPolicy};
use self::listing::Listing;
use self::live::LiveSet;
use self::pins::PinIndex;
use self::retention::RunRetention;
use self::scan::{ScanResult, scan_retentions, scan_runs};
use crate::context::StoreContext;
use crate::error::Result;
use crate::id::{AttemptId, RunId};
use crate::record::Record;
use crate::timestamp::Timestamp;

/// A handle for listing the runs of a store.
pub struct RunIndex<'a> {
    context: &'a StoreContext,
}

impl<'a> RunIndex<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Reads `run_ids` from their directories, and omits runs that do not exist.
    pub fn read_runs(&self, run_ids: impl IntoIterator<Item = RunId>) -> Listing {
        Listing::read_from_directories(self.context, run_ids)
    }

    /// Lists the runs that are queued, running or asking.
    pub fn list_live_runs(&self) -> Result<Listing> {
        self.list_unindexed_runs(|record| record.state.is_live())
    }

    /// Lists the lost runs whose final record has not been written yet.
    pub fn list_newly_lost_runs(&self) -> Result<Listing> {
        self.list_unindexed_runs(Record::is_lost)
    }

    fn list_unindexed_runs(&self, predicate: fn(&Record) -> bool) -> Result<Listing> {
        let layout = &self.context.layout;
        if layout.get_runs_directory().exists() && !layout.get_live_directory().exists() {
            // A full listing rebuilds `live/`.
            self.filter_map_records(|_| None::<()>)?;
        }

        let mut listing = self.read_runs(LiveSet::new(self.context).list_run_ids()?);
        listing.records.retain(predicate);
        Ok(listing)
    }

    /// Lists the live runs and the `ended_count` runs that ended last. With a valid index, the cost
    /// does not depend on the size of the store.
    pub fn list_recent_runs(&self, ended_count: usize) -> Result<Listing> {
        // List `live/` before the index, so that a run that ends meanwhile is seen twice, not missed.
        let live_ids = LiveSet::new(self.context).list_run_ids()?;
        let ended_ids = IndexFile::new(self.context).read_latest_ids(ended_count)?;
        let mut listing = if ended_ids.len() == ended_count {
            self.read_runs(live_ids.union(&ended_ids).copied())
        } else {
            self.filter_map_records(|record| Some(record.clone()))?
        };

        let mut end_times: Vec<(Timestamp, RunId)> = listing
            .records
            .iter()
            .filter_map(|record| Some((record.ended_at?, record.id)))
            .collect();
        end_times.sort_unstable();
        let latest_ids: HashSet<RunId> =
            end_times.iter().rev().take(ended_count).map(|&(_, run_id)| run_id).collect();
        listing.records.retain(|record| record.state.is_live() || latest_ids.contains(&record.id));
        Ok(listing)
    }

    /// Lists the `Some` results of `map_record` for every run. `map_record` is called on all cores,
    /// and also with outdated records. A missing or corrupt index is rebuilt, if the store is writable.
    pub fn filter_map_records<T: Send>(
        &self,
        map_record: impl Fn(&Record) -> Option<T> + Sync,
    ) -> Result<Listing<T>> {
        Ok(self.finish_scan(scan_runs(self.context, UnknownKeyPolicy::Ignore, map_record)?))
    }

    /// Lists the retention of each run for which `predicate` holds, faster than [`Self::filter_map_records`].
    pub fn list_retentions(
        &self,
        predicate: impl Fn(&RunRetention) -> bool + Sync,
    ) -> Result<Listing<RunRetention>> {
        Ok(self.finish_scan(scan_retentions(self.context, predicate)?))
    }

    /// Returns the pinned runs. In a large store, the cost depends only on their number.
    pub fn list_pinned_ids(&self) -> Result<HashSet<RunId>> {
        PinIndex::new(self.context).list_pinned_ids()
    }

    fn finish_scan<T>(&self, scan: ScanResult<T>) -> Listing<T> {
        if !scan.is_index_complete && self.context.layout.get_runs_directory().exists() {
            let _ = rebuild_index(&self.context.without_retries());
        }
        scan.listing
    }
}

/// What a rebuild writes for one run.
enum RebuiltEntry {
    Live(AttemptId),
    Ended { ended_at: Option<Timestamp>, line: Vec<u8> },
}

/// Rewrites the index with exactly the ended runs, and adds the live ones to `live/`.
fn rebuild_index(context: &StoreContext) -> Result<()> {
    let Some(lock) = IndexFile::new(context).try_lock()? else { return Ok(()) };
    let scan = scan_runs(context, UnknownKeyPolicy::Keep, |record| {
        if record.state.is_live() {
            return Some(RebuiltEntry::Live(record.get_attempt_id()));
        }
        Some(RebuiltEntry::Ended { ended_at: record.ended_at, line: record.encode_line() })
    })?;

    context.fs.create_directory_all(&context.layout.get_live_directory())?;
    let mut ended_lines = Vec::new();
    for entry in scan.listing.records {
        match entry {
            RebuiltEntry::Live(attempt_id) => {
                let run_directory = context.layout.get_run_directory(attempt_id.run_id);
                LiveSet::new(context).add_entry(attempt_id, &run_directory)?;
            }
            RebuiltEntry::Ended { ended_at, line } => ended_lines.push((ended_at, line)),
        }
    }

    ended_lines.sort_by_key(|&(ended_at, _)| ended_at);
    let mut content = INDEX_HEADER.to_vec();
    for (_, line) in ended_lines {
        content.extend(line);
    }
    lock.replace_content(&content)
}
