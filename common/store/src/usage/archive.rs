//! The usage of deleted runs: `usage.jsonl`, which has a reduced record for each.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::failure::Failure;
use crate::id::RunId;
use crate::jsonl::writer::JsonlLock;
use crate::record::Record;

/// A handle on `usage.jsonl`.
pub struct UsageArchive {
    context: StoreContext,
}

impl UsageArchive {
    /// Writes are not retried, because only the deletions that follow them can free disk space.
    pub(crate) fn new(context: &StoreContext) -> Self {
        Self { context: context.without_retries() }
    }

    /// Saves the usage of `record`, whose run is about to be deleted. Does nothing if it has none.
    pub fn append_record(&self, record: &Record) -> Result<()> {
        if record.usage.is_zero() {
            return Ok(());
        }
        let path = self.context.layout.get_usage_archive_path();
        JsonlLock::acquire_lock(&self.context.fs, &path)?.append_value(&reduce_record(record))
    }

    /// Returns the `Some` results of `map_record` for the last valid line of each run. After an interrupted
    /// deletion, the run may still exist.
    pub fn filter_map_records<T>(
        &self,
        map_record: impl Fn(&Record) -> Option<T>,
    ) -> Result<BTreeMap<RunId, T>> {
        let path = self.context.layout.get_usage_archive_path();
        let mut results = BTreeMap::new();
        let Some(file) = self.context.fs.open_read_only(&path).allow_missing()? else {
            return Ok(results);
        };

        for line in BufReader::new(file).split(b'\n') {
            let line = line.with_context("read", &path)?;
            if let Ok(record) = serde_json::from_slice(&line)
                && let Some(result) = map_record(&record)
            {
                results.insert(record.id, result);
            }
        }
        Ok(results)
    }
}

/// Keeps the usage and the fields that select and group it, and no text of the task or the error.
fn reduce_record(record: &Record) -> Record {
    Record {
        id: record.id,
        attempt: record.attempt,
        state: record.state,
        created_at: record.created_at,
        started_at: record.started_at,
        ended_at: record.ended_at,
        failure: record.get_failure_reason().map(|reason| Failure::new(reason.clone(), "")),
        name: record.name.clone(),
        tags: record.tags.clone(),
        agent: record.agent.clone(),
        model: record.model.clone(),
        parent_id: record.parent_id,
        usage: record.usage,
        usage_parts: record.usage_parts.clone(),
        pool_id: record.pool_id,
        ..Record::new(record.kind, record.runner.clone(), record.cwd.clone())
    }
}
