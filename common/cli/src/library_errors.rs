//! Assigns an [`ErrorKind`], hints and details to the errors of the other libraries.

use sa_os::installation::InstallationError;
use sa_runs::authorization::AuthorizationError;
use sa_runs::deadlock::DeadlockError;
use sa_runs::messaging::MessagingError;
use sa_runs::select::PatternError;
use sa_runs::stop::StopError;
use sa_sandbox_core::SandboxError;
use sa_store::StoreError;

use crate::error::{Error, ErrorDetail, ErrorKind};
use crate::render::record::format_sibling_list;

impl From<InstallationError> for Error {
    fn from(error: InstallationError) -> Self {
        match error {
            InstallationError::MissingTool { .. } => Self::new_usage(error),
            InstallationError::CurrentExecutable(_) => Self::new_internal(error),
        }
    }
}

impl From<SandboxError> for Error {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Installation(error) => error.into(),
            SandboxError::Io { .. } | SandboxError::Reported { .. } => Self::new_internal(error),
            SandboxError::Unsupported
            | SandboxError::UnprotectedPath { .. }
            | SandboxError::HostPattern(_)
            | SandboxError::VariablePattern(_) => Self::new_usage(error),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::RunNotFound { .. }
            | StoreError::AmbiguousPrefix { .. }
            | StoreError::RunIsLive { .. }
            | StoreError::NotOwner(_)
            | StoreError::NoStoreDirectory => Self::new_usage(error),
            StoreError::Io { .. } if error.is_resource_exhausted() => Self::new_internal(error)
                .with_hint("free disk space or file descriptors (sa-gc may help) and try again"),
            StoreError::Io { .. } => {
                Self::new_internal(error).with_hint("SA_HOME sets the store directory")
            }
            StoreError::Corrupt { .. }
            | StoreError::NewerFormat { .. }
            | StoreError::UnknownRequestKeys { .. } => Self::new_internal(error),
        }
    }
}

impl From<AuthorizationError> for Error {
    fn from(error: AuthorizationError) -> Self {
        match error {
            AuthorizationError::MissingTool { ref operation, ref tool } => {
                let detail =
                    ErrorDetail::MissingTool { operation: operation.clone(), tool: tool.clone() };
                Self::new_usage(error).with_detail(detail)
            }
            AuthorizationError::OutsideSandbox { .. }
            | AuthorizationError::LeavesSandbox { .. } => Self::new_usage(error),
            AuthorizationError::Store(error) => error.into(),
        }
    }
}

impl From<DeadlockError> for Error {
    fn from(error: DeadlockError) -> Self {
        match error {
            DeadlockError::SelfWait { .. }
            | DeadlockError::Dependency { .. }
            | DeadlockError::PoolSlot { .. } => Self::new_usage(error),
            DeadlockError::Store(error) => error.into(),
        }
    }
}

impl From<PatternError> for Error {
    fn from(error: PatternError) -> Self {
        match error {
            PatternError::InvalidGlob(_) => Self::new_usage(error),
            PatternError::Store(error) => error.into(),
        }
    }
}

impl From<StopError> for Error {
    fn from(error: StopError) -> Self {
        match error {
            StopError::SupervisorUnreachable { .. }
            | StopError::Timeout { .. }
            | StopError::JobNotCancelled { .. } => Self::new_internal(error),
            StopError::Store(error) => error.into(),
        }
    }
}

impl From<MessagingError> for Error {
    fn from(error: MessagingError) -> Self {
        let kind = match error {
            MessagingError::Store(error) => return error.into(),
            MessagingError::InvalidRecipient { ref recipients, .. } => {
                let hint = format_sibling_list(recipients);
                return Self::new_usage(error).with_hint(hint);
            }
            MessagingError::OutsideRun | MessagingError::TextTooLong { .. } => ErrorKind::Usage,
            MessagingError::SenderEnded { .. }
            | MessagingError::InboxFull { .. }
            | MessagingError::TooMuchUnreadMail { .. }
            | MessagingError::NotConversation { .. }
            | MessagingError::RunCompleted { .. }
            | MessagingError::RunUnsuccessful { .. }
            | MessagingError::Resume { .. }
            | MessagingError::NotAsking { .. } => ErrorKind::Failed,
            MessagingError::WithdrawalGuard { .. } => ErrorKind::Internal,
        };
        Self::new(kind, error)
    }
}
