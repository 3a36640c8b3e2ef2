//! The messages of the provider protocol, and their validation.

use std::borrow::Cow;

use sa_store::{Digest, JobRecord, RunId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::MalformedReply;

/// The value of `protocol` in every request.
pub const PROTOCOL_VERSION: u32 = 1;
const MAX_JOB_ID_BYTES: usize = 256;

/// The lowercase name of the variant is the provider's only argument.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JobOperation<'a> {
    Start { prompt: &'a str },
    Reattach,
    Status,
    Result,
    Cancel,
}

/// The object on the provider's stdin.
#[derive(Serialize)]
pub(super) struct RequestBody<'a> {
    #[serde(rename = "protocol")]
    pub protocol_version: u32,
    #[serde(rename = "key")]
    pub run_id: RunId,
    #[serde(rename = "id")]
    pub job_id: Option<&'a str>,
    #[serde(rename = "digest")]
    pub prompt_digest: Digest,
    pub options: &'a Value,
    #[serde(rename = "cwd")]
    pub working_directory: Cow<'a, str>,
    #[serde(rename = "dir")]
    pub job_directory: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<&'a str>,
}

/// The state of a job according to its provider.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    /// The provider cannot determine the state at the moment.
    Unknown,
    Completed,
    Failed,
    Cancelled,
    /// The job does not exist, and no earlier request can still create it.
    Absent,
}

impl JobState {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Unknown)
    }
}

/// The reply to every operation except `result`.
#[derive(Debug, Deserialize)]
pub struct JobStatus {
    pub state: JobState,
    pub id: Option<String>,
    pub message: Option<String>,
    pub exit_code: Option<i32>,
    /// In an `absent` reply to `start`: the job that prevents this one from starting.
    pub blocking_job: Option<String>,
}

impl JobStatus {
    /// Returns whether the `result` operation is available.
    pub fn has_answer(&self) -> bool {
        self.state == JobState::Completed && matches!(self.exit_code, None | Some(0))
    }

    /// Returns `summary`, followed by the provider's message if there is one.
    pub fn append_message(&self, summary: &str) -> String {
        match &self.message {
            Some(message) => format!("{summary}: {message}"),
            None => summary.into(),
        }
    }

    /// Checks the reply's id against `expected_id`, which is `None` until the provider has assigned one.
    pub(super) fn check_job_id(
        &self,
        operation: JobOperation,
        expected_id: Option<&str>,
    ) -> Result<(), MalformedReply> {
        let is_id_optional = operation == JobOperation::Cancel || self.state == JobState::Absent;
        match (expected_id, self.id.as_deref()) {
            (Some(expected_id), Some(actual_id)) if expected_id != actual_id => {
                Err(MalformedReply::WrongJob {
                    expected_id: expected_id.into(),
                    actual_id: actual_id.into(),
                })
            }
            (None, Some(id)) if id.trim().is_empty() || id.len() > MAX_JOB_ID_BYTES => {
                Err(MalformedReply::InvalidId { max_bytes: MAX_JOB_ID_BYTES })
            }
            (None, None) if !is_id_optional => Err(MalformedReply::MissingId),
            _ => Ok(()),
        }
    }
}

/// The reply to `result`.
#[derive(Deserialize)]
pub(super) struct JobResult {
    pub result: String,
}

pub(super) fn parse_reply<R: DeserializeOwned>(stdout: &[u8]) -> Result<R, MalformedReply> {
    // serde would also deserialize a struct from an array of its field values.
    if !stdout.trim_ascii_start().starts_with(b"{") {
        return Err(MalformedReply::NotObject);
    }
    Ok(serde_json::from_slice(stdout)?)
}

/// Returns a noun phrase such as `job 17 at slurm`.
pub fn format_job_label(job: &JobRecord) -> String {
    match &job.id {
        Some(job_id) => format!("job {job_id} at {}", job.provider),
        None => format!("a job at {}", job.provider),
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn parse_status(json: &str) -> JobStatus {
        parse_reply(json.as_bytes()).unwrap()
    }

    #[test]
    fn parse_reply_rejects_array_of_field_values() {
        let reply = parse_reply::<JobStatus>(br#"["running", "7", null, null, null]"#);
        assert_matches!(reply, Err(MalformedReply::NotObject));
    }

    #[test]
    fn status_of_another_job_is_rejected() {
        let status = parse_status(r#"{"state": "running", "id": "8"}"#);
        assert_matches!(status.check_job_id(JobOperation::Status, Some("8")), Ok(()));
        assert_matches!(
            status.check_job_id(JobOperation::Status, Some("7")),
            Err(MalformedReply::WrongJob { .. })
        );
    }

    #[test]
    fn first_status_needs_id_unless_job_is_absent_or_cancelled() {
        let status = parse_status(r#"{"state": "failed"}"#);
        assert_matches!(
            status.check_job_id(JobOperation::Reattach, None),
            Err(MalformedReply::MissingId)
        );
        assert_matches!(status.check_job_id(JobOperation::Cancel, None), Ok(()));

        let status = parse_status(r#"{"state": "absent"}"#);
        assert_matches!(status.check_job_id(JobOperation::Reattach, None), Ok(()));
    }
}
