//! The mechanisms that one sandbox uses, and the guarantees that follow from them.

use serde::{Deserialize, Serialize};

use crate::guarantee::Guarantee;
use crate::hosts::HostRules;
use crate::policy::SandboxPolicy;

/// The first Landlock versions that restrict truncation, signals, and connections to Unix sockets by path.
pub(super) const TRUNCATE_ABI: i32 = 3;
pub(super) const SCOPE_ABI: i32 = 6;
pub(super) const UNIX_SOCKET_ABI: i32 = 9;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum NetworkMode {
    Unrestricted,
    /// A network namespace with only a loopback interface.
    Namespace,
    /// The server creates each TCP socket, restricted to the host's loopback interface.
    Brokered,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SandboxPlan {
    pub policy: SandboxPolicy,
    pub has_namespaces: bool,
    pub network_mode: NetworkMode,
    pub landlock_abi: i32,
}

/// The executor's response to its plan. Its descriptors are the proxy's listener and, unless an outer sandbox
/// has one already, the seccomp listener.
#[derive(Serialize, Deserialize)]
pub(super) struct ExecutorReady;

impl NetworkMode {
    pub fn from_rules(hosts: &HostRules, has_namespaces: bool) -> Self {
        if hosts.is_unrestricted() {
            Self::Unrestricted
        } else if has_namespaces && !hosts.has_loopback_rule() {
            Self::Namespace
        } else {
            Self::Brokered
        }
    }
}

impl SandboxPlan {
    pub fn list_guarantees(&self) -> Vec<Guarantee> {
        let policy = &self.policy;
        let is_git_protected =
            policy.list_git_paths().iter().all(|path| self.has_namespaces && !path.is_symlink());
        let is_store_granted = policy.hidden_paths.iter().any(|path| policy.is_writable(path));

        let conditions = [
            (Guarantee::Reads, !is_store_granted),
            (Guarantee::Writes, !is_store_granted),
            (Guarantee::Metadata, self.has_namespaces),
            (Guarantee::Git, is_git_protected && !policy.is_git_granted()),
            (Guarantee::Environment, !policy.allowed_variables.iter().any(|glob| glob == "*")),
            (Guarantee::Network, self.network_mode != NetworkMode::Unrestricted),
            (Guarantee::Loopback, self.network_mode == NetworkMode::Namespace),
            (Guarantee::Signals, self.landlock_abi >= SCOPE_ABI),
        ];
        conditions.into_iter().filter_map(|(guarantee, holds)| holds.then_some(guarantee)).collect()
    }
}
