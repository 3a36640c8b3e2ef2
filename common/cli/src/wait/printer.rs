//! Prints the events and results of a wait, and derives its exit code.

use std::fmt::Display;
use std::time::Instant;

use sa_os::signal::SignalReceiver;
use sa_runs::messaging::question::get_open_question;
use sa_runs::wait::{RunNotice, RunWaiter};
use sa_store::{
    FailureReason, NotificationLock, Record, RunId, RunKind, RunState, Store, StoreError,
};

use super::halt_report::HaltReport;
use super::options::{WaitFormat, WaitOptions};
use super::progress::ProgressLine;
use crate::diagnostic::{print_diagnostic, report_error};
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::output::Stdout;
use crate::render::answer::open_printable_answer;
use crate::render::json::RunDetail;
use crate::render::record::format_outcome_warnings;
use crate::terminal::to_single_line;

/// A failure to print the result of one run.
enum ResultError {
    /// The run's files are unreadable. The other runs are still printed.
    Read(Error),
    Write(Error),
}

pub(super) struct WaitPrinter<'a> {
    store: &'a Store,
    options: &'a WaitOptions<'a>,
    /// Held if the caller is an agent, so that what this wait prints is not also sent to it as a notification.
    notification_lock: Option<NotificationLock>,
    progress: Option<ProgressLine>,
    halt_report: Option<HaltReport>,
    /// Set after a failed write, so that stdout stays a prefix of the complete output.
    has_write_failed: bool,
    exit: Exit,
}

impl<'a> WaitPrinter<'a> {
    pub fn new(store: &'a Store, options: &'a WaitOptions) -> Self {
        let progress = match options.format {
            WaitFormat::Answers | WaitFormat::Json => ProgressLine::open_on_stderr(),
            WaitFormat::Quiet if options.forces_progress => ProgressLine::open_on_stderr(),
            WaitFormat::Quiet => None,
        };
        let notification_lock = store.defer_notifications();
        let halt_report = options.halt_policy.map(HaltReport::new);
        Self {
            store,
            options,
            notification_lock,
            progress,
            halt_report,
            has_write_failed: false,
            exit: Exit::Success,
        }
    }

    pub fn get_exit(&self) -> Exit {
        if self.exit == Exit::Failed
            && self.halt_report.as_ref().is_some_and(HaltReport::has_succeeded)
        {
            return Exit::Success;
        }
        self.exit
    }

    /// Sets the exit code to `exit`, unless the current one takes precedence.
    fn raise_exit(&mut self, exit: Exit) {
        self.exit = self.exit.max(exit);
    }

    /// Updates the progress line, and returns the time at which it needs another update.
    pub fn draw_progress(&mut self, waiter: &RunWaiter) -> Option<Instant> {
        Some(self.progress.as_mut()?.draw_frame(self.store, waiter))
    }

    pub fn print_read_errors(&mut self, errors: Vec<StoreError>) {
        for error in errors {
            self.print_run_error(&error.into());
        }
    }

    pub fn print_notices(&mut self, waiter: &RunWaiter, notices: &[RunNotice]) {
        for RunNotice { run_id, level, text } in notices {
            if let Some(record) = waiter.get_record(*run_id) {
                self.print_message(format!("{}: {level}: {text}", record.format_label()));
            }
        }
    }

    /// Prints the warnings of ended runs, and counts their failures toward the exit code.
    pub fn print_outcome_warnings(&mut self, waiter: &RunWaiter, ended_ids: &[RunId]) {
        for record in ended_ids.iter().filter_map(|&run_id| waiter.get_record(run_id)) {
            if record.state != RunState::Completed {
                self.raise_exit(Exit::Failed);
            }
            if let Some(report) = &mut self.halt_report {
                report.add_ended_run(record);
                // The summary replaces a line for each stopped run, unless that run has left a worktree.
                let has_worktree = record.worktree.as_ref().is_some_and(|tree| tree.path.is_some());
                if record.state == RunState::Stopped && !has_worktree {
                    continue;
                }
            }
            for warning in format_outcome_warnings(record) {
                self.print_message(warning);
            }
        }
    }

    pub fn print_halt_summary(&mut self) {
        if let Some(summary) = self.halt_report.as_ref().and_then(HaltReport::format_summary) {
            self.print_message(summary);
        }
    }

    /// Prints the answer or JSON record of each readable run in `run_ids`. Fails only if stdout is closed: after
    /// any other error the wait continues, because ending it would leave the live runs unattended.
    pub fn print_results(&mut self, waiter: &RunWaiter, run_ids: &[RunId]) -> Result<()> {
        if run_ids.is_empty() || self.has_write_failed {
            return Ok(());
        }
        let _exit_timeout = self.options.signals.map(SignalReceiver::set_exit_timeout);
        let error = match self.write_results(waiter, run_ids) {
            Err(error) if !error.is_closed_stdout() => error,
            result => return result,
        };

        self.has_write_failed = true;
        self.print_run_error(&match run_ids {
            [run_id] if !waiter.has_pending_runs() => error.with_context(format!(
                "the answer is kept for sa-wait {run_id}, but cannot be printed"
            )),
            _ => error.with_context("the answers are kept (see sa-status), but cannot be printed"),
        });
        Ok(())
    }

    pub fn print_questions(&mut self, askers: &[Record], awaited_ids: &[RunId]) -> Result<()> {
        self.raise_exit(Exit::Asking);
        let mut stdout = Stdout::new();
        for asker in askers {
            if let Some(lock) = &self.notification_lock {
                lock.mark_question_shown(asker);
            }
            // Stdout is often captured, and a log would then show exit code 3 without an explanation.
            self.print_message(format_reply_instructions(asker, awaited_ids));

            if self.options.format == WaitFormat::Json {
                let run = self.store.get_run(asker.id);
                stdout.write_json_line(&RunDetail::read_from_run(&run, asker)?)?;
            } else {
                let question = to_single_line(get_open_question(asker).unwrap_or_default());
                writeln!(stdout, "{}\t{question}", asker.id)?;
            }
        }
        Ok(())
    }

    /// The JSON records of `unprinted_ids` are printed, because they show which runs have ended. Their plain
    /// answers are not, so that stdout stays a prefix of the complete output.
    pub fn print_timeout(
        &mut self,
        waiter: &RunWaiter,
        awaited_ids: &[RunId],
        unprinted_ids: &[RunId],
    ) -> Result<()> {
        self.raise_exit(Exit::TimedOut);
        match self.options.format {
            WaitFormat::Json => self.print_results(waiter, unprinted_ids)?,
            WaitFormat::Answers => self.print_message(format!(
                "the wait timed out with {} of {} runs still live; they continue",
                awaited_ids.iter().filter(|&&run_id| waiter.is_pending(run_id)).count(),
                awaited_ids.len()
            )),
            WaitFormat::Quiet => {}
        }
        Ok(())
    }

    fn write_results(&mut self, waiter: &RunWaiter, run_ids: &[RunId]) -> Result<()> {
        let mut stdout = Stdout::new_buffered();
        for record in run_ids.iter().filter_map(|&run_id| waiter.get_record(run_id)) {
            self.clear_progress();
            if let Some(lock) = &self.notification_lock {
                lock.mark_notified(record);
            }
            if self.halt_report.as_ref().is_some_and(|report| report.is_omitted(record)) {
                continue;
            }
            match self.write_result(&mut stdout, record) {
                Ok(()) => {}
                Err(ResultError::Read(error)) => self.print_run_error(&error),
                Err(ResultError::Write(error)) => return Err(error),
            }
        }
        stdout.flush_buffer()
    }

    fn write_result(&self, stdout: &mut Stdout, record: &Record) -> Result<(), ResultError> {
        let run = self.store.get_run(record.id);
        let is_redirected = self.options.redirected_run_ids.contains(&record.id);
        match self.options.format {
            WaitFormat::Json => {
                let detail = RunDetail::read_from_run(&run, record).map_err(ResultError::Read)?;
                stdout.write_json_line(&detail).map_err(ResultError::Write)
            }
            WaitFormat::Answers if has_answer(record) && !is_redirected => {
                let answer = open_printable_answer(&run, record).map_err(ResultError::Read)?;
                stdout.write_content(answer).map_err(ResultError::Write)
            }
            // Output that is not printed is still verified, so that corruption is reported.
            WaitFormat::Answers | WaitFormat::Quiet => match run.get_output().open_verified(record)
            {
                Ok(_) => Ok(()),
                Err(error) => Err(ResultError::Read(error.into())),
            },
        }
    }

    /// Reports an error that affects one run. The wait continues for the others.
    fn print_run_error(&mut self, error: &Error) {
        self.raise_exit(error.get_exit());
        self.clear_progress();
        report_error(error);
    }

    fn print_message(&mut self, message: impl Display) {
        self.clear_progress();
        print_diagnostic(message);
    }

    fn clear_progress(&mut self) {
        if let Some(progress) = &mut self.progress {
            progress.clear_line();
        }
    }
}

/// As in a shell, the stdout of a command is printed even if its exit code is not zero.
fn has_answer(record: &Record) -> bool {
    record.state == RunState::Completed
        || (record.kind == RunKind::Command
            && record.get_failure_reason() == Some(&FailureReason::Exit))
}

fn format_reply_instructions(asker: &Record, awaited_ids: &[RunId]) -> String {
    // After `sa-launch -w`, no other output contains the id of the awaited run.
    let wait_command = match awaited_ids {
        [awaited_id] if *awaited_id != asker.id => format!("sa-wait {awaited_id}"),
        _ => "sa-wait".into(),
    };
    format!(
        "{} is asking; answer with sa-steer --reply {} TEXT, then {wait_command} again",
        asker.format_label(),
        asker.id
    )
}
