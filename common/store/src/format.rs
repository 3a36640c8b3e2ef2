//! The format version, which `format.json` and every record contain.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, StoreError};

/// The format that this release writes, and the newest that it reads.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// The only key that every format version is guaranteed to have.
#[derive(Serialize, Deserialize)]
pub(crate) struct FormatHeader {
    pub(crate) format: u32,
}

/// Fails if `json`, which was read from `path`, has no `format` key or a newer format.
pub(crate) fn check_format_version(path: &Path, json: &[u8]) -> Result<()> {
    let FormatHeader { format } =
        serde_json::from_slice(json).map_err(|error| StoreError::from_corruption(path, error))?;
    if format > FORMAT_VERSION {
        return Err(StoreError::NewerFormat { path: path.into(), format });
    }
    Ok(())
}
