//! Writes the record and the log of a run whose lock this process holds. Secrets are redacted in the log.

use std::cell::LazyCell;
use std::mem;

use sa_cli::terminal::truncate_line;
use sa_model::SecretRedactor;
use sa_os::child::PipedChild;
use sa_os::utf8;
use sa_store::{Activity, LogEntryKind, LogWriter, Record, RunLock};

use super::error::AttemptResult;
use super::event_loop::EventLoop;
use super::secrets;

/// The limit for an activity or a tool name in the record, which is rewritten whole at each change.
const MAX_LABEL_CHARS: usize = 80;
const MAX_DENIED_TOOL_COUNT: usize = 20;

pub struct RunRecorder {
    lock: RunLock,
    log: LogWriter,
    /// Lazy, because most commands log nothing.
    redactor: LazyCell<SecretRedactor>,
    /// The end of stderr so far, if it may be the start of a secret.
    withheld_stderr: String,
}

impl RunRecorder {
    pub fn new(lock: RunLock) -> Self {
        let log = lock.get_run().get_log().create_writer(lock.record.attempt);
        let redactor: LazyCell<_> = LazyCell::new(secrets::create_redactor);
        Self { lock, log, redactor, withheld_stderr: String::new() }
    }

    pub fn into_lock(self) -> RunLock {
        self.lock
    }

    pub fn get_record(&self) -> &Record {
        &self.lock.record
    }

    /// Returns the record for changes, which reach the disk at the next save.
    pub fn get_record_mut(&mut self) -> &mut Record {
        &mut self.lock.record
    }

    /// Saves changes that are only informational. If the disk is full, a later save includes them.
    pub fn save_progress(&mut self) {
        let _ = self.lock.save_record();
    }

    /// Saves changes that other processes depend on, and waits for disk space if necessary.
    pub fn save_record(&mut self, event_loop: &mut EventLoop) -> AttemptResult<()> {
        event_loop.retry_while_exhausted(|| self.lock.save_record())
    }

    /// Like [`Self::save_record`], for changes that must survive a power loss.
    pub fn save_record_durably(&mut self, event_loop: &mut EventLoop) -> AttemptResult<()> {
        event_loop.retry_while_exhausted(|| {
            self.lock.save_record()?;
            self.lock.sync_to_disk()
        })
    }

    pub fn set_activity(&mut self, activity: Activity) {
        if self.lock.record.activity.as_ref() != Some(&activity) {
            self.lock.record.activity = Some(activity);
            self.save_progress();
        }
    }

    /// Sets the activity to the start of `description`.
    pub fn describe_activity(&mut self, description: &str) {
        self.set_activity(Activity::Description(truncate_line(description, MAX_LABEL_CHARS)));
    }

    pub fn clear_activity(&mut self) {
        self.lock.record.activity = None;
        self.save_progress();
    }

    pub fn add_denied_tool(&mut self, tool: &str) {
        let tool = truncate_line(tool, MAX_LABEL_CHARS);
        let denied_tools = &mut self.lock.record.denied_tools;
        if !denied_tools.contains(&tool) && denied_tools.len() < MAX_DENIED_TOOL_COUNT {
            denied_tools.push(tool);
        }
    }

    pub fn redact_text(&self, text: &mut String) {
        self.redactor.redact_text(text);
    }

    pub fn log_text(&mut self, kind: LogEntryKind, text: &str) {
        let text = match kind {
            // These are stored unchanged as the task, the inbox and the answer.
            LogEntryKind::User | LogEntryKind::Assistant => text.into(),
            _ => self.redactor.to_redacted(text),
        };
        self.log.append_entry(kind, None, &text);
    }

    pub fn log_tool_text(&mut self, kind: LogEntryKind, tool: &str, text: &str) {
        self.log.append_entry(kind, Some(tool), &self.redactor.to_redacted(text));
    }

    pub fn log_diagnostic(&mut self, text: &str) {
        self.log_text(LogEntryKind::Diagnostic, text);
    }

    /// Moves the buffered stderr of `child` to the log, except a UTF-8 sequence or a secret that the next read
    /// may complete.
    pub fn log_stderr(&mut self, child: &mut PipedChild) {
        let complete_bytes = if child.has_exited() {
            child.stderr.len()
        } else {
            utf8::get_complete_length(&child.stderr)
        };
        self.withheld_stderr += &String::from_utf8_lossy(&child.stderr[..complete_bytes]);
        child.stderr.drain(..complete_bytes);
        if child.has_exited() || self.withheld_stderr.is_empty() {
            return self.log_withheld_stderr();
        }

        let mut text = mem::take(&mut self.withheld_stderr);
        self.withheld_stderr = text.split_off(self.redactor.get_complete_length(&text));
        if !text.is_empty() {
            self.log_text(LogEntryKind::Stderr, &text);
        }
    }

    fn log_withheld_stderr(&mut self) {
        let text = mem::take(&mut self.withheld_stderr);
        if !text.is_empty() {
            self.log_text(LogEntryKind::Stderr, &text);
        }
    }

    /// Tries once more to write the log entries that a full disk has delayed.
    pub fn flush_log(&mut self) {
        self.log_withheld_stderr();
        let _ = self.log.flush_backlog();
    }
}
