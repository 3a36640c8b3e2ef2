//! The items of `linux/` for other systems, where no sandbox can start.

use std::path::Path;

use sa_os::restrictions::ProcessRestrictions;

use crate::error::SandboxError;
use crate::policy::SandboxPolicy;

pub fn run_server(_control_path: &Path) -> Result<(), SandboxError> {
    Err(SandboxError::Unsupported)
}

pub fn run_executor(_control_path: &Path) -> Result<(), SandboxError> {
    Err(SandboxError::Unsupported)
}

pub(crate) fn build_offline_restrictions(
    _policy: &SandboxPolicy,
) -> Result<ProcessRestrictions, SandboxError> {
    Err(SandboxError::Unsupported)
}
