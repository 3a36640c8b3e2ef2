//! Saves an attempt's output in the store, reads it back, and copies it to the file of `-o`.

use std::io::{self, BufRead};
use std::time::{Duration, Instant};

use sa_cli::render::answer;
use sa_os::poll::PollFd;
use sa_store::{ChecksumWriter, FileChecksum, Record, Request, Run, VerifiedFile};

use super::error::{AttemptResult, OutputError};
use super::event_loop::{EventLoop, RETRY_INTERVAL};
use super::timer::AttemptTimer;
use crate::output_file;

/// How long `-o` is retried. The answer is in the store by then, so a full disk need not block the run.
const OUTPUT_FILE_RETRY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct AttemptOutput<'a> {
    run: &'a Run,
    request: &'a Request,
    attempt: u32,
    /// Only the final record contains it, because a retry can still overwrite the output.
    checksum: Option<FileChecksum>,
}

impl<'a> AttemptOutput<'a> {
    pub fn new(run: &'a Run, request: &'a Request, attempt: u32) -> Self {
        Self { run, request, attempt, checksum: None }
    }

    pub fn get_checksum(&self) -> Option<FileChecksum> {
        self.checksum
    }

    /// Starts to overwrite the output. It is invalid until [`Self::finish_writing`].
    pub fn begin_writing(&mut self) -> ChecksumWriter {
        self.checksum = None;
        self.run.get_output().create_writer(self.attempt)
    }

    pub fn finish_writing(&mut self, writer: ChecksumWriter) {
        self.checksum = Some(writer.finalize_checksum());
    }

    /// Replaces the output with `text`.
    pub fn save_text(&mut self, text: &str, event_loop: &mut EventLoop) -> AttemptResult<()> {
        let mut writer = self.begin_writing();
        event_loop.retry_while_exhausted(|| writer.append_bytes(text.as_bytes()))?;
        self.finish_writing(writer);
        Ok(())
    }

    pub fn open_verified(&self, record: &Record) -> AttemptResult<VerifiedFile> {
        Ok(self.run.get_output().open_verified(&self.build_completed_record(record))?)
    }

    /// Opens the output as `sa-wait` will print it if the attempt completes.
    pub fn open_printable_answer(&self, record: &Record) -> AttemptResult<impl BufRead + use<>> {
        answer::open_printable_answer(self.run, &self.build_completed_record(record))
            .map_err(|error| OutputError::UnreadableAnswer(error).into())
    }

    /// Returns `record` with the output fields that it will have if the attempt completes.
    fn build_completed_record(&self, record: &Record) -> Record {
        let mut completed_record = record.clone();
        completed_record.output_checksum = self.checksum;
        completed_record.has_json_output = self.request.schema.is_some();
        completed_record
    }

    /// Copies the answer to the file of `-o`, if the request has one.
    pub fn write_output_file(
        &self,
        record: &Record,
        timer: &AttemptTimer,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<()> {
        let Some(destination) = &self.request.output else { return Ok(()) };
        let retry_deadline = Instant::now() + OUTPUT_FILE_RETRY_TIMEOUT;
        loop {
            let answer = self.open_printable_answer(record)?;
            let result =
                output_file::write_output_file(self.run, destination, answer, |device_fd| {
                    wait_until_writable(device_fd, timer, event_loop)
                });
            let Err(source) = result else { return Ok(()) };

            event_loop.check_stop()?;
            let is_disk_full =
                matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
            let is_fifo_without_reader =
                source.raw_os_error() == Some(rustix::io::Errno::NXIO.raw_os_error());
            let is_transient = is_fifo_without_reader
                || (is_disk_full && !output_file::is_special_file(&destination.path));
            if !is_transient || Instant::now() > retry_deadline {
                let path = destination.path.clone();
                return Err(OutputError::WriteOutputFile { path, run_id: record.id, source }.into());
            }
            event_loop.sleep_for(RETRY_INTERVAL);
        }
    }
}

/// Waits for the reader of a FIFO or device. Only a stop and `--timeout` limit the wait.
fn wait_until_writable(
    device_fd: PollFd,
    timer: &AttemptTimer,
    event_loop: &mut EventLoop,
) -> io::Result<()> {
    if event_loop.check_stop().is_err() || timer.check_timeout().is_err() {
        return Err(io::Error::other("its reader did not read the whole answer within --timeout"));
    }
    event_loop.poll_fd(device_fd, timer.get_deadline())
}
