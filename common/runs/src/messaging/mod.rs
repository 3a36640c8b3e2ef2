//! Communication through a run's inbox: steering messages, questions and replies, notices, and mail.
//!
//! Functions that act on another run do not authorize the caller; call `Caller::require_control` first.

mod error;
mod limits;
pub mod mail;
pub mod notice;
pub mod question;
mod sender;
pub mod steer;

pub use error::{MessagingError, RecipientProblem, ResumeError};
