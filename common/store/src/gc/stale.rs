//! Removes the files that deleted runs and killed processes leave in the store. None of this is
//! required for correctness, so most errors are ignored and left for the next pass.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::context::StoreContext;
use crate::error::Result;
use crate::flock;
use crate::fs::may_exist;
use crate::gc::trash::Trash;
use crate::id::{AccountId, BatchId, Digest, LeaseId, PoolId, RunId};
use crate::index::RunIndex;
use crate::index::file::IndexFile;
use crate::index::live::LiveSet;
use crate::jsonl::writer::JsonlLock;
use crate::labels::Labels;
use crate::layout::{BATCH_LOCK_FILE, RECORD_FILE, REQUEST_FILE, TEMP_FILE_PREFIX};
use crate::run::directory::RunDirectory;
use crate::spool::SpoolName;
use crate::timestamp::Timestamp;

/// A younger file may belong to a launch that is still in progress.
const MIN_STALE_AGE: Duration = Duration::from_hours(1);

pub(crate) fn remove_stale_files(
    context: &StoreContext,
    trash: &Trash,
    retention: Duration,
) -> Result<()> {
    let retention = retention.max(MIN_STALE_AGE);
    remove_staged_directories(context, trash);
    remove_temp_files(context);
    remove_unlocked_batches(context, trash);
    remove_unlocked_leases(context);
    remove_unlocked_spools(context);
    remove_expired_cache_entries(context, retention);
    remove_idle_accounts(context, retention);
    remove_stale_live_entries(context);
    remove_idle_pools(context, retention)
}

pub(crate) fn prune_deleted_runs(context: &StoreContext, deadline: Option<Instant>) -> Result<()> {
    for (label, path) in list_entries::<Digest>(context, &context.layout.get_labels_directory()) {
        if path.is_symlink() {
            continue;
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Ok(());
        }
        let _ = Labels::new(context).prune_label(label);
    }

    for (run_id, path) in list_entries::<RunId>(context, &context.layout.get_pins_directory()) {
        if !may_exist(&context.layout.get_run_directory(run_id)) {
            let _ = fs::remove_file(path);
        }
    }

    // The index is pruned last, because its stale lines make the next pass repeat this work.
    match IndexFile::new(context).prune_deleted_runs() {
        Err(error) if error.is_resource_exhausted() => Ok(()),
        result => result,
    }
}

fn remove_staged_directories(context: &StoreContext, trash: &Trash) {
    for (_, directory) in list_entries::<RunId>(context, &context.layout.get_staging_directory()) {
        let is_in_use = [RECORD_FILE, BATCH_LOCK_FILE].iter().any(|name| {
            let lock_path = directory.join(name);
            lock_path.exists() && !is_unlocked(&lock_path)
        });
        if is_in_use || !is_older_than(&directory, MIN_STALE_AGE) {
            continue;
        }

        // The store may share its directory, so the name alone does not identify a staged run.
        if directory.join(REQUEST_FILE).exists() || directory.join(BATCH_LOCK_FILE).exists() {
            let _ = trash.discard_directory(&directory);
        } else {
            let _ = fs::remove_dir(&directory);
        }
    }
}

fn remove_temp_files(context: &StoreContext) {
    let layout = &context.layout;
    for directory in [&*layout.root, &layout.get_pools_directory(), &layout.get_cache_directory()] {
        for (name, path) in list_entries::<String>(context, directory) {
            if name.starts_with(TEMP_FILE_PREFIX) && is_older_than(&path, MIN_STALE_AGE) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn remove_unlocked_batches(context: &StoreContext, trash: &Trash) {
    for (_, directory) in list_entries::<BatchId>(context, &context.layout.get_batches_directory())
    {
        if is_unlocked(&directory.join(BATCH_LOCK_FILE)) {
            let _ = trash.discard_directory(&directory);
        }
    }
}

fn remove_unlocked_leases(context: &StoreContext) {
    for (_, path) in list_entries::<LeaseId>(context, &context.layout.get_leases_directory()) {
        // A lease is locked before it is written, so only an empty one can be about to be locked.
        let is_written = path.metadata().is_ok_and(|metadata| metadata.len() > 0);
        if (is_written || is_older_than(&path, MIN_STALE_AGE)) && is_unlocked(&path) {
            let _ = fs::remove_file(path);
        }
    }
}

fn remove_unlocked_spools(context: &StoreContext) {
    for (name, directory) in
        list_entries::<SpoolName>(context, &context.layout.get_spools_directory())
    {
        // A new spool is locked before it gets an entry, so only an empty one can be about to be locked.
        let has_entries =
            fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_some());
        let age = Timestamp::from_current_time().duration_since(name.started_at);
        if (has_entries || age >= MIN_STALE_AGE) && is_unlocked(&directory) {
            let _ = fs::remove_dir_all(directory);
        }
    }
}

fn remove_expired_cache_entries(context: &StoreContext, retention: Duration) {
    for (_, path) in list_entries::<Digest>(context, &context.layout.get_cache_directory()) {
        if is_older_than(&path, retention) {
            let _ = fs::remove_file(path);
        }
    }
}

fn remove_idle_accounts(context: &StoreContext, retention: Duration) {
    for (_, path) in list_entries::<AccountId>(context, &context.layout.get_accounts_directory()) {
        if is_older_than(&path, retention) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes the entries of deleted runs, and moves those of ended attempts to the index.
fn remove_stale_live_entries(context: &StoreContext) {
    if context.layout.get_live_directory().is_symlink() {
        return;
    }

    let live_set = LiveSet::new(context);
    let mut ended_entries = Vec::new();
    for attempt_id in live_set.list_attempts().unwrap_or_default() {
        let directory = RunDirectory::new(context, attempt_id.run_id);
        // Use the stored record, so that a lost run stays listed until its orphans are terminated.
        let file = context.fs.open_read_only(&directory.get_record_path());
        match file.and_then(|file| directory.read_stored_record(&file)) {
            Ok(record) if record.state.is_live() => {}
            Ok(record) => ended_entries.push((attempt_id, record)),
            Err(_) => {
                // Check in the order in which a new run moves, so that a rename cannot hide it.
                let staged_path = context.layout.get_staged_run_directory(attempt_id.run_id);
                if !may_exist(&staged_path) && !may_exist(&directory.path) {
                    live_set.remove_entry(attempt_id);
                }
            }
        }
    }

    ended_entries.sort_by_key(|(_, record)| record.ended_at);
    for (attempt_id, record) in ended_entries {
        // An entry for a later attempt belongs to a resume that has not written its record yet.
        if attempt_id.attempt > record.attempt {
            continue;
        }
        if IndexFile::new(context).move_to_index(&record) && attempt_id.attempt < record.attempt {
            live_set.remove_entry(attempt_id);
        }
    }
}

fn remove_idle_pools(context: &StoreContext, retention: Duration) -> Result<()> {
    let mut expired_pools = list_entries::<PoolId>(context, &context.layout.get_pools_directory());
    expired_pools.retain(|(_, path)| is_older_than(path, retention) && !path.is_symlink());
    if expired_pools.is_empty() {
        return Ok(());
    }

    let live_records = RunIndex::new(context).list_live_runs()?.records;
    let mut active_ids: HashSet<PoolId> =
        live_records.iter().filter_map(|record| record.pool_id).collect();
    active_ids.extend(live_records.iter().filter_map(|record| record.get_budget_pool_id()));
    for (pool_id, path) in expired_pools {
        // The age is checked again under the lock, because a launch may have just used the pool.
        if !active_ids.contains(&pool_id)
            && let Ok(Some(lock)) = JsonlLock::try_acquire(&context.fs, &path)
            && is_older_than(&path, retention)
        {
            let _ = lock.delete_file();
        }
    }
    Ok(())
}

/// Returns the parsed name and the path of each entry whose name parses as `T`. Returns none if
/// `directory` is a symbolic link or unreadable.
fn list_entries<T: FromStr>(context: &StoreContext, directory: &Path) -> Vec<(T, PathBuf)> {
    if directory.is_symlink() {
        return Vec::new();
    }
    let names: Vec<String> = context.fs.list_names(directory).unwrap_or_default();
    names.iter().filter_map(|name| Some((name.parse().ok()?, directory.join(name)))).collect()
}

fn is_older_than(path: &Path, min_age: Duration) -> bool {
    let Ok(modified_at) = path.symlink_metadata().and_then(|metadata| metadata.modified()) else {
        return false;
    };
    Timestamp::from_current_time().duration_since(Timestamp(modified_at)) >= min_age
}

/// Returns false if `path` cannot be opened or probed.
fn is_unlocked(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    flock::is_locked(&file, path).is_ok_and(|is_locked| !is_locked)
}
