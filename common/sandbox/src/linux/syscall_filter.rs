//! Builds the seccomp filters, which cover what Landlock does not.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::plan::{NetworkMode, SandboxPlan, TRUNCATE_ABI, UNIX_SOCKET_ABI};
use crate::error::SandboxError;
use crate::forwarding::SERVER_PROTOCOL;

/// io_uring creates sockets without a system call, and the keyring holds credentials.
const DENIED_SYSCALLS: [i64; 4] =
    [libc::SYS_io_uring_setup, libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key];
/// On x86-64, this bit selects a second table with the same system calls.
const X32_SYSCALL_BIT: i64 = 0x4000_0000;
/// seccompiler has no action that notifies a listener, so this one is replaced after compilation.
const PLACEHOLDER_ACTION: SeccompAction = SeccompAction::Trace(0);
const RETURN_INSTRUCTION: u16 = (libc::BPF_RET | libc::BPF_K) as u16;

/// What happens to a system call that matches a filter.
#[derive(Clone, Copy)]
pub(super) enum FilterAction {
    Deny,
    Notify,
}

/// A comparison of the low 32 bits of a system call's argument.
struct ArgumentTest {
    index: u8,
    operator: SeccompCmpOp,
    value: i32,
}

/// A system call, and the tests that must all hold for it to match.
struct SyscallPattern {
    number: i64,
    tests: Vec<ArgumentTest>,
}

impl SyscallPattern {
    fn new(number: i64) -> Self {
        Self { number, tests: Vec::new() }
    }

    fn with_test(mut self, index: u8, operator: SeccompCmpOp, value: i32) -> Self {
        self.tests.push(ArgumentTest { index, operator, value });
        self
    }
}

/// Returns the filter for the calls that no sandbox allows.
pub(super) fn build_base_filter(landlock_abi: i32) -> Result<Vec<u64>, SandboxError> {
    compile_filter(list_base_patterns(landlock_abi), FilterAction::Deny)
}

/// Like [`build_base_filter`], but every socket is denied too.
pub(super) fn build_offline_filter(landlock_abi: i32) -> Result<Vec<u64>, SandboxError> {
    let mut patterns = list_base_patterns(landlock_abi);
    patterns.push(SyscallPattern::new(libc::SYS_socket));
    compile_filter(patterns, FilterAction::Deny)
}

fn list_base_patterns(landlock_abi: i32) -> Vec<SyscallPattern> {
    let mut patterns = Vec::from(DENIED_SYSCALLS.map(SyscallPattern::new));
    // It types into a terminal.
    patterns.push(SyscallPattern::new(libc::SYS_ioctl).with_test(
        1,
        SeccompCmpOp::Eq,
        libc::TIOCSTI as i32,
    ));
    if landlock_abi >= TRUNCATE_ABI {
        return patterns;
    }

    // These calls truncate a file without opening it for writing.
    let match_truncation = |number, index| {
        let mask = (libc::O_ACCMODE | libc::O_TRUNC) as u64;
        SyscallPattern::new(number).with_test(index, SeccompCmpOp::MaskedEq(mask), libc::O_TRUNC)
    };
    patterns.extend([libc::SYS_truncate, libc::SYS_openat2].map(SyscallPattern::new));
    patterns.push(match_truncation(libc::SYS_openat, 2));
    #[cfg(target_arch = "x86_64")]
    patterns.push(match_truncation(libc::SYS_open, 1));
    patterns
}

/// Returns the filter for the socket calls that the kernel must not execute unchecked.
pub(super) fn build_socket_filter(
    plan: &SandboxPlan,
    action: FilterAction,
) -> Result<Vec<u64>, SandboxError> {
    let is_brokered = plan.network_mode == NetworkMode::Brokered;
    let mut allowed_families = vec![libc::AF_NETLINK];
    if !is_brokered {
        allowed_families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    // Otherwise a command could connect to Docker or to the user's session bus.
    if plan.landlock_abi >= UNIX_SOCKET_ABI {
        allowed_families.push(libc::AF_UNIX);
    }

    let mut other_family = SyscallPattern::new(libc::SYS_socket);
    for family in allowed_families {
        other_family = other_family.with_test(0, SeccompCmpOp::Ne, family);
    }
    let server_protocol = SERVER_PROTOCOL.get() as i32;
    let mut patterns = vec![
        other_family,
        SyscallPattern::new(libc::SYS_socket).with_test(2, SeccompCmpOp::Eq, server_protocol),
    ];
    if is_brokered {
        patterns.push(SyscallPattern::new(libc::SYS_connect));
    }
    compile_filter(patterns, action)
}

fn compile_filter(
    patterns: Vec<SyscallPattern>,
    action: FilterAction,
) -> Result<Vec<u64>, SandboxError> {
    let program = compile_program(patterns).map_err(|error| {
        SandboxError::wrap_io("compile a seccomp filter")(io::Error::other(error))
    })?;
    let return_value = match action {
        // With this error, programs fall back as they would on an older kernel.
        FilterAction::Deny => libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        FilterAction::Notify => libc::SECCOMP_RET_USER_NOTIF,
    };

    let mut filter = Vec::new();
    for mut instruction in program {
        if instruction.code == RETURN_INSTRUCTION && instruction.k == u32::from(PLACEHOLDER_ACTION)
        {
            instruction.k = return_value;
        }
        let mut bytes = [0; 8];
        bytes[..2].copy_from_slice(&instruction.code.to_ne_bytes());
        bytes[2] = instruction.jt;
        bytes[3] = instruction.jf;
        bytes[4..].copy_from_slice(&instruction.k.to_ne_bytes());
        filter.push(u64::from_ne_bytes(bytes));
    }
    Ok(filter)
}

fn compile_program(patterns: Vec<SyscallPattern>) -> Result<BpfProgram, BackendError> {
    let mut rules_by_number: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for SyscallPattern { number, tests } in patterns {
        let mut conditions = Vec::new();
        for ArgumentTest { index, operator, value } in tests {
            let value = u64::from(value as u32);
            conditions.push(SeccompCondition::new(
                index,
                SeccompCmpArgLen::Dword,
                operator,
                value,
            )?);
        }
        // A call without rules always matches.
        let rules = rules_by_number.entry(number).or_default();
        if !conditions.is_empty() {
            rules.push(SeccompRule::new(conditions)?);
        }
    }
    if cfg!(target_arch = "x86_64") {
        for number in Vec::from_iter(rules_by_number.keys().copied()) {
            rules_by_number.insert(number | X32_SYSCALL_BIT, Vec::new());
        }
    }

    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules_by_number, SeccompAction::Allow, PLACEHOLDER_ACTION, architecture)?
        .try_into()
}
