//! The full listing. The names in `runs/` determine which runs exist. The index supplies the records
//! of older runs, and the rest are read from their directories.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use sa_os::parallel;

use crate::context::StoreContext;
use crate::error::Result;
use crate::id::RunId;
use crate::index::file::{IndexFile, UnknownKeyPolicy};
use crate::index::listing::Listing;
use crate::index::live::LiveSet;
use crate::index::retention::{RetentionRecord, RunRetention};
use crate::record::Record;
use crate::timestamp::Timestamp;

/// This many of the latest indexed runs are read from their directories anyway, so that corruption
/// is reported for the runs that users are most likely to inspect.
const VERIFIED_RUN_COUNT: usize = 100;

pub(crate) struct ScanResult<T> {
    pub(crate) listing: Listing<T>,
    /// Whether every run was in the index or in `live/`.
    pub(crate) is_index_complete: bool,
}

/// What is kept of a record. Storing whole records would take as long as parsing them.
struct MappedRecord<T> {
    created_at: Timestamp,
    run_id: RunId,
    attempt: u32,
    value: Option<T>,
}

/// What a scan reads from `runs/`, concurrently with the index.
struct DirectoryScan {
    /// The live runs and the latest ended ones.
    recent_runs: Listing,
    /// Every run, with its highest attempt in the index. That is 0 until the index is merged.
    last_attempts: HashMap<RunId, u32>,
}

/// Lists the `Some` results of `map_record` for every run.
pub(crate) fn scan_runs<T: Send>(
    context: &StoreContext,
    policy: UnknownKeyPolicy,
    map_record: impl Fn(&Record) -> Option<T> + Sync,
) -> Result<ScanResult<T>> {
    let reduce_record = |record: &Record| MappedRecord {
        created_at: record.created_at,
        run_id: record.id,
        attempt: record.attempt,
        value: map_record(record),
    };
    merge_sources(context, |index| index.map_records(policy, reduce_record), reduce_record)
}

/// Lists the retention of each run for which `predicate` holds.
pub(crate) fn scan_retentions(
    context: &StoreContext,
    predicate: impl Fn(&RunRetention) -> bool + Sync,
) -> Result<ScanResult<RunRetention>> {
    let reduce_record = |record: &RetentionRecord| MappedRecord {
        created_at: record.created_at,
        run_id: record.id,
        attempt: record.attempt,
        value: Some(record.to_retention()).filter(&predicate),
    };
    merge_sources(
        context,
        |index| index.map_retention_records(|_, record| reduce_record(record)),
        |record| reduce_record(&RetentionRecord::from_record(record)),
    )
}

/// Lists each run once: from the result of `read_index`, or by applying `reduce_record` to its own record.
fn merge_sources<T: Send>(
    context: &StoreContext,
    read_index: impl Fn(&IndexFile) -> Result<Option<Vec<Vec<MappedRecord<T>>>>> + Sync,
    reduce_record: impl Fn(&Record) -> MappedRecord<T>,
) -> Result<ScanResult<T>> {
    // List `live/` before the index, so that a run that ends meanwhile is seen twice, not missed.
    let started_at = Timestamp::from_current_time();
    let live_set = LiveSet::new(context);
    let live_ids = live_set.list_run_ids()?;

    let index = IndexFile::new(context);
    let scan_directories = || -> Result<DirectoryScan> {
        let latest_ids = index.read_latest_ids(VERIFIED_RUN_COUNT)?;
        let last_attempts = context.list_run_ids()?.into_iter().map(|run_id| (run_id, 0)).collect();
        let recent_ids = latest_ids.union(&live_ids).copied();
        let recent_runs = Listing::read_from_directories(context, recent_ids);
        Ok(DirectoryScan { recent_runs, last_attempts })
    };
    let scan_index = || read_index(&index);
    let (directory_result, index_result) = if index.is_large() {
        parallel::run_both(scan_directories, scan_index)
    } else {
        (scan_directories(), scan_index())
    };
    let DirectoryScan { recent_runs, mut last_attempts } = directory_result?;
    let index_blocks = index_result?;
    let is_index_valid = index_blocks.is_some();
    let index_blocks = index_blocks.unwrap_or_default();

    // A run's last attempt need not be its last line, because a supervisor can be slow to append.
    let mut has_stale_entries = !is_index_valid;
    for indexed in index_blocks.iter().flatten() {
        match last_attempts.get_mut(&indexed.run_id) {
            Some(last_attempt) => *last_attempt = indexed.attempt.max(*last_attempt),
            None => has_stale_entries = true,
        }
    }

    let mut remaining_runs = last_attempts;
    for run_id in recent_runs.iter_ids() {
        remaining_runs.remove(&run_id);
    }
    let mut mapped_records = take_indexed_records(index_blocks, &mut remaining_runs);

    let unindexed_runs = Listing::read_from_directories(context, remaining_runs.into_keys());
    // An unindexed run is expected if it was launched or published during the scan.
    let is_index_complete = is_index_valid
        && unindexed_runs.records.iter().all(|record| {
            record.created_at > started_at || live_set.has_entry(record.get_attempt_id())
        });

    mapped_records.extend(recent_runs.records.iter().map(&reduce_record));
    mapped_records.extend(unindexed_runs.records.iter().map(&reduce_record));
    mapped_records.sort_by_key(|mapped| (mapped.created_at, mapped.run_id));
    let records = mapped_records.into_iter().filter_map(|mapped| mapped.value).collect();

    let mut unreadable_runs = recent_runs.unreadable_runs;
    unreadable_runs.extend(unindexed_runs.unreadable_runs);
    let listing = Listing { records, unreadable_runs, has_stale_entries };
    Ok(ScanResult { listing, is_index_complete })
}

/// Returns the last index line for each run and attempt in `remaining_runs`, and removes the runs
/// that it finds from that map. The result is in file order, which is nearly sorted.
fn take_indexed_records<T>(
    index_blocks: Vec<Vec<MappedRecord<T>>>,
    remaining_runs: &mut HashMap<RunId, u32>,
) -> Vec<MappedRecord<T>> {
    let mut mapped_records = Vec::with_capacity(remaining_runs.len() + VERIFIED_RUN_COUNT);
    for indexed in index_blocks.into_iter().flatten().rev() {
        if let Entry::Occupied(last_attempt) = remaining_runs.entry(indexed.run_id)
            && *last_attempt.get() == indexed.attempt
        {
            last_attempt.remove();
            if indexed.value.is_some() {
                mapped_records.push(indexed);
            }
        }
    }
    mapped_records.reverse();
    mapped_records
}
