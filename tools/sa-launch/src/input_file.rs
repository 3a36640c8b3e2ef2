//! Reads and decodes an `-i` file, for the launch and for the supervisor.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use sa_cli::input::{MAX_INPUT_BYTES, read_to_limit, strip_bom};
use sa_cli::{Error, Result};
use sa_runs::authorization::Caller;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot open -i {path}: {source}")]
    Unreadable { path: String, source: io::Error },
    #[error(
        "{description} is not text: it contains a NUL byte; convert UTF-16 with iconv, and pass an image with -i as PNG, JPEG, GIF or WebP"
    )]
    Binary { description: String },
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::new_usage(error)
    }
}

pub fn read_input_file(caller: &Caller, path: &Path) -> Result<Vec<u8>> {
    let description = path.display().to_string();
    match caller.open_file(path) {
        Ok(file) => read_to_limit(file, &description, MAX_INPUT_BYTES),
        Err(source) => Err(InputError::Unreadable { path: description, source }.into()),
    }
}

pub fn is_blank(bytes: &[u8]) -> bool {
    strip_bom(bytes).trim_ascii().is_empty()
}

/// The result is owned if invalid UTF-8 was replaced.
pub fn decode_prompt_text<'a>(
    bytes: &'a [u8],
    description: &str,
) -> Result<Cow<'a, str>, InputError> {
    if bytes.contains(&0) {
        return Err(InputError::Binary { description: description.to_owned() });
    }
    Ok(String::from_utf8_lossy(strip_bom(bytes)))
}

pub fn terminate_line(bytes: &mut Vec<u8>) {
    if !bytes.ends_with(b"\n") {
        bytes.push(b'\n');
    }
}
