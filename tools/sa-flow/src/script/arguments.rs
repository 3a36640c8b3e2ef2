//! Parses `--args` to the value of the script's `args` global.

use sa_cli::Error;
use serde_json::Value;

/// Text with one of these prefixes is almost certainly meant as JSON, so a syntax error in it is reported.
const JSON_PREFIXES: [&str; 3] = ["{", "[{", "[\""];

#[derive(Debug, thiserror::Error)]
pub enum ScriptArgsError {
    #[error("--args is empty; omit it if the script takes no arguments")]
    Empty,
    #[error("--args starts like JSON, but is invalid: {0}")]
    InvalidJson(serde_json::Error),
}

impl From<ScriptArgsError> for Error {
    fn from(error: ScriptArgsError) -> Self {
        Self::new_usage(error)
    }
}

/// Returns the JSON value in `text`, or else `text` as a string.
pub fn parse_script_args(text: &str) -> Result<Value, ScriptArgsError> {
    let trimmed_text = text.trim_start_matches('\u{feff}').trim();
    if trimmed_text.is_empty() {
        return Err(ScriptArgsError::Empty);
    }

    let has_json_prefix = JSON_PREFIXES.iter().any(|prefix| trimmed_text.starts_with(prefix));
    match serde_json::from_str(trimmed_text) {
        Ok(value) => Ok(value),
        Err(error) if has_json_prefix => Err(ScriptArgsError::InvalidJson(error)),
        Err(_) => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;

    #[test]
    fn args_fall_back_to_text_only_without_json_prefix() {
        assert_eq!(parse_script_args("\u{feff} [1]").unwrap(), json!([1]));
        assert_eq!(parse_script_args("[draft] title ").unwrap(), json!("[draft] title "));
        assert_matches!(parse_script_args("{a: 1}"), Err(ScriptArgsError::InvalidJson(_)));
        assert_matches!(parse_script_args(" \n"), Err(ScriptArgsError::Empty));
    }
}
