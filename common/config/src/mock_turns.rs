//! Reads the file of turns of `mock/file:PATH`.

use std::path::{Path, PathBuf};

use sa_model::MockTurn;
use serde_json::{Deserializer, Value};

use crate::text_file::{ReadError, read_text_file};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Why the file of a mock model cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum MockFileError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("the file {} of the mock model is missing or not a regular file", path.display())]
    NotRegularFile { path: PathBuf },
    #[error("{}: turn {turn_number}: {cause}; see sa-native(7)", path.display())]
    InvalidTurn { path: PathBuf, turn_number: usize, cause: serde_json::Error },
    /// Omits the value, because the path may name an unrelated, private file.
    #[error("{}: turn {turn_number} is not a JSON object; see sa-native(7)", path.display())]
    NotObject { path: PathBuf, turn_number: usize },
    #[error("{} has no turns; see sa-native(7)", path.display())]
    Empty { path: PathBuf },
}

/// Reads a sequence of JSON objects. The file must be regular, because each process of a run reads it again.
pub fn read_mock_turns(path: &Path) -> Result<Vec<MockTurn>, MockFileError> {
    if !path.is_file() {
        return Err(MockFileError::NotRegularFile { path: path.into() });
    }
    let text = read_text_file(path, MAX_FILE_BYTES)?;

    let mut turns = Vec::new();
    for result in Deserializer::from_str(&text).into_iter::<Value>() {
        let turn_number = turns.len() + 1;
        let wrap_error =
            |cause| MockFileError::InvalidTurn { path: path.into(), turn_number, cause };
        let value = result.map_err(wrap_error)?;
        if !value.is_object() {
            return Err(MockFileError::NotObject { path: path.into(), turn_number });
        }
        turns.push(serde_json::from_value(value).map_err(wrap_error)?);
    }

    if turns.is_empty() {
        return Err(MockFileError::Empty { path: path.into() });
    }
    Ok(turns)
}
