//! Writes new runs to the store's staging area, where other tools do not see them.

use std::collections::HashMap;
use std::mem;

use sa_cli::{Error, Result};
use sa_store::{BatchId, LaunchId, NewRun, OutputFile, RunFile, StagedRun, Store};

use crate::resolve::resolved::ResolvedRun;
use crate::reuse::content::RunKey;
use crate::supervisor::AdmissionConditions;
use crate::wait::submitted_run::RunFeatures;

/// Runs are written in chunks, so that a large batch does not have to fit in memory.
const MAX_BUFFERED_RUN_COUNT: usize = 128;
const MAX_BUFFERED_TASK_BYTES: usize = 64 << 10;

/// The runs that have equal admission conditions. They share one process until they start.
pub struct RunGroup {
    pub conditions: AdmissionConditions,
    /// `None` for the only run of an invocation, which queues in its own supervisor and needs no dispatcher.
    pub batch_id: Option<BatchId>,
}

pub struct StagedEntry {
    pub staged_run: StagedRun,
    /// The index in `StagedRuns::groups`.
    pub group_index: usize,
    pub key: Option<RunKey>,
    pub tags: Vec<String>,
    pub launch_id: Option<LaunchId>,
    /// The run's name, if it has `--unique`.
    pub unique_name: Option<String>,
    pub output: Option<OutputFile>,
}

#[derive(Default)]
pub struct StagedRuns {
    pub entries: Vec<StagedEntry>,
    pub groups: Vec<RunGroup>,
    pub features: RunFeatures,
}

struct BufferedRun {
    run: ResolvedRun,
    group_index: usize,
}

pub struct RunStager<'a> {
    store: &'a Store,
    buffered_runs: Vec<BufferedRun>,
    group_indexes: HashMap<AdmissionConditions, usize>,
    launch_id: Option<LaunchId>,
    staged: StagedRuns,
}

impl<'a> RunStager<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            buffered_runs: Vec::new(),
            group_indexes: HashMap::new(),
            launch_id: None,
            staged: StagedRuns::default(),
        }
    }

    /// `total_count` is the number of items in the invocation.
    pub fn add_run(&mut self, mut run: ResolvedRun, total_count: usize) -> Result<()> {
        let groups = &mut self.staged.groups;
        let conditions = run.to_admission_conditions();
        let group_index = *self.group_indexes.entry(conditions).or_insert_with_key(|conditions| {
            let batch_id = (total_count > 1).then(BatchId::generate_random);
            groups.push(RunGroup { conditions: conditions.clone(), batch_id });
            groups.len() - 1
        });
        run.record.batch_id = groups[group_index].batch_id;
        if total_count > 1 {
            run.record.launch_id =
                Some(*self.launch_id.get_or_insert_with(LaunchId::generate_random));
        }
        self.staged.features.add_request(&run.request);

        let is_large = run.task.len() > MAX_BUFFERED_TASK_BYTES
            || run.transcript.is_some()
            || !run.images.is_empty();
        self.buffered_runs.push(BufferedRun { run, group_index });
        if is_large || self.buffered_runs.len() == MAX_BUFFERED_RUN_COUNT {
            self.write_buffered_runs()?;
        }
        Ok(())
    }

    pub fn finish_staging(mut self) -> Result<StagedRuns> {
        self.write_buffered_runs()?;
        self.store.hide_from_git();
        Ok(self.staged)
    }

    fn write_buffered_runs(&mut self) -> Result<()> {
        let buffered_runs = mem::take(&mut self.buffered_runs);
        let new_runs: Vec<NewRun> = buffered_runs
            .iter()
            .map(|BufferedRun { run, .. }| NewRun {
                record: &run.record,
                request: &run.request,
                task: &run.task,
            })
            .collect();
        let staged_runs = self.store.get_staging_area().stage_runs(&new_runs)?;

        for (staged_run, buffered_run) in staged_runs.into_iter().zip(buffered_runs) {
            let BufferedRun { run, group_index } = buffered_run;
            if let Some(transcript) = &run.transcript {
                staged_run.get_staged_run().write_file(RunFile::Conversation, transcript)?;
            }
            run.write_images(&staged_run.get_staged_run())?;
            if let Some(snapshot) = &run.snapshot {
                let repository_path =
                    staged_run.get_staged_run().get_file_path(RunFile::Repository);
                snapshot.copy_to(&repository_path).map_err(Error::new_internal)?;
            }
            self.staged.entries.push(StagedEntry {
                staged_run,
                group_index,
                key: run.key,
                tags: run.record.tags,
                launch_id: run.record.launch_id,
                unique_name: if run.is_unique { run.record.name } else { None },
                output: run.request.output,
            });
        }
        Ok(())
    }
}
