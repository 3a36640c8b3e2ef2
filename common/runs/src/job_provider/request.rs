//! Waits for a provider process, and reads its reply.

use std::time::{Duration, Instant};

use sa_os::Signal;
use sa_os::child::PipedChild;
use serde::de::DeserializeOwned;

use super::error::{JobProviderError, MalformedReply};
use super::protocol::{JobOperation, JobResult, JobStatus, parse_reply};

const MAX_REPLY_BYTES: usize = 256 << 20;

/// A running provider process.
///
/// The methods call `poll_child` as [`PipedChild::wait_until`] does. If it returns an error, the process
/// is killed.
pub struct ProviderRequest<'a> {
    pub(super) provider_name: &'a str,
    pub(super) operation: JobOperation<'a>,
    pub(super) job_id: Option<String>,
    pub(super) child: PipedChild,
    /// Zero disables the timeout, as it does every other limit.
    pub(super) timeout: Duration,
}

impl ProviderRequest<'_> {
    /// Reads the reply to any operation except `result`.
    pub fn read_status<E: From<JobProviderError>>(
        mut self,
        poll_child: impl FnMut(&mut PipedChild, Option<Instant>) -> Result<(), E>,
    ) -> Result<JobStatus, E> {
        let status: JobStatus = self.read_reply(poll_child)?;
        status
            .check_job_id(self.operation, self.job_id.as_deref())
            .map_err(|source| build_malformed_error(self.provider_name, self.operation, source))?;
        Ok(status)
    }

    /// Reads the reply to `result`, which is the job's answer.
    pub fn read_result<E: From<JobProviderError>>(
        mut self,
        poll_child: impl FnMut(&mut PipedChild, Option<Instant>) -> Result<(), E>,
    ) -> Result<String, E> {
        let reply: JobResult = self.read_reply(poll_child)?;
        Ok(reply.result)
    }

    fn read_reply<R: DeserializeOwned, E: From<JobProviderError>>(
        &mut self,
        poll_child: impl FnMut(&mut PipedChild, Option<Instant>) -> Result<(), E>,
    ) -> Result<R, E> {
        if let Err(error) = self.wait_for_exit(poll_child) {
            self.child.send_signal(Signal::KILL);
            return Err(error);
        }
        self.check_exit_status()?;

        let reply = parse_reply(&self.child.stdout)
            .map_err(|source| build_malformed_error(self.provider_name, self.operation, source))?;
        Ok(reply)
    }

    fn wait_for_exit<E: From<JobProviderError>>(
        &mut self,
        mut poll_child: impl FnMut(&mut PipedChild, Option<Instant>) -> Result<(), E>,
    ) -> Result<(), E> {
        let deadline = (!self.timeout.is_zero()).then(|| Instant::now() + self.timeout);
        self.child.wait_until(deadline, |child, deadline| {
            if child.stdout.len() > MAX_REPLY_BYTES {
                let source = MalformedReply::TooLong { max_bytes: MAX_REPLY_BYTES };
                return Err(
                    build_malformed_error(self.provider_name, self.operation, source).into()
                );
            }
            poll_child(child, deadline)?;
            // Only the tail of stderr is reported, and `PipedChild` keeps that separately.
            child.stderr.clear();
            Ok(())
        })
    }

    fn check_exit_status(&self) -> Result<(), JobProviderError> {
        if self.child.has_succeeded() {
            return Ok(());
        }

        let provider = self.provider_name.into();
        let operation = self.operation.into();
        if !self.child.has_exited() {
            return Err(JobProviderError::Timeout { provider, operation, timeout: self.timeout });
        }
        let exit_summary = self.child.format_exit_summary();
        Err(JobProviderError::Exit { provider, operation, exit_summary })
    }
}

fn build_malformed_error(
    provider_name: &str,
    operation: JobOperation,
    source: MalformedReply,
) -> JobProviderError {
    JobProviderError::Malformed {
        provider: provider_name.into(),
        operation: operation.into(),
        source,
    }
}
