//! What later launches have added to a run that `--key` reused: `reuse.json`.
//!
//! Only a live run's supervisor can write its record, so readers merge this file into the record.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, StoreResultExt};
use crate::fs::FileSystem;
use crate::id::LaunchId;
use crate::layout::REUSE_FILE;
use crate::record::Record;
use crate::timestamp::Timestamp;

/// One reuse of a run, or the union of all of them.
#[derive(Serialize, Deserialize)]
pub struct ReuseMarker {
    pub reused_at: Timestamp,
    pub tags: Vec<String>,
    #[serde(rename = "launch", default, skip_serializing_if = "Option::is_none")]
    pub launch_id: Option<LaunchId>,
    /// The fingerprint names of the files that the answer was written to.
    #[serde(rename = "outputs")]
    pub output_names: BTreeSet<String>,
}

impl ReuseMarker {
    /// Returns `None` if the file in `run_directory` is missing or corrupt.
    pub(crate) fn read_from(fs: &FileSystem, run_directory: &Path) -> Result<Option<Self>> {
        let json = fs.read_file(&run_directory.join(REUSE_FILE)).allow_missing()?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub(crate) fn merge_later_reuse(&mut self, later: Self) {
        self.reused_at = later.reused_at;
        add_missing_tags(&mut self.tags, later.tags);
        self.launch_id = later.launch_id.or(self.launch_id);
        self.output_names.extend(later.output_names);
    }
}

/// Adds the marker in `run_directory`, if there is one, to `record`.
pub(crate) fn apply_reuse_marker(
    fs: &FileSystem,
    run_directory: &Path,
    record: &mut Record,
) -> Result<()> {
    if record.key.is_some()
        && let Some(marker) = ReuseMarker::read_from(fs, run_directory)?
    {
        record.reused_at = Some(marker.reused_at);
        record.launch_id = marker.launch_id.or(record.launch_id);
        add_missing_tags(&mut record.tags, marker.tags);
    }
    Ok(())
}

fn add_missing_tags(tags: &mut Vec<String>, new_tags: Vec<String>) {
    for tag in new_tags {
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
}
