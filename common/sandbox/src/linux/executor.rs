//! The process that restricts itself, and then starts each sandboxed command as its child.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;

use rustix::process::{DumpableBehavior, getppid, set_dumpable_behavior, setpgid, setsid};
use sa_os::namespaces::{UnshareFlags, enable_loopback, enter_namespaces};
use sa_os::restrictions::ProcessRestrictions;
use sa_os::{poll, seccomp};

use super::command_environment::CommandEnvironment;
use super::file_rules::{HidingMethod, create_ruleset};
use super::mounts::arrange_mounts;
use super::plan::{ExecutorReady, NetworkMode, SandboxPlan};
use super::relay::{relay_streams, serve_connections, spawn_task};
use super::spawner::run_for_client;
use super::syscall_filter::{FilterAction, build_base_filter, build_socket_filter};
use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::message::{Message, receive_message};
use crate::request::ClientRequest;
use crate::startup::ParentConnection;

/// The body of `sa-sandbox executor`. Returns when the server has exited.
pub fn run_executor(control_path: &Path) -> Result<(), SandboxError> {
    let (server, Message { body: plan, fds }) = ParentConnection::receive_settings()?;
    let directory = ControlDirectory::new(control_path.to_owned());
    let environment = enter_sandbox(&plan, &directory, &server)
        .inspect_err(|error| server.report_error(error))?;

    let environment = Arc::new(environment);
    for listener in fds.into_iter().map(UnixListener::from) {
        let environment = Arc::clone(&environment);
        spawn_task(move || {
            serve_connections(listener.incoming(), move |client| {
                // The client reports a closed connection.
                let _ = serve_client(&client, &environment);
            });
        });
    }
    while !poll::is_readable(&server) {
        poll::wait_for_input(&[server.as_fd()], None)
            .map_err(SandboxError::wrap_io("wait for the server"))?;
    }
    Ok(())
}

/// Restricts this process, and sends the listeners for the proxy and for seccomp to `server`.
fn enter_sandbox(
    plan: &SandboxPlan,
    directory: &ControlDirectory,
    server: &ParentConnection,
) -> Result<CommandEnvironment, SandboxError> {
    // A new session has no terminal. The leader of a process group cannot start one.
    setpgid(None, getppid())
        .and_then(|()| setsid())
        .map_err(SandboxError::wrap_io("start a session"))?;

    let mut policy = plan.policy.clone();
    let mut hiding_method = HidingMethod::Rules;
    if plan.has_namespaces {
        create_namespaces(plan.network_mode).map_err(SandboxError::wrap_io("create namespaces"))?;
        let private_temp_path = directory.get_path().join("root-tmp");
        policy.writable_paths.extend(arrange_mounts(&plan.policy, &private_temp_path)?);
        hiding_method = HidingMethod::Mounts;
    }

    let bind_proxy = || -> io::Result<(TcpListener, u16)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        Ok((listener, port))
    };
    let (proxy_listener, proxy_port) =
        bind_proxy().map_err(SandboxError::wrap_io("listen on loopback"))?;
    let environment = CommandEnvironment::new(plan, directory, proxy_port)?;

    let mut restrictions = ProcessRestrictions {
        landlock_ruleset: create_ruleset(&policy, hiding_method, plan.landlock_abi)?,
        seccomp_filter: build_base_filter(plan.landlock_abi)?,
    };
    restrictions.restrict_process().map_err(SandboxError::wrap_io("apply Landlock and seccomp"))?;
    // Requests contain credentials, so commands must not be able to read this process's memory.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .map_err(SandboxError::wrap_io("disable tracing"))?;

    let mut fds = vec![OwnedFd::from(proxy_listener)];
    match seccomp::install_notifying_filter(&build_socket_filter(plan, FilterAction::Notify)?) {
        Ok(listener) => fds.push(listener),
        // An outer sandbox has a listener, and there can be only one.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
            restrictions.seccomp_filter = build_socket_filter(plan, FilterAction::Deny)?;
            restrictions.restrict_process().map_err(SandboxError::wrap_io("apply seccomp"))?;
        }
        Err(error) => return Err(SandboxError::wrap_io("apply seccomp")(error)),
    }
    server.report_ready(ExecutorReady, &Vec::from_iter(fds.iter().map(AsFd::as_fd)))?;
    Ok(environment)
}

fn create_namespaces(network_mode: NetworkMode) -> io::Result<()> {
    let namespaces = UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    if network_mode != NetworkMode::Namespace {
        return enter_namespaces(namespaces);
    }
    enter_namespaces(namespaces | UnshareFlags::NEWNET)?;
    enable_loopback()
}

fn serve_client(client: &UnixStream, environment: &CommandEnvironment) -> io::Result<()> {
    let Message { body, mut fds } = receive_message(client)?;
    match ClientRequest::decode_bytes(&body) {
        Some(ClientRequest::Spawn(request)) => {
            run_for_client(client, environment.build_command(request), fds)
        }
        Some(ClientRequest::Relay { port }) if let Some(listener) = fds.pop() => {
            serve_connections(TcpListener::from(listener).incoming(), move |outer_stream| {
                if let Ok(inner_stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
                    relay_streams(&outer_stream, &inner_stream);
                }
            });
            Ok(())
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
