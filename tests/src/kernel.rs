//! Imitates a kernel that lacks a feature of the sandbox, and skips the tests that need one.

use std::process::{Command, Stdio};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::skip::skip_test;

/// A restriction of the machine, as a failure of the system calls that it affects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KernelLimit {
    /// Docker's default profile.
    NoNamespaces,
    /// Ubuntu 24.04, which creates a user namespace and then denies its mounts.
    NoMounts,
    /// gVisor, or Linux before 5.13.
    NoLandlock,
}

impl KernelLimit {
    /// Applies to every process that the calling thread starts from now on. Each test has its own thread.
    pub fn apply_to_thread(self) {
        let (syscall_number, errno) = match self {
            Self::NoNamespaces => (libc::SYS_unshare, libc::EPERM),
            Self::NoMounts => (libc::SYS_mount, libc::EACCES),
            Self::NoLandlock => (libc::SYS_landlock_create_ruleset, libc::ENOSYS),
        };
        let filter = SeccompFilter::new(
            [(syscall_number, Vec::new())].into(),
            SeccompAction::Allow,
            SeccompAction::Errno(errno as u32),
            std::env::consts::ARCH.try_into().unwrap(),
        );
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    }
}

/// Returns whether a sandbox can start. If not, reports the test as skipped.
#[must_use]
#[track_caller]
pub fn require_landlock() -> bool {
    let is_supported = sa_sandbox_core::is_supported();
    if !is_supported {
        skip_test("Landlock");
    }
    is_supported
}

/// Like [`require_landlock`], for a sandbox that also has namespaces.
#[must_use]
#[track_caller]
pub fn require_namespaces() -> bool {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "--net", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]);
    let is_supported = command.stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    if !is_supported {
        skip_test("permission to use namespaces");
    }
    is_supported && require_landlock()
}
