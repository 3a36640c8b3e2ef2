//! Leases, which exclude awaited runs from garbage collection. Each is a locked file in `claims/`.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::flock;
use crate::id::{LeaseId, RunId};
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::{JsonlLock, encode_line};

/// Protects runs from sa-gc until it is dropped or the process exits.
pub struct GcLease(pub(super) Option<JsonlLock>);

impl GcLease {
    pub(crate) fn new(context: &StoreContext, run_ids: &[RunId]) -> Self {
        Self::with_trailer(context, run_ids, b"")
    }

    /// `trailer` holds the lines that follow the line of `run_ids`.
    pub(super) fn with_trailer(context: &StoreContext, run_ids: &[RunId], trailer: &[u8]) -> Self {
        if run_ids.is_empty() {
            return Self(None);
        }

        let path = context.layout.get_leases_directory().join(LeaseId::generate_random().as_str());
        let Ok(mut lock) =
            JsonlLock::acquire_with_parent(&context.fs.clone_without_retries(), &path)
        else {
            return Self(None);
        };
        let _ = lock.append_lines(&[&encode_line(&run_ids), trailer].concat());
        Self(Some(lock))
    }
}

impl Drop for GcLease {
    fn drop(&mut self) {
        if let Some(lock) = self.0.take() {
            let _ = lock.delete_file();
        }
    }
}

pub(crate) fn read_leased_ids(context: &StoreContext) -> Result<HashSet<RunId>> {
    let mut leased_ids = HashSet::new();
    visit_live_leases(context, |path, _| {
        let lines: Vec<Vec<RunId>> = JsonlReader::new(&context.fs, path).read_new_entries()?;
        leased_ids.extend(lines.into_iter().flatten());
        Ok(())
    })?;
    Ok(leased_ids)
}

/// Calls `handle_lease` with the path and the open file of each locked lease.
pub(super) fn visit_live_leases(
    context: &StoreContext,
    mut handle_lease: impl FnMut(PathBuf, File) -> Result<()>,
) -> Result<()> {
    let directory = context.layout.get_leases_directory();
    for name in context.fs.list_names::<String>(&directory)? {
        let path = directory.join(name);
        let Some(file) = context.fs.open_read_only(&path).allow_missing()? else { continue };

        // Probing an empty lease would delay its creator, which is about to lock it.
        let is_empty = file.metadata().with_context("stat", &path)?.len() == 0;
        if !is_empty && flock::is_locked(&file, &path)? {
            handle_lease(path, file)?;
        }
    }
    Ok(())
}
