//! Counts the files and lines that a git patch changes.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

const FILE_HEADER_PREFIX: &[u8] = b"diff --git ";
const HUNK_HEADER_PREFIX: &[u8] = b"@@ ";
/// The part of a line that is read. It holds a file header with two paths of `PATH_MAX`.
const MAX_LINE_PREFIX_BYTES: u64 = 16 << 10;

/// The totals of `git diff --shortstat --no-renames`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchStats {
    pub files_changed: u64,
    pub insertions: u64,
    pub deletions: u64,
}

impl PatchStats {
    pub(crate) fn from_patch(mut patch: impl BufRead) -> io::Result<Self> {
        let mut stats = Self::default();
        let mut line = Vec::new();
        let mut file_header = Vec::new();
        let mut is_in_hunk = false;
        loop {
            line.clear();
            if patch.by_ref().take(MAX_LINE_PREFIX_BYTES).read_until(b'\n', &mut line)? == 0 {
                return Ok(stats);
            }
            if !line.ends_with(b"\n") {
                patch.skip_until(b'\n')?;
            }

            if line.starts_with(FILE_HEADER_PREFIX) {
                is_in_hunk = false;
                // A file whose type changes has two equal headers.
                if line != file_header {
                    stats.files_changed += 1;
                    file_header.clone_from(&line);
                }
            } else if line.starts_with(HUNK_HEADER_PREFIX) {
                is_in_hunk = true;
            } else if is_in_hunk && line.starts_with(b"+") {
                stats.insertions += 1;
            } else if is_in_hunk && line.starts_with(b"-") {
                stats.deletions += 1;
            }
        }
    }
}
