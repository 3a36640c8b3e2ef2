//! Sends a notice from a run to its waiters and its parent.

use sa_store::{InboxEntry, NoticeLevel};

use super::error::MessagingError;
use super::limits::{MAX_NOTICE_BYTES, check_text_length, lock_inbox_below_limit};
use super::sender::Sender;
use crate::authorization::Caller;

/// Appends a notice to the inbox of the calling run, and syncs it to disk.
pub fn send_notice(
    caller: &Caller,
    level: NoticeLevel,
    text: String,
) -> Result<(), MessagingError> {
    check_text_length(&text, MAX_NOTICE_BYTES)?;
    let sender = Sender::from_caller(caller)?;

    let mut inbox = lock_inbox_below_limit(sender.run)?;
    inbox.append_entry(&InboxEntry::Notice { attempt: sender.record.attempt, level, text })?;
    sender.run.send_wakeup();
    inbox.sync_to_disk();
    Ok(())
}
