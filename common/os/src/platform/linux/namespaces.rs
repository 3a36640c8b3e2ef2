//! Creates namespaces, and configures their mounts and their network.

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io, mem};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};
pub use rustix::thread::UnshareFlags;

const LOOPBACK_NAME: &CStr = c"lo";

/// Moves this process, which must have one thread, into the new `namespaces`. Without the privilege for that, it
/// also enters a user namespace in which its ids are unchanged.
pub fn enter_namespaces(namespaces: UnshareFlags) -> io::Result<()> {
    let namespaces = namespaces - UnshareFlags::FILES;
    // SAFETY: only `FILES` could invalidate the descriptors of another thread.
    let unshare = |flags| unsafe { rustix::thread::unshare_unsafe(flags) };
    if unshare(namespaces).is_ok() {
        return Ok(());
    }

    let user_id = geteuid().as_raw();
    let group_id = getegid().as_raw();
    unshare(namespaces | UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user_id} {user_id} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group_id} {group_id} 1"))
}

/// Whether a change applies to the mounts below a mount too.
#[derive(Clone, Copy, PartialEq)]
pub enum MountScope {
    Single,
    Recursive,
}

pub fn set_mount_read_only(mount_point: &Path, scope: MountScope) -> io::Result<()> {
    let path = CString::new(mount_point.as_os_str().as_bytes())?;
    let flags = if scope == MountScope::Recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the structure contains only integers.
    let mut attributes: libc::mount_attr = unsafe { mem::zeroed() };
    attributes.attr_set = libc::MOUNT_ATTR_RDONLY;
    // SAFETY: `path` is a C string, and the last two arguments describe `attributes`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if result != 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Enables the loopback interface, which is down in a new network namespace.
pub fn enable_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the structure contains only integers and a raw pointer.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    for (character, &byte) in request.ifr_name.iter_mut().zip(LOOPBACK_NAME.to_bytes()) {
        *character = byte as libc::c_char;
    }
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the request takes this structure.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Restricts `socket` to the loopback interface. Only a privileged process can revert that.
pub fn bind_to_loopback(socket: BorrowedFd) -> io::Result<()> {
    // SAFETY: the pointer and the length describe the name.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            LOOPBACK_NAME.as_ptr().cast(),
            LOOPBACK_NAME.count_bytes() as libc::socklen_t,
        )
    };
    if result != 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
