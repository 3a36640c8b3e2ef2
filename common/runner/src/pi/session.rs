//! Reads and forks the session files of pi and sa-native, which are stored in the run's directory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sa_config::RunnerName;
use sa_model::json::{parse_line, parse_or_default};
use sa_store::{Run, RunFile, RunId, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conversation::{ForkError, ForkSource, ForkedConversation, read_complete_lines};

/// The `agent` in the header of a session that sa-native wrote.
const NATIVE_AGENT: &str = "sa-native";

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum FirstLine {
    Session(SessionHeader),
}

#[derive(Serialize, Deserialize)]
struct SessionHeader {
    /// Not in `other_fields`, so that it keeps its position in a forked header.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Value>,
    #[serde(default, deserialize_with = "parse_or_default")]
    id: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    timestamp: String,
    /// Both programs resume in this directory, regardless of their own working directory.
    #[serde(default, deserialize_with = "parse_or_default")]
    cwd: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(flatten)]
    other_fields: Map<String, Value>,
}

/// A line after the header. sa-native stores a message's role as `type`, and pi as `message.role`.
#[derive(Deserialize)]
struct SessionEntry {
    #[serde(rename = "type", default, deserialize_with = "parse_or_default")]
    kind: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    message: EntryMessage,
}

#[derive(Default, Deserialize)]
struct EntryMessage {
    #[serde(default, deserialize_with = "parse_or_default")]
    role: String,
}

/// Returns a copy of the session in `source` whose header names `run_id` and `working_directory`.
pub fn fork_session(
    runner: RunnerName,
    source: ForkSource,
    run_id: RunId,
    working_directory: &Path,
) -> Result<ForkedConversation, ForkError> {
    let content = match source {
        ForkSource::Run(run, _) => read_complete_lines(&run.get_file_path(RunFile::Conversation)),
        ForkSource::File(path) => read_complete_lines(path),
    };
    let Some((mut header, entries)) = split_header(&content) else {
        return Err(ForkError::new_no_conversation(runner, source));
    };

    // The formats share only the header, and pi silently skips the entries that it cannot parse.
    let source_runner = match header.agent.as_deref() {
        Some(NATIVE_AGENT) => RunnerName::Native,
        _ => RunnerName::Pi,
    };
    if source_runner != runner {
        let location = source.to_string();
        return Err(ForkError::RunnerMismatch { runner, source_runner, location });
    }

    header.id = run_id.to_string();
    header.cwd = working_directory.display().to_string();
    header.timestamp = Timestamp::from_current_time().to_string();
    Ok(ForkedConversation::Transcript(join_header(header, entries)))
}

/// Makes the session of `run` resume in `working_directory`.
pub fn move_session(run: &Run, working_directory: &Path) -> sa_store::Result<()> {
    let content = read_complete_lines(&run.get_file_path(RunFile::Conversation));
    let Some((mut header, entries)) = split_header(&content) else { return Ok(()) };
    if Path::new(&header.cwd) == working_directory {
        return Ok(());
    }
    header.cwd = working_directory.display().to_string();
    run.replace_file(RunFile::Conversation, &join_header(header, entries))
}

/// Returns the header of a session, and the rest of `content` from the header's newline on.
fn split_header(content: &[u8]) -> Option<(SessionHeader, &[u8])> {
    let (first_line, entries) = content.split_at(memchr::memchr(b'\n', content)?);
    let FirstLine::Session(header) = serde_json::from_slice(first_line).ok()?;
    Some((header, entries))
}

fn join_header(header: SessionHeader, entries: &[u8]) -> Vec<u8> {
    let mut content =
        serde_json::to_vec(&FirstLine::Session(header)).expect("the header has only string keys");
    content.extend_from_slice(entries);
    content
}

/// Returns whether the session of `run` contains a task. Both programs silently start a new conversation from a
/// file that has none.
pub fn has_user_message(run: &Run) -> bool {
    let Ok(file) = File::open(run.get_file_path(RunFile::Conversation)) else { return false };
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        if let Some(entry) = parse_line::<SessionEntry>(&line)
            && (entry.kind == "user" || entry.message.role == "user")
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn fork_text(runner: RunnerName, text: &str) -> Result<String, ForkError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let source = ForkSource::File(file.path());
        match fork_session(runner, source, "aaaaaaaaaa".parse().unwrap(), Path::new("/new"))? {
            ForkedConversation::Transcript(bytes) => Ok(String::from_utf8(bytes).unwrap()),
            ForkedConversation::SessionId(id) => panic!("expected a transcript, got session {id}"),
        }
    }

    #[test]
    fn fork_rewrites_header_and_omits_incomplete_line() {
        let session = "{\"type\":\"session\",\"version\":3,\"id\":\"old\",\"cwd\":\"/old\"}\n{\"a\":1}\n{\"b\"";
        let fork = fork_text(RunnerName::Pi, session).unwrap();
        assert!(
            fork.starts_with(r#"{"type":"session","version":3,"id":"aaaaaaaaaa","timestamp":"2"#),
            "{fork}"
        );
        assert!(fork.ends_with(",\"cwd\":\"/new\"}\n{\"a\":1}\n"), "{fork}");
    }

    #[test]
    fn fork_rejects_session_of_other_runner() {
        let session = "{\"type\":\"session\",\"agent\":\"sa-native\"}\n";
        assert!(fork_text(RunnerName::Native, session).unwrap().contains(NATIVE_AGENT));
        assert_matches!(
            fork_text(RunnerName::Pi, session),
            Err(ForkError::RunnerMismatch { source_runner: RunnerName::Native, .. })
        );
    }

    #[test]
    fn fork_rejects_file_without_complete_header() {
        for text in ["", "{\"type\":\"session\"}", "{\"type\":\"message\"}\n", "text\n"] {
            assert_matches!(fork_text(RunnerName::Pi, text), Err(ForkError::NoConversation { .. }));
        }
    }
}
