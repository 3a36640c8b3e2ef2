//! The sandbox in which an agent's commands run. sa-sandbox(7) describes what it guarantees.
//!
//! A [`Sandbox`] is two processes of the tool sa-sandbox, which last as long as that value:
//!
//! - The *executor* restricts itself once, and then starts every command as its own child. All commands therefore
//!   share one Landlock domain and one set of namespaces, and can signal and connect to each other.
//! - The *server* is outside. It is the HTTP proxy, creates the sockets that seccomp intercepts, and runs the sa
//!   tools that a command calls, because those need the store and the API keys.
//!
//! A [`RemoteProcess`] is a process that one of the two starts for a client, with the client's own descriptors as its
//! standard streams. A [`CommandConfinement`] restricts sa's own git commands, and needs neither process.

mod confinement;
mod control_directory;
mod defaults;
mod error;
mod forwarding;
mod guarantee;
mod hosts;
mod message;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod policy;
mod remote_process;
mod request;
mod sandbox;
mod startup;
mod variables;

pub use confinement::CommandConfinement;
pub use control_directory::ControlDirectory;
pub use defaults::list_object_directories;
pub use error::SandboxError;
pub use forwarding::forward_tool;
pub use guarantee::{Guarantee, is_supported};
pub use hosts::{HostPatternError, HostRules};
pub use platform::{run_executor, run_server};
pub use policy::SandboxPolicy;
pub use remote_process::{RemoteProcess, exit_with_status};
pub use sandbox::Sandbox;
pub use variables::{VariableFilter, is_credential_name};
