//! Sends mail between sibling runs, and reads it.

use sa_store::{InboxEntry, Record, Run, RunId, RunKind, Store, StoreError, Timestamp};

use super::error::{MessagingError, RecipientProblem};
use super::limits::{
    MAX_MAIL_BYTES, MAX_UNREAD_MAIL_COUNT, check_text_length, lock_inbox_below_limit,
};
use super::sender::Sender;
use crate::authorization::Caller;

/// The space that a tool result reserves for the line that names the sender of a mail.
const MAIL_HEADER_BYTES: usize = 300;

/// One message from a sibling run.
pub struct Mail {
    pub sender_id: RunId,
    pub sent_at: Timestamp,
    pub text: String,
}

/// The oldest unread mail of a run.
pub struct MailPage {
    pub mail: Vec<Mail>,
    /// The number of messages that are still unread.
    pub remaining_count: usize,
}

/// How much mail [`take_unread_mail`] returns.
#[derive(Clone, Copy)]
pub enum MailLimit {
    All,
    /// As much as fits in one MCP tool result.
    ToolResult,
}

/// Appends mail to the inbox of the newest sibling whose id, name or item is `recipient`, and syncs it to disk.
pub fn send_mail(caller: &Caller, recipient: &str, text: String) -> Result<(), MessagingError> {
    check_text_length(&text, MAX_MAIL_BYTES)?;
    let sender = Sender::from_caller(caller)?;
    let store = Store::from_run(sender.run);

    let recipients = list_recipients(&store, &sender.record)?;
    let Some(recipient_record) = recipients.iter().rfind(|record| has_address(record, recipient))
    else {
        let problem = diagnose_recipient(&store, &sender.record, recipient);
        let recipient = recipient.into();
        return Err(MessagingError::InvalidRecipient { recipient, problem, recipients });
    };

    let recipient_run = store.get_run(recipient_record.id);
    let mut inbox = lock_inbox_below_limit(&recipient_run)?;
    let unread_count = read_unread_mail(&recipient_run)?.len();
    if unread_count >= MAX_UNREAD_MAIL_COUNT {
        let label = recipient_record.format_label();
        return Err(MessagingError::TooMuchUnreadMail { label, unread_count });
    }

    let sent_at = Timestamp::from_current_time();
    inbox.append_entry(&InboxEntry::Mail { sender_id: sender.record.id, sent_at, text })?;
    inbox.sync_to_disk();
    Ok(())
}

/// Returns the unread mail of the calling run, oldest first, and marks the returned mail as read.
pub fn take_unread_mail(caller: &Caller, limit: MailLimit) -> Result<MailPage, MessagingError> {
    let run = Sender::from_caller(caller)?.run;
    let mut inbox = run.get_inbox().acquire_lock()?;

    let mut mail = read_unread_mail(run)?;
    let unread_count = mail.len();
    if let MailLimit::ToolResult = limit {
        mail.truncate(count_fitting_mail(&mail));
    }

    if !mail.is_empty() {
        inbox.append_entry(&InboxEntry::MailRead(mail.len()))?;
    }
    Ok(MailPage { remaining_count: unread_count - mail.len(), mail })
}

/// Returns the live siblings of `sender` that can read mail, oldest first.
pub fn list_recipients(store: &Store, sender: &Record) -> Result<Vec<Record>, StoreError> {
    let index = store.get_index();
    let mut records = match sender.parent_id {
        Some(parent_id) => {
            index.read_runs(store.get_run(parent_id).get_descendants().read_ids()?).records
        }
        None => index.list_live_runs()?.records,
    };
    records.retain(|record| {
        record.state.is_live() && are_siblings(sender, record) && can_read_mail(store, record)
    });
    Ok(records)
}

/// Siblings have the same parent, or have no parent and the same working directory.
fn are_siblings(first: &Record, second: &Record) -> bool {
    first.id != second.id
        && first.parent_id == second.parent_id
        && (first.parent_id.is_some() || first.cwd == second.cwd)
}

fn can_read_mail(store: &Store, record: &Record) -> bool {
    record.kind == RunKind::Command
        || store.get_run(record.id).read_request().is_ok_and(|request| request.intercom)
}

fn has_address(record: &Record, address: &str) -> bool {
    record.id.as_str() == address
        || record.name.as_deref() == Some(address)
        || record.item.as_deref() == Some(address)
}

fn diagnose_recipient(store: &Store, sender: &Record, recipient: &str) -> RecipientProblem {
    match find_by_id_or_name(store, recipient) {
        Some(record) if !are_siblings(sender, &record) => RecipientProblem::NotSibling,
        Some(record) if record.state.is_live() => RecipientProblem::IntercomDisabled,
        Some(_) => RecipientProblem::Ended,
        None => RecipientProblem::NotSibling,
    }
}

/// Avoids `Store::find_run`, which reads every run before it reports an unknown name.
fn find_by_id_or_name(store: &Store, reference: &str) -> Option<Record> {
    if let Ok(run_id) = reference.parse()
        && let Ok(record) = store.get_run(run_id).read_record()
    {
        return Some(record);
    }
    store.get_labels().find_newest_by_name(reference).ok().flatten()
}

fn read_unread_mail(run: &Run) -> Result<Vec<Mail>, StoreError> {
    let mut unread_mail = Vec::new();
    for entry in run.get_inbox().create_reader().read_new_entries()? {
        match entry {
            InboxEntry::Mail { sender_id, sent_at, text } => {
                unread_mail.push(Mail { sender_id, sent_at, text });
            }
            InboxEntry::MailRead(read_count) => {
                unread_mail.drain(..read_count.min(unread_mail.len()));
            }
            _ => {}
        }
    }
    Ok(unread_mail)
}

/// Returns the length of the longest prefix of `mail` that fits in one tool result.
fn count_fitting_mail(mail: &[Mail]) -> usize {
    let mut total_bytes = 0;
    for (index, message) in mail.iter().enumerate() {
        total_bytes += MAIL_HEADER_BYTES + message.text.len();
        if total_bytes > MAIL_HEADER_BYTES + MAX_MAIL_BYTES {
            return index;
        }
    }
    mail.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_mail(byte_count: usize) -> Mail {
        Mail {
            sender_id: RunId::generate_random(),
            sent_at: Timestamp::from_current_time(),
            text: "x".repeat(byte_count),
        }
    }

    fn create_record(cwd: &str, parent_id: Option<RunId>) -> Record {
        let mut record = Record::new(RunKind::Command, "exec".into(), cwd.into());
        record.parent_id = parent_id;
        record
    }

    #[test]
    fn tool_result_holds_one_mail_of_maximum_size() {
        assert_eq!(count_fitting_mail(&[create_mail(MAX_MAIL_BYTES), create_mail(1)]), 1);
        assert_eq!(count_fitting_mail(&[create_mail(1), create_mail(1)]), 2);
    }

    #[test]
    fn working_directory_determines_siblings_only_without_parent() {
        let parent_id = Some(RunId::generate_random());
        assert!(are_siblings(&create_record("/a", parent_id), &create_record("/b", parent_id)));
        assert!(are_siblings(&create_record("/a", None), &create_record("/a", None)));
        assert!(!are_siblings(&create_record("/a", None), &create_record("/b", None)));
        assert!(!are_siblings(&create_record("/a", None), &create_record("/a", parent_id)));
    }
}
