//! Installs seccomp filters, and answers the system calls that a filter passes to a listener.

use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

/// Returns the kernel's result, which is a descriptor if `flags` request a listener.
pub(super) fn install_filter(filter: &[u64], flags: libc::c_ulong) -> io::Result<RawFd> {
    let program =
        libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: `program` describes `filter`, whose elements have the size of an instruction. It is only read.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as RawFd) }
}

/// Installs `filter`, and returns the descriptor for a [`SyscallListener`]. Fails with `ResourceBusy` if an
/// earlier filter has a listener.
pub fn install_notifying_filter(filter: &[u64]) -> io::Result<OwnedFd> {
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener_fd = install_filter(filter, flags)?;
    // SAFETY: the descriptor is new, and has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(listener_fd) })
}

/// A system call whose thread is blocked until it gets a response.
pub struct PendingSyscall {
    id: u64,
    pub thread_id: u32,
    pub number: i64,
    pub arguments: [u64; 6],
}

pub enum SyscallResponse {
    /// The kernel executes the call.
    Continue,
    Fail(rustix::io::Errno),
    /// The call returns a copy of `fd`.
    ReturnFd {
        fd: OwnedFd,
        is_close_on_exec: bool,
    },
}

pub struct SyscallListener {
    fd: OwnedFd,
}

impl SyscallListener {
    pub fn new(fd: OwnedFd) -> Self {
        Self { fd }
    }

    /// Blocks until there is a call. Fails if its thread is interrupted first.
    pub fn receive_syscall(&self) -> io::Result<PendingSyscall> {
        // SAFETY: the structure contains only integers.
        let mut notification: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request takes this structure.
        unsafe { self.send_request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) }?;
        Ok(PendingSyscall {
            id: notification.id,
            thread_id: notification.pid,
            number: notification.data.nr.into(),
            arguments: notification.data.args,
        })
    }

    /// Unblocks `syscall`, unless its thread has been killed.
    pub fn send_response(&self, syscall: &PendingSyscall, response: SyscallResponse) {
        let mut result = libc::seccomp_notif_resp { id: syscall.id, val: 0, error: 0, flags: 0 };
        match response {
            SyscallResponse::Continue => {
                result.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            }
            SyscallResponse::Fail(errno) => result.error = -errno.raw_os_error(),
            SyscallResponse::ReturnFd { fd, is_close_on_exec } => {
                let mut addition = libc::seccomp_notif_addfd {
                    id: syscall.id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: fd.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: if is_close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                // SAFETY: the request takes this structure.
                match unsafe { self.send_request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) } {
                    Ok(()) => return,
                    Err(error) => result.error = -error.raw_os_error().unwrap_or(libc::EIO),
                }
            }
        }
        // SAFETY: the request takes this structure.
        let _ = unsafe { self.send_request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut result) };
    }

    /// # Safety
    ///
    /// `T` must be the structure that `request` takes.
    unsafe fn send_request<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: the caller guarantees the type of `argument`.
        if unsafe { libc::ioctl(self.fd.as_raw_fd(), request, &raw mut *argument) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }
}

impl AsFd for SyscallListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
