//! The types and shared steps for forking and deleting a saved conversation.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use sa_config::RunnerName;
use sa_store::{ExternalSession, Record, Run, RunFile};

/// The conversation that `--fork` names.
#[derive(Clone, Copy)]
pub enum ForkSource<'a> {
    Run(&'a Run, &'a Record),
    File(&'a Path),
}

impl fmt::Display for ForkSource<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Run(run, _) => write!(formatter, "run {}", run.get_id()),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}

pub enum ForkedConversation {
    /// The content of the new run's conversation file.
    Transcript(Vec<u8>),
    /// The value of `AgentRequest::fork_source`. The CLI forks that session when it first starts.
    SessionId(String),
}

/// In each variant, `location` is the displayed [`ForkSource`].
#[derive(Debug, thiserror::Error)]
pub enum ForkError {
    #[error("{location} contains no conversation that {runner} can read")]
    NoConversation { runner: RunnerName, location: String },
    #[error("{runner} cannot read the conversation in {location}; use --runner {source_runner}")]
    RunnerMismatch { runner: RunnerName, source_runner: RunnerName, location: String },
    #[error("{runner} cannot fork the file {location}; name a run")]
    FileUnsupported { runner: RunnerName, location: String },
}

impl ForkError {
    pub(crate) fn new_no_conversation(runner: RunnerName, source: ForkSource) -> Self {
        Self::NoConversation { runner, location: source.to_string() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DeleteError {
    #[error("cannot delete {}: {source}", path.display())]
    RemoveFile { path: PathBuf, source: io::Error },
    #[error("cannot run {}: {source}", program.display())]
    RunCommand { program: PathBuf, source: io::Error },
    #[error("`{command}` {exit_summary}")]
    CommandFailed { command: String, exit_summary: String },
}

/// The directories in which a CLI saves its conversations outside the store.
pub trait SessionStorage {
    /// Returns the CLI's directory for the current environment.
    fn get_directory(&self) -> PathBuf;

    /// Returns the parent of the CLI's temporary files for the current environment.
    fn get_temp_directory(&self) -> PathBuf {
        std::env::temp_dir()
    }

    /// Returns the path of each transcript in the CLI's `directory`, by session id.
    fn list_transcripts(&self, directory: &Path) -> HashMap<String, PathBuf>;

    /// Deletes the transcript of `session`, and its other files.
    fn delete_session(
        &self,
        session: &ExternalSession,
        transcript_path: &Path,
    ) -> Result<(), DeleteError>;
}

/// Deletes the conversation file in the directory of `run`, if there is one.
pub(crate) fn delete_conversation_file(run: &Run) -> Result<(), DeleteError> {
    delete_file_if_present(run.get_file_path(RunFile::Conversation))
}

pub(crate) fn delete_file_if_present(path: PathBuf) -> Result<(), DeleteError> {
    match fs::remove_file(&path) {
        Err(source) if source.kind() != io::ErrorKind::NotFound => {
            Err(DeleteError::RemoveFile { path, source })
        }
        _ => Ok(()),
    }
}

/// Returns whether `run` started a session behind a launcher. A CLI that saves sessions in its own directory may
/// then have it on another host, so only starting the CLI can show whether it exists.
pub(crate) fn has_remote_session(run: &Run, record: &Record) -> bool {
    record.session_id.is_some()
        && run.read_request().is_ok_and(|request| request.launcher.is_some())
}

/// Returns the complete lines of the file at `path`, or nothing if it is unreadable. A live session may have
/// written only part of its last line.
pub(crate) fn read_complete_lines(path: &Path) -> Vec<u8> {
    let mut content = fs::read(path).unwrap_or_default();
    let complete_length = memchr::memrchr(b'\n', &content).map_or(0, |offset| offset + 1);
    content.truncate(complete_length);
    content
}
