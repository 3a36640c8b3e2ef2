//! The empty `pinned` file, which excludes a run from garbage collection.

use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::fs::may_exist;
use crate::index::pins::PinIndex;
use crate::layout::PIN_FILE;
use crate::run::directory::RunDirectory;

/// A handle on a run's pin.
pub struct RunPin<'a> {
    directory: &'a RunDirectory,
}

impl<'a> RunPin<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    pub fn is_set(&self) -> bool {
        may_exist(&self.directory.path.join(PIN_FILE))
    }

    /// Fails with `RunNotFound` if sa-gc deleted the run concurrently.
    pub fn set_pin(&self) -> Result<()> {
        let path = self.directory.path.join(PIN_FILE);
        self.directory.require_file(&path, self.directory.context.fs.write_file(&path, b""))?;
        PinIndex::new(&self.directory.context).add_run(self.directory.run_id);
        self.directory.check_not_deleted()
    }

    pub fn remove_pin(&self) -> Result<()> {
        let path = self.directory.path.join(PIN_FILE);
        std::fs::remove_file(&path).with_context("delete", &path).allow_missing()?;
        Ok(())
    }
}
