//! `pins/`, which names the runs that may be pinned, so that a listing need not check every run's directory.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use sa_os::parallel;

use crate::context::StoreContext;
use crate::error::Result;
use crate::fs::may_exist;
use crate::id::RunId;
use crate::layout::PIN_FILE;

/// The entry that is present while no pinned run is missing.
const COMPLETE_MARKER: &str = "complete";
/// Checking fewer runs takes about a millisecond, so it needs neither threads nor `pins/`.
const MIN_INDEXED_RUN_COUNT: usize = 500;

pub(crate) struct PinIndex<'a> {
    context: &'a StoreContext,
    directory: PathBuf,
}

impl<'a> PinIndex<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context, directory: context.layout.get_pins_directory() }
    }

    /// Builds `pins/` if it is incomplete, and the store is large and writable.
    pub(crate) fn list_pinned_ids(&self) -> Result<HashSet<RunId>> {
        if self.directory.join(COMPLETE_MARKER).exists() {
            return Ok(self.select_pinned_ids(&self.context.fs.list_names(&self.directory)?));
        }

        let run_ids = self.context.list_run_ids()?;
        // The directory is created before the checks, so that a concurrent pin is either seen or adds its own entry.
        let should_build = run_ids.len() >= MIN_INDEXED_RUN_COUNT
            && self
                .context
                .fs
                .clone_without_retries()
                .create_directory_all(&self.directory)
                .is_ok();
        let pinned_ids = self.select_pinned_ids(&run_ids);
        if should_build && pinned_ids.iter().all(|run_id| self.try_create_entry(run_id.as_str())) {
            self.try_create_entry(COMPLETE_MARKER);
        }
        Ok(pinned_ids)
    }

    /// Registers a run whose pin file has been written.
    pub(crate) fn add_run(&self, run_id: RunId) {
        if !self.try_create_entry(run_id.as_str()) {
            let _ = fs::remove_file(self.directory.join(COMPLETE_MARKER));
        }
    }

    fn try_create_entry(&self, name: &str) -> bool {
        self.context.fs.clone_without_retries().create_file(&self.directory.join(name)).is_ok()
    }

    fn select_pinned_ids(&self, run_ids: &[RunId]) -> HashSet<RunId> {
        let results = parallel::map_on_cores(MIN_INDEXED_RUN_COUNT, run_ids, |&run_id| {
            may_exist(&self.context.layout.get_run_directory(run_id).join(PIN_FILE))
                .then_some(run_id)
        });
        results.into_iter().flatten().collect()
    }
}
