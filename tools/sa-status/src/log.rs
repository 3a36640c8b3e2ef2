//! Prints a run's log and a command's stdout in full, once or as they grow.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use sa_cli::render::log::{format_entry_label, render_full_entry};
use sa_cli::render::record::format_outcome_warnings;
use sa_cli::render::style::TextStyle;
use sa_cli::terminal::escape_control_characters;
use sa_cli::{Error, Result, print_diagnostic};
use sa_os::fs::{FileWatcher, WatchKind};
use sa_os::{poll, utf8};
use sa_store::{JsonlReader, LogEntry, LogEntryKind, Record, Run, RunKind, Store, Timestamp};
use serde_json::json;

use crate::printer::{Printer, get_pipe_fd};

/// Used if the system cannot report that a file has grown.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const STDOUT_KIND: &str = "stdout";
const MAX_CHUNK_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn print_log(
    printer: &mut Printer,
    run: &Run,
    record: &Record,
    format: LogFormat,
) -> Result<()> {
    let mut log_printer = LogPrinter::new(printer, run, record, format);
    log_printer.print_new_output(record)?;
    log_printer.end_open_line()
}

/// Prints the log until the run ends or the reader of stdout exits.
pub fn follow_log(
    printer: &mut Printer,
    run: &Run,
    record: &Record,
    format: LogFormat,
) -> Result<()> {
    let store = Store::from_run(run);
    let _gc_lease = store.get_gc().acquire_lease(&[run.get_id()]);
    let mut run_watcher = store.create_watcher();
    let file_watcher = FileWatcher::open_instance();
    let is_watched = file_watcher.add_watch(run.get_directory(), WatchKind::Writes).is_some();
    let mut log_printer = LogPrinter::new(printer, run, record, format);
    let stdout = io::stdout();
    let stdout_pipe = get_pipe_fd(&stdout);
    let mut printed_question_id = None;

    loop {
        // In this order, no write is missed: reset the watcher, read the record, read the log.
        file_watcher.drain_events();
        let record = run_watcher.watch_run(run.get_id())?;
        log_printer.print_new_output(&record)?;
        if !record.state.is_live() {
            return log_printer.print_diagnostics(&format_outcome_warnings(&record));
        }
        if let Some(question) = &record.question
            && printed_question_id != Some(question.id)
        {
            log_printer.print_diagnostics(&[format!(
                "{} asks: {}",
                record.format_label(),
                question.text
            )])?;
            printed_question_id = Some(question.id);
        }
        log_printer.printer.stdout.flush_buffer()?;

        let deadline = (!is_watched).then(|| Instant::now() + POLL_INTERVAL);
        let fds: Vec<BorrowedFd> = file_watcher.get_fd().into_iter().chain(stdout_pipe).collect();
        run_watcher.wait_for_changes(&fds, deadline)?;
        if stdout_pipe.is_some_and(poll::is_readable) {
            return Ok(());
        }
    }
}

struct LogPrinter<'a> {
    printer: &'a mut Printer,
    run: &'a Run,
    launched_at: Timestamp,
    format: LogFormat,
    log_reader: JsonlReader<LogEntry>,
    /// The attempt of the text that was printed last.
    printed_attempt: u32,
    /// The attempt whose stdout is being printed, and the number of its bytes printed so far.
    stdout_attempt: u32,
    stdout_offset: u64,
    /// The stream whose last printed line has no newline yet.
    open_stream: Option<&'static str>,
}

impl<'a> LogPrinter<'a> {
    fn new(printer: &'a mut Printer, run: &'a Run, record: &Record, format: LogFormat) -> Self {
        Self {
            printer,
            run,
            launched_at: record.created_at,
            format,
            log_reader: run.get_log().create_reader(),
            printed_attempt: 1,
            stdout_attempt: record.attempt,
            stdout_offset: 0,
            open_stream: None,
        }
    }

    /// Prints the log entries and stdout that were written since the previous call.
    fn print_new_output(&mut self, record: &Record) -> Result<()> {
        for entry in self.log_reader.read_new_results()? {
            match entry {
                Ok(entry) => self.print_entry(&entry)?,
                Err(error) => self.printer.report_error(&error.into()),
            }
        }
        // An agent's answer is one of its log entries.
        if record.kind == RunKind::Agent {
            return Ok(());
        }

        if !record.state.is_live() {
            self.run.get_output().open_verified(record)?;
        }
        while self.stdout_attempt < record.attempt {
            self.print_new_stdout(Some(Timestamp::from_current_time()))?;
            self.stdout_attempt += 1;
            self.stdout_offset = 0;
        }
        self.print_new_stdout(record.ended_at)
    }

    fn print_entry(&mut self, entry: &LogEntry) -> Result<()> {
        if self.format == LogFormat::Json {
            let mut line = json!(entry);
            line["run"] = json!(self.run.get_id());
            return self.printer.stdout.write_json_line(&line);
        }
        self.print_attempt_heading(entry.attempt)?;
        if entry.kind == LogEntryKind::Stderr {
            return self.print_stream_chunk(entry.kind.as_str(), entry.timestamp, &entry.text);
        }
        self.end_open_line()?;
        self.printer.write_paragraph(&render_full_entry(entry, self.launched_at))
    }

    /// The store has no timestamps for stdout, so it gets `ended_at`, or the current time if the attempt is live.
    fn print_new_stdout(&mut self, ended_at: Option<Timestamp>) -> Result<()> {
        let path = self.run.get_output().get_path(self.stdout_attempt);
        let wrap_error = |error| Error::from_io(format!("read {}", path.display()), error);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            result => result.map_err(wrap_error)?,
        };
        let timestamp = ended_at.unwrap_or_else(Timestamp::from_current_time);

        // Stop at the current length. Otherwise a command that writes continuously would starve its stderr.
        let file_length = file.metadata().map_err(wrap_error)?.len();
        while self.stdout_offset < file_length {
            let mut chunk = read_chunk(&file, self.stdout_offset).map_err(wrap_error)?;
            if ended_at.is_none() || self.stdout_offset + (chunk.len() as u64) < file_length {
                // The next chunk may complete a UTF-8 sequence or a CRLF.
                chunk.truncate(utf8::get_complete_length(&chunk));
                chunk.pop_if(|last_byte| *last_byte == b'\r');
            }
            if chunk.is_empty() {
                break;
            }
            self.stdout_offset += chunk.len() as u64;
            self.print_stdout_chunk(timestamp, &String::from_utf8_lossy(&chunk))?;
        }
        Ok(())
    }

    fn print_stdout_chunk(&mut self, timestamp: Timestamp, text: &str) -> Result<()> {
        if self.format == LogFormat::Json {
            return self.printer.stdout.write_json_line(&json!({
                "at": timestamp,
                "attempt": self.stdout_attempt,
                "kind": STDOUT_KIND,
                "text": text,
                "run": self.run.get_id(),
            }));
        }
        self.print_attempt_heading(self.stdout_attempt)?;
        self.print_stream_chunk(STDOUT_KIND, timestamp, text)
    }

    /// Prints `text`, with a label before each line that starts in it.
    fn print_stream_chunk(
        &mut self,
        stream: &'static str,
        timestamp: Timestamp,
        text: &str,
    ) -> Result<()> {
        let label = format_entry_label(self.launched_at, timestamp, stream);
        for line in escape_control_characters(text).split_inclusive('\n') {
            if self.open_stream != Some(stream) {
                self.end_open_line()?;
                self.printer.write_styled(TextStyle::Dim, &label)?;
            }
            self.printer.stdout.write_bytes(line.as_bytes())?;
            self.open_stream = if line.ends_with('\n') { None } else { Some(stream) };
        }
        Ok(())
    }

    /// Prints a heading if `attempt` differs from that of the text printed last.
    fn print_attempt_heading(&mut self, attempt: u32) -> Result<()> {
        if self.printed_attempt != attempt {
            self.printed_attempt = attempt;
            self.end_open_line()?;
            self.printer.write_heading(&format!("attempt {attempt}"))?;
        }
        Ok(())
    }

    fn end_open_line(&mut self) -> Result<()> {
        if self.open_stream.take().is_some() {
            writeln!(self.printer.stdout)?;
        }
        Ok(())
    }

    /// Prints `messages` on stderr, after flushing stdout.
    fn print_diagnostics(&mut self, messages: &[String]) -> Result<()> {
        self.end_open_line()?;
        self.printer.stdout.flush_buffer()?;
        for message in messages {
            print_diagnostic(message);
        }
        Ok(())
    }
}

fn read_chunk(mut file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(MAX_CHUNK_BYTES).read_to_end(&mut chunk)?;
    Ok(chunk)
}
