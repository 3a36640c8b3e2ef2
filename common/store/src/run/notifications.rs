//! Notifies a parent agent exactly once of each child's end and of each question.
//!
//! While an agent launches or waits, it holds a shared lock on its run's `attention` file. It marks
//! each end that it receives in the child's inbox, and each question in its own. A child that ends
//! or posts a question acquires that lock exclusively, and sends a notification only if it then
//! finds no mark.

use std::fs::File;
use std::path::Path;

use sa_model::Usage;

use crate::context::StoreContext;
use crate::error::Result;
use crate::flock;
use crate::id::{MessageId, RunId};
use crate::layout::NOTIFICATION_LOCK_FILE;
use crate::record::Record;
use crate::run::descendants::DescendantLog;
use crate::run::directory::RunDirectory;
use crate::run::inbox::Inbox;
use crate::run::inbox_entry::{InboxEntry, NoticeLevel};
use crate::run_state::RunKind;

/// A message from a run to its parent that needs no reply.
pub struct Notice {
    pub level: NoticeLevel,
    pub text: String,
}

/// What a run's parent has not been notified of.
#[derive(Default)]
pub struct PendingNotification {
    pub has_ended: bool,
    /// Includes the usage of the run's descendants.
    pub usage: Usage,
    pub notices: Vec<Notice>,
}

/// A handle on a run's notification state, both as a parent and as a child.
pub struct Notifications<'a> {
    directory: &'a RunDirectory,
}

impl<'a> Notifications<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// Takes a shared lock that defers notifications from child runs until the guard is dropped.
    /// Returns `None` if the run is not an agent or locking fails.
    pub fn defer_notifications(&self) -> Option<NotificationLock> {
        if self.directory.read_record().ok()?.kind != RunKind::Agent {
            return None;
        }
        self.acquire_lock(flock::lock_shared).ok()
    }

    /// Blocks until this agent is neither launching nor waiting, and prevents it from doing so
    /// until the guard is dropped.
    pub fn lock_for_delivery(&self) -> Result<NotificationLock> {
        self.acquire_lock(flock::lock_exclusive)
    }

    fn acquire_lock(&self, lock_file: fn(&File, &Path) -> Result<()>) -> Result<NotificationLock> {
        let path = self.directory.path.join(NOTIFICATION_LOCK_FILE);
        let context = self.directory.context.without_retries();
        let file = context.fs.open_or_create(&path)?;
        lock_file(&file, &path)?;
        Ok(NotificationLock { context, parent_id: self.directory.run_id, file })
    }

    /// Returns what the parent has not been notified of, and marks it as notified.
    pub fn take_pending_notification(&self, record: &Record) -> Result<PendingNotification> {
        let ended_attempt = (!record.state.is_live()).then_some(record.attempt);
        let inbox = Inbox::new(self.directory);
        let mut inbox_lock = inbox.acquire_lock()?;

        let mut pending = PendingNotification {
            has_ended: ended_attempt.is_some(),
            usage: record.usage + DescendantLog::new(self.directory).read_total_usage()?,
            notices: Vec::new(),
        };
        for entry in inbox.create_reader().read_new_entries()? {
            match entry {
                InboxEntry::Notice { level, text, .. } => {
                    pending.notices.push(Notice { level, text })
                }
                InboxEntry::ParentNotified { ended_attempt: notified_attempt, usage } => {
                    pending.has_ended &= notified_attempt < ended_attempt;
                    pending.usage = pending.usage.saturating_sub(usage);
                    pending.notices.clear();
                }
                _ => {}
            }
        }

        let has_usage = pending.usage.count_uncached_tokens() > 0;
        if pending.has_ended || has_usage || !pending.notices.is_empty() {
            let usage = pending.usage;
            inbox_lock.append_entry(&InboxEntry::ParentNotified { ended_attempt, usage })?;
        }
        Ok(pending)
    }

    /// Prevents the end of the attempt in `record` from waking the parent, because a later run's
    /// notification will include it.
    pub fn suppress_notification(&self, record: &Record) -> Result<()> {
        let entry = InboxEntry::NotificationSuppressed(record.attempt);
        Inbox::new(self.directory).acquire_lock()?.append_entry(&entry)
    }

    /// Whether [`Self::suppress_notification`] was called for the attempt in `record`.
    pub fn is_suppressed(&self, record: &Record) -> Result<bool> {
        self.has_inbox_entry(|entry| {
            matches!(entry, InboxEntry::NotificationSuppressed(attempt) if *attempt == record.attempt)
        })
    }

    /// Whether the parent has been notified of the end of the attempt in `record`.
    pub fn is_parent_notified(&self, record: &Record) -> Result<bool> {
        self.has_inbox_entry(|entry| match entry {
            InboxEntry::ParentNotified { ended_attempt, .. } => {
                *ended_attempt >= Some(record.attempt)
            }
            _ => false,
        })
    }

    /// Whether a wait has returned a descendant's question to this agent.
    pub fn was_question_shown(&self, question_id: MessageId) -> Result<bool> {
        self.has_inbox_entry(
            |entry| matches!(entry, InboxEntry::QuestionShown(id) if *id == question_id),
        )
    }

    fn has_inbox_entry(&self, predicate: impl Fn(&InboxEntry) -> bool) -> Result<bool> {
        Ok(Inbox::new(self.directory).create_reader().read_new_entries()?.iter().any(predicate))
    }
}

/// Holds the lock on a parent's `attention` file until it is dropped or the process exits.
pub struct NotificationLock {
    context: StoreContext,
    parent_id: RunId,
    file: File,
}

impl NotificationLock {
    /// Records that the agent has received the end of `child`. Does nothing for a live run or for
    /// another parent's child.
    pub fn mark_notified(&self, child: &Record) {
        if child.parent_id == Some(self.parent_id) && !child.state.is_live() {
            let ended_attempt = Some(child.attempt);
            let entry = InboxEntry::ParentNotified { ended_attempt, usage: Usage::default() };
            self.append_mark(child.id, &entry);
        }
    }

    /// Records that the agent has received the pending question of `asker`, if it has one.
    pub fn mark_question_shown(&self, asker: &Record) {
        if let Some(question) = &asker.question {
            self.append_mark(self.parent_id, &InboxEntry::QuestionShown(question.id));
        }
    }

    /// Ignores errors, because a missing mark only causes a duplicate notification.
    fn append_mark(&self, run_id: RunId, entry: &InboxEntry) {
        let directory = RunDirectory::new(&self.context, run_id);
        if let Ok(mut inbox_lock) = Inbox::new(&directory).acquire_lock() {
            let _ = inbox_lock.append_entry(entry);
        }
    }
}

impl Drop for NotificationLock {
    fn drop(&mut self) {
        flock::unlock_file(&self.file);
    }
}
