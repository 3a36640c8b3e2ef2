//! The process outside a sandbox that starts the executor, and serves the requests that leave the sandbox.

use std::io;
use std::mem::DropGuard;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{
    self, GATE_STEP, NO_COLOR, SA_JOBS, SA_MODEL, SA_POOL, SA_RUN_ID, SA_RUNNER, SA_SHARED_STDIN,
    SA_STEP, SA_TAGS, TERM,
};
use sa_os::installation::find_tool;
use sa_os::poll;
use sa_os::restrictions::read_landlock_abi;
use sa_os::seccomp::SyscallListener;
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS};

use super::broker::SocketBroker;
use super::plan::{ExecutorReady, NetworkMode, SandboxPlan};
use super::proxy::HttpProxy;
use super::relay::{serve_connections, spawn_task};
use super::spawner::run_for_client;
use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::forwarding::is_forwarded;
use crate::hosts::HostRules;
use crate::message::{Message, receive_message};
use crate::policy::SandboxPolicy;
use crate::request::ClientRequest;
use crate::sandbox::TOOL_NAME;
use crate::startup::{HelperProcess, ParentConnection};
use crate::variables::VariableFilter;

/// The variables that a command may set for a forwarded tool. None of them grants anything.
const FORWARDED_VARIABLES: [&str; 8] =
    [SA_JOBS, SA_MODEL, SA_POOL, SA_RUNNER, SA_SHARED_STDIN, SA_TAGS, NO_COLOR, TERM];

struct StartedExecutor {
    process: HelperProcess,
    plan: SandboxPlan,
    proxy_listener: TcpListener,
    syscall_listener: Option<OwnedFd>,
}

/// The body of `sa-sandbox server`. Returns when its parent or the executor has exited, or on a termination signal.
pub fn run_server(control_path: &Path) -> Result<(), SandboxError> {
    let (parent, Message { body: policy, .. }) = ParentConnection::receive_settings()?;
    // The parent cannot delete the directory if it is killed.
    let directory = ControlDirectory::new(control_path.to_owned());
    let directory = DropGuard::new(directory, |directory| directory.remove_directory());
    serve_sandbox(policy, &directory, &parent).inspect_err(|error| parent.report_error(error))
}

fn serve_sandbox(
    policy: SandboxPolicy,
    directory: &ControlDirectory,
    parent: &ParentConnection,
) -> Result<(), SandboxError> {
    let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)
        .map_err(SandboxError::wrap_io("install signal handlers"))?;
    let hosts = Arc::new(HostRules::from_patterns(&policy.allowed_hosts)?);
    let StartedExecutor { process: executor, plan, proxy_listener, syscall_listener } =
        start_executor(policy, &hosts, directory)?;

    if let Some(listener) = syscall_listener {
        let broker = SocketBroker::new(
            Arc::clone(&hosts),
            directory.clone(),
            proxy_listener.as_fd(),
            serve_tool_client,
        );
        spawn_task(move || broker.serve_syscalls(&SyscallListener::new(listener)));
    }
    let proxy = Arc::new(HttpProxy::new(hosts, directory.clone()));
    spawn_task(move || {
        serve_connections(proxy_listener.incoming(), move |client| proxy.serve_client(&client));
    });
    parent.report_ready(plan.list_guarantees(), &[])?;

    poll::wait_for_input(&[parent.as_fd(), executor.as_fd(), signals.as_fd()], None)
        .map_err(SandboxError::wrap_io("wait for the end of the run"))
}

/// Falls back to a plan without namespaces. Only a whole attempt shows whether they work: some systems create a
/// namespace, and then deny its mounts.
fn start_executor(
    policy: SandboxPolicy,
    hosts: &HostRules,
    directory: &ControlDirectory,
) -> Result<StartedExecutor, SandboxError> {
    let filter = VariableFilter::from_policy(&policy)?;
    let credentials =
        environment::list_variables().filter(|(name, value)| filter.is_removed(name, value));
    let environment_policy = EnvironmentPolicy::inherit_except(credentials.map(|(name, _)| name));
    let mut command = CommandSpec::new(find_tool(TOOL_NAME)?, environment_policy);
    command.add_arg("executor").add_arg(directory.get_path());

    let listener = directory
        .bind_socket()
        .map_err(SandboxError::wrap_path("create a socket in", directory.get_path()))?;
    let mut plan = SandboxPlan {
        policy,
        has_namespaces: true,
        network_mode: NetworkMode::from_rules(hosts, true),
        landlock_abi: read_landlock_abi(),
    };
    let mut result = HelperProcess::start_process(&mut command, &plan, &[listener.as_fd()]);
    if result.is_err() {
        plan.has_namespaces = false;
        plan.network_mode = NetworkMode::from_rules(hosts, false);
        result = HelperProcess::start_process(&mut command, &plan, &[listener.as_fd()]);
    }

    let (process, Message { body: ExecutorReady, fds }) = result?;
    let mut fds = fds.into_iter();
    let Some(proxy_listener) = fds.next().map(TcpListener::from) else {
        return Err(SandboxError::wrap_io("receive the proxy's socket")(
            io::ErrorKind::InvalidData,
        ));
    };
    Ok(StartedExecutor { process, plan, proxy_listener, syscall_listener: fds.next() })
}

/// Runs the sa tool that a sandboxed command requests, with the environment of this process.
fn serve_tool_client(client: UnixStream) {
    let Ok(Message { body, fds }) = receive_message(&client) else { return };
    let Some(ClientRequest::Spawn(request)) = ClientRequest::decode_bytes(&body) else { return };
    let Some(tool_name) = request.argv[0].to_str() else { return };
    let arguments = &request.argv[1..];
    // Outside a run, the tool would act with the user's permissions.
    if !is_forwarded(tool_name, arguments) || environment::get_raw(SA_RUN_ID).is_none() {
        return;
    }
    let Ok(program) = find_tool(tool_name) else { return };

    let mut command =
        CommandSpec::new(program, EnvironmentPolicy::inherit_except(FORWARDED_VARIABLES));
    command.add_args(arguments);
    // A directory in the private `/tmp` does not exist here.
    if request.directory.is_dir() {
        command.set_directory(&request.directory);
    }
    for (name, value) in &request.variables {
        let is_forwarded = FORWARDED_VARIABLES.iter().any(|forwarded_name| name == forwarded_name);
        // The other values of `SA_STEP` identify the commands that run outside the sandbox.
        if is_forwarded || (name == SA_STEP && value == GATE_STEP) {
            command.set_variable(name, value);
        }
    }
    // The client reports a closed connection.
    let _ = run_for_client(&client, command, fds);
}
