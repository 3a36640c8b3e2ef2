//! Computes the digest of one path.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha2::{Digest, Sha256};

/// The digest of a deleted file.
pub const MISSING_FILE_DIGEST: &str = "missing";

/// A larger file is identified by its metadata, so that a data set is not read at each launch.
const MAX_HASHED_BYTES: u64 = 16 << 20;
const OWNER_EXECUTE_MODE: u32 = 0o100;

/// Covers what git stores of `path`: its type, its executable bit and its content.
pub(super) fn compute_file_digest(path: &Path) -> String {
    let metadata = match path.symlink_metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return "unreadable".into(),
        Err(_) => return MISSING_FILE_DIGEST.into(),
    };

    if metadata.is_symlink() {
        let target = fs::read_link(path).unwrap_or_default();
        return format!("symlink:{}", hash_bytes(target.as_os_str().as_bytes()));
    }
    if !metadata.is_file() {
        return if metadata.is_dir() { "directory" } else { "special" }.into();
    }

    let kind = if metadata.mode() & OWNER_EXECUTE_MODE == 0 { "file" } else { "executable" };
    if metadata.len() <= MAX_HASHED_BYTES
        && let Ok(content) = read_content(path, metadata.len())
    {
        return format!("{kind}:{}", hash_bytes(&content));
    }
    format!("{kind}:{}", format_metadata(&metadata))
}

/// Reads at most `byte_count` bytes. A file in /proc has size 0, and reading it can block.
fn read_content(path: &Path, byte_count: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::with_capacity(byte_count as usize);
    File::open(path)?.take(byte_count).read_to_end(&mut content)?;
    Ok(content)
}

/// Includes the change time, which a program that preserves the modification time cannot set.
fn format_metadata(metadata: &Metadata) -> String {
    format!("{}:{}.{}", metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

fn hash_bytes(bytes: &[u8]) -> String {
    let prefix = *Sha256::digest(bytes).first_chunk().expect("SHA-256 has 32 bytes");
    format!("{:032x}", u128::from_be_bytes(prefix))
}
