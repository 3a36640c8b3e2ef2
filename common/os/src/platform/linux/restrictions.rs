//! Applies Landlock and seccomp to this process.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::seccomp::install_filter;

const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
/// Root needs these to work in a checkout that another user owns, as in a container. Landlock still applies.
const KEPT_CAPABILITIES: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// Returns the kernel's Landlock ABI version, or 0 if Landlock is unavailable.
pub fn read_landlock_abi() -> i32 {
    let flags = LANDLOCK_CREATE_RULESET_VERSION;
    // SAFETY: with these `flags`, the call reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, null::<u8>(), 0_usize, flags) };
    version.max(0) as i32
}

pub(crate) fn apply_restrictions(
    landlock_ruleset: BorrowedFd,
    seccomp_filter: &[u64],
) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.effective &= KEPT_CAPABILITIES;
    sets.inheritable = CapabilitySet::empty();
    set_capabilities(None, sets)?;
    // This also keeps root from regaining its capabilities at an exec.
    set_no_new_privs(true)?;

    let ruleset_fd = landlock_ruleset.as_raw_fd();
    // SAFETY: the call takes a descriptor and flags, and reads no memory.
    if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset_fd, 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    install_filter(seccomp_filter, 0)?;
    Ok(())
}
