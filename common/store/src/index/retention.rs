//! The fields of a record that determine its retention. They parse much faster than a whole record.

use serde::Deserialize;

use crate::id::RunId;
use crate::record::Record;
use crate::timestamp::Timestamp;

/// The keys of a line of the index that a scan for [`RunRetention`] needs.
#[derive(Deserialize)]
pub(crate) struct RetentionRecord {
    pub(crate) format: u32,
    pub(crate) id: RunId,
    pub(crate) attempt: u32,
    pub(crate) created_at: Timestamp,
    pub(crate) ended_at: Option<Timestamp>,
    reused_at: Option<Timestamp>,
}

impl RetentionRecord {
    pub(crate) fn from_record(record: &Record) -> Self {
        let &Record { format, id, attempt, created_at, ended_at, reused_at, .. } = record;
        Self { format, id, attempt, created_at, ended_at, reused_at }
    }

    pub(crate) fn to_retention(&self) -> RunRetention {
        let retained_since =
            self.ended_at.map(|ended_at| self.reused_at.unwrap_or(ended_at).max(ended_at));
        RunRetention { run_id: self.id, retained_since }
    }
}

/// The start of the retention period of a run.
pub struct RunRetention {
    pub run_id: RunId,
    /// When the run ended or was last reused, whichever is later. `None` while it is live.
    pub retained_since: Option<Timestamp>,
}

impl RunRetention {
    pub fn from_record(record: &Record) -> Self {
        RetentionRecord::from_record(record).to_retention()
    }
}
