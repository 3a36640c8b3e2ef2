//! Holds the parts of one attempt, and runs the event processing that involves several of them.

use std::time::Instant;

use sa_os::child::PipedChild;
use sa_store::{PendingQuestion, Request, Run, RunState};

use super::environment::ChildEnvironment;
use super::error::AttemptResult;
use super::event_loop::EventLoop;
use super::inbox::AttemptInbox;
use super::output::AttemptOutput;
use super::parent;
use super::question::QuestionHandler;
use super::recorder::RunRecorder;
use super::sandbox::AttemptSandboxes;
use super::timer::AttemptTimer;
use super::usage::UsageTracker;

/// A function takes the whole context if it waits for a process or calls one that does.
/// Otherwise it takes the parts that it uses.
pub struct AttemptContext<'a> {
    pub run: &'a Run,
    pub request: &'a Request,
    pub recorder: RunRecorder,
    pub event_loop: EventLoop,
    pub timer: AttemptTimer,
    pub inbox: AttemptInbox<'a>,
    pub questions: QuestionHandler<'a>,
    pub usage: UsageTracker,
    pub environment: ChildEnvironment<'a>,
    pub output: AttemptOutput<'a>,
    pub sandboxes: AttemptSandboxes<'a>,
}

impl<'a> AttemptContext<'a> {
    pub fn new(
        run: &'a Run,
        request: &'a Request,
        recorder: RunRecorder,
        event_loop: EventLoop,
    ) -> Self {
        let record = recorder.get_record();
        Self {
            run,
            request,
            timer: AttemptTimer::new(request.limits.timeout),
            inbox: AttemptInbox::new(run),
            questions: QuestionHandler::new(request),
            usage: UsageTracker::new(run, request, record),
            environment: ChildEnvironment::new(run, request, record),
            output: AttemptOutput::new(run, request, record.attempt),
            sandboxes: AttemptSandboxes::new(run, request, record),
            recorder,
            event_loop,
        }
    }

    /// Blocks until there is an event, `child` has output or has exited, or `deadline` passes. Then handles the
    /// inbox and the open question. Fails on a stop, a timeout or an exceeded budget.
    pub fn process_events(
        &mut self,
        child: Option<&mut PipedChild>,
        deadline: Option<Instant>,
    ) -> AttemptResult<()> {
        // Waking the watchers replaces the FIFO, which can lose a wakeup. Draining before the poll reports it.
        self.event_loop.drain_events();
        self.event_loop.check_stop()?;

        let wake_at = if self.event_loop.should_reread() {
            Some(Instant::now())
        } else {
            let deadlines = [deadline, self.timer.get_deadline(), self.questions.get_deadline()];
            deadlines.into_iter().flatten().min()
        };
        self.poll_children(child, wake_at);
        self.event_loop.check_stop()?;

        if self.event_loop.take_reread_flag() {
            self.read_inbox()?;
            self.usage.check_own_budget(self.recorder.get_record())?;
            self.usage.check_server_budgets()?;
        }
        self.update_question()?;
        self.timer.check_timeout()
    }

    /// Blocks as [`Self::process_events`] does, but handles no event and cannot fail. It is for waits that must
    /// finish although the attempt is ending.
    pub fn poll_children(&mut self, child: Option<&mut PipedChild>, deadline: Option<Instant>) {
        let mut children: Vec<&mut PipedChild> =
            child.into_iter().chain(self.questions.get_hook_mut()).collect();
        self.event_loop.poll_children(&mut children, deadline);
    }

    /// Calls `wait`, whose duration does not count towards `--timeout`, like the time in any queue.
    pub fn with_timer_paused<T>(&mut self, wait: impl FnOnce(&mut Self) -> T) -> T {
        self.timer.begin_pause(Instant::now());
        let result = wait(self);
        self.timer.end_pause(Instant::now());
        result
    }

    pub fn read_inbox(&mut self) -> AttemptResult<()> {
        self.inbox.read_entries(&mut self.recorder, &mut self.event_loop)
    }

    /// Ends all questions without a reply, because the process that asked them has exited.
    pub fn withdraw_questions(&mut self) -> AttemptResult<()> {
        if self.inbox.get_oldest_question().is_none()
            && self.recorder.get_record().question.is_none()
        {
            return Ok(());
        }
        self.questions.close_question(&mut self.timer);
        self.inbox.decline_questions(&mut self.event_loop)?;
        // An asker whose question never reached the record needs a wakeup too.
        self.event_loop.try_wake_watchers();
        self.update_question()
    }

    /// Makes the oldest unanswered question, if there is one, the question in the record.
    fn update_question(&mut self) -> AttemptResult<()> {
        if let Some(reply) = self.questions.take_reply(&mut self.recorder) {
            self.inbox.append_entry(&reply, &mut self.event_loop)?;
            self.read_inbox()?;
        }

        let oldest_question = self.inbox.get_oldest_question();
        let recorded_id = self.recorder.get_record().question.as_ref().map(|question| question.id);
        if oldest_question.map(|question| question.id) == recorded_id {
            return Ok(());
        }

        self.questions.close_question(&mut self.timer);
        let Some(question) = oldest_question else { return self.publish_question(None) };
        self.recorder.log_diagnostic(&format!("asking: {}", question.text));
        let pending_question = self.questions.open_question(
            question,
            &self.environment,
            &mut self.timer,
            &mut self.event_loop,
        )?;
        self.publish_question(Some(pending_question))
    }

    fn publish_question(&mut self, question: Option<PendingQuestion>) -> AttemptResult<()> {
        let needs_ancestor = question.as_ref().is_some_and(|question| !question.is_handled_by_hook);
        let record = self.recorder.get_record_mut();
        record.state = if question.is_some() { RunState::Asking } else { RunState::Running };
        record.question = question;
        self.recorder.save_record(&mut self.event_loop)?;
        self.event_loop.wake_watchers()?;

        if needs_ancestor {
            parent::forward_question(
                self.run,
                self.recorder.get_record(),
                &self.request.ancestor_ids,
            );
        }
        Ok(())
    }
}
