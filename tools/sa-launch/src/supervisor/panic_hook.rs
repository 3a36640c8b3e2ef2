//! Writes a panic of a supervisor or dispatcher to the logs of the runs that are lost with it.
//!
//! Their stderr is `/dev/null`. A panic hook runs before the process unwinds or aborts, so this also works with
//! `panic = "abort"`.

use std::panic::{self, PanicHookInfo};

use sa_store::{AttemptId, LogEntryKind, Run, Store};

pub fn install_for_supervisor(run: Run, attempt: u32) {
    panic::set_hook(Box::new(move |panic_info| {
        append_to_log(&run, attempt, &format_panic("supervisor", panic_info));
    }));
}

/// The hook writes to each of `attempt_ids` that is live and has no supervisor yet, then calls `end_batch`.
pub fn install_for_dispatcher(
    store: Store,
    attempt_ids: Vec<AttemptId>,
    end_batch: impl Fn() + Send + Sync + 'static,
) {
    panic::set_hook(Box::new(move |panic_info| {
        let text = format_panic("dispatcher", panic_info);
        for &attempt_id in &attempt_ids {
            let run = store.get_run(attempt_id.run_id);
            if let Ok(record) = run.read_record()
                && record.get_attempt_id() == attempt_id
                && record.state.is_live()
                && record.pid.is_none()
            {
                append_to_log(&run, attempt_id.attempt, &text);
            }
        }
        end_batch();
    }));
}

fn format_panic(process_name: &str, panic_info: &PanicHookInfo) -> String {
    let location = panic_info.location().map_or("an unknown location".into(), ToString::to_string);
    let message = panic_info.payload_as_str().unwrap_or("the payload is not a string");
    format!("the {process_name} panicked at {location}: {message}")
}

/// Opens a new writer, because the panicking code may have borrowed the supervisor's own.
fn append_to_log(run: &Run, attempt: u32, text: &str) {
    run.get_log().create_writer(attempt).append_entry(LogEntryKind::Diagnostic, None, text);
}

#[cfg(test)]
mod tests {
    use std::mem::DropGuard;
    use std::sync::Mutex;

    use sa_store::{Grant, NewRun, Record, Request, RunKind, RunLock, RunState, Work};

    use super::*;

    /// A process has one panic hook, so the tests that install it must not overlap.
    static PANIC_HOOK_LOCK: Mutex<()> = Mutex::new(());

    fn create_queued_run(store: &Store) -> RunLock {
        let record = Record::new(RunKind::Command, "exec".into(), "/".into());
        let request = Request {
            work: Work::Command { argv: vec!["true".into()] },
            grant: Grant::Unrestricted,
            ancestor_ids: Vec::new(),
            remaining_depth: 0,
            dependency_ids: Vec::new(),
            placeholders: Vec::new(),
            refreshed_inputs: Vec::new(),
            limits: Default::default(),
            launcher: None,
            worktree: None,
            schema: None,
            gate: None,
            output: None,
            hooks: Default::default(),
            intercom: false,
            sandbox: None,
        };
        let new_run = NewRun { record: &record, request: &request, task: b"" };
        let mut staged_run = store.get_staging_area().stage_run(new_run).unwrap();
        let lock = staged_run.acquire_lock().unwrap();
        staged_run.publish_run().unwrap();
        staged_run.commit_run();
        lock
    }

    fn read_log_texts(run: &Run) -> Vec<String> {
        let entries = run.get_log().create_reader().read_new_entries().unwrap();
        entries.into_iter().map(|entry| entry.text).collect()
    }

    /// Panics under the hook of `install_hook`. Returns the log of `run` as it is when unwinding begins, which is
    /// when a process built with `panic = "abort"` exits.
    fn read_log_at_panic(run: &Run, install_hook: impl FnOnce()) -> Vec<String> {
        let _hook_guard = PANIC_HOOK_LOCK.lock();
        let original_hook = panic::take_hook();
        install_hook();

        let mut log_texts = Vec::new();
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let _first_destructor = DropGuard::new((), |()| log_texts = read_log_texts(run));
            panic!("run {} is inconsistent", run.get_id());
        }));
        panic::set_hook(original_hook);
        log_texts
    }

    #[test]
    fn supervisor_panic_appends_message_and_location_to_log_before_unwinding() {
        let directory = tempfile::tempdir().unwrap();
        let lock = create_queued_run(&Store::open_at(directory.path()).unwrap());
        let run = lock.get_run();
        let mut log_writer = run.get_log().create_writer(1);
        log_writer.append_entry(LogEntryKind::Stderr, None, "earlier output");

        let log_texts = read_log_at_panic(run, || install_for_supervisor(run.clone(), 1));

        assert_eq!(log_texts[0], "earlier output");
        let expected_prefix = format!("the supervisor panicked at {}:", file!());
        assert!(log_texts[1].starts_with(&expected_prefix), "{log_texts:?}");
        assert!(log_texts[1].ends_with(&format!(": run {} is inconsistent", run.get_id())));
    }

    #[test]
    fn dispatcher_panic_is_logged_only_for_live_runs_without_supervisor() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open_at(directory.path()).unwrap();
        let queued_lock = create_queued_run(&store);
        let mut supervised_lock = create_queued_run(&store);
        supervised_lock.record.pid = Some(std::process::id());
        supervised_lock.save_record().unwrap();
        let mut ended_lock = create_queued_run(&store);
        ended_lock.record.mark_ended(RunState::Stopped, None);
        ended_lock.save_record().unwrap();
        let attempt_ids =
            [&ended_lock, &supervised_lock, &queued_lock].map(|lock| lock.record.get_attempt_id());

        let log_texts = read_log_at_panic(queued_lock.get_run(), || {
            install_for_dispatcher(store.clone(), attempt_ids.into(), || ())
        });

        assert!(log_texts[0].starts_with("the dispatcher panicked at "), "{log_texts:?}");
        assert!(read_log_texts(supervised_lock.get_run()).is_empty());
        assert!(read_log_texts(ended_lock.get_run()).is_empty());
    }
}
