//! Resolves the calling run for operations that are valid only inside a live run.

use sa_store::{Record, Run};

use super::error::MessagingError;
use crate::authorization::Caller;

/// The live run that the current process belongs to.
pub(super) struct Sender<'a> {
    pub run: &'a Run,
    pub record: Record,
}

impl<'a> Sender<'a> {
    pub fn from_caller(caller: &'a Caller) -> Result<Self, MessagingError> {
        let run = &caller.run.as_ref().ok_or(MessagingError::OutsideRun)?.run;
        let record = run.read_record()?;
        if !record.state.is_live() {
            return Err(MessagingError::SenderEnded { run_id: record.id });
        }
        Ok(Self { run, record })
    }
}
