//! The result of resolving one run.

use std::rc::Rc;

use sa_cli::Result;
use sa_git::PackedCommit;
use sa_store::{Record, Request, Run};

use crate::resolve::image::ImageFile;
use crate::resolve::pool::PoolSettings;
use crate::resolve::tags::add_tags;
use crate::reuse::content::RunKey;
use crate::supervisor::AdmissionConditions;

/// A run, or an attempt of one, that is ready to be written to the store.
pub struct ResolvedRun {
    pub record: Record,
    pub request: Request,
    pub task: Vec<u8>,
    pub images: Vec<ImageFile>,
    /// The forked conversation, for a runner that stores conversations in the run's directory.
    pub transcript: Option<Vec<u8>>,
    /// The objects of the worktree's snapshot, which the run's repository receives.
    pub snapshot: Option<Rc<PackedCommit>>,
    pub pool_settings: PoolSettings,
    /// The size of the run's pool if no launch has set one.
    pub default_pool_size: u32,
    pub is_unique: bool,
    pub key: Option<RunKey>,
}

impl ResolvedRun {
    /// Copies the images of the task to the directory of `run`.
    pub fn write_images(&self, run: &Run) -> sa_store::Result<()> {
        for file in &self.images {
            run.write_image(&file.image, &file.content)?;
        }
        Ok(())
    }

    /// Converts a new run to the next attempt of `ended_record`, which has the same key.
    pub fn into_next_attempt(self, ended_record: &Record) -> Result<Self> {
        let mut record = ended_record.clone();
        record.queue_next_attempt();
        record.pool_id = self.record.pool_id;
        record.pool_name = self.record.pool_name.clone();
        record.output_path = self.record.output_path.clone();
        add_tags(&mut record.tags, &self.record.tags)?;
        Ok(Self { record, ..self })
    }

    pub fn to_admission_conditions(&self) -> AdmissionConditions {
        AdmissionConditions {
            dependencies: self.request.dependency_ids.clone(),
            pool: self.record.pool_id,
            default_pool_size: self.default_pool_size,
        }
    }
}
