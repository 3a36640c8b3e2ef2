//! Finds, forks and deletes the transcripts that Claude Code stores in its own directory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use sa_config::RunnerName;
use sa_config::directories::get_claude_directory;
use sa_os::{environment, user};
use sa_store::{ExternalSession, Record};

use crate::conversation::{
    DeleteError, ForkError, ForkSource, ForkedConversation, SessionStorage, delete_file_if_present,
    read_complete_lines,
};

/// A key that every message in a transcript has.
const MESSAGE_KEY: &[u8] = br#""parentUuid""#;
/// The subdirectories of Claude Code's directory that have a directory for each session.
const SESSION_PARENT_DIRECTORIES: [&str; 3] = ["file-history", "session-env", "tasks"];

pub struct ClaudeStorage;

impl SessionStorage for ClaudeStorage {
    fn get_directory(&self) -> PathBuf {
        get_claude_directory()
    }

    fn get_temp_directory(&self) -> PathBuf {
        environment::get_path(environment::CLAUDE_CODE_TMPDIR).unwrap_or_else(std::env::temp_dir)
    }

    fn list_transcripts(&self, directory: &Path) -> HashMap<String, PathBuf> {
        let mut paths = HashMap::new();
        for project in fs::read_dir(directory.join("projects")).into_iter().flatten().flatten() {
            for entry in fs::read_dir(project.path()).into_iter().flatten().flatten() {
                if let Some(session_id) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".jsonl"))
                    // An id becomes a path component, so it must not be empty or `..`.
                    && session_id.starts_with(char::is_alphanumeric)
                {
                    paths.insert(session_id.to_owned(), entry.path());
                }
            }
        }
        paths
    }

    fn delete_session(
        &self,
        session: &ExternalSession,
        transcript_path: &Path,
    ) -> Result<(), DeleteError> {
        let project_directory = transcript_path.with_file_name("");
        let project_temp_directory = session
            .temp_directory
            .join(format!("claude-{}", user::get_user_id()))
            .join(project_directory.file_name().unwrap_or_default());

        // Each of these exists only if the session used the feature.
        let _ = fs::remove_dir_all(project_temp_directory.join(&session.id));
        for name in SESSION_PARENT_DIRECTORIES {
            let _ = fs::remove_dir_all(session.directory.join(name).join(&session.id));
        }
        delete_transcript_at(transcript_path)?;

        // Each worktree is a project of its own. `remove_dir` fails for a project with other content.
        let _ = fs::remove_dir(project_directory);
        let _ = fs::remove_dir(project_temp_directory);
        Ok(())
    }
}

/// Returns the transcript of the session in `record`. It is under the project in which the session started, which
/// may differ from the run's current directory, so all projects are searched.
pub fn find_transcript(record: &Record) -> Option<PathBuf> {
    let file_name = format!("{}.jsonl", record.session_id.as_ref()?);
    let projects = fs::read_dir(get_claude_directory().join("projects")).ok()?;
    projects.flatten().map(|project| project.path().join(&file_name)).find(|path| path.is_file())
}

pub fn fork_transcript(source: ForkSource) -> Result<ForkedConversation, ForkError> {
    let path = match source {
        ForkSource::Run(_, record) => find_transcript(record),
        ForkSource::File(path) => Some(path.to_owned()),
    };
    let transcript = path.as_deref().map_or_default(read_complete_lines);
    if memchr::memmem::find(&transcript, MESSAGE_KEY).is_none() {
        return Err(ForkError::new_no_conversation(RunnerName::Claude, source));
    }
    Ok(ForkedConversation::Transcript(transcript))
}

pub fn delete_transcript(record: &Record) -> Result<(), DeleteError> {
    find_transcript(record).map_or(Ok(()), |path| delete_transcript_at(&path))
}

fn delete_transcript_at(path: &Path) -> Result<(), DeleteError> {
    // This directory exists only if a tool's output was too large for the transcript.
    let _ = fs::remove_dir_all(path.with_extension(""));
    delete_file_if_present(path.to_owned())
}
