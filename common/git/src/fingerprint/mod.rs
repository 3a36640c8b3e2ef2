//! The content fingerprint, which identifies the files that a run can read.
//!
//! In a checkout it lists HEAD and each file that differs from HEAD and is not ignored, so it costs little more than
//! `git status` and is equal in every clone. Outside git it lists every file. Computing it writes and locks nothing.

mod file_digest;
mod scanner;
mod scope;
mod status;

use std::collections::BTreeMap;

pub use file_digest::MISSING_FILE_DIGEST;
pub use scope::FingerprintScope;

/// A digest for each entry name. A name is a path relative to the scope's root, or an absolute path outside it.
/// `.git/HEAD` has the commit of a checkout.
pub type Fingerprint = BTreeMap<String, String>;

/// The new digest of each entry that has changed, or `None` if it is no longer listed.
pub type FingerprintChanges = BTreeMap<String, Option<String>>;

pub fn diff_fingerprints(before: &Fingerprint, after: &Fingerprint) -> FingerprintChanges {
    let mut changes = FingerprintChanges::new();
    for name in before.keys().chain(after.keys()) {
        if before.get(name) != after.get(name) {
            changes.insert(name.clone(), after.get(name).cloned());
        }
    }
    changes
}
