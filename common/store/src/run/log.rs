//! A run's human-readable transcript: `log.jsonl`.

use std::path::PathBuf;

use serde::de::IntoDeserializer;
use serde::de::value::{Error as ValueError, StrDeserializer};
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::error::Result;
use crate::fs::FileSystem;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::{JsonlWriter, encode_line};
use crate::layout::LOG_FILE;
use crate::run::directory::RunDirectory;
use crate::timestamp::Timestamp;

/// Entries beyond this size are dropped. The answer is stored in full in its own file.
const MAX_LOG_BYTES: u64 = 32 << 20;
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The limit for entries that are buffered in memory while the disk is full.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

/// One line of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogEntry {
    #[serde(rename = "at")]
    pub timestamp: Timestamp,
    pub attempt: u32,
    pub kind: LogEntryKind,
    /// Set for a tool call and for its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub text: String,
}

/// The origin of a log entry's text.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LogEntryKind {
    /// A prompt or a message sent to the agent.
    User,
    Assistant,
    /// The arguments of a tool call.
    #[serde(rename = "call")]
    #[strum(serialize = "call")]
    ToolCall,
    #[serde(rename = "result")]
    #[strum(serialize = "result")]
    ToolResult,
    /// The result of a tool call that failed.
    #[serde(rename = "error")]
    #[strum(serialize = "error")]
    ToolError,
    /// A chunk of a process's stderr, which may end within a line.
    Stderr,
    /// A message from the supervisor about a retry, a fallback, a gate or a hook.
    #[serde(rename = "note")]
    #[strum(serialize = "note")]
    Diagnostic,
}

impl LogEntryKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Whether `line` is an object with a `kind` that this version does not define.
fn has_unknown_kind(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct KindOnly<'a> {
        kind: &'a str,
    }

    let Ok(KindOnly { kind }) = serde_json::from_slice(line) else { return false };
    let deserializer: StrDeserializer<ValueError> = kind.into_deserializer();
    LogEntryKind::deserialize(deserializer).is_err()
}

/// A handle on a run's log.
pub struct RunLog<'a> {
    directory: &'a RunDirectory,
}

impl<'a> RunLog<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// The reader skips entry kinds of a newer sa.
    pub fn create_reader(&self) -> JsonlReader<LogEntry> {
        JsonlReader::new(&self.directory.context.fs, self.directory.path.join(LOG_FILE))
            .with_unknown_type_check(has_unknown_kind)
    }

    /// The log has no lock of its own, so the caller must hold the run's lock.
    pub fn create_writer(&self, attempt: u32) -> LogWriter {
        LogWriter {
            fs: self.directory.context.fs.clone(),
            path: self.directory.path.join(LOG_FILE),
            attempt,
            writer: None,
            backlog: Vec::new(),
        }
    }
}

/// Appends the log entries of one attempt. The file is opened by the first write.
pub struct LogWriter {
    fs: FileSystem,
    path: PathBuf,
    attempt: u32,
    writer: Option<JsonlWriter>,
    /// Encoded entries that have not been written yet.
    backlog: Vec<u8>,
}

impl LogWriter {
    /// Appends an entry. If the write fails, the entry is written together with the next one.
    pub fn append_entry(&mut self, kind: LogEntryKind, tool: Option<&str>, text: &str) {
        if !self.is_full() && self.backlog.len() < MAX_BACKLOG_BYTES {
            self.buffer_entry(kind, tool, truncate_text(text));
            if self.is_full() {
                let max_mib = MAX_LOG_BYTES >> 20;
                let text = format!("the log has reached {max_mib} MiB; later entries are omitted");
                self.buffer_entry(LogEntryKind::Diagnostic, None, text);
            }
        }
        let _ = self.flush_backlog();
    }

    /// Writes the entries that earlier calls failed to write.
    pub fn flush_backlog(&mut self) -> Result<()> {
        if self.backlog.is_empty() {
            return Ok(());
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => {
                let file = FileSystem::without_retries().open_or_create(&self.path)?;
                self.writer.insert(JsonlWriter::from_file(file, self.path.clone())?)
            }
        };

        writer.append_lines(&self.fs, &self.backlog)?;
        // Unlike `clear`, this frees the buffer of a large entry.
        self.backlog = Vec::new();
        Ok(())
    }

    fn is_full(&self) -> bool {
        let written_bytes = self.writer.as_ref().map_or(0, |writer| writer.byte_count);
        written_bytes + self.backlog.len() as u64 >= MAX_LOG_BYTES
    }

    fn buffer_entry(&mut self, kind: LogEntryKind, tool: Option<&str>, text: String) {
        self.backlog.extend(encode_line(&LogEntry {
            timestamp: Timestamp::from_current_time(),
            attempt: self.attempt,
            kind,
            tool: tool.map(String::from),
            text,
        }));
    }
}

fn truncate_text(text: &str) -> String {
    let prefix = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    let omitted_bytes = text.len() - prefix.len();
    if omitted_bytes == 0 {
        return text.into();
    }
    format!("{prefix}\n[{omitted_bytes} more bytes are not in the log]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncate_text_cuts_at_character_boundary_and_counts_omitted_bytes() {
        let prefix = "x".repeat(MAX_TEXT_BYTES - 1);
        let expected = format!("{prefix}\n[2 more bytes are not in the log]");
        assert_eq!(truncate_text(&format!("{prefix}é")), expected);
        assert_eq!(truncate_text(&prefix), prefix);
    }
}
