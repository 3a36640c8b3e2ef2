//! Starts the provider process for an operation on a run's job.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment;
use sa_store::{JobRecord, Run, RunFile};
use serde_json::Value;

use super::error::JobProviderError;
use super::protocol::{JobOperation, PROTOCOL_VERSION, RequestBody, format_job_label};
use super::request::ProviderRequest;
use crate::duration::parse_duration;

const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// An `sa-provider-NAME` program, configured for one run.
pub struct JobProvider {
    pub name: String,
    pub program: PathBuf,
    pub options: Value,
    pub run: Run,
    pub working_directory: PathBuf,
    /// The value of `SA_ITEM`.
    pub item: Option<String>,
}

impl JobProvider {
    /// Starts a request. On failure the provider has received nothing.
    pub fn start_request<'a>(
        &'a self,
        operation: JobOperation<'a>,
        job: &JobRecord,
    ) -> Result<ProviderRequest<'a>, JobProviderError> {
        let timeout = match environment::get_text(environment::SA_PROVIDER_TIMEOUT) {
            Some(text) => parse_duration(&text)?,
            None => DEFAULT_REQUEST_TIMEOUT,
        };

        let mut input = ChildInput::from_bytes(self.serialize_request(operation, job));
        let child = PipedChild::spawn_command(&self.build_command(operation), &mut input).map_err(
            |source| JobProviderError::Spawn {
                provider: self.name.clone(),
                program: self.program.clone(),
                source,
            },
        )?;
        let job_id = job.id.clone();
        Ok(ProviderRequest { provider_name: &self.name, operation, job_id, child, timeout })
    }

    /// Sends `cancel`, and marks `job` as ended if the provider confirms that it has, for any cause.
    pub fn cancel_job<E: From<JobProviderError>>(
        &self,
        job: &mut JobRecord,
        poll_child: impl FnMut(&mut PipedChild, Option<Instant>) -> Result<(), E>,
    ) -> Result<(), E> {
        let status = self.start_request(JobOperation::Cancel, job)?.read_status(poll_child)?;
        if !status.state.is_final() {
            let provider = self.name.clone();
            return Err(
                JobProviderError::JobStillRunning { provider, message: status.message }.into()
            );
        }

        if job.id.is_none() {
            job.id = status.id;
        }
        job.has_ended = true;
        Ok(())
    }

    /// Rejects a job of another provider, because its id could name an unrelated job at this one.
    pub fn check_job_provider(&self, job: &JobRecord) -> Result<(), JobProviderError> {
        if job.provider == self.name {
            return Ok(());
        }
        let job_label = format_job_label(job);
        Err(JobProviderError::ProviderChanged { provider: self.name.clone(), job_label })
    }

    fn serialize_request(&self, operation: JobOperation, job: &JobRecord) -> Vec<u8> {
        let job_directory = self.run.get_file_path(RunFile::Job);
        let body = RequestBody {
            protocol_version: PROTOCOL_VERSION,
            run_id: self.run.get_id(),
            job_id: job.id.as_deref(),
            prompt_digest: job.prompt_digest,
            options: &self.options,
            working_directory: self.working_directory.to_string_lossy(),
            job_directory: job_directory.to_string_lossy(),
            prompt: match operation {
                JobOperation::Start { prompt } => Some(prompt),
                _ => None,
            },
        };
        let mut line = serde_json::to_vec(&body).expect("every field serializes infallibly");
        line.push(b'\n');
        line
    }

    fn build_command(&self, operation: JobOperation) -> CommandSpec {
        // Unset `SA_RUN_ID` and `SA_VIA`. Otherwise orphan cleanup would terminate a job that runs on this host.
        let environment_policy =
            EnvironmentPolicy::inherit_except([environment::SA_RUN_ID, environment::SA_VIA]);
        let mut command = CommandSpec::new(&self.program, environment_policy);
        command.add_arg(<&str>::from(operation));
        command.assign_variable(environment::SA_ITEM, self.item.as_ref());

        // `cancel` must work even if the directory has been deleted.
        if self.working_directory.is_dir() {
            command.set_directory(&self.working_directory);
        }
        command
    }
}
