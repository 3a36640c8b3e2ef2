//! Deletes the files that the agent CLIs of deleted runs left outside the store.

use sa_cli::print_diagnostic;
use sa_runner::cleanup::{SessionDeleter, delete_temp_files};
use sa_runner::conversation::DeleteError;
use sa_store::{ExternalSession, PendingSessions, Result, RunId, RunLock, Store};

struct FailedDeletion {
    run_id: RunId,
    session: ExternalSession,
    error: DeleteError,
}

/// A failure is only a warning, so that a CLI that is missing or broken cannot keep a run forever.
pub struct ExternalFileDeleter {
    session_deleter: SessionDeleter,
    pending_sessions: PendingSessions,
    failed_deletions: Vec<FailedDeletion>,
    has_deleted_session: bool,
}

impl ExternalFileDeleter {
    pub fn new(store: &Store) -> Self {
        Self {
            session_deleter: SessionDeleter::default(),
            pending_sessions: store.get_gc().get_pending_sessions(),
            failed_deletions: Vec::new(),
            has_deleted_session: false,
        }
    }

    /// Call it before the run is deleted, because only the run's own files name the others.
    pub fn delete_run_files(&mut self, lock: &RunLock) {
        let run = lock.get_run();
        let run_id = run.get_id();
        if let Err(error) = delete_temp_files(run, &lock.record) {
            print_diagnostic(format!("kept a temporary file of run {run_id}: {error}"));
        }

        let Some(session) = self.session_deleter.find_owned_session(run, &lock.record) else {
            return;
        };
        match self.session_deleter.delete_session(&session) {
            Ok(()) => self.has_deleted_session = true,
            Err(error) => {
                // On a full disk, only the warning remains.
                let _ = self.pending_sessions.add_session(&session);
                self.failed_deletions.push(FailedDeletion { run_id, session, error });
            }
        }
    }

    /// Retries the earlier failures if a session has been deleted, because it may have been the fork that blocked
    /// one. Then warns of each failure of this process that remains.
    pub fn retry_pending_sessions(&mut self) -> Result<()> {
        let mut deleted_sessions = Vec::new();
        if self.has_deleted_session {
            // Newest first, so that a fork precedes its source.
            for session in self.pending_sessions.read_sessions()?.into_iter().rev() {
                if self.session_deleter.delete_session(&session).is_ok() {
                    deleted_sessions.push(session);
                }
            }
        }

        for FailedDeletion { run_id, session, error } in &self.failed_deletions {
            if !deleted_sessions.contains(session) {
                print_diagnostic(format!(
                    "kept the transcript of run {run_id}: {error}; a later pass retries, after its forks are deleted"
                ));
            }
        }
        self.pending_sessions.remove_sessions(&deleted_sessions)
    }
}
