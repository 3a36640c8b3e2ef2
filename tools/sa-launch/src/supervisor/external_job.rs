//! `external-job`: work that an `sa-provider-NAME` program runs outside the supervisor.
//!
//! The job is in the record, synced to disk, before the provider receives `start`. So a record without a job has
//! none, and a record with one is reattached. Only the provider's reply `absent` allows a second `start`.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::time::{Duration, Instant};

use sa_os::child::PipedChild;
use sa_runs::job_provider::{
    JobOperation, JobProvider, JobState, JobStatus, ProviderRequest, format_job_label,
};
use sa_store::{Digest, FailureReason, JobRecord, RunFile};

use super::context::AttemptContext;
use super::error::{AttemptError, AttemptResult, ExternalJobError, OutputError};
use super::event_loop::StopCause;

const INITIAL_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(15);
/// How long the provider may report the state `unknown`.
const UNKNOWN_STATE_TIMEOUT: Duration = Duration::from_mins(10);

/// Starts or reattaches to the run's job, waits for it, and saves its answer as the attempt's output.
pub fn run_job(
    context: &mut AttemptContext,
    provider: &JobProvider,
    prompt: &[u8],
) -> AttemptResult<()> {
    let prompt_digest = Digest::from_parts(&[prompt]);
    let job = match context.recorder.get_record().job.as_deref() {
        Some(recorded_job) => recorded_job.clone(),
        None => {
            JobRecord { provider: provider.name.clone(), id: None, prompt_digest, has_ended: false }
        }
    };
    provider.check_job_provider(&job)?;
    if job.prompt_digest != prompt_digest {
        return Err(ExternalJobError::PromptChanged { job_label: format_job_label(&job) }.into());
    }

    let mut external_job = ExternalJob { provider, job };
    let result = external_job.run_to_completion(context, &String::from_utf8_lossy(prompt));
    result.map_err(|error| external_job.cancel_or_orphan(context, error))
}

struct ExternalJob<'a> {
    provider: &'a JobProvider,
    /// Copied to the record at each change, from just before `start`.
    job: JobRecord,
}

impl ExternalJob<'_> {
    fn run_to_completion(
        &mut self,
        context: &mut AttemptContext,
        prompt: &str,
    ) -> AttemptResult<()> {
        let initial_status =
            context.with_timer_paused(|context| self.attach_to_job(context, prompt))?;
        let status = self.poll_until_final(context, initial_status)?;
        context.recorder.get_record_mut().exit_code = status.exit_code;

        let mut answer = None;
        if status.has_answer() {
            // The work is finished and paid for, so no timeout may discard it. `has_ended` stays false until the
            // answer has arrived, so that sa-gc keeps the run and `--key` finds it.
            answer = Some(context.with_timer_paused(|context| self.fetch_answer(context))?);
        }
        self.job.has_ended = true;
        self.update_record(context);

        match answer {
            Some(answer) => context.output.save_text(&answer, &mut context.event_loop),
            None => Err(self.build_job_error(&status)),
        }
    }

    /// Finds the recorded job or starts a new one, and saves its id.
    fn attach_to_job(
        &mut self,
        context: &mut AttemptContext,
        prompt: &str,
    ) -> AttemptResult<JobStatus> {
        let mut existing_status = None;
        if context.recorder.get_record().job.is_some() {
            let status = self.request_status(context, JobOperation::Reattach)?;
            // A job with an id did exist, and is not submitted again even if the provider has lost it.
            if status.state != JobState::Absent || self.job.id.is_some() {
                existing_status = Some(status);
            }
        }
        let action = if existing_status.is_some() { "reattached to" } else { "started" };
        let status = match existing_status {
            Some(status) => status,
            None => self.start_job(context, prompt)?,
        };

        if self.job.id.is_none() {
            self.job.id = status.id.clone();
        }
        self.job.has_ended = status.state.is_final() && !status.has_answer();
        self.save_job_durably(context)?;
        context.recorder.log_diagnostic(&format!("{action} {}", format_job_label(&self.job)));
        Ok(status)
    }

    fn start_job(
        &mut self,
        context: &mut AttemptContext,
        prompt: &str,
    ) -> AttemptResult<JobStatus> {
        let directory = context.run.get_file_path(RunFile::Job);
        if let Err(source) = DirBuilder::new().recursive(true).mode(0o700).create(&directory) {
            return Err(OutputError::CreateJobDirectory { directory, source }.into());
        }

        self.job.has_ended = false;
        let request = match self.send_start_request(context, prompt) {
            Ok(request) => request,
            Err(error) => {
                // The provider has received nothing, so there is no job.
                context.recorder.get_record_mut().job = None;
                return Err(error);
            }
        };
        // A stop must wait for this reply. Otherwise its `cancel` could arrive before the submission.
        let status = request
            .read_status(|child, deadline| poll_uninterruptibly(context, child, deadline))?;
        if status.state != JobState::Absent {
            return Ok(status);
        }

        context.recorder.get_record_mut().job = None;
        let summary = match &status.blocking_job {
            Some(blocking_job) => format!("has no capacity while job {blocking_job} exists"),
            None => "rejected the job".to_owned(),
        };
        Err(self.build_provider_error(status.append_message(&summary)))
    }

    fn send_start_request<'a>(
        &'a self,
        context: &mut AttemptContext,
        prompt: &'a str,
    ) -> AttemptResult<ProviderRequest<'a>> {
        self.save_job_durably(context)?;
        context.event_loop.check_stop()?;
        Ok(self.provider.start_request(JobOperation::Start { prompt }, &self.job)?)
    }

    /// Requests the status at growing intervals until it is final. Queued time does not count towards `--timeout`.
    fn poll_until_final(
        &self,
        context: &mut AttemptContext,
        mut status: JobStatus,
    ) -> AttemptResult<JobStatus> {
        let mut poll_interval = INITIAL_POLL_INTERVAL;
        let mut last_known_state = JobState::Queued;
        let mut last_known_at = Instant::now();

        while !status.state.is_final() {
            if status.state != JobState::Unknown {
                if status.state != last_known_state {
                    poll_interval = INITIAL_POLL_INTERVAL;
                }
                last_known_state = status.state;
                last_known_at = Instant::now();
            } else if last_known_at.elapsed() > UNKNOWN_STATE_TIMEOUT {
                let timeout = humantime::format_duration(UNKNOWN_STATE_TIMEOUT);
                let summary = format!("has reported the job's state as unknown for {timeout}");
                return Err(self.build_provider_error(status.append_message(&summary)));
            }

            let activity = match status.state {
                JobState::Queued => "queued at the provider",
                JobState::Running => "running at the provider",
                _ => "state unknown",
            };
            context.recorder.describe_activity(&status.append_message(activity));

            status = if last_known_state == JobState::Queued {
                context.with_timer_paused(|context| {
                    self.request_status_after(context, poll_interval)
                })?
            } else {
                self.request_status_after(context, poll_interval)?
            };
            poll_interval = (poll_interval * 3 / 2).min(MAX_POLL_INTERVAL);
        }
        Ok(status)
    }

    fn request_status_after(
        &self,
        context: &mut AttemptContext,
        delay: Duration,
    ) -> AttemptResult<JobStatus> {
        let request_at = Instant::now() + delay;
        while Instant::now() < request_at {
            context.process_events(None, Some(request_at))?;
        }
        self.request_status(context, JobOperation::Status)
    }

    fn request_status(
        &self,
        context: &mut AttemptContext,
        operation: JobOperation,
    ) -> AttemptResult<JobStatus> {
        let request = self.provider.start_request(operation, &self.job)?;
        request.read_status(|child, deadline| context.process_events(Some(child), deadline))
    }

    fn fetch_answer(&self, context: &mut AttemptContext) -> AttemptResult<String> {
        let request = self.provider.start_request(JobOperation::Result, &self.job)?;
        request.read_result(|child, deadline| context.process_events(Some(child), deadline))
    }

    /// Handles a job that may outlive the attempt that `error` ends, and returns the error to record.
    /// A provider's failure or this host's shutdown must not lose the work, so those keep the job for a resume.
    /// Every other error cancels it.
    fn cancel_or_orphan(
        &mut self,
        context: &mut AttemptContext,
        error: AttemptError,
    ) -> AttemptError {
        if context.recorder.get_record().job.is_none() || self.job.has_ended {
            return error;
        }
        context.event_loop.drain_events();
        let error = match context.event_loop.get_stop_cause() {
            Some(StopCause::Signal) => AttemptError::SupervisorSignalled,
            Some(StopCause::Request) => AttemptError::Stopped,
            None => error,
        };

        let reason = error.to_failure().map(|failure| failure.reason);
        if !matches!(reason, Some(FailureReason::Provider | FailureReason::Lost)) {
            let result = self.provider.cancel_job(&mut self.job, |child, deadline| {
                poll_uninterruptibly(context, child, deadline)
            });
            context.recorder.log_diagnostic(&match result {
                Ok(()) => format!("cancelled {}", format_job_label(&self.job)),
                Err(cancel_error) => cancel_error.to_string(),
            });
        }
        self.update_record(context);

        if self.job.has_ended {
            return error;
        }
        AttemptError::JobOrphaned {
            source: Box::new(error),
            job_label: format_job_label(&self.job),
            run_id: context.run.get_id(),
        }
    }

    fn update_record(&self, context: &mut AttemptContext) {
        context.recorder.get_record_mut().job = Some(Box::new(self.job.clone()));
    }

    fn save_job_durably(&self, context: &mut AttemptContext) -> AttemptResult<()> {
        self.update_record(context);
        context.recorder.save_record_durably(&mut context.event_loop)
    }

    fn build_provider_error(&self, summary: String) -> AttemptError {
        ExternalJobError::Unavailable { provider: self.provider.name.clone(), summary }.into()
    }

    /// Returns the error for a final `status` that has no answer.
    fn build_job_error(&self, status: &JobStatus) -> AttemptError {
        let job_label = format_job_label(&self.job);
        let summary = match (status.state, status.exit_code) {
            (JobState::Completed | JobState::Failed, Some(exit_code)) => {
                let summary = status.append_message(&format!("exited with {exit_code}"));
                return AttemptError::JobExited { job_label, summary };
            }
            (JobState::Cancelled, _) => "was cancelled",
            (JobState::Absent, _) => "no longer exists",
            _ => "failed",
        };
        ExternalJobError::Unsuccessful { job_label, summary: status.append_message(summary) }.into()
    }
}

/// Polls a request that neither a stop nor `--timeout` may interrupt.
fn poll_uninterruptibly(
    context: &mut AttemptContext,
    child: &mut PipedChild,
    deadline: Option<Instant>,
) -> AttemptResult<()> {
    context.poll_children(Some(child), deadline);
    Ok(())
}
