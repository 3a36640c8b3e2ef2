//! The list of affected runs on stdout, and errors on stderr.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use rustix::fs::{FileType, fstat, stat};
use rustix::io::{Errno, retry_on_intr};
use sa_cli::output::append_json_line;
use sa_cli::render::json::RunSummary;
use sa_cli::{Error, Exit, Result, report_error};
use sa_store::{Record, Run, RunId, StoreError};
use serde::Serialize;

use crate::args::Args;

/// The `--json` record of sa-gc.
#[derive(Serialize)]
struct SizedSummary<'a> {
    #[serde(flatten)]
    summary: RunSummary<'a>,
    #[serde(rename = "bytes")]
    byte_count: u64,
}

/// The line that is printed for one run. It is not buffered, so a failed write can be continued.
pub struct RunLine {
    unwritten_bytes: Vec<u8>,
}

impl RunLine {
    /// The line is a JSON record for `--json`, the id for `--dry-run`, and otherwise empty.
    pub fn new(args: &Args, run: &Run, record: &Record, byte_count: u64) -> Result<Self> {
        let mut line = Vec::new();
        if args.json {
            let summary = RunSummary::read_from_run(run, record);
            append_json_line(&mut line, &SizedSummary { summary, byte_count })?;
        } else if args.dry_run {
            line = format!("{}\n", record.id).into_bytes();
        }
        Ok(Self { unwritten_bytes: line })
    }

    pub fn write_remainder(&mut self) -> io::Result<()> {
        while !self.unwritten_bytes.is_empty() {
            let byte_count =
                retry_on_intr(|| rustix::io::write(io::stdout(), &self.unwritten_bytes))?;
            self.unwritten_bytes.drain(..byte_count);
        }
        Ok(())
    }
}

/// Whether a write to stdout failed with `error` because the file system of `store_root` is full.
pub fn is_store_disk_full(error: &io::Error, store_root: &Path) -> bool {
    let Ok(stdout) = fstat(io::stdout()) else { return false };
    matches!(Errno::from_io_error(error), Some(Errno::NOSPC | Errno::DQUOT))
        && FileType::from_raw_mode(stdout.st_mode).is_file()
        && stat(store_root).is_ok_and(|root| root.st_dev == stdout.st_dev)
}

/// Reports errors that affect one run and do not end the process, and tracks the exit code.
pub struct ErrorReporter {
    exit: Exit,
    reported_messages: HashSet<String>,
}

impl ErrorReporter {
    pub fn new() -> Self {
        Self { exit: Exit::Success, reported_messages: HashSet::new() }
    }

    pub fn get_exit(&self) -> Exit {
        self.exit
    }

    /// Prints `error`, unless the same message has been printed before.
    pub fn report_once(&mut self, error: impl Into<Error>) {
        let error = error.into();
        self.exit = self.exit.max(error.get_exit());
        if self.reported_messages.insert(error.to_string()) {
            report_error(&error);
        }
    }

    /// Reports a run that is kept because reading or moving it failed with `cause`.
    pub fn report_kept_run(&mut self, run_id: RunId, cause: StoreError) {
        let is_corrupt = matches!(cause, StoreError::Corrupt { .. });
        let mut error = Error::new_internal(cause).with_context(format!("kept {run_id}"));
        if is_corrupt {
            error = error.with_hint(format!("sa-gc --force {run_id} deletes it"));
        }
        self.report_once(error);
    }
}
