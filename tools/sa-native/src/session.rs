//! The conversation and its JSONL file: a header, then one entry for each message or compaction.

use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sa_model::json::parse_line_or_default;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::known_files::{FileObservation, KnownFiles};
use crate::message::Message;

const FORMAT_VERSION: u64 = 3;
const HEADER_TYPE: &str = "session";
const HEADER_PREFIX: &[u8] = br#"{"type":"session""#;
/// The capacity that the write buffer keeps after a flush.
const RETAINED_BUFFER_BYTES: usize = 4096;
const INTERRUPTED_RESULT: &str =
    "Interrupted: this call may have run in full, in part or not at all.";

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("cannot {operation} {}: {source}", path.display())]
    Io { operation: &'static str, path: PathBuf, source: io::Error },
    #[error(
        "session file {} is locked by another agent; fork it or wait until that agent exits",
        path.display()
    )]
    Locked { path: PathBuf },
    #[error("{} is not a session file of sa-native; specify a new or empty file", path.display())]
    InvalidHeader { path: PathBuf },
    #[error(
        "line {line_number} of {} is corrupt or in another runner's format; \
         use the runner that wrote it, or start a new conversation",
        path.display()
    )]
    InvalidEntry { path: PathBuf, line_number: usize },
}

impl SessionError {
    pub fn is_disk_full(&self) -> bool {
        let Self::Io { source, .. } = self else { return false };
        matches!(source.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    }

    fn from_io(operation: &'static str, path: &Path, source: io::Error) -> Self {
        Self::Io { operation, path: path.to_owned(), source }
    }
}

/// The header fields that identify the file format.
#[derive(Default, Serialize, Deserialize)]
struct FormatTag {
    #[serde(rename = "type")]
    kind: String,
    version: u64,
}

#[derive(Serialize)]
struct SessionHeader<'a> {
    #[serde(flatten)]
    format: FormatTag,
    id: String,
    timestamp: String,
    cwd: Cow<'a, str>,
    agent: &'static str,
}

impl<'a> SessionHeader<'a> {
    fn new(working_directory: &'a Path) -> Self {
        let mut id_bytes = [0; 16];
        sa_os::random::fill_random(&mut id_bytes)
            .expect("the operating system provides random bytes");
        Self {
            format: FormatTag { kind: HEADER_TYPE.into(), version: FORMAT_VERSION },
            id: format!("{:032x}", u128::from_ne_bytes(id_bytes)),
            timestamp: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            cwd: working_directory.to_string_lossy(),
            agent: "sa-native",
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "only one entry exists at a time")]
enum SessionEntry {
    /// `messages` replace all earlier messages.
    Compaction { messages: Vec<Message> },
    #[serde(untagged)]
    Message {
        #[serde(flatten)]
        message: Message,
        /// The file that the call of a tool result read or wrote.
        #[serde(rename = "file", default, skip_serializing_if = "Option::is_none")]
        observation: Option<FileObservation>,
    },
}

pub struct Session {
    path: PathBuf,
    file: File,
    messages: Vec<Message>,
    /// Not affected by a compaction.
    known_files: KnownFiles,
    /// Serialized lines that [`Self::flush_entries`] has not written yet.
    write_buffer: Vec<u8>,
}

impl Session {
    /// Opens or creates the file at `path`, locks it, and loads its conversation.
    pub fn open_file(path: &Path, working_directory: &Path) -> Result<Self, SessionError> {
        let open_error = |error| SessionError::from_io("open", path, error);
        let path = std::path::absolute(path).map_err(open_error)?;
        let file = open_for_append(&path).map_err(open_error)?;
        let mut session = Self {
            path,
            file,
            messages: Vec::new(),
            known_files: KnownFiles::default(),
            write_buffer: Vec::new(),
        };

        let content = session.lock_and_read_file()?;
        let valid_content = strip_truncated_line(&content);
        session.load_entries(valid_content)?;
        if valid_content.len() < content.len() {
            let result = session.file.set_len(valid_content.len() as u64);
            result.map_err(|error| SessionError::from_io("truncate", &session.path, error))?;
        }

        if valid_content.trim_ascii().is_empty() {
            session.buffer_line(&SessionHeader::new(working_directory));
        } else if !valid_content.ends_with(b"\n") {
            session.write_buffer.push(b'\n');
        }
        session.remove_thinking_blocks();
        session.interrupt_pending_calls();
        Ok(session)
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub fn get_messages(&self) -> &[Message] {
        &self.messages
    }

    /// A version that is recorded here is saved with the next message.
    pub fn get_known_files_mut(&mut self) -> &mut KnownFiles {
        &mut self.known_files
    }

    pub fn append_message(&mut self, message: Message) {
        let observation = self.known_files.take_unsaved_observation();
        self.append_entry(SessionEntry::Message { message, observation });
    }

    pub fn replace_messages(&mut self, messages: Vec<Message>) {
        self.append_entry(SessionEntry::Compaction { messages });
        self.remove_thinking_blocks();
    }

    /// Appends an error result for each tool call that has no result, because providers require one.
    pub fn interrupt_pending_calls(&mut self) {
        let result_count =
            self.messages.iter().rev().take_while(|message| message.is_tool_result()).count();
        let Some(Message::Assistant(reply)) = self.messages.iter().nth_back(result_count) else {
            return;
        };

        let pending_call_ids: Vec<String> =
            reply.iter_tool_calls().skip(result_count).map(|call| call.id.clone()).collect();
        for call_id in pending_call_ids {
            let text = INTERRUPTED_RESULT.into();
            self.append_message(Message::ToolResult { call_id, text, is_error: true });
        }
    }

    /// Writes the buffered entries. After an error, the next call resumes at the first unwritten byte.
    pub fn flush_entries(&mut self) -> Result<(), SessionError> {
        while !self.write_buffer.is_empty() {
            let written_bytes = self
                .file
                .write(&self.write_buffer)
                .map_err(|error| SessionError::from_io("write", &self.path, error))?;
            self.write_buffer.drain(..written_bytes);
        }
        self.write_buffer.shrink_to(RETAINED_BUFFER_BYTES);
        Ok(())
    }

    /// Returns the file's content. A special file such as `/dev/null` is neither locked nor read.
    fn lock_and_read_file(&mut self) -> Result<Vec<u8>, SessionError> {
        let read_error = |error| SessionError::from_io("read", &self.path, error);
        let mut content = Vec::new();
        if self.file.metadata().map_err(read_error)?.is_file() {
            if let Err(TryLockError::WouldBlock) = self.file.try_lock() {
                return Err(SessionError::Locked { path: self.path.clone() });
            }
            self.file.read_to_end(&mut content).map_err(read_error)?;
        }
        Ok(content)
    }

    fn load_entries(&mut self, content: &[u8]) -> Result<(), SessionError> {
        let numbered_lines = (1..).zip(content.split(|&byte| byte == b'\n'));
        let mut lines = numbered_lines.filter(|(_, line)| !line.trim_ascii().is_empty());

        let Some((_, header_line)) = lines.next() else { return Ok(()) };
        let format: FormatTag = parse_line_or_default(header_line);
        if format.kind != HEADER_TYPE || format.version != FORMAT_VERSION {
            return Err(SessionError::InvalidHeader { path: self.path.clone() });
        }

        for (line_number, line) in lines {
            let Ok(entry) = serde_json::from_slice(line) else {
                return Err(SessionError::InvalidEntry { path: self.path.clone(), line_number });
            };
            self.apply_entry(entry);
        }
        Ok(())
    }

    /// A signature may be rejected once the model or the preceding messages have changed.
    fn remove_thinking_blocks(&mut self) {
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                reply.remove_signed_reasoning();
            }
        }
    }

    fn append_entry(&mut self, entry: SessionEntry) {
        self.buffer_line(&entry);
        self.apply_entry(entry);
    }

    fn buffer_line(&mut self, value: &impl Serialize) {
        sa_cli::output::append_json_line(&mut self.write_buffer, value)
            .expect("session lines are serializable");
    }

    fn apply_entry(&mut self, entry: SessionEntry) {
        match entry {
            SessionEntry::Compaction { messages } => self.messages = messages,
            SessionEntry::Message { message, observation } => {
                self.messages.push(message);
                if let Some(observation) = observation {
                    self.known_files.apply_observation(observation);
                }
            }
        }
    }
}

fn open_for_append(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Returns `content` without an incomplete last line, which a killed writer can leave.
fn strip_truncated_line(content: &[u8]) -> &[u8] {
    let last_line_offset = memchr::memrchr(b'\n', content).map_or(0, |offset| offset + 1);
    let (complete_lines, last_line) = content.split_at(last_line_offset);

    // An unrelated file with a single line must be rejected, not emptied.
    let is_unrelated_file =
        complete_lines.trim_ascii().is_empty() && !last_line.starts_with(HEADER_PREFIX);
    if is_unrelated_file || serde_json::from_slice::<IgnoredAny>(last_line).is_ok() {
        return content;
    }
    complete_lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::fixtures::*;

    #[test]
    fn strip_truncated_line_removes_only_incomplete_session_line() {
        for (content, expected) in [
            ("{}\n{\"ty", "{}\n"),
            ("{}\n{}", "{}\n{}"),
            (r#"{"type":"session","ver"#, ""),
            ("unrelated text", "unrelated text"),
        ] {
            assert_eq!(strip_truncated_line(content.as_bytes()), expected.as_bytes(), "{content}");
        }
    }

    #[test]
    fn reopened_session_adds_results_only_for_pending_calls() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("session.jsonl");
        let mut session = Session::open_file(&path, directory.path()).unwrap();
        session.append_message(build_call_reply(&["a", "b"]));
        session.append_message(build_tool_result("a", "output"));
        session.flush_entries().unwrap();
        drop(session);

        let session = Session::open_file(&path, directory.path()).unwrap();
        let messages = session.get_messages();
        assert_eq!(list_texts(messages), ["", "output", INTERRUPTED_RESULT]);
        assert!(matches!(&messages[2], Message::ToolResult { call_id, .. } if call_id == "b"));
    }
}
