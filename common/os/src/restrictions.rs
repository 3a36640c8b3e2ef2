//! The kernel's restrictions on a process, which its descendants inherit and cannot remove.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use crate::platform;
pub use crate::platform::read_landlock_abi;

/// A Landlock ruleset and a seccomp filter, both ready to be applied.
#[derive(Debug)]
pub struct ProcessRestrictions {
    pub landlock_ruleset: OwnedFd,
    /// Each element has the bytes of one BPF instruction.
    pub seccomp_filter: Vec<u64>,
}

impl ProcessRestrictions {
    /// Restricts this process, which must have one thread, and drops the capabilities that could bypass that.
    /// This is async-signal-safe.
    pub fn restrict_process(&self) -> io::Result<()> {
        platform::apply_restrictions(self.landlock_ruleset.as_fd(), &self.seccomp_filter)
    }
}
