//! Checks that the installed git can merge without a checkout.

use std::path::Path;

use crate::command::GitContext;
use crate::error::{GitError, Result};

/// The first version with `git merge-tree --write-tree`.
const MIN_VERSION: [u32; 2] = [2, 38];

/// Fails if git is missing or older than [`MIN_VERSION`].
pub fn check_merge_support() -> Result<()> {
    let output = GitContext::new(Path::new("/")).read_text("version", &[])?;
    let version = output.trim_prefix("git version ");
    if parse_version(version).is_some_and(|numbers| numbers < MIN_VERSION) {
        let [major, minor] = MIN_VERSION;
        let min_version = format!("{major}.{minor}");
        return Err(GitError::UnsupportedVersion { version: version.to_owned(), min_version });
    }
    Ok(())
}

fn parse_version(version: &str) -> Option<[u32; 2]> {
    let mut numbers = version.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
