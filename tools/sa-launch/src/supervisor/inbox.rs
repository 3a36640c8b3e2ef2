//! The supervisor's side of a run's inbox: unforwarded messages, unanswered questions, and receipts.

use std::collections::VecDeque;
use std::mem;

use sa_store::{InboxEntry, InboxLock, InboxMessage, JsonlReader, MessageId, Run};

use super::error::AttemptResult;
use super::event_loop::EventLoop;
use super::recorder::RunRecorder;

pub struct QueuedQuestion {
    pub id: MessageId,
    pub text: String,
}

#[derive(PartialEq)]
pub enum InboxState {
    /// Messages remain to be forwarded to the agent.
    Open,
    /// No message can arrive before the final record is saved.
    Closed,
}

pub struct AttemptInbox<'a> {
    run: &'a Run,
    reader: JsonlReader<InboxEntry>,
    /// Not yet forwarded to the agent, oldest first.
    messages: VecDeque<InboxMessage>,
    /// Unanswered, oldest first.
    questions: VecDeque<QueuedQuestion>,
    /// Blocks senders, from the last read of the inbox until the final record is saved.
    closing_lock: Option<InboxLock>,
}

impl<'a> AttemptInbox<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            reader: run.get_inbox().create_reader(),
            messages: VecDeque::new(),
            questions: VecDeque::new(),
            closing_lock: None,
        }
    }

    /// Reads the new entries, and wakes the run's watchers if any is meant for them.
    pub fn read_entries(
        &mut self,
        recorder: &mut RunRecorder,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<()> {
        let current_attempt = recorder.get_record().attempt;
        let mut should_wake_watchers = false;
        for entry in event_loop.retry_while_exhausted(|| self.reader.read_new_entries())? {
            match entry {
                InboxEntry::Message(message) if message.attempt == current_attempt => {
                    self.messages.push_back(message);
                }
                InboxEntry::Missed(message_id) => {
                    self.messages.retain(|message| message.id != message_id);
                }
                InboxEntry::Question { id, attempt, text } if attempt == current_attempt => {
                    self.questions.push_back(QueuedQuestion { id, text });
                }
                InboxEntry::Reply { question_id, .. } => {
                    self.questions.retain(|question| question.id != question_id);
                }
                InboxEntry::Phase { attempt, title } if attempt == current_attempt => {
                    recorder.get_record_mut().phase = Some(title);
                    recorder.save_progress();
                    should_wake_watchers = true;
                }
                InboxEntry::Notice { .. } | InboxEntry::DescendantAsking(_) => {
                    should_wake_watchers = true;
                }
                _ => {}
            }
        }

        if should_wake_watchers {
            event_loop.try_wake_watchers();
        }
        Ok(())
    }

    pub fn append_entry(
        &mut self,
        entry: &InboxEntry,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<()> {
        event_loop.retry_while_exhausted(|| match &mut self.closing_lock {
            Some(lock) => lock.append_entry(entry),
            None => self.run.get_inbox().acquire_lock()?.append_entry(entry),
        })
    }

    /// Appends the `receipt` of a message, and wakes the sender that waits for it.
    pub fn send_receipt(
        &mut self,
        receipt: &InboxEntry,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<()> {
        self.append_entry(receipt, event_loop)?;
        event_loop.try_wake_watchers();
        Ok(())
    }

    /// Returns the oldest message, after recording that it is being forwarded to the agent.
    pub fn take_next_message(
        &mut self,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<Option<InboxMessage>> {
        let Some(message) = self.messages.pop_front() else { return Ok(None) };
        self.append_entry(&InboxEntry::Forwarded(message.id), event_loop)?;
        Ok(Some(message))
    }

    pub fn has_pending_message(&self) -> bool {
        !self.messages.is_empty()
    }

    pub fn get_oldest_question(&self) -> Option<&QueuedQuestion> {
        self.questions.front()
    }

    /// Appends a reply without text for every unanswered question.
    pub fn decline_questions(&mut self, event_loop: &mut EventLoop) -> AttemptResult<()> {
        for question in mem::take(&mut self.questions) {
            self.append_entry(
                &InboxEntry::Reply { question_id: question.id, text: None },
                event_loop,
            )?;
        }
        Ok(())
    }

    /// Blocks until every writer that holds the inbox lock now has appended its entry.
    pub fn wait_for_writers(&self, event_loop: &mut EventLoop) -> AttemptResult<()> {
        event_loop.retry_while_exhausted(|| self.run.get_inbox().acquire_lock())?;
        Ok(())
    }

    /// Reads the inbox under its lock, and keeps the lock unless a message remains to be forwarded.
    pub fn try_close_inbox(
        &mut self,
        recorder: &mut RunRecorder,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<InboxState> {
        let lock = event_loop.retry_while_exhausted(|| self.run.get_inbox().acquire_lock())?;
        self.read_entries(recorder, event_loop)?;
        if !self.messages.is_empty() {
            return Ok(InboxState::Open);
        }
        self.closing_lock = Some(lock);
        Ok(InboxState::Closed)
    }

    /// Blocks senders until this value is dropped. A message that was never forwarded then reads as missed.
    pub fn close_inbox(&mut self) {
        if self.closing_lock.is_none() {
            self.closing_lock = self.run.get_inbox().acquire_lock().ok();
        }
    }

    pub fn reopen_inbox(&mut self) {
        self.closing_lock = None;
    }
}
