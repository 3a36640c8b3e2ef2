//! Finds and deletes the threads that Codex stores in its own directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_config::directories::get_codex_directory;
use sa_os::{Signal, environment};
use sa_store::ExternalSession;
use walkdir::WalkDir;

use crate::command::create_agent_command;
use crate::conversation::{DeleteError, SessionStorage};
use crate::probe::{NEUTRAL_DIRECTORY, run_with_timeout};

const DELETE_TIMEOUT: Duration = Duration::from_secs(30);
/// The depth of `YEAR/MONTH/DAY` and its root. walkdir has no default limit.
const MAX_OPEN_DIRECTORIES: usize = 4;
/// The length of the UUID that ends the name `rollout-TIME-ID.jsonl`.
const THREAD_ID_LENGTH: usize = 36;

pub struct CodexStorage;

impl SessionStorage for CodexStorage {
    fn get_directory(&self) -> PathBuf {
        get_codex_directory()
    }

    fn list_transcripts(&self, directory: &Path) -> HashMap<String, PathBuf> {
        let mut paths = HashMap::new();
        let entries = WalkDir::new(directory.join("sessions")).max_open(MAX_OPEN_DIRECTORIES);
        for entry in entries.into_iter().flatten() {
            if let Some((stem, _)) = entry.file_name().to_string_lossy().split_once(".jsonl")
                && let Some(thread_id) = stem.get(stem.len().saturating_sub(THREAD_ID_LENGTH)..)
            {
                paths.insert(thread_id.to_owned(), entry.path().to_owned());
            }
        }
        paths
    }

    fn delete_session(&self, session: &ExternalSession, _: &Path) -> Result<(), DeleteError> {
        delete_thread(&session.program, &session.directory, &session.id)
    }
}

pub fn has_thread_file(thread_id: &str) -> bool {
    // The directories are named by date, so the reverse order visits the newest first.
    let entries = WalkDir::new(get_codex_directory().join("sessions"))
        .max_open(MAX_OPEN_DIRECTORIES)
        .sort_by(|left, right| right.file_name().cmp(left.file_name()));
    let mut entries = entries.into_iter().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().contains(thread_id))
}

/// Runs `codex delete`, because a thread is stored in Codex's databases as well as in a file.
/// It fails while a fork of the thread exists.
pub fn delete_thread(
    program: &Path,
    codex_directory: &Path,
    thread_id: &str,
) -> Result<(), DeleteError> {
    let mut command = create_agent_command(program);
    command.set_variable(environment::CODEX_HOME, codex_directory);
    command.add_args(["delete", "--force", thread_id]).set_directory(NEUTRAL_DIRECTORY);
    let child = run_with_timeout(&command, DELETE_TIMEOUT)
        .map_err(|source| DeleteError::RunCommand { program: program.to_owned(), source })?;
    // This runs after the cleanup of the run's processes, so it must terminate any orphans of `codex` itself.
    child.send_signal(Signal::KILL);

    if child.stdout.starts_with(b"Deleted") {
        return Ok(());
    }
    Err(DeleteError::CommandFailed {
        command: format!("codex delete {thread_id}"),
        exit_summary: child.format_exit_summary(),
    })
}
