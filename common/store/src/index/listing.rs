//! The result of listing runs, and reading one from the runs' directories.

use sa_os::parallel;

use crate::context::StoreContext;
use crate::error::StoreError;
use crate::id::RunId;
use crate::record::Record;
use crate::run::directory::RunDirectory;

/// Reading fewer records takes less time than starting threads.
const MIN_PARALLEL_RUN_COUNT: usize = 500;

/// A run whose record could not be read.
pub struct UnreadableRun {
    pub run_id: RunId,
    pub error: StoreError,
}

/// The records of some runs, or a value derived from each.
pub struct Listing<T = Record> {
    /// Sorted by creation time, oldest first.
    pub records: Vec<T>,
    pub unreadable_runs: Vec<UnreadableRun>,
    /// Whether the index or the labels may still refer to deleted runs.
    pub has_stale_entries: bool,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { records: Vec::new(), unreadable_runs: Vec::new(), has_stale_entries: false }
    }
}

impl Listing {
    /// Reads the record file of each of `run_ids`, and omits runs that do not exist.
    pub(crate) fn read_from_directories(
        context: &StoreContext,
        run_ids: impl IntoIterator<Item = RunId>,
    ) -> Self {
        let run_ids: Vec<RunId> = run_ids.into_iter().collect();
        let results = parallel::map_on_cores(MIN_PARALLEL_RUN_COUNT, &run_ids, |&run_id| {
            RunDirectory::new(context, run_id).read_record()
        });

        let mut listing = Self::default();
        for (run_id, result) in run_ids.into_iter().zip(results) {
            match result {
                Ok(record) => listing.records.push(record),
                Err(StoreError::RunNotFound { .. }) => {}
                Err(error) => listing.unreadable_runs.push(UnreadableRun { run_id, error }),
            }
        }
        listing.records.sort_by_cached_key(|record| (record.created_at, record.id));
        listing
    }

    /// Includes the unreadable runs.
    pub(crate) fn iter_ids(&self) -> impl Iterator<Item = RunId> {
        let unreadable_ids = self.unreadable_runs.iter().map(|run| run.run_id);
        self.records.iter().map(|record| record.id).chain(unreadable_ids)
    }

    pub fn map_records<T>(self, map_record: impl Fn(&Record) -> T) -> Listing<T> {
        self.filter_map_records(|record| Some(map_record(record)))
    }

    pub fn filter_map_records<T>(self, map_record: impl Fn(&Record) -> Option<T>) -> Listing<T> {
        Listing {
            records: self.records.iter().filter_map(map_record).collect(),
            unreadable_runs: self.unreadable_runs,
            has_stale_entries: self.has_stale_entries,
        }
    }
}
