//! Extracts the changes of state from the record files of runs.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::context::StoreContext;
use crate::error::Result;
use crate::id::RunId;
use crate::jsonl::reader::JsonlReader;
use crate::record::Record;
use crate::run::reuse::apply_reuse_marker;
use crate::run_state::RunState;
use crate::timestamp::Timestamp;

/// How far the history of one run has been read.
#[derive(Clone, Copy, Default)]
struct HistoryCursor {
    offset: u64,
    /// The attempt and the state in the last line. `attempt` is 0 before the first.
    attempt: u32,
    state: Option<RunState>,
}

impl HistoryCursor {
    fn is_live(self) -> bool {
        self.state.is_some_and(RunState::is_live)
    }

    /// Moves to `record`, and returns whether it differs in state or attempt from the previous one.
    fn advance_to(&mut self, record: &Record) -> bool {
        let is_change = self.attempt != record.attempt || self.state != Some(record.state);
        self.attempt = record.attempt;
        self.state = Some(record.state);
        is_change
    }
}

/// The cursors of the runs that have been read.
pub(super) struct RunHistories {
    context: StoreContext,
    /// The attempts that ended earlier are not reported.
    started_at: Timestamp,
    cursors: HashMap<RunId, HistoryCursor>,
}

impl RunHistories {
    pub(super) fn new(context: &StoreContext, started_at: Timestamp) -> Self {
        Self { context: context.clone(), started_at, cursors: HashMap::new() }
    }

    /// Returns 0 for a run that has not been read.
    pub(super) fn get_last_attempt(&self, run_id: RunId) -> u32 {
        self.cursors.get(&run_id).map_or(0, |cursor| cursor.attempt)
    }

    pub(super) fn remove_cursor(&mut self, run_id: RunId) {
        self.cursors.remove(&run_id);
    }

    /// Returns the record of each change of state that has been appended to `record_path` since the last call.
    pub(super) fn read_changes(
        &mut self,
        run_id: RunId,
        record_path: PathBuf,
    ) -> Result<Vec<Record>> {
        let mut cursor = self.cursors.get(&run_id).copied().unwrap_or_default();
        let is_first_read = cursor.offset == 0;
        let mut reader =
            JsonlReader::<Record>::new(&self.context.fs, record_path).with_offset(cursor.offset);

        let mut changes = Vec::new();
        for record in reader.read_new_entries()? {
            let is_change = cursor.advance_to(&record);
            if is_first_read && self.has_ended_before_start(&record) {
                changes.clear();
            } else if is_change {
                changes.push(record);
            }
        }

        let run_directory = self.context.layout.get_run_directory(run_id);
        for record in &mut changes {
            apply_reuse_marker(&self.context.fs, &run_directory, record)?;
        }
        cursor.offset = reader.get_offset();
        self.cursors.insert(run_id, cursor);
        Ok(changes)
    }

    /// Moves past the end of a lost run, which no line has yet. Returns false if its history already has that end.
    pub(super) fn mark_lost(&mut self, lost_record: &Record) -> bool {
        let Some(cursor) = self.cursors.get_mut(&lost_record.id) else { return false };
        cursor.attempt == lost_record.attempt && cursor.is_live() && cursor.advance_to(lost_record)
    }

    pub(super) fn has_ended_before_start(&self, record: &Record) -> bool {
        record.ended_at.is_some_and(|ended_at| ended_at < self.started_at)
    }
}
