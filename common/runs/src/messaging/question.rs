//! Asks a question from inside a run, replies to one, and finds the runs that are asking.

use std::collections::HashSet;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;

use sa_os::{daemon, environment};
use sa_store::{Activity, InboxEntry, MessageId, Record, Run, Store, StoreError};

use super::error::MessagingError;
use super::limits::{MAX_QUESTION_BYTES, check_text_length};
use super::sender::Sender;
use crate::authorization::Caller;

/// Returns the text of the run's question, unless an `--on-ask` command is handling it.
pub fn get_open_question(record: &Record) -> Option<&str> {
    match &record.question {
        Some(question) if !question.is_handled_by_hook => Some(&question.text),
        _ => None,
    }
}

/// Returns the run of `record` if it has an open question, followed by each descendant that has one and is
/// named in `entries`, which come from that run's inbox.
pub fn find_askers(store: &Store, record: &Record, entries: &[InboxEntry]) -> Vec<Record> {
    let mut askers = Vec::new();
    if !record.state.is_live() {
        return askers;
    }
    if get_open_question(record).is_some() {
        askers.push(record.clone());
    }

    let mut visited_ids = HashSet::new();
    for entry in entries {
        if let InboxEntry::DescendantAsking(run_id) = *entry
            && visited_ids.insert(run_id)
            && let Ok(descendant) = store.get_run(run_id).read_record()
            && get_open_question(&descendant).is_some()
        {
            askers.push(descendant);
        }
    }
    askers
}

/// Posts a question for the calling run, and blocks until it is resolved. Returns `None` if there is no reply.
///
/// This function forks, so it fails in a process that has more than one thread.
pub fn ask_question(caller: &Caller, text: String) -> Result<Option<String>, MessagingError> {
    check_text_length(&text, MAX_QUESTION_BYTES)?;
    let Sender { run, record } = Sender::from_caller(caller)?;
    let question_id = MessageId::generate_random();
    let withdrawal_guard = WithdrawalGuard::new(run, question_id)
        .map_err(|source| MessagingError::WithdrawalGuard { source })?;

    let mut inbox = run.get_inbox().acquire_lock()?;
    if is_blocked_by_gate(run)? {
        withdrawal_guard.cancel_withdrawal();
        return Ok(None);
    }
    inbox.append_entry(&InboxEntry::Question { id: question_id, attempt: record.attempt, text })?;
    run.send_wakeup();
    drop(inbox);

    let reply = wait_for_reply(run, record.attempt, question_id)?;
    withdrawal_guard.cancel_withdrawal();
    Ok(reply)
}

/// Replies to the oldest open question of `run`, and blocks until the supervisor has processed the reply.
pub fn send_reply(run: &Run, text: &str) -> Result<(), MessagingError> {
    let mut watcher = Store::from_run(run).create_watcher();
    let mut inbox = run.get_inbox().acquire_lock()?;
    let record = watcher.watch_run(run.get_id())?;
    let Some(question_id) = run.get_inbox().find_open_question(&record)? else {
        // A process may have saved an earlier reply and died before it sent the wakeup.
        run.send_wakeup();
        return Err(MessagingError::NotAsking {
            label: record.format_label(),
            state: record.state,
        });
    };

    inbox.append_entry(&InboxEntry::Reply { question_id, text: Some(text.into()) })?;
    run.send_wakeup();
    inbox.sync_to_disk();
    drop(inbox);

    // Until the record is updated, the caller's next wait would report the same question again.
    loop {
        let question = watcher.watch_run(run.get_id())?.question;
        if question.is_none_or(|question| question.id != question_id) {
            return Ok(());
        }
        watcher.wait_for_changes(&[], None)?;
    }
}

/// A forked process that withdraws a question if this process exits or drops the guard, whatever the cause.
/// An abandoned question would otherwise pause the run's timeouts and interrupt its waiters.
struct WithdrawalGuard {
    cancel_pipe: PipeWriter,
}

impl WithdrawalGuard {
    fn new(run: &Run, question_id: MessageId) -> io::Result<Self> {
        let (mut reader, cancel_pipe) = io::pipe()?;
        daemon::fork_daemon(&[reader.as_raw_fd()], move || {
            let is_cancelled = reader.read_exact(&mut [0]).is_ok();
            if !is_cancelled {
                let _ = run.get_inbox().post_entry(&InboxEntry::Reply { question_id, text: None });
            }
        })?;
        Ok(Self { cancel_pipe })
    }

    fn cancel_withdrawal(mut self) {
        let _ = self.cancel_pipe.write_all(b".");
    }
}

/// Once the gate runs, the task is finished. Only the gate may ask then, not a process that the task orphaned.
fn is_blocked_by_gate(run: &Run) -> Result<bool, StoreError> {
    if environment::get_raw(environment::SA_STEP).is_some_and(|step| step == environment::GATE_STEP)
    {
        return Ok(false);
    }
    Ok(run.read_record()?.activity == Some(Activity::Gate))
}

/// Returns `None` if the question times out or `attempt` ends first.
fn wait_for_reply(
    run: &Run,
    attempt: u32,
    expected_question_id: MessageId,
) -> Result<Option<String>, StoreError> {
    let mut inbox = run.get_inbox().create_reader();
    let mut watcher = Store::from_run(run).create_watcher();
    loop {
        let record = watcher.watch_run(run.get_id())?;
        for entry in inbox.read_new_entries()? {
            if let InboxEntry::Reply { question_id, text } = entry
                && question_id == expected_question_id
            {
                return Ok(text);
            }
        }
        if !record.state.is_live() || record.attempt != attempt {
            return Ok(None);
        }
        watcher.wait_for_changes(&[], None)?;
    }
}
