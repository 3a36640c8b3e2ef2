//! Reports a running workflow's progress to its log (stderr) and to its waiters (the inbox).

use std::collections::HashSet;

use sa_cli::print_diagnostic;
use sa_cli::terminal::truncate_line;
use sa_store::{InboxEntry, NoticeLevel, Run};

/// The inbox does not limit these entries itself, and a script may log in a loop.
const MAX_SCRIPT_ENTRY_COUNT: usize = 10_000;
const MAX_NOTICE_CHARS: usize = 10_000;
/// The limit for the name of an agent and the title of a phase.
pub const MAX_LABEL_CHARS: usize = 200;

pub struct WorkflowLogger {
    workflow: Run,
    attempt: u32,
    /// The number of messages and phases that the script has caused.
    script_entry_count: usize,
    has_reported_limit: bool,
    reported_warnings: HashSet<String>,
}

impl WorkflowLogger {
    pub fn new(workflow: Run, attempt: u32) -> Self {
        Self {
            workflow,
            attempt,
            script_entry_count: 0,
            has_reported_limit: false,
            reported_warnings: HashSet::new(),
        }
    }

    /// Reports a message of sa-flow itself, which does not count toward `MAX_SCRIPT_ENTRY_COUNT`.
    pub fn post_notice(&self, level: NoticeLevel, text: &str) {
        print_diagnostic(text);
        let text = truncate_line(text, MAX_NOTICE_CHARS);
        self.post_entry(&InboxEntry::Notice { attempt: self.attempt, level, text });
    }

    /// Reports a message that the script caused. Beyond `MAX_SCRIPT_ENTRY_COUNT`, it goes only to the log.
    pub fn log_script_message(&mut self, level: NoticeLevel, text: &str) {
        self.script_entry_count += 1;
        if self.script_entry_count <= MAX_SCRIPT_ENTRY_COUNT {
            self.post_notice(level, text);
            return;
        }

        if !self.has_reported_limit {
            self.has_reported_limit = true;
            let warning = format!(
                "the script has exceeded the limit of {MAX_SCRIPT_ENTRY_COUNT} log lines; sa-status --log shows the rest"
            );
            self.post_notice(NoticeLevel::Warning, &warning);
        }
        print_diagnostic(text);
    }

    /// Reports a warning that the script caused, unless an equal one has been reported.
    pub fn warn_once(&mut self, text: &str) {
        if self.reported_warnings.insert(text.to_owned()) {
            self.log_script_message(NoticeLevel::Warning, text);
        }
    }

    pub fn log_phase(&mut self, title: &str) {
        self.script_entry_count += 1;
        if self.script_entry_count > MAX_SCRIPT_ENTRY_COUNT {
            return;
        }

        let title = truncate_line(title, MAX_LABEL_CHARS);
        print_diagnostic(format!("phase: {title}"));
        self.post_entry(&InboxEntry::Phase { attempt: self.attempt, title });
    }

    fn post_entry(&self, entry: &InboxEntry) {
        // A progress report that cannot be saved must not fail the workflow.
        let _ = self.workflow.get_inbox().post_entry(entry);
    }
}
