//! The entry point: opens a store, finds runs in it, and returns a handle for each of its parts.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sa_os::environment::{self, SA_FS_RETRY_MAX_TOTAL_MS, SA_HOME, SA_RUN_ID, XdgDirectory};

use crate::account::ticket::AccountTicket;
use crate::batch::BatchLock;
use crate::cache::Cache;
use crate::caller::is_sandboxed_caller;
use crate::changes::reader::StateChangeReader;
use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreError, StoreResultExt};
use crate::format::check_format_version;
use crate::fs::{FileSystem, RetryPolicy, may_exist};
use crate::gc::GarbageCollector;
use crate::git_ignore::write_git_ignore;
use crate::id::{AccountId, BatchId, PoolId, RunId};
use crate::index::RunIndex;
use crate::jsonl::writer::JsonlLock;
use crate::labels::{Labels, NameLookup};
use crate::layout::{BATCH_LOCK_FILE, StoreLayout, WAKEUP_FIFO};
use crate::owner::ForeignStore;
use crate::pool::handle::Pool;
use crate::request::Work;
use crate::run::Run;
use crate::run::notifications::NotificationLock;
use crate::staging::StagingArea;
use crate::trees::TreeArea;
use crate::usage::archive::UsageArchive;
use crate::usage::daily_cost::DailyCost;
use crate::wakeup::WakeupReceiver;
use crate::watcher::RunWatcher;

const MIN_ID_PREFIX_LENGTH: usize = 4;
const DEFAULT_RETRY_TIME: Duration = Duration::from_secs(10);

/// Makes "find a run, else create it" atomic for `--key` and `--unique`, until it is dropped.
pub struct LaunchLock {
    _lock: JsonlLock,
}

/// A store of runs. It is created by the first write, and reads as empty until then.
#[derive(Clone)]
pub struct Store {
    context: StoreContext,
}

impl Store {
    /// Opens the store at `$SA_HOME`, else in the XDG state directory.
    pub fn open_default() -> Result<Self> {
        let root = environment::get_path(SA_HOME)
            .or_else(|| environment::get_xdg_directory(XdgDirectory::State))
            .ok_or(StoreError::NoStoreDirectory)?;
        Self::open_at(&root)
    }

    /// Opens the store at `root`. Fails if it has a newer format.
    pub fn open_at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).with_context("resolve", root)?;
        let layout = StoreLayout { root: root.into() };
        let fs = FileSystem::new(read_default_retry_policy())
            .with_foreign_store(ForeignStore::from_layout(&layout));

        let format_path = layout.get_format_path();
        // Each record has its own format version, so a corrupt `format.json` is not an error.
        if let Some(json) = fs.read_file(&format_path).allow_missing()?
            && let Err(error @ StoreError::NewerFormat { .. }) =
                check_format_version(&format_path, &json)
        {
            return Err(error);
        }
        Ok(Self { context: StoreContext { layout, fs, flags: Arc::default() } })
    }

    /// Makes git ignore the store's files, if they are inside a checkout.
    pub fn hide_from_git(&self) {
        write_git_ignore(&self.context.layout);
    }

    /// Returns the store that contains `run`.
    pub fn from_run(run: &Run) -> Self {
        Self { context: run.directory.context.clone() }
    }

    /// Applies `policy` to this store, to its clones, and to all existing and future handles of them.
    pub fn set_retry_policy(&self, policy: RetryPolicy) {
        self.context.fs.set_retry_policy(policy);
    }

    /// Fails if the store belongs to another user. Creating or writing any of its files fails then too; a caller
    /// checks first if it deletes files, or has effects outside the store.
    pub fn check_ownership(&self) -> Result<()> {
        self.context.fs.check_ownership()
    }

    pub fn get_root(&self) -> &Path {
        &self.context.layout.root
    }

    /// Whether the store has been created.
    pub fn is_initialized(&self) -> bool {
        let layout = &self.context.layout;
        may_exist(&layout.get_format_path()) || may_exist(&layout.get_runs_directory())
    }

    /// Returns a handle on a run, which may not exist.
    pub fn get_run(&self, run_id: RunId) -> Run {
        Run::new(&self.context, run_id)
    }

    /// Finds a run by id, else the newest one with that name, else by a unique prefix of its id.
    /// A sandboxed caller finds only its [visible runs](Self::list_visible_ids).
    pub fn find_run(&self, reference: &str) -> Result<Run> {
        if let Some(visible_ids) = self.list_visible_ids()? {
            return self.find_run_among(reference, visible_ids);
        }
        if let Some(run) = self.find_run_by_id(reference) {
            return Ok(run);
        }
        match self.get_labels().look_up_name(reference)? {
            NameLookup::Found(record) => return Ok(self.get_run(record.id)),
            NameLookup::Deleted => {
                return Err(StoreError::RunNotFound { reference: reference.into() });
            }
            NameLookup::Unknown => {}
        }

        if reference.len() >= MIN_ID_PREFIX_LENGTH {
            let mut matching_ids = self.context.list_run_ids()?;
            matching_ids.retain(|run_id| run_id.as_str().starts_with(reference));
            match matching_ids[..] {
                [] => {}
                [run_id] => return Ok(self.get_run(run_id)),
                _ => return Err(StoreError::AmbiguousPrefix { prefix: reference.into() }),
            }
        }

        // Search the records too, because the label of the name may have been lost.
        let named_runs = self.get_index().filter_map_records(|record| {
            (record.name.as_deref() == Some(reference)).then_some(record.id)
        })?;
        match named_runs.records.last() {
            Some(&run_id) => Ok(self.get_run(run_id)),
            None => Err(StoreError::RunNotFound { reference: reference.into() }),
        }
    }

    fn find_run_among(&self, reference: &str, run_ids: Vec<RunId>) -> Result<Run> {
        let mut records = self.get_index().read_runs(run_ids).records;
        if let Some(record) =
            records.iter().rfind(|record| record.name.as_deref() == Some(reference))
        {
            return Ok(self.get_run(record.id));
        }
        records.retain(|record| {
            reference.len() >= MIN_ID_PREFIX_LENGTH && record.id.as_str().starts_with(reference)
        });
        match &records[..] {
            [] => Err(StoreError::RunNotFound { reference: reference.into() }),
            [record] => Ok(self.get_run(record.id)),
            _ => Err(StoreError::AmbiguousPrefix { prefix: reference.into() }),
        }
    }

    /// Returns the runs that a sandboxed caller may read: its `--after` runs, itself and its descendants.
    /// Returns `None` for any other caller, which may read all.
    pub fn list_visible_ids(&self) -> Result<Option<Vec<RunId>>> {
        let Some(run) = self.find_calling_run() else { return Ok(None) };
        let request = run.read_request()?;
        if !is_sandboxed_caller(&request) {
            return Ok(None);
        }
        let is_nested_command = matches!(request.work, Work::Command { .. })
            && request.sandbox.is_some_and(|sandbox| sandbox.is_nested);
        // Its parent could have run the command in its own shell.
        let root = match request.ancestor_ids.first() {
            Some(&parent_id) if is_nested_command => self.get_run(parent_id),
            _ => run,
        };
        let mut run_ids = request.dependency_ids;
        run_ids.push(root.get_id());
        run_ids.extend(root.get_descendants().read_ids()?);
        Ok(Some(run_ids))
    }

    /// Returns the run that `$SA_RUN_ID` names, if it is in this store.
    pub fn find_calling_run(&self) -> Option<Run> {
        self.find_run_by_id(&environment::get_text(SA_RUN_ID)?)
    }

    fn find_run_by_id(&self, text: &str) -> Option<Run> {
        let run = self.get_run(text.parse().ok()?);
        run.is_present().then_some(run)
    }

    /// Defers notifications to the calling agent until the guard is dropped. Returns `None` outside
    /// an agent, and on a full disk, where a duplicate notification is preferable to an error.
    pub fn defer_notifications(&self) -> Option<NotificationLock> {
        self.find_calling_run()?.get_notifications().defer_notifications()
    }

    /// Blocks until the launch lock is acquired.
    pub fn lock_launches(&self) -> Result<LaunchLock> {
        let path = self.context.layout.get_launch_lock_path();
        Ok(LaunchLock { _lock: JsonlLock::acquire_lock(&self.context.fs, &path)? })
    }

    /// Sends SIGCONT to the supervisors and dispatchers of `run_ids`, in case they are suspended.
    pub fn resume_supervisors(&self, run_ids: impl IntoIterator<Item = RunId>) {
        let mut paths = Vec::new();
        for run_id in run_ids {
            let directory = self.get_run(run_id).directory.find_wakeup_directory();
            // A dispatcher's standby has only the batch's lock open.
            paths.extend([WAKEUP_FIFO, BATCH_LOCK_FILE].map(|name| directory.join(name)));
        }
        sa_os::process::resume_supervisors(&paths);
    }

    /// Creates and locks a batch. This must precede publishing any run that names it.
    pub fn create_batch(&self, batch_id: BatchId) -> Result<(BatchLock, WakeupReceiver)> {
        BatchLock::create_batch(&self.context, batch_id)
    }

    pub fn create_watcher(&self) -> RunWatcher {
        RunWatcher::new(&self.context)
    }

    /// Starts to follow the changes of state of all runs. Creates the store if it is missing.
    pub fn create_change_reader(&self) -> Result<StateChangeReader> {
        StateChangeReader::new(&self.context)
    }

    pub fn get_pool(&self, pool_id: PoolId) -> Pool {
        Pool::new(&self.context, pool_id)
    }

    pub fn create_account_ticket(&self, account_id: AccountId, run_id: RunId) -> AccountTicket {
        AccountTicket::new(&self.context, account_id, run_id)
    }

    pub fn get_index(&self) -> RunIndex<'_> {
        RunIndex::new(&self.context)
    }

    pub fn get_labels(&self) -> Labels<'_> {
        Labels::new(&self.context)
    }

    pub fn get_staging_area(&self) -> StagingArea<'_> {
        StagingArea::new(&self.context)
    }

    pub fn get_daily_cost(&self) -> DailyCost<'_> {
        DailyCost::new(&self.context)
    }

    pub fn get_usage_archive(&self) -> UsageArchive {
        UsageArchive::new(&self.context)
    }

    pub fn get_cache(&self) -> Cache<'_> {
        Cache::new(&self.context)
    }

    pub fn get_trees(&self) -> TreeArea<'_> {
        TreeArea::new(&self.context)
    }

    pub fn get_gc(&self) -> GarbageCollector<'_> {
        GarbageCollector::new(&self.context)
    }
}

fn read_default_retry_policy() -> RetryPolicy {
    let retry_ms =
        environment::get_text(SA_FS_RETRY_MAX_TOTAL_MS).and_then(|text| text.parse().ok());
    RetryPolicy::UpTo(retry_ms.map_or(DEFAULT_RETRY_TIME, Duration::from_millis))
}
