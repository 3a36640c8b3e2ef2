//! Messages to and from a run: `inbox.jsonl`.
//!
//! A sender checks that the run is live and appends, both under the inbox lock. The supervisor
//! acquires the same lock for its last read and holds it until the final record is written. So
//! either the addressed attempt reads a message, or the sender sees that the attempt has ended.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::error::Result;
use crate::id::MessageId;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::JsonlLock;
use crate::layout::INBOX_FILE;
use crate::record::Record;
use crate::run::directory::RunDirectory;
use crate::run::inbox_entry::{InboxEntry, InboxMessage};
use crate::timestamp::Timestamp;
use crate::wakeup::send_wakeup;

/// The delivery status of a message.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    Queued,
    /// The agent's events showed the message in its conversation.
    Delivered,
    Missed,
    /// The message was forwarded to the agent, and the supervisor died before a confirmation.
    Unknown,
}

impl DeliveryState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A message with its delivery status.
#[derive(Clone, Debug, Serialize)]
pub struct Receipt {
    pub id: MessageId,
    pub state: DeliveryState,
    pub attempt: u32,
    #[serde(rename = "at")]
    pub sent_at: Timestamp,
    pub text: String,
}

/// A handle on a run's inbox.
pub struct Inbox<'a> {
    directory: &'a RunDirectory,
}

impl<'a> Inbox<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// Blocks until the inbox lock is acquired.
    pub fn acquire_lock(&self) -> Result<InboxLock> {
        let path = self.directory.path.join(INBOX_FILE);
        let lock = JsonlLock::acquire_lock(&self.directory.context.fs, &path);
        self.directory.require_file(&path, lock).map(InboxLock)
    }

    /// Returns whether [`Self::acquire_lock`] would block.
    pub fn is_locked(&self) -> Result<bool> {
        self.directory.context.fs.is_path_locked(&self.directory.path.join(INBOX_FILE))
    }

    /// The reader skips entry types of a newer sa.
    pub fn create_reader(&self) -> JsonlReader<InboxEntry> {
        JsonlReader::new(&self.directory.context.fs, self.directory.path.join(INBOX_FILE))
            .with_unknown_type_check(InboxEntry::has_unknown_type)
    }

    /// Appends `entry` and wakes the supervisor.
    pub fn post_entry(&self, entry: &InboxEntry) -> Result<()> {
        self.acquire_lock()?.append_entry(entry)?;
        send_wakeup(&self.directory.path);
        Ok(())
    }

    /// Returns the oldest question without a reply, if the attempt in `record` is live.
    pub fn find_open_question(&self, record: &Record) -> Result<Option<MessageId>> {
        if !record.state.is_live() {
            return Ok(None);
        }

        let mut open_ids = Vec::new();
        for entry in self.create_reader().read_new_entries()? {
            match entry {
                InboxEntry::Question { id, attempt, .. } if attempt == record.attempt => {
                    open_ids.push(id);
                }
                InboxEntry::Reply { question_id, .. } => open_ids.retain(|&id| id != question_id),
                _ => {}
            }
        }
        Ok(open_ids.first().copied())
    }

    /// Returns a receipt for every message. `record` must have been read before this call, so that
    /// a message is never reported as missed while its attempt can still deliver it.
    pub fn read_receipts(&self, record: &Record) -> Result<Vec<Receipt>> {
        let has_ended = |attempt: u32| {
            attempt < record.attempt || (attempt == record.attempt && !record.state.is_live())
        };

        let mut receipts: Vec<Receipt> = Vec::new();
        for entry in self.create_reader().read_new_results()? {
            let (message_id, state) = match entry? {
                InboxEntry::Message(InboxMessage { id, attempt, sent_at, text, .. }) => {
                    let state = if has_ended(attempt) {
                        DeliveryState::Missed
                    } else {
                        DeliveryState::Queued
                    };
                    receipts.push(Receipt { id, state, attempt, sent_at, text });
                    continue;
                }
                InboxEntry::Forwarded(id) => (id, DeliveryState::Unknown),
                InboxEntry::Delivered(id) => (id, DeliveryState::Delivered),
                InboxEntry::Missed(id) => (id, DeliveryState::Missed),
                _ => continue,
            };

            // A forwarded message remains queued while its attempt can still confirm it.
            if let Some(receipt) = receipts.iter_mut().rfind(|receipt| receipt.id == message_id)
                && (state != DeliveryState::Unknown || has_ended(receipt.attempt))
            {
                receipt.state = state;
            }
        }
        Ok(receipts)
    }
}

/// Holds the exclusive lock on an inbox until it is dropped.
pub struct InboxLock(JsonlLock);

impl InboxLock {
    pub fn append_entry(&mut self, entry: &InboxEntry) -> Result<()> {
        self.0.append_value(entry)
    }

    pub fn get_byte_count(&self) -> u64 {
        self.0.writer.byte_count
    }

    /// Makes the appended entries durable. Errors are ignored, because they are already visible.
    pub fn sync_to_disk(&self) {
        let _ = self.0.writer.file.sync_data();
    }
}
