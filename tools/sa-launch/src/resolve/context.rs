//! The inputs that all runs of one invocation share.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use sa_cli::launch::checks::LaunchOrigin;
use sa_cli::{Error, Result, print_diagnostic};
use sa_config::Config;
use sa_runs::authorization::Caller;
use sa_store::{Record, RunKind, Store, Timestamp};

use crate::invocation::Invocation;

pub struct LaunchContext {
    pub invocation: Invocation,
    pub store: Store,
    pub config: Config,
    pub caller: Caller,
    /// The time before any input was read.
    pub started_at: Timestamp,
    /// The records of the calling run and its ancestors, nearest first, without those that sa-gc has deleted.
    ancestry: Vec<Record>,
    printed_warnings: RefCell<HashSet<String>>,
}

impl LaunchContext {
    pub fn new(invocation: Invocation) -> Result<Self> {
        let store = Store::open_default()?;
        if !invocation.is_dry_run {
            store.check_ownership()?;
        }
        let caller = Caller::from_environment(&store, invocation.caller_tools.as_deref())?;
        let config = Config::load_file().map_err(Error::new_usage)?;
        let ancestry = caller
            .get_ancestry_ids()
            .into_iter()
            .filter_map(|run_id| store.get_run(run_id).read_record().ok())
            .collect();

        Ok(Self {
            invocation,
            store,
            config,
            caller,
            started_at: Timestamp::from_current_time(),
            ancestry,
            printed_warnings: RefCell::default(),
        })
    }

    pub fn get_origin(&self) -> LaunchOrigin {
        let caller_kind = self.ancestry.first().map(|record| record.kind);
        LaunchOrigin {
            is_workflow: self.invocation.is_workflow,
            is_called_by_workflow: caller_kind == Some(RunKind::Workflow),
            is_delegated: self.invocation.is_delegated,
        }
    }

    pub fn get_ancestry(&self) -> &[Record] {
        &self.ancestry
    }

    /// Returns the store in which slow lookups are cached. A dry run writes nothing.
    pub fn get_cache_store(&self) -> Option<&Store> {
        (!self.invocation.is_dry_run).then_some(&self.store)
    }

    /// Returns the nearest agent among the calling run and its ancestors.
    pub fn find_calling_agent(&self) -> Option<&Record> {
        self.ancestry.iter().find(|record| record.kind == RunKind::Agent)
    }

    /// Prints `warning`, unless an earlier item has caused the same one.
    pub fn warn_once(&self, warning: impl Display) {
        if self.printed_warnings.borrow_mut().insert(warning.to_string()) {
            print_diagnostic(warning);
        }
    }
}
