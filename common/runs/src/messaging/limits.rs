//! Size limits on questions, notices, mail and inboxes.

use sa_store::{InboxLock, Run};

use super::error::MessagingError;

/// An open question is copied into every record that the supervisor writes.
pub(super) const MAX_QUESTION_BYTES: usize = 64 << 10;
pub(super) const MAX_NOTICE_BYTES: usize = 64 << 10;
/// One mail must fit in one MCP tool result.
pub(super) const MAX_MAIL_BYTES: usize = 15 << 10;
pub(super) const MAX_UNREAD_MAIL_COUNT: usize = 1000;
/// An inbox is append-only, so a loop that sends notices or mail would otherwise fill the disk.
const MAX_INBOX_BYTES: u64 = 32 << 20;

pub(super) fn check_text_length(text: &str, max_bytes: usize) -> Result<(), MessagingError> {
    if text.len() > max_bytes {
        return Err(MessagingError::TextTooLong { max_bytes });
    }
    Ok(())
}

/// Locks the inbox of `run`, and fails if it has reached `MAX_INBOX_BYTES`.
pub(super) fn lock_inbox_below_limit(run: &Run) -> Result<InboxLock, MessagingError> {
    let inbox = run.get_inbox().acquire_lock()?;
    if inbox.get_byte_count() >= MAX_INBOX_BYTES {
        return Err(MessagingError::InboxFull { run_id: run.get_id(), max_bytes: MAX_INBOX_BYTES });
    }
    Ok(inbox)
}
