//! The client of sa-provider(7): each request is one process, with a JSON object on stdin and one on stdout.

mod client;
mod error;
mod protocol;
mod request;

pub use client::JobProvider;
pub use error::{JobProviderError, MalformedReply};
pub use protocol::{JobOperation, JobState, JobStatus, PROTOCOL_VERSION, format_job_label};
pub use request::ProviderRequest;
