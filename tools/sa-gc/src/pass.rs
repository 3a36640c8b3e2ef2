//! One garbage collection pass over the store.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::time::Duration;

use sa_cli::args::resolve_run_arguments;
use sa_cli::input::build_empty_selection_error;
use sa_cli::render::quantity::format_size;
use sa_cli::{Exit, Result, print_diagnostic};
use sa_runs::select::RunFilter;
use sa_runs::stop::clean_up_lost_runs;
use sa_store::{
    Listing, Record, RunId, RunLock, RunRetention, Store, StoreError, UnreadableRun, UnusedTrees,
};

use crate::args::Args;
use crate::delete::Deleter;
use crate::plan::DeletionPlan;
use crate::policy::RetentionPolicy;
use crate::summary::KeepReason;

pub fn run_pass(args: &Args, store: &Store) -> Result<Exit> {
    // Report invalid arguments before anything is changed.
    let named_ids: HashSet<RunId> = resolve_run_arguments(store, &args.runs)?.into_iter().collect();
    if !args.runs.is_empty() && named_ids.is_empty() && !args.allow_empty {
        return Err(build_empty_selection_error());
    }
    if !store.is_initialized() {
        let root = store.get_root().display();
        print_diagnostic(format!("there is no store at {root}; SA_HOME sets its location"));
        return Ok(Exit::Success);
    }
    let filter = args.selectors.to_filter(store)?;

    let mut deleter = Deleter::new(args, store)?;
    let gc = store.get_gc();
    let mut pass_lock = None;
    if !args.dry_run {
        pass_lock = gc.try_lock_pass()?;
        if pass_lock.is_none() {
            if args.verbose {
                let cause = if gc.has_runs_directory() {
                    "another pass holds the lock"
                } else {
                    "the store has no runs"
                };
                print_diagnostic(format!("deleted nothing: {cause}"));
            }
            return Ok(Exit::Success);
        }
        deleter.empty_trash()?;
        let lost_records = store.get_index().list_newly_lost_runs()?.records;
        if let Err(error) = clean_up_lost_runs(store, &lost_records) {
            deleter.errors.report_once(error);
        }
    }

    let policy = RetentionPolicy::from_args(args);
    let listing = list_considered_runs(args, store, &filter, &policy, named_ids)?;
    let mut plan = DeletionPlan::new(args, store, &filter, policy, &listing.records)?;
    for UnreadableRun { run_id, error } in listing.unreadable_runs {
        plan.mark_kept(KeepReason::Error);
        deleter.errors.report_kept_run(run_id, error);
    }

    if args.dry_run {
        print_planned_runs(store, &mut plan, &mut deleter)?;
    } else {
        delete_planned_runs(store, &mut plan, &mut deleter)?;
    }

    if let Some(pass_lock) = pass_lock
        && !deleter.is_past_deadline()
    {
        // A retention for selected runs does not apply to pools and caches, which all runs share.
        let retention = if args.has_selection() { Duration::MAX } else { args.older_than };
        gc.remove_stale_files(&deleter.trash, retention)?;
        let trees = if args.has_selection() { UnusedTrees::Abandoned } else { UnusedTrees::All };
        store.get_trees().discard_unused(&deleter.trash, trees)?;
        deleter.empty_trash()?;
        if listing.has_stale_entries || plan.has_deleted_runs() {
            gc.prune_deleted_runs(&pass_lock, deleter.deadline)?;
        }
    }

    report_outcome(args, plan, &deleter);
    Ok(deleter.errors.get_exit())
}

fn list_considered_runs(
    args: &Args,
    store: &Store,
    filter: &RunFilter,
    policy: &RetentionPolicy,
    named_ids: HashSet<RunId>,
) -> Result<Listing<RunRetention>, StoreError> {
    let index = store.get_index();
    if !args.runs.is_empty() {
        let map_match =
            |record: &Record| filter.is_match(record).then(|| RunRetention::from_record(record));
        return Ok(index.read_runs(named_ids).filter_map_records(map_match));
    }
    if args.has_selection() {
        return filter.scan_runs(store, RunRetention::from_record);
    }

    // These options count or measure the runs that have not expired too.
    let needs_all_runs = args.keep.is_some() || args.max_size.is_some() || args.verbose;
    index.list_retentions(|retention| {
        needs_all_runs || retention.retained_since.is_some_and(|time| policy.is_expired(time, 0))
    })
}

fn report_outcome(args: &Args, plan: DeletionPlan, deleter: &Deleter) {
    let remaining_bytes = plan.get_remaining_bytes();
    let has_deleted_runs = plan.has_deleted_runs();
    let kept_runs = plan.into_kept_runs();

    if args.verbose {
        print_diagnostic(format!("{}; {kept_runs}", deleter.format_totals()));
    } else if !args.runs.is_empty() && !has_deleted_runs && io::stderr().is_terminal() {
        print_diagnostic(format!("{kept_runs}; --force deletes a run regardless of its age"));
    }

    if let Some(max_bytes) = args.max_size
        && remaining_bytes > max_bytes
    {
        print_diagnostic(format!(
            "--max-size {} is not met, because the remaining runs take {}; {kept_runs}",
            format_size(max_bytes),
            format_size(remaining_bytes)
        ));
    }
}

fn print_planned_runs(store: &Store, plan: &mut DeletionPlan, deleter: &mut Deleter) -> Result<()> {
    loop {
        let records = plan.select_next_chunk(&mut deleter.errors);
        if records.is_empty() {
            return Ok(());
        }

        let leased_ids = store.get_gc().read_leased_ids()?;
        for record in &records {
            if leased_ids.contains(&record.id) {
                plan.mark_kept(KeepReason::InUse);
            } else if deleter.try_print_record(record) {
                plan.mark_deleted(record.id);
            } else {
                plan.mark_kept(KeepReason::Postponed);
            }
        }
        if deleter.should_stop() {
            return Ok(());
        }
    }
}

fn delete_planned_runs(
    store: &Store,
    plan: &mut DeletionPlan,
    deleter: &mut Deleter,
) -> Result<()> {
    let trash = deleter.trash.clone();
    let mut discarded_chunk = discard_next_chunk(store, plan, deleter)?;
    while let Some(records) = discarded_chunk {
        // One chunk is removed from the disk while the next is selected.
        let next_chunk = trash.empty_during(deleter.deadline, || {
            if deleter.should_stop() {
                return Ok(None);
            }
            discard_next_chunk(store, plan, deleter)
        });
        deleter.finish_deletion(&records);
        discarded_chunk = next_chunk?;
    }
    deleter.empty_trash()?;
    deleter.retry_pending_sessions();
    Ok(())
}

/// Moves the next chunk to the trash, except for runs that were resumed, reused, leased or pinned after
/// they were selected. Returns the moved runs, or `None` if no candidates remain.
fn discard_next_chunk(
    store: &Store,
    plan: &mut DeletionPlan,
    deleter: &mut Deleter,
) -> Result<Option<Vec<Record>>> {
    let selected_records = plan.select_next_chunk(&mut deleter.errors);
    if selected_records.is_empty() {
        return Ok(None);
    }

    // An earlier cleanup may have been interrupted, and none is possible after the deletion.
    if let Err(error) = clean_up_lost_runs(store, &selected_records) {
        deleter.errors.report_once(error);
    }

    let mut locks = Vec::new();
    for record in &selected_records {
        match RunLock::lock_finished_run(&store.get_run(record.id)) {
            Ok(lock) if is_unchanged(&lock.record, record) => locks.push(lock),
            Ok(_) => plan.mark_kept(KeepReason::Recent),
            Err(StoreError::RunIsLive { .. }) => plan.mark_kept(KeepReason::Live),
            Err(StoreError::RunNotFound { .. }) => {}
            Err(error) => {
                plan.mark_kept(KeepReason::Error);
                deleter.errors.report_kept_run(record.id, error);
            }
        }
    }

    let leased_ids = store.get_gc().read_leased_ids()?;
    let mut discarded_records = Vec::new();
    for lock in locks {
        let record = lock.record.clone();
        if leased_ids.contains(&record.id) {
            plan.mark_kept(KeepReason::InUse);
        } else if lock.get_run().get_pin().is_set() {
            plan.mark_kept(KeepReason::Pinned);
        } else if plan.has_deleted_runs() && deleter.is_past_deadline() {
            // A CLI can take a second to delete one transcript.
            plan.mark_kept(KeepReason::Postponed);
        } else {
            match deleter.try_discard_run(lock) {
                Ok(true) => {
                    plan.mark_deleted(record.id);
                    discarded_records.push(record);
                }
                Ok(false) => plan.mark_kept(KeepReason::Postponed),
                Err(error) => {
                    plan.mark_kept(KeepReason::Error);
                    deleter.errors.report_kept_run(record.id, error);
                }
            }
        }
    }
    Ok(Some(discarded_records))
}

fn is_unchanged(current: &Record, selected: &Record) -> bool {
    current.attempt == selected.attempt && current.reused_at == selected.reused_at
}
