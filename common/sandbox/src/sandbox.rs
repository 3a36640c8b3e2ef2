//! Starts a sandbox, and directs commands to it.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::mem::DropGuard;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{PATH, SA_SANDBOX_DIR, SA_SANDBOX_PATH};
use sa_os::installation::find_tool;
use sa_os::poll;

use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::guarantee::{Guarantee, is_supported};
use crate::message::send_message;
use crate::policy::SandboxPolicy;
use crate::request::ClientRequest;
use crate::startup::HelperProcess;

pub(crate) const TOOL_NAME: &str = "sa-sandbox";

/// A running sandbox. Dropping it ends its two processes and deletes its temporary files.
pub struct Sandbox {
    server: HelperProcess,
    directory: ControlDirectory,
    policy: SandboxPolicy,
    program: PathBuf,
    guarantees: Vec<Guarantee>,
}

impl Sandbox {
    /// Starts a sandbox for `policy`. The sa tools that its commands call get the environment of this process, as
    /// `configure_server` changes it.
    pub fn start_server(
        mut policy: SandboxPolicy,
        configure_server: impl FnOnce(&mut CommandSpec),
    ) -> Result<Self, SandboxError> {
        if !is_supported() {
            return Err(SandboxError::Unsupported);
        }
        let program = find_tool(TOOL_NAME)?;
        let directory = ControlDirectory::create_directory(&policy)?;
        let directory = DropGuard::new(directory, |directory| directory.remove_directory());
        for path in [directory.get_temp_directory(), directory.get_cache_directory()] {
            fs::create_dir(&path).map_err(SandboxError::wrap_path("create", &path))?;
            policy.writable_paths.push(path);
        }
        let shell_path = directory.get_shell_path();
        symlink(&program, &shell_path).map_err(SandboxError::wrap_path("create", &shell_path))?;

        let mut command = CommandSpec::new(&program, EnvironmentPolicy::Inherit);
        command.add_arg("server").add_arg(directory.get_path());
        configure_server(&mut command);
        configure_outside_process(&mut command, &directory, &policy);
        let (server, response) = HelperProcess::start_process(&mut command, &policy, &[])?;

        let directory = DropGuard::dismiss(directory);
        Ok(Self { server, directory, policy, program, guarantees: response.body })
    }

    pub fn is_running(&self) -> bool {
        !poll::is_readable(&self.server)
    }

    pub fn get_directory(&self) -> &ControlDirectory {
        &self.directory
    }

    /// Returns the policy, with the temporary directories.
    pub fn get_policy(&self) -> &SandboxPolicy {
        &self.policy
    }

    pub fn get_guarantees(&self) -> &[Guarantee] {
        &self.guarantees
    }

    /// Makes `command` run in the sandbox, with the same streams, signals and exit status.
    pub fn wrap_command(&self, command: &mut CommandSpec) {
        let directory = self.directory.get_path().as_os_str();
        command.prepend_wrapper(&[self.program.as_os_str(), OsStr::new("run"), directory]);
    }

    /// Prepares the `command` of an agent, which stays outside and starts its shells inside.
    pub fn configure_agent(&self, command: &mut CommandSpec) {
        configure_outside_process(command, &self.directory, &self.policy);
    }

    /// Returns a loopback port of this host whose connections reach `inner_port` in the sandbox.
    pub fn publish_port(&self, inner_port: u16) -> Result<u16, SandboxError> {
        let send_listener = || -> io::Result<u16> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let request = ClientRequest::Relay { port: inner_port }.encode_bytes()?;
            send_message(&self.directory.connect_socket()?, &request, &[listener.as_fd()])?;
            Ok(listener.local_addr()?.port())
        };
        send_listener().map_err(SandboxError::wrap_io("publish a port"))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.directory.remove_directory();
    }
}

fn configure_outside_process(
    command: &mut CommandSpec,
    directory: &ControlDirectory,
    policy: &SandboxPolicy,
) {
    command.set_variable(SA_SANDBOX_DIR, directory.get_path());

    // A command could put its own `git` or `node` in a writable directory on `PATH`, so those are searched last.
    let search_path = command.get_search_path();
    let mut directories: Vec<PathBuf> = env::split_paths(&search_path).collect();
    directories.sort_by_cached_key(|path| is_writable_directory(path, policy));
    if let Ok(reordered_path) = env::join_paths(directories)
        && reordered_path != search_path
    {
        if command.get_variable(SA_SANDBOX_PATH).is_none() {
            command.set_variable(SA_SANDBOX_PATH, search_path);
        }
        command.set_variable(PATH, reordered_path);
    }
}

fn is_writable_directory(path: &Path, policy: &SandboxPolicy) -> bool {
    path.is_relative()
        || policy.is_writable(path)
        || path.canonicalize().is_ok_and(|path| policy.is_writable(&path))
}
