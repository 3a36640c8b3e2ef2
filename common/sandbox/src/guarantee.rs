//! The guarantees that a sandbox can give, which depend on the kernel and the policy.

use sa_os::restrictions::read_landlock_abi;
use serde::{Deserialize, Serialize};

/// The first version in which a file can be moved to another directory.
const MIN_LANDLOCK_ABI: i32 = 2;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Guarantee {
    /// Only the granted files can be read.
    Reads,
    /// Only the granted files can be created, changed or deleted.
    Writes,
    /// The modes and times of other files cannot be changed.
    Metadata,
    /// The hooks and the config of the user's repository cannot be changed.
    Git,
    /// Credentials are neither in the environment nor readable in `/proc`.
    Environment,
    /// Only the granted remote hosts can be reached.
    Network,
    /// The loopback services of other processes cannot be reached.
    Loopback,
    /// Other processes cannot be signalled.
    Signals,
}

/// Returns whether this kernel can protect files and credentials, without which no sandbox starts.
pub fn is_supported() -> bool {
    read_landlock_abi() >= MIN_LANDLOCK_ABI
}
