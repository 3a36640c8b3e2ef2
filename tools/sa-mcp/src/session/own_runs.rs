//! Tracks the runs that belong to a conversation, and resolves their names.
//!
//! A run's record names its conversation, and the conversation's label lists each attempt. A run that has
//! ended, or has been reported, is therefore not read again until the label lists it again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use sa_cli::Result;
use sa_store::{ConversationReader, Digest, Record, Run, RunId, Store};

use super::error::SessionError;

/// The limit on runs in one call. With more, their headings would leave no space in the result for answers.
pub const MAX_RUN_COUNT: usize = 64;

pub struct OwnRuns {
    store: Store,
    conversation_id: Digest,
    /// The run of an attached parent. All of its children are own runs, however they were launched.
    attached_run_id: Option<RunId>,
    state: Mutex<OwnRunsState>,
}

struct OwnRunsState {
    label_reader: ConversationReader,
    table: RunTable,
}

/// The known runs. A sequence number orders them by their latest launch or resume.
#[derive(Default)]
struct RunTable {
    ids_by_sequence: BTreeMap<u64, RunId>,
    sequences_by_id: HashMap<RunId, u64>,
    ids_by_name: HashMap<String, RunId>,
    /// The runs that are not known to have ended.
    live_sequences: BTreeSet<u64>,
    /// The runs whose end is not known to have been reported.
    unreported_sequences: BTreeSet<u64>,
}

impl RunTable {
    /// Makes the run of `record` the newest one.
    fn add_run(&mut self, record: &Record) {
        let sequence = self.ids_by_sequence.last_key_value().map_or(0, |(last, _)| last + 1);
        if let Some(previous_sequence) = self.sequences_by_id.insert(record.id, sequence) {
            self.ids_by_sequence.remove(&previous_sequence);
            self.live_sequences.remove(&previous_sequence);
            self.unreported_sequences.remove(&previous_sequence);
        }
        self.ids_by_sequence.insert(sequence, record.id);
        self.mark_changed(sequence);

        if let Some(name) = &record.name {
            self.ids_by_name.insert(name.clone(), record.id);
        }
    }

    fn mark_changed(&mut self, sequence: u64) {
        self.live_sequences.insert(sequence);
        self.unreported_sequences.insert(sequence);
    }
}

impl OwnRuns {
    pub fn new(store: Store, conversation_id: Digest, attached_run_id: Option<RunId>) -> Self {
        let label_reader = store.get_labels().create_conversation_reader(conversation_id);
        let state = Mutex::new(OwnRunsState { label_reader, table: RunTable::default() });
        Self { store, conversation_id, attached_run_id, state }
    }

    /// Returns whether this conversation receives the result of the attempt in `record`.
    pub fn is_own_run(&self, record: &Record) -> bool {
        match &record.client {
            Some(client) => client.conversation_id == self.conversation_id,
            None => self.attached_run_id.is_some() && record.parent_id == self.attached_run_id,
        }
    }

    /// Returns the records of all own runs, oldest first.
    pub fn read_records(&self) -> Result<Vec<Record>> {
        let state = self.refresh_state()?;
        let run_ids = state.table.ids_by_sequence.values();
        Ok(run_ids.filter_map(|&run_id| self.read_own_record(run_id)).collect())
    }

    /// Returns the records of the live own runs, oldest first.
    pub fn read_live_records(&self) -> Result<Vec<Record>> {
        let mut state = self.refresh_state()?;
        let RunTable { ids_by_sequence, live_sequences, .. } = &mut state.table;
        Ok(self.retain_matching(live_sequences, ids_by_sequence, |record| record.state.is_live()))
    }

    /// Returns the records of the own runs that are live or whose end has not been reported, oldest first.
    pub fn read_unreported_records(&self) -> Result<Vec<Record>> {
        let mut state = self.refresh_state()?;
        let RunTable { ids_by_sequence, unreported_sequences, .. } = &mut state.table;
        Ok(self.retain_matching(unreported_sequences, ids_by_sequence, |record| {
            let run = self.store.get_run(record.id);
            record.state.is_live()
                || !run.get_notifications().is_parent_notified(record).unwrap_or(false)
        }))
    }

    /// Finds a run by its id, or an own run by its name. Parents choose the same few names, so a search of
    /// the whole store would find the run of another parent.
    pub fn find_run(&self, reference: &str) -> Result<Run> {
        let named_id = self.refresh_state()?.table.ids_by_name.get(reference).copied();
        let run_id = named_id.or_else(|| reference.parse().ok());
        match run_id.map(|run_id| self.store.get_run(run_id)) {
            // The store hides the runs of others from a sandboxed agent.
            Some(run) if run.is_present() && self.store.find_run(run.get_id().as_str()).is_ok() => {
                Ok(run)
            }
            _ => Err(SessionError::UnknownRun { reference: reference.into() }.into()),
        }
    }

    /// Applies [`Self::find_run`] to each of `references`, and removes duplicates.
    pub fn find_runs(&self, references: &[String]) -> Result<Vec<Run>> {
        if references.len() > MAX_RUN_COUNT {
            let count = references.len();
            return Err(SessionError::TooManyRuns { count, max_count: MAX_RUN_COUNT }.into());
        }

        let mut unique_ids = HashSet::new();
        let mut runs = Vec::new();
        for reference in references {
            let run = self.find_run(reference)?;
            if unique_ids.insert(run.get_id()) {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    /// Locks the state, and adds the attempts that have started since the last call.
    fn refresh_state(&self) -> Result<MutexGuard<'_, OwnRunsState>> {
        let mut state = self.state.lock().expect("no thread panics while it holds the lock");
        let mut new_ids = state.label_reader.read_new_ids()?;

        // No label lists the children that an attached parent starts or resumes from its shell.
        if let Some(parent_id) = self.attached_run_id {
            for run_id in self.store.get_run(parent_id).get_descendants().read_ids()? {
                match state.table.sequences_by_id.get(&run_id) {
                    Some(&sequence) => state.table.mark_changed(sequence),
                    None => new_ids.push(run_id),
                }
            }
        }

        for run_id in new_ids {
            if let Some(record) = self.read_own_record(run_id) {
                state.table.add_run(&record);
            }
        }
        Ok(state)
    }

    /// Removes the runs that fail `predicate` from `sequences`, and returns the records of the others.
    fn retain_matching(
        &self,
        sequences: &mut BTreeSet<u64>,
        ids_by_sequence: &BTreeMap<u64, RunId>,
        predicate: impl Fn(&Record) -> bool,
    ) -> Vec<Record> {
        let mut records = Vec::new();
        sequences.retain(|sequence| {
            let run = self.store.get_run(ids_by_sequence[sequence]);
            // The error may be temporary, unless the run has been deleted.
            let Ok(record) = run.read_record() else { return run.is_present() };
            let is_match = self.is_own_run(&record) && predicate(&record);
            if is_match {
                records.push(record);
            }
            is_match
        });
        records
    }

    fn read_own_record(&self, run_id: RunId) -> Option<Record> {
        self.store.get_run(run_id).read_record().ok().filter(|record| self.is_own_run(record))
    }
}
