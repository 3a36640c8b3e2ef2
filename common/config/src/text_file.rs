//! Reads a whole file, up to a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The size limit of config.toml and of an agent file.
pub(crate) const MAX_CONFIG_BYTES: u64 = 1 << 20;
pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Large enough that most files take a single `read` call.
const INITIAL_BUFFER_BYTES: usize = 32 << 10;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub cause: ReadErrorCause,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadErrorCause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is larger than the limit of {} MiB", max_bytes >> 20)]
    TooLarge { max_bytes: u64 },
    #[error("the file is not UTF-8 text; save it as UTF-8")]
    InvalidUtf8,
}

impl ReadError {
    pub(crate) fn new(path: &Path, cause: impl Into<ReadErrorCause>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        let ReadErrorCause::Io(error) = &self.cause else { return false };
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    }
}

/// Reads a UTF-8 file of at most `max_bytes`, and removes leading byte order marks.
pub fn read_text_file(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    let Ok(mut text) = String::from_utf8(read_file(path, max_bytes)?) else {
        return Err(ReadError::new(path, ReadErrorCause::InvalidUtf8));
    };

    let content_start = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    text.drain(..content_start);
    Ok(text)
}

/// Like [`read_text_file`], but replaces invalid sequences with U+FFFD. A file with a NUL byte is still rejected,
/// because it is binary or UTF-16.
pub(crate) fn read_text_file_lossy(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    let bytes = read_file(path, max_bytes)?;
    if bytes.contains(&0) {
        return Err(ReadError::new(path, ReadErrorCause::InvalidUtf8));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches(BYTE_ORDER_MARK).to_owned())
}

pub(crate) fn read_file(path: &Path, max_bytes: u64) -> Result<Vec<u8>, ReadError> {
    let file = File::open(path).map_err(|error| ReadError::new(path, error))?;
    let mut bytes = Vec::with_capacity(INITIAL_BUFFER_BYTES);
    file.take(max_bytes.saturating_add(1))
        .read_to_end(&mut bytes)
        .map_err(|error| ReadError::new(path, error))?;

    if bytes.len() as u64 > max_bytes {
        return Err(ReadError::new(path, ReadErrorCause::TooLarge { max_bytes }));
    }
    Ok(bytes)
}
