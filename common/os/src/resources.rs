//! The limit on open files, and the memory of this process.

use std::io;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use crate::platform::release_free_memory;

/// The limit before [`raise_file_limit`]. It is a static because the limit belongs to the whole process.
static INHERITED_FILE_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit on open files to the hard limit, and returns the limit that is then in effect.
pub fn raise_file_limit() -> usize {
    let inherited = *INHERITED_FILE_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    let raised = Rlimit { current: inherited.maximum, ..inherited };
    let limit = match setrlimit(Resource::Nofile, raised) {
        Ok(()) => raised.current,
        Err(_) => inherited.current,
    };
    limit.map_or(usize::MAX, |limit| limit as usize)
}

/// Reverts [`raise_file_limit`] in a child, which may use `select` or iterate over all descriptors.
pub(crate) fn restore_file_limit() -> io::Result<()> {
    if let Some(&limit) = INHERITED_FILE_LIMIT.get() {
        setrlimit(Resource::Nofile, limit)?;
    }
    Ok(())
}
