//! The entry points of a supervisor process, which waits for admission, runs the attempt and saves the final record.

use std::io::PipeWriter;

use sa_store::{
    Admission, Record, Request, RetryPolicy, Run, RunKind, RunLock, RunState, Store, WaitCondition,
    WakeupReceiver, Work,
};

use super::admission::{AdmissionConditions, AdmissionWaiter};
use super::context::AttemptContext;
use super::effects::EffectTracker;
use super::error::{AttemptError, AttemptResult, LaunchError};
use super::event_loop::{self, EventLoop, EventSources};
use super::recorder::RunRecorder;
use super::sandbox::append_denial_hint;
use super::{attempt, conversation, hooks, panic_hook, parent, worktree};

/// The records of the `--after` runs if the run may start, or else the error that ends it.
pub type AdmissionResult = AttemptResult<Vec<Record>>;

/// The body of the process that is forked for a single run. A failure of `--on-end` is written to
/// `hook_status_pipe`, which closes when the hook has finished.
pub fn supervise_run(
    lock: RunLock,
    wakeup_receiver: WakeupReceiver,
    conditions: &AdmissionConditions,
    hook_status_pipe: Option<&PipeWriter>,
) {
    run_supervisor(lock, wakeup_receiver, hook_status_pipe, |recorder, event_loop, store| {
        wait_for_admission(store, conditions, recorder, event_loop)
    });
}

/// The body of the process that a dispatcher forks for a run that it has admitted or rejected.
pub fn supervise_dispatched_run(
    lock: RunLock,
    wakeup_receiver: WakeupReceiver,
    admission: AdmissionResult,
    hook_status_pipe: Option<&PipeWriter>,
) {
    run_supervisor(lock, wakeup_receiver, hook_status_pipe, |recorder, _, _| {
        recorder.get_record_mut().pid = Some(std::process::id());
        recorder.save_progress();
        admission
    });
}

/// Ends a run that has not started and has no `--on-end` to run.
pub fn finish_unstarted_run(mut lock: RunLock, error: &AttemptError) {
    error.end_record(&mut lock.record);
    if lock.save_record().is_ok() {
        let run = lock.get_run().clone();
        let record = lock.release_lock(|| ());
        parent::notify_parent_of_end(&run, &record);
    }
}

fn run_supervisor(
    lock: RunLock,
    wakeup_receiver: WakeupReceiver,
    hook_status_pipe: Option<&PipeWriter>,
    get_admission: impl FnOnce(&mut RunRecorder, &mut EventLoop, &Store) -> AdmissionResult,
) {
    let run = lock.get_run().clone();
    panic_hook::install_for_supervisor(run.clone(), lock.record.attempt);
    let request = match run.read_request() {
        Ok(request) => request,
        Err(error) => return finish_unstarted_run(lock, &LaunchError::Store(error).into()),
    };
    let event_loop = match event_loop::catch_signals() {
        Ok(signal_receiver) => EventLoop::new(run.get_id(), wakeup_receiver, signal_receiver),
        Err(error) => {
            return finish_unstarted_run(lock, &LaunchError::SignalHandlers(error).into());
        }
    };
    // The event loop retries instead, because it must handle a stop between the retries.
    let store = Store::from_run(&run);
    store.set_retry_policy(RetryPolicy::None);

    let mut context = AttemptContext::new(&run, &request, RunRecorder::new(lock), event_loop);
    let admission = get_admission(&mut context.recorder, &mut context.event_loop, &store);
    let effect_tracker =
        if admission.is_ok() { EffectTracker::start_tracking(&mut context) } else { None };
    let work_result =
        admission.and_then(|dependencies| attempt::run_attempt(&mut context, &dependencies));
    finish_attempt(context, work_result, effect_tracker, hook_status_pipe);
}

/// Blocks until the run may start, and saves it as running.
fn wait_for_admission(
    store: &Store,
    conditions: &AdmissionConditions,
    recorder: &mut RunRecorder,
    event_loop: &mut EventLoop,
) -> AdmissionResult {
    let attempt_id = recorder.get_record().get_attempt_id();
    let mut waiter = AdmissionWaiter::new(store, conditions, attempt_id);
    loop {
        event_loop.drain_events();
        event_loop.check_stop()?;
        match event_loop.retry_while_exhausted(|| waiter.try_admit(attempt_id))? {
            Admission::Granted => break,
            Admission::Rejected(failure) => return Err(AttemptError::Reported(failure)),
            Admission::Pending => {}
        }

        if recorder.get_record().waiting_for == Some(WaitCondition::Dependencies)
            && !waiter.has_incomplete_dependency()
        {
            recorder.get_record_mut().waiting_for = None;
            recorder.save_progress();
        }
        event_loop.wait_with(|fds| waiter.wait_for_change(fds, None))?;
    }

    let record = recorder.get_record_mut();
    record.mark_started();
    record.pid = Some(std::process::id());
    recorder.save_record(event_loop)?;
    if recorder.get_record().pool_id.is_some() {
        // The next run in the pool's queue is blocked on this run's FIFO.
        event_loop.wake_watchers()?;
    }
    Ok(waiter.get_dependency_records())
}

/// Cleans up after the work, whatever its result, and ends the run.
fn finish_attempt(
    mut context: AttemptContext,
    work_result: AttemptResult<()>,
    effect_tracker: Option<EffectTracker>,
    hook_status_pipe: Option<&PipeWriter>,
) {
    let _ = context.withdraw_questions();
    context.sandboxes.close_sandboxes(context.recorder.get_record_mut());
    // A job that is kept for a resume may be running on this host.
    if context.recorder.get_record().get_unfinished_job().is_none() {
        sa_os::process::terminate_descendants();
    }

    let mut _notification_lock = None;
    if work_result.is_err() {
        // The child runs that are stopped next must not notify this run, which is ending.
        _notification_lock = context.run.get_notifications().defer_notifications();
        stop_descendant_runs(&mut context);
    }

    if let Some(effect_tracker) = effect_tracker {
        effect_tracker.save_effects(&mut context);
    }
    let capture_result = worktree::capture_worktree(&mut context);
    let mut result = work_result;
    if result.is_ok() {
        result = capture_result.and_then(|()| {
            let record = context.recorder.get_record();
            context.output.write_output_file(record, &context.timer, &mut context.event_loop)
        });
        if result.is_err() {
            stop_descendant_runs(&mut context);
        }
    }

    delete_ephemeral_conversation(context.run, context.request, &mut context.recorder);
    // If the final record cannot be saved, exiting makes the run read as lost.
    if save_final_record(&mut context, &result).is_ok() {
        release_run(context, hook_status_pipe);
    }
}

/// Stops the run's descendants. They outlive only a run that completes.
fn stop_descendant_runs(context: &mut AttemptContext) {
    // A descendant may be blocked on the inbox lock.
    context.inbox.reopen_inbox();
    let descendant_ids = context.run.get_descendants().read_ids().unwrap_or_default();
    if let Err(error) = sa_runs::stop::stop_runs(&Store::from_run(context.run), &descendant_ids) {
        context.recorder.log_diagnostic(&error.to_string());
    }
}

fn delete_ephemeral_conversation(run: &Run, request: &Request, recorder: &mut RunRecorder) {
    if let Work::Agent(agent) = &request.work
        && agent.ephemeral
        && let Ok(runner) = conversation::find_runner(agent)
    {
        if let Err(error) = runner.delete_conversation(run, recorder.get_record(), agent) {
            recorder.log_diagnostic(&format!("the conversation could not be deleted: {error}"));
        }
        recorder.get_record_mut().session_id = None;
    }
}

fn save_final_record(
    context: &mut AttemptContext,
    result: &AttemptResult<()>,
) -> AttemptResult<()> {
    if context.recorder.get_record().kind == RunKind::Agent {
        context.inbox.close_inbox();
    }
    context.recorder.flush_log();

    let record = context.recorder.get_record_mut();
    record.output_checksum = context.output.get_checksum();
    record.has_json_output = result.is_ok() && context.request.schema.is_some();
    match result {
        Ok(()) => record.mark_ended(RunState::Completed, None),
        Err(error) => error.end_record(record),
    }
    append_denial_hint(record);
    context.recorder.save_record(&mut context.event_loop)
}

/// Releases the locks of a run whose final record is saved, then notifies its parent and runs `--on-end`.
fn release_run(context: AttemptContext, hook_status_pipe: Option<&PipeWriter>) {
    let AttemptContext { run, request, recorder, event_loop, inbox, environment, .. } = context;
    let EventSources { wakeup_receiver, signal_receiver } = event_loop.into_sources();

    // Before the lock is released, because a resumed attempt creates a FIFO at the same path.
    wakeup_receiver.remove_fifo();
    let record = recorder.into_lock().release_lock(|| {
        // Closing the inbox lock unblocks the senders, and closing the FIFO wakes the watchers.
        drop(inbox);
        drop(wakeup_receiver);
    });

    parent::notify_parent_of_end(run, &record);
    if let Some(script) = &request.hooks.on_end {
        hooks::run_end_hook(run, &record, script, &environment, &signal_receiver, hook_status_pipe);
    }
}
