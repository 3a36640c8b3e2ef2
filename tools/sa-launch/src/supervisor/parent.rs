//! Notifies a run's ancestors of its end and of its questions.

use sa_cli::render::parent_report::{self, EndNotification};
use sa_os::daemon;
use sa_store::{InboxEntry, InboxMessage, MessageTiming, Record, Run, RunId, RunKind, Store};

/// Sends the end of `run` to its parent, if that is a live agent and no wait has reported the end to it.
pub fn notify_parent_of_end(run: &Run, record: &Record) {
    let Some(parent_id) = record.parent_id else { return };
    let parent = Store::from_run(run).get_run(parent_id);
    if is_live_agent(&parent) {
        notify_in_background(&parent, || {
            let mut notification = EndNotification::default();
            // After an error, the reports that were added are still sent.
            let _ = notification.add_ended_run(run, record);
            notification.into_text()
        });
    }
}

/// Sends the question in `record` to the nearest ancestor that is a live agent, which replies or asks its own
/// parent. The nearer ancestors get an inbox entry, for the processes that wait for them.
pub fn forward_question(run: &Run, record: &Record, ancestor_ids: &[RunId]) {
    let store = Store::from_run(run);
    for &ancestor_id in ancestor_ids {
        let ancestor = store.get_run(ancestor_id);
        if is_live_agent(&ancestor) {
            notify_in_background(&ancestor, || format_unseen_question(run, record, &ancestor));
            return;
        }
        let _ = ancestor.get_inbox().post_entry(&InboxEntry::DescendantAsking(run.get_id()));
    }
}

/// Returns `None` if the question in `record` has a reply by now, or a wait has shown it to `agent`.
fn format_unseen_question(run: &Run, record: &Record, agent: &Run) -> Option<String> {
    let question_id = record.question.as_ref()?.id;
    let current_record = run.read_record().ok()?;
    let open_question_id = run.get_inbox().find_open_question(&current_record).ok()??;
    if open_question_id != question_id
        || agent.get_notifications().was_question_shown(question_id).unwrap_or(false)
    {
        return None;
    }
    Some(parent_report::format_question_notification(run, record))
}

fn is_live_agent(run: &Run) -> bool {
    run.read_record().is_ok_and(|record| record.kind == RunKind::Agent && record.state.is_live())
}

/// Waits until `agent` is neither launching nor waiting, then sends it the result of `build_text`, if any.
fn notify_in_background(agent: &Run, build_text: impl FnOnce() -> Option<String>) {
    // The agent may be in a long wait for other runs, which must not block this supervisor.
    let _ = daemon::fork_daemon(&[], || {
        let _delivery_lock = agent.get_notifications().lock_for_delivery();
        if is_live_agent(agent)
            && let Some(text) = build_text()
        {
            let _ = send_message_if_live(agent, text);
        }
    });
}

fn send_message_if_live(agent: &Run, text: String) -> sa_store::Result<()> {
    let mut inbox_lock = agent.get_inbox().acquire_lock()?;
    let record = agent.read_record()?;
    if record.state.is_live() {
        let message = InboxMessage::new(record.attempt, MessageTiming::Steer, text);
        inbox_lock.append_entry(&InboxEntry::Message(message))?;
        agent.send_wakeup();
    }
    Ok(())
}
