//! Reads the part of a run's output that fits in a report.

use sa_cli::render::answer::{TextPrefix, open_latest_output, read_text_prefix};
use sa_cli::{Error, Result};
use sa_store::{Record, Store};

pub fn read_output_prefix(store: &Store, record: &Record, max_bytes: usize) -> Result<TextPrefix> {
    let output = open_latest_output(&store.get_run(record.id), record)?;
    read_text_prefix(output, max_bytes)
        .map_err(|error| Error::from_io(format!("read the output of run {}", record.id), error))
}
