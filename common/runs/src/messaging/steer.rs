//! Sends a steering message to an agent, and waits for its delivery.

use sa_store::{
    DeliveryState, InboxEntry, InboxMessage, MessageId, MessageTiming, Record, Run, RunKind,
    RunState, Store, StoreError,
};

use super::error::{MessagingError, ResumeError};

/// Starts the next attempt of a completed run, which reads its task from the inbox.
pub type ResumeCallback<'a> = &'a dyn Fn(&Run) -> Result<(), ResumeError>;

/// How [`send_message`] handles a run that has completed.
#[derive(Clone, Copy)]
pub enum CompletedRunPolicy<'a> {
    Reject,
    Resume(ResumeCallback<'a>),
}

/// A message that has been synced to an inbox.
pub struct SavedMessage {
    pub id: MessageId,
    /// The recipient's record from just before the message was saved.
    pub record: Record,
}

/// Saves a message for the live attempt of `run`, or for a new attempt if `policy` resumes a completed run.
pub fn send_message(
    run: &Run,
    timing: MessageTiming,
    text: &str,
    policy: CompletedRunPolicy,
) -> Result<SavedMessage, MessagingError> {
    let record = run.read_record()?;
    if record.kind != RunKind::Agent {
        let label = record.format_label();
        return Err(MessagingError::NotConversation { label, runner: record.runner });
    }

    // The record is read again under the lock, which the supervisor holds while it ends an attempt.
    let mut inbox = run.get_inbox().acquire_lock()?;
    let record = run.read_record()?;
    let resume_callback = select_resume_callback(&record, policy)?;
    let attempt = if resume_callback.is_some() { record.attempt + 1 } else { record.attempt };

    let message = InboxMessage::new(attempt, timing, text.into());
    let message_id = message.id;
    inbox.append_entry(&InboxEntry::Message(message))?;

    // Resume under the lock, so that the next sender finds the new attempt live and starts no other.
    if let Some(resume_run) = resume_callback
        && let Err(source) = resume_run(run)
        // A concurrent resume can fail this one. Its attempt reads the same message.
        && !is_attempt_live(run, attempt)
    {
        inbox.append_entry(&InboxEntry::Missed(message_id))?;
        return Err(MessagingError::Resume { run_id: record.id, source });
    }

    run.send_wakeup();
    inbox.sync_to_disk();
    Ok(SavedMessage { id: message_id, record })
}

/// Blocks until the message has a final delivery state, which is never `Queued`.
pub fn wait_for_delivery(run: &Run, message_id: MessageId) -> Result<DeliveryState, StoreError> {
    let store = Store::from_run(run);
    let _gc_lease = store.get_gc().acquire_lease(&[run.get_id()]);
    let mut watcher = store.create_watcher();
    loop {
        let record = watcher.watch_run(run.get_id())?;
        let receipts = run.get_inbox().read_receipts(&record)?;
        let Some(receipt) = receipts.iter().find(|receipt| receipt.id == message_id) else {
            return Ok(DeliveryState::Unknown);
        };
        if receipt.state != DeliveryState::Queued {
            return Ok(receipt.state);
        }
        if !record.state.is_live() {
            return Ok(DeliveryState::Missed);
        }
        watcher.wait_for_changes(&[], None)?;
    }
}

/// Returns `None` for a live run, and an error for an ended run that must not be resumed.
fn select_resume_callback<'a>(
    record: &Record,
    policy: CompletedRunPolicy<'a>,
) -> Result<Option<ResumeCallback<'a>>, MessagingError> {
    match record.state {
        RunState::Queued | RunState::Running | RunState::Asking => Ok(None),
        RunState::Completed => match policy {
            CompletedRunPolicy::Resume(callback) => Ok(Some(callback)),
            CompletedRunPolicy::Reject => {
                Err(MessagingError::RunCompleted { label: record.format_label() })
            }
        },
        RunState::Failed | RunState::Stopped => Err(MessagingError::RunUnsuccessful {
            run_id: record.id,
            label: record.format_label(),
            state: record.state,
        }),
    }
}

fn is_attempt_live(run: &Run, attempt: u32) -> bool {
    run.read_record().is_ok_and(|record| record.attempt == attempt && record.state.is_live())
}
