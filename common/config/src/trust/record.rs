//! Stores which files the user has trusted.
//!
//! Each trusted file has one record. Its name is the SHA-256 digest of the file's absolute path, and
//! it contains the digest of the file's content. So an edit revokes trust, and concurrent writers
//! never share a record. Symlinks are not resolved, so a checkout cannot inherit trust by linking to
//! the files of another.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use atomicwrites::{AllowOverwrite, AtomicFile};
use sa_os::environment::{XdgDirectory, get_xdg_directory};
use sha2::{Digest, Sha256};

use crate::agent::definition::AgentDefinition;
use crate::discovery::build_walk;
use crate::text_file::{BYTE_ORDER_MARK, ReadError, read_file};

const MAX_TRUSTED_FILE_BYTES: u64 = 64 << 20;

/// Why trust cannot be recorded or revoked.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("no home directory for the trust records; set HOME or XDG_DATA_HOME")]
    NoHomeDirectory,
    #[error("cannot {operation} {}: {cause}", path.display())]
    Io { operation: &'static str, path: PathBuf, cause: io::Error },
}

/// Returns whether the user trusted `path` while it contained `content`.
pub fn is_trusted(path: &Path, content: &[u8]) -> bool {
    let Ok(record_path) = get_record_path(path) else { return false };
    let Ok(record) = fs::read_to_string(record_path) else { return false };
    record.split(' ').next() == Some(&compute_digest(content))
}

/// Returns whether the file of `agent`, which contained `text`, and all its extensions are trusted.
pub fn is_agent_trusted(agent: &AgentDefinition, text: &str) -> bool {
    let is_file_trusted = |path: PathBuf| {
        read_file(&path, MAX_TRUSTED_FILE_BYTES).is_ok_and(|content| is_trusted(&path, &content))
    };
    agent.path.as_deref().is_some_and(|path| is_trusted(path, text.as_bytes()))
        && list_extension_files(agent).all(is_file_trusted)
}

/// Lists the files of the extensions of `agent`, which must be trusted together with its own file.
pub fn list_extension_files(agent: &AgentDefinition) -> impl Iterator<Item = PathBuf> {
    let entries = agent.extensions.iter().flat_map(|extension| {
        let walk = build_walk(extension).into_iter();
        walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != "node_modules")
    });
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

/// Trusts `path` until its content changes.
pub fn record_trust(path: &Path) -> Result<(), TrustError> {
    let content = read_file(path, MAX_TRUSTED_FILE_BYTES)?;
    let record = format!("{}  {}\n", compute_digest(&content), path.display());

    let record_path = get_record_path(path)?;
    write_record(&record_path, &record).map_err(|cause| TrustError::Io {
        operation: "write the trust record",
        path: record_path,
        cause,
    })
}

/// Removes the trust of `path`, if it has any.
pub fn revoke_trust(path: &Path) -> Result<(), TrustError> {
    let record_path = get_record_path(path)?;
    match fs::remove_file(&record_path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(TrustError::Io { operation: "remove the trust record", path: record_path, cause })
        }
        _ => Ok(()),
    }
}

fn write_record(record_path: &Path, record: &str) -> io::Result<()> {
    if let Some(directory) = record_path.parent() {
        fs::create_dir_all(directory)?;
    }
    AtomicFile::new(record_path, AllowOverwrite).write(|file| file.write_all(record.as_bytes()))?;
    Ok(())
}

fn get_record_path(path: &Path) -> Result<PathBuf, TrustError> {
    let data_directory =
        get_xdg_directory(XdgDirectory::Data).ok_or(TrustError::NoHomeDirectory)?;
    let absolute_path = path::absolute(path).map_err(|cause| TrustError::Io {
        operation: "resolve",
        path: path.to_owned(),
        cause,
    })?;
    let record_name = compute_digest(absolute_path.as_os_str().as_encoded_bytes());
    Ok(data_directory.join("trusted").join(record_name))
}

/// Ignores leading byte order marks, because some callers have already removed them.
fn compute_digest(mut bytes: &[u8]) -> String {
    while let Some(remaining_bytes) = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()) {
        bytes = remaining_bytes;
    }
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_is_lowercase_sha256_without_byte_order_mark() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(compute_digest(b"abc"), expected);
        assert_eq!(compute_digest("\u{feff}\u{feff}abc".as_bytes()), expected);
    }
}
