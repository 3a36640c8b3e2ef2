//! Reports that a message is blocked by the capture of its recipient's worktree.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use sa_cli::print_diagnostic;
use sa_store::Run;

/// The capture of a small checkout ends sooner.
const NOTICE_DELAY: Duration = Duration::from_secs(1);

/// Calls `send`, which blocks while the supervisor of `run` captures a worktree under the inbox lock.
pub fn report_slow_capture<T>(run: &Run, send: impl FnOnce() -> T) -> T {
    let Ok(record) = run.read_record() else { return send() };
    if record.worktree.is_none() || !record.state.is_live() {
        return send();
    }

    let notice = format!(
        "waiting for {}, which is capturing its worktree; the message is sent when that ends",
        record.format_label()
    );
    let (completion_sender, completion_receiver) = mpsc::channel::<()>();
    // Without a thread, only the notice is lost.
    let _ = thread::Builder::new().spawn(move || {
        if completion_receiver.recv_timeout(NOTICE_DELAY) == Err(RecvTimeoutError::Timeout) {
            print_diagnostic(notice);
        }
    });
    let result = send();
    let _ = completion_sender.send(());
    result
}
