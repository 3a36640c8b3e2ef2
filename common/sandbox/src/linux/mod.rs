//! The two processes of a sandbox, and the kernel mechanisms that they use.

mod broker;
mod command_environment;
mod executor;
mod file_rules;
mod mounts;
mod plan;
mod proxy;
mod relay;
mod server;
mod spawner;
mod syscall_filter;

use sa_os::restrictions::{ProcessRestrictions, read_landlock_abi};

pub use self::executor::run_executor;
use self::file_rules::HidingMethod;
pub use self::server::run_server;
use crate::error::SandboxError;
use crate::policy::SandboxPolicy;

/// Returns the restrictions for a command that gets no namespace and no socket.
pub(crate) fn build_offline_restrictions(
    policy: &SandboxPolicy,
) -> Result<ProcessRestrictions, SandboxError> {
    let landlock_abi = read_landlock_abi();
    Ok(ProcessRestrictions {
        landlock_ruleset: file_rules::create_ruleset(policy, HidingMethod::Rules, landlock_abi)?,
        seccomp_filter: syscall_filter::build_offline_filter(landlock_abi)?,
    })
}
