//! The one question that a run is asking, with its `--ask-timeout` and its `--on-ask` hook.

use std::time::Instant;

use sa_os::Signal;
use sa_os::child::{ChildInput, PipedChild};
use sa_store::{FailureReason, InboxEntry, MAX_MESSAGE_BYTES, MessageId, PendingQuestion, Request};

use super::environment::{ChildEnvironment, UserCommandKind};
use super::error::AttemptResult;
use super::event_loop::EventLoop;
use super::inbox::QueuedQuestion;
use super::recorder::RunRecorder;
use super::timer::{self, AttemptTimer};

/// Asks questions one at a time, and pauses the attempt's timer while one is open.
pub struct QuestionHandler<'a> {
    request: &'a Request,
    open_question: Option<OpenQuestion>,
}

struct OpenQuestion {
    id: MessageId,
    deadline: Option<Instant>,
    /// The `--on-ask` process, until its reply is taken or it is terminated.
    hook: Option<PipedChild>,
}

impl<'a> QuestionHandler<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, open_question: None }
    }

    pub fn is_asking(&self) -> bool {
        self.open_question.is_some()
    }

    /// Returns the time at which the open question times out.
    pub fn get_deadline(&self) -> Option<Instant> {
        self.open_question.as_ref()?.deadline
    }

    pub fn get_hook_mut(&mut self) -> Option<&mut PipedChild> {
        self.open_question.as_mut()?.hook.as_mut()
    }

    /// Starts the hook and the timeout of `question`, and returns its value for the record.
    /// No other question may be open.
    pub fn open_question(
        &mut self,
        question: &QueuedQuestion,
        environment: &ChildEnvironment,
        timer: &mut AttemptTimer,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<PendingQuestion> {
        let mut hook = None;
        if let Some(script) = &self.request.hooks.on_ask {
            let command = environment.build_user_command(UserCommandKind::OnAsk, script);
            let input =
                ChildInput::from_bytes(format!("{}\n", question.text.trim_end()).into_bytes());
            hook = Some(environment.spawn_child(
                &command,
                input,
                FailureReason::Launch,
                event_loop,
            )?);
        }
        if let Some(hook) = &mut hook {
            hook.enable_stdout_drain();
        }
        let is_handled_by_hook = hook.is_some();

        let now = Instant::now();
        timer.begin_pause(now);
        let deadline = self.request.limits.ask_timeout.map(|ask_timeout| now + ask_timeout);
        self.open_question = Some(OpenQuestion { id: question.id, deadline, hook });
        Ok(PendingQuestion { id: question.id, text: question.text.clone(), is_handled_by_hook })
    }

    /// Terminates the hook of the open question, if there is one, and ends the pause of `timer`.
    pub fn close_question(&mut self, timer: &mut AttemptTimer) {
        self.terminate_hook();
        if self.open_question.take().is_some() {
            timer.end_pause(Instant::now());
        }
    }

    pub fn terminate_hook(&mut self) {
        if let Some(question) = &mut self.open_question
            && let Some(hook) = question.hook.take()
        {
            hook.terminate_group();
        }
    }

    /// Returns the reply to append to the inbox, if the hook has finished or the question has timed out.
    pub fn take_reply(&mut self, recorder: &mut RunRecorder) -> Option<InboxEntry> {
        let question = self.open_question.as_mut()?;
        if let Some(hook) = &mut question.hook {
            hook.stderr.clear();
        }

        let finished_hook = question
            .hook
            .take_if(|hook| hook.has_exited() || hook.stdout.len() > MAX_MESSAGE_BYTES);
        let text = match finished_hook {
            // A failed hook ends the question too: no other responder is expected, so waiting would be a hang.
            Some(hook) => read_hook_reply(&hook, recorder),
            None if timer::has_passed(question.deadline) => None,
            None => return None,
        };
        Some(InboxEntry::Reply { question_id: question.id, text })
    }
}

/// Returns the stdout of `hook` if it is a valid reply. Otherwise logs the cause.
fn read_hook_reply(hook: &PipedChild, recorder: &mut RunRecorder) -> Option<String> {
    if hook.stdout.len() > MAX_MESSAGE_BYTES {
        hook.send_signal(Signal::KILL);
        recorder.log_diagnostic(&format!(
            "the reply of --on-ask exceeds {} MiB",
            MAX_MESSAGE_BYTES >> 20
        ));
        return None;
    }
    if !hook.has_succeeded() || hook.stdout.trim_ascii().is_empty() {
        recorder.log_diagnostic(&format!(
            "no reply from --on-ask, which {}",
            hook.format_exit_summary()
        ));
        return None;
    }
    Some(String::from_utf8_lossy(&hook.stdout).into_owned())
}
