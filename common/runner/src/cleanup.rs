//! Deletes what the agent CLI of a run left outside the store: its transcript and its temporary files.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_store::{ExternalSession, Record, Request, Run, Timestamp, Work};

use crate::conversation::{DeleteError, SessionStorage};
use crate::registry::get_runner;

/// A transcript that was written this long after the end of its run has been continued outside sa.
const MAX_FINAL_WRITE_DELAY: Duration = Duration::from_mins(5);

/// Returns where the current environment makes the agent of `request` store the session `session_id`, unless that
/// is in the directory of `run`.
pub fn locate_session(run: &Run, request: &Request, session_id: &str) -> Option<ExternalSession> {
    let Work::Agent(agent) = &request.work else { return None };
    let storage = find_storage(&agent.runner)?;
    let session = ExternalSession {
        runner: agent.runner.clone(),
        id: session_id.to_owned(),
        program: agent.program.clone(),
        directory: storage.get_directory(),
        temp_directory: storage.get_temp_directory(),
        run_directory: run.get_directory().to_owned(),
    };

    // The paths are stored in JSON.
    let paths = [&session.directory, &session.temp_directory, &session.run_directory];
    paths.iter().all(|path| path.to_str().is_some()).then_some(session)
}

/// Deletes the files that the conversation of `run` refers to, if its CLI keeps any outside the store.
pub fn delete_temp_files(run: &Run, record: &Record) -> Result<(), DeleteError> {
    match record.runner.parse() {
        Ok(runner_name) if record.session_id.is_some() => {
            get_runner(runner_name).delete_temp_files(run, record)
        }
        _ => Ok(()),
    }
}

/// Finds and deletes the sessions of ended runs. It lists each CLI's directory only once.
#[derive(Default)]
pub struct SessionDeleter {
    /// By the runner's name and directory, then by session id.
    transcript_paths: HashMap<(String, PathBuf), HashMap<String, PathBuf>>,
}

impl SessionDeleter {
    /// Returns the session of `run`, if it still exists and belongs to that run alone.
    pub fn find_owned_session(&mut self, run: &Run, record: &Record) -> Option<ExternalSession> {
        let session_id = record.session_id.as_ref()?;
        find_storage(&record.runner)?;
        let session = match run.read_external_session() {
            Some(session) => session,
            None => locate_session(run, &run.read_request().ok()?, session_id)?,
        };
        if is_other_directory(&session.run_directory, run.get_directory()) {
            return None;
        }

        let written_at =
            Timestamp(self.find_transcript(&session)?.metadata().ok()?.modified().ok()?);
        let ended_at = record.ended_at.max(run.read_modification_time())?;
        (written_at.duration_since(ended_at) < MAX_FINAL_WRITE_DELAY).then_some(session)
    }

    /// Succeeds if `session` no longer exists.
    pub fn delete_session(&mut self, session: &ExternalSession) -> Result<(), DeleteError> {
        match (find_storage(&session.runner), self.find_transcript(session)) {
            (Some(storage), Some(path)) if path.exists() => storage.delete_session(session, path),
            _ => Ok(()),
        }
    }

    fn find_transcript(&mut self, session: &ExternalSession) -> Option<&Path> {
        let storage = find_storage(&session.runner)?;
        let key = (session.runner.clone(), session.directory.clone());
        let paths = self
            .transcript_paths
            .entry(key)
            .or_insert_with(|| storage.list_transcripts(&session.directory));
        paths.get(&session.id).map(PathBuf::as_path)
    }
}

fn find_storage(runner: &str) -> Option<&'static dyn SessionStorage> {
    get_runner(runner.parse().ok()?).get_session_storage()
}

/// Whether `original` still exists apart from `current`, as it does when `current` is in a copy of the store.
fn is_other_directory(original: &Path, current: &Path) -> bool {
    let identify_file =
        |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identify_file(original).is_some_and(|original_id| Some(original_id) != identify_file(current))
}
