//! Reads the text of a script, and rejects text that is not source code.

use std::path::Path;

use sa_cli::input::{read_stdin, strip_bom};
use sa_cli::{Error, Result};
use sa_config::read_text_file;
use sa_runs::authorization::Caller;
use sa_store::Store;

const MAX_SCRIPT_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
enum ScriptTextError {
    #[error("the script is empty")]
    Empty,
    #[error("the script is not valid UTF-8; convert it with iconv")]
    InvalidUtf8,
    #[error("the script contains a NUL byte; if it is UTF-16, convert it with iconv")]
    ContainsNul,
    #[error("the script is inside a Markdown code fence; keep only the code")]
    CodeFence,
}

pub struct Script {
    /// The name in error messages: the script's path, if it has one.
    pub name: String,
    pub text: String,
}

impl Script {
    pub fn new(name: String, text: String) -> Result<Self> {
        match validate_text(&text) {
            Ok(()) => Ok(Self { name, text }),
            Err(error) => Err(Error::new_usage(error).with_context(name)),
        }
    }

    pub fn read_file(path: &Path) -> Result<Self> {
        Caller::from_environment(&Store::open_default()?, None)?.require_readable(path)?;
        let text = read_text_file(path, MAX_SCRIPT_BYTES as u64).map_err(Error::new_usage)?;
        Self::new(path.to_string_lossy().into_owned(), text)
    }

    pub fn read_stdin(name: &str) -> Result<Self> {
        let bytes = read_stdin("the script", MAX_SCRIPT_BYTES)?;
        let Ok(text) = str::from_utf8(strip_bom(&bytes)) else {
            return Err(Error::new_usage(ScriptTextError::InvalidUtf8).with_context(name));
        };
        Self::new(name.to_owned(), text.to_owned())
    }
}

fn validate_text(text: &str) -> Result<(), ScriptTextError> {
    if text.trim().is_empty() {
        return Err(ScriptTextError::Empty);
    }
    if text.contains('\0') {
        return Err(ScriptTextError::ContainsNul);
    }
    // A fenced script is valid JavaScript: a chain of template literals.
    if text.trim_start().starts_with("```") {
        return Err(ScriptTextError::CodeFence);
    }
    Ok(())
}
