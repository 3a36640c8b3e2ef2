//! Implements each verb of the protocol for one job.

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use sa_os::command::StandardStreams;
use sa_runs::job_provider::JobState;

use crate::error::{ProviderError, Result};
use crate::job_directory::JobDirectory;
use crate::options::JobOptions;
use crate::protocol::{JobRequest, ResultReply, StatusReply};
use crate::slurm::{self, QueueEntry};

/// Longer than Slurm's default `KillWait`, and shorter than the default `SA_PROVIDER_TIMEOUT`.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(45);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct SlurmJob {
    request: JobRequest,
    name: String,
    directory: JobDirectory,
}

impl SlurmJob {
    pub fn new(request: JobRequest) -> Self {
        let name = format!("sa-{}", request.key);
        let directory = JobDirectory::new(request.job_directory.clone());
        Self { request, name, directory }
    }

    /// Submits the job, unless an earlier call has.
    pub fn submit_job(&self) -> Result<StatusReply> {
        let options = match JobOptions::from_map(&self.request.options) {
            Ok(options) => options,
            Err(error) => return Ok(StatusReply::new(JobState::Absent, None).with_message(error)),
        };
        let submission_lock = self.directory.lock_submission()?;
        if let Some(job_id) = self.find_job_id()? {
            return Ok(StatusReply::new(JobState::Queued, Some(job_id)));
        }

        self.directory.write_prompt(&self.request.prompt)?;
        let script_path = self.directory.write_script()?;
        let mut command = slurm::build_command("sbatch");
        command.add_args(options.sbatch_arguments).add_arg(format!("--job-name={}", self.name));
        command.add_args(["--parsable", "--no-requeue", "--output=/dev/null", "--error=/dev/null"]);
        command.add_arg(script_path).add_arg(self.directory.get_path()).add_arg(&self.request.cwd);
        command.add_args(options.command);

        let Err(error) = slurm::run_command(&command, self.open_sbatch_streams(&submission_lock)?)
        else {
            return Ok(StatusReply::new(JobState::Queued, self.find_job_id()?));
        };
        // The controller can accept a job after sbatch has timed out.
        match slurm::find_job(&self.name) {
            Ok(Some(entry)) => self.build_status(Some(entry)),
            Ok(None) => Ok(StatusReply::new(JobState::Absent, None).with_message(error)),
            Err(_) => Err(error),
        }
    }

    /// sbatch inherits the lock and writes the id file itself, so both are correct even if this process dies.
    fn open_sbatch_streams(&self, submission_lock: &File) -> Result<StandardStreams> {
        let inherited_lock = submission_lock
            .try_clone()
            .map_err(|source| ProviderError::Spawn { program: "sbatch".into(), source })?;
        Ok(StandardStreams {
            stdin: inherited_lock.into(),
            stdout: self.directory.create_id_file()?.into(),
            stderr: Stdio::piped(),
        })
    }

    pub fn read_status(&self) -> Result<StatusReply> {
        let _submission_lock = self.directory.lock_submission()?;
        match slurm::find_job(&self.name) {
            Ok(entry) => self.build_status(entry),
            Err(error) => match self.find_job_id()? {
                Some(job_id) => {
                    Ok(StatusReply::new(JobState::Unknown, Some(job_id)).with_message(error))
                }
                None => Err(error),
            },
        }
    }

    pub fn read_result(&self) -> Result<ResultReply> {
        Ok(ResultReply { result: self.directory.read_stdout()? })
    }

    /// Cancels the job, and returns its status once it has ended or after [`CANCEL_TIMEOUT`].
    pub fn cancel_job(&self) -> Result<StatusReply> {
        let _submission_lock = self.directory.lock_submission()?;
        let started_at = Instant::now();
        let mut is_cancel_sent = false;
        loop {
            match slurm::find_job(&self.name)? {
                Some(entry) if !entry.has_ended() && started_at.elapsed() < CANCEL_TIMEOUT => {
                    if !is_cancel_sent {
                        slurm::cancel_job(&entry.id)?;
                        is_cancel_sent = true;
                    }
                }
                entry => return self.build_status(entry),
            }
            std::thread::sleep(started_at.elapsed().min(MAX_POLL_INTERVAL));
        }
    }

    /// Uses Slurm's state while squeue lists the job. The job's output files are read only after it has ended,
    /// so that a network file system does not cache their absence.
    fn build_status(&self, entry: Option<QueueEntry>) -> Result<StatusReply> {
        let Some(entry) = entry else {
            return match self.find_job_id()? {
                Some(job_id) => self.read_exit_status(job_id),
                None => Ok(StatusReply::new(JobState::Absent, None)),
            };
        };

        if !entry.has_ended() {
            let state = if entry.is_running() { JobState::Running } else { JobState::Queued };
            return Ok(StatusReply::new(state, Some(entry.id)).with_message(entry.detail));
        }
        match entry.state.as_str() {
            "COMPLETED" | "FAILED" => self.read_exit_status(entry.id),
            "CANCELLED" => Ok(StatusReply::new(JobState::Cancelled, Some(entry.id))),
            state => {
                let message = format!("Slurm ended it as {state}");
                Ok(StatusReply::new(JobState::Failed, Some(entry.id)).with_message(message))
            }
        }
    }

    fn read_exit_status(&self, job_id: String) -> Result<StatusReply> {
        let id = Some(job_id);
        let exit_code = self.directory.read_exit_code()?;
        Ok(match exit_code {
            Some(0) => StatusReply { state: JobState::Completed, id, exit_code, message: None },
            Some(_) => {
                let message = self.directory.read_stderr_tail();
                StatusReply { state: JobState::Failed, id, exit_code, message }
            }
            None => StatusReply::new(JobState::Failed, id).with_message(
                "the job wrote no exit status; it was killed, or its node does not share the store",
            ),
        })
    }

    fn find_job_id(&self) -> Result<Option<String>> {
        match &self.request.id {
            Some(job_id) => Ok(Some(job_id.clone())),
            None => self.directory.read_job_id(),
        }
    }
}
