//! The files that determine whether a run's result still holds, and the record of its reuse.
//!
//! The names and digests in them are those of a content fingerprint, which the store does not interpret.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::id::Digest;
use crate::index::file::IndexFile;
use crate::index::live::LiveSet;
use crate::jsonl::writer::encode_line;
use crate::layout::{BASELINE_FILE, EFFECTS_FILE, REUSE_FILE};
use crate::run::directory::RunDirectory;
use crate::run::reuse::ReuseMarker;

/// The inputs of a run with a key, as they were at its launch: `baseline.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(rename = "files")]
    pub fingerprint: BTreeMap<String, String>,
    /// Covers the base URLs of an agent's models, which can contain credentials.
    #[serde(rename = "endpoint")]
    pub endpoint_digest: Option<Digest>,
    /// The output files of all runs of the launch, which `fingerprint` omits.
    #[serde(rename = "outputs")]
    pub output_names: BTreeSet<String>,
}

/// Equal for the runs that share one baseline file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BaselineId {
    inode: u64,
    modified_at: SystemTime,
}

/// The files that had changed when an attempt ended: `effects.json`.
#[derive(Serialize, Deserialize)]
pub struct Effects {
    pub attempt: u32,
    /// The new digest of each entry, or `None` if the fingerprint no longer lists it.
    pub changes: BTreeMap<String, Option<String>>,
    /// The earlier digest of each entry in `changes` that had one.
    #[serde(rename = "before")]
    pub initial_digests: BTreeMap<String, String>,
}

/// A handle on a run's `baseline.json`, `effects.json` and `reuse.json`. A file that cannot be read
/// counts as missing.
pub struct Provenance<'a> {
    directory: &'a RunDirectory,
}

impl<'a> Provenance<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    pub fn read_baseline(&self) -> Option<Baseline> {
        self.read_json_file(BASELINE_FILE)
    }

    pub fn find_baseline_id(&self) -> Option<BaselineId> {
        let metadata = self.directory.path.join(BASELINE_FILE).metadata().ok()?;
        Some(BaselineId { inode: metadata.ino(), modified_at: metadata.modified().ok()? })
    }

    pub fn write_baseline(&self, baseline: &Baseline) -> Result<()> {
        let path = self.directory.path.join(BASELINE_FILE);
        self.directory.context.fs.write_file(&path, &encode_line(baseline))
    }

    /// Shares the baseline of `source` through a hard link, so that a batch stores it once. Returns
    /// false if that fails, as it does at the file system's limit on links.
    pub fn try_link_baseline(&self, source: &Provenance) -> bool {
        let source_path = source.directory.path.join(BASELINE_FILE);
        std::fs::hard_link(source_path, self.directory.path.join(BASELINE_FILE)).is_ok()
    }

    /// Returns `None` unless the effects of `attempt` were recorded.
    pub fn read_effects(&self, attempt: u32) -> Option<Effects> {
        self.read_json_file::<Effects>(EFFECTS_FILE).filter(|effects| effects.attempt == attempt)
    }

    pub fn write_effects(&self, effects: &Effects) -> Result<()> {
        let path = self.directory.path.join(EFFECTS_FILE);
        self.directory.context.fs.write_file(&path, &encode_line(effects))
    }

    pub fn read_reuse_marker(&self) -> Option<ReuseMarker> {
        self.read_json_file(REUSE_FILE)
    }

    /// Adds `reuse` to the run's marker. The caller must hold the launch lock. Fails with
    /// `RunNotFound` if sa-gc deleted the run concurrently.
    pub fn record_reuse(&self, reuse: ReuseMarker) -> Result<()> {
        let directory = self.directory;
        let context = &directory.context;
        let marker = match self.read_reuse_marker() {
            Some(mut marker) => {
                marker.merge_later_reuse(reuse);
                marker
            }
            None => reuse,
        };
        let path = directory.path.join(REUSE_FILE);
        directory.require_file(&path, context.fs.replace_file(&path, &encode_line(&marker)))?;
        directory.check_not_deleted()?;

        // A live or lost run is indexed with its marker later, when its final record is written.
        let record = directory.read_record()?;
        if !record.state.is_live() && !record.is_lost() {
            LiveSet::new(context).add_entry(record.get_attempt_id(), &directory.path)?;
            IndexFile::new(context).move_to_index(&record);
        }
        Ok(())
    }

    fn read_json_file<T: DeserializeOwned>(&self, file_name: &str) -> Option<T> {
        let json =
            self.directory.context.fs.read_file(&self.directory.path.join(file_name)).ok()?;
        serde_json::from_slice(&json).ok()
    }
}
