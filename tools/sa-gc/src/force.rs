//! `--force`: deletes the named runs regardless of age and protection.

use sa_cli::output::Stdout;
use sa_cli::{Exit, Result, print_diagnostic};
use sa_runs::stop::clean_up_lost_runs;
use sa_store::{Record, Run, RunLock, Store, StoreError, UnusedTrees};

use crate::args::Args;
use crate::delete::Deleter;
use crate::selection::select_runs;

struct ForcedRun {
    run: Run,
    /// `None` if the run is corrupt.
    record: Option<Record>,
}

pub fn force_delete_runs(args: &Args, store: &Store) -> Result<Exit> {
    // Check every run first, so that nothing is deleted if one is rejected.
    let mut forced_runs = Vec::new();
    for run in select_runs(args, store)? {
        let record = read_deletable_record(store, &run)?;
        forced_runs.push(ForcedRun { run, record });
    }

    let mut deleter = Deleter::new(args, store)?;
    let records: Vec<Record> =
        forced_runs.iter().filter_map(|forced| forced.record.clone()).collect();
    if args.dry_run {
        print_corrupt_ids(args, &forced_runs)?;
        for record in &records {
            deleter.try_print_record(record);
        }
    } else {
        clean_up_lost_runs(store, &records)?;
        delete_runs(store, forced_runs, &mut deleter)?;
    }

    if args.verbose {
        print_diagnostic(deleter.format_totals());
    }
    Ok(deleter.errors.get_exit())
}

fn delete_runs(store: &Store, forced_runs: Vec<ForcedRun>, deleter: &mut Deleter) -> Result<()> {
    let mut deleted_records = Vec::new();
    for ForcedRun { run, record } in forced_runs {
        let result = if record.is_some() {
            RunLock::lock_finished_run(&run).and_then(|lock| deleter.try_discard_run(lock))
        } else {
            deleter.trash.discard_unreadable_run(&run).map(|()| true)
        };
        match result {
            Ok(true) => deleted_records.extend(record),
            Ok(false) => break,
            Err(error) => deleter.errors.report_once(error),
        }
    }
    store.get_trees().discard_unused(&deleter.trash, UnusedTrees::Abandoned)?;
    deleter.empty_trash()?;
    deleter.finish_deletion(&deleted_records);
    deleter.retry_pending_sessions();

    // If a pass is in progress, pruning is left for the next one.
    if let Some(pass_lock) = store.get_gc().try_lock_pass()? {
        store.get_gc().prune_deleted_runs(&pass_lock, None)?;
    }
    Ok(())
}

/// Returns `None` for a corrupt run. Fails if the run is live or may be.
fn read_deletable_record(store: &Store, run: &Run) -> Result<Option<Record>, StoreError> {
    match store.get_gc().reject_symlinked_run(run.get_id()).and_then(|()| run.read_record()) {
        Ok(record) if record.state.is_live() => Err(StoreError::RunIsLive { run_id: record.id }),
        Ok(record) => Ok(Some(record)),
        Err(error @ StoreError::NewerFormat { .. }) => Err(error),
        Err(error) if error.is_resource_exhausted() => Err(error),
        Err(_) => Ok(None),
    }
}

/// A corrupt run has no record to print, so `--json` omits it.
fn print_corrupt_ids(args: &Args, forced_runs: &[ForcedRun]) -> Result<()> {
    if args.json {
        return Ok(());
    }

    let mut stdout = Stdout::new();
    for forced in forced_runs {
        if forced.record.is_none() {
            writeln!(stdout, "{}", forced.run.get_id())?;
        }
    }
    Ok(())
}
