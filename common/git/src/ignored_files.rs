//! Lists the files that git tracks although an ignore rule matches them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::GitContext;
use crate::error::Result;

/// Returns the paths under `directory`, relative to it. A path may be missing from the checkout.
pub fn list_tracked_ignored_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let arguments = ["-z", "--cached", "--ignored", "--exclude-standard"];
    let stdout =
        GitContext::new(directory).without_transports().run_command("ls-files", &arguments)?;

    let paths = stdout.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}
