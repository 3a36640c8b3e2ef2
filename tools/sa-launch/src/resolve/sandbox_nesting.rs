//! Keeps a run that a sandboxed caller launches or resumes inside the sandbox of that caller.

use std::ffi::OsStr;
use std::path::Path;

use sa_cli::launch::options::LaunchOptions;
use sa_cli::{Error, Result};
use sa_config::discovery::is_agent_path;
use sa_model::MockModel;
use sa_runs::authorization::{AuthorizationError, CallerRun};
use sa_runs::sandbox::WorktreePaths;
use sa_sandbox_core::{HostRules, SandboxPolicy, VariableFilter};
use sa_store::{OutputFile, Request, RunKind, SandboxRequest};

use crate::resolve::context::LaunchContext;
use crate::resolve::inputs::RunInputs;
use crate::resolve::worktree_base::SourceCheckout;

/// A sandboxed run that calls sa-launch.
struct SandboxedCaller<'a> {
    run: &'a CallerRun,
    sandbox: &'a SandboxRequest,
    policy: &'a SandboxPolicy,
}

fn find_sandboxed_caller(context: &LaunchContext) -> Option<SandboxedCaller<'_>> {
    let run = context.caller.run.as_ref()?;
    Some(SandboxedCaller {
        run,
        sandbox: run.request.sandbox.as_ref()?,
        policy: run.policy.as_ref()?,
    })
}

/// Returns the caller's sandbox, in which each list of `requested` that is not empty replaces a wider one.
pub fn inherit_sandbox(inputs: RunInputs, requested: SandboxRequest) -> Result<SandboxRequest> {
    let caller = find_sandboxed_caller(inputs.context).expect("the caller has a policy");
    check_options(inputs, &caller)?;
    check_narrowing(&requested, caller.policy)?;
    if let Some(previous_sandbox) = &inputs.defaults.sandbox {
        return Ok(previous_sandbox.clone());
    }

    let mut sandbox = SandboxRequest { is_nested: true, ..caller.sandbox.clone() };
    if !requested.readable_paths.is_empty() {
        sandbox.readable_paths = requested.readable_paths;
    }
    if !requested.writable_paths.is_empty() {
        sandbox.writable_paths = requested.writable_paths;
    }
    if !requested.allowed_variables.is_empty() {
        sandbox.allowed_variables = requested.allowed_variables;
    }
    if !requested.allowed_hosts.is_empty() {
        sandbox.allowed_hosts = requested.allowed_hosts;
    }
    if let Some(worktree) = &caller.run.request.worktree {
        let launch_directory = caller.run.run.read_record()?.cwd;
        let paths = WorktreePaths::from_run(&caller.run.run, worktree, &launch_directory);
        sandbox.readable_paths.extend(paths.list_borrowed_paths());
    }
    Ok(sandbox)
}

/// Rejects the options that run code or reach files outside the sandbox.
fn check_options(inputs: RunInputs, caller: &SandboxedCaller) -> Result<()> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let definition = &defaults.definition;
    let is_agent_file_writable =
        definition.path.as_ref().is_some_and(|path| is_writable(caller.policy, path));
    let has_writable_extension = definition
        .extensions
        .iter()
        .any(|path| is_agent_file_writable || is_writable(caller.policy, path));
    let operations = [
        ("--no-sandbox", options.no_sandbox),
        ("--setup", options.setup.is_some()),
        ("--worktree-cache", !options.worktree_cache.is_empty()),
        ("--on-start", options.on_start.is_some()),
        ("--on-end", options.on_end.is_some()),
        ("--on-ask", options.on_ask.is_some()),
        ("a launcher", options.via.is_some() || definition.launcher.is_some()),
        ("an external runner", inputs.get_kind() == RunKind::External),
        ("an agent with the project's extensions", has_writable_extension),
    ];
    if let Some((operation, _)) = operations.into_iter().find(|&(_, is_requested)| is_requested) {
        context.caller.require_tool("bash", operation)?;
        return Err(build_escape_error(operation));
    }

    if is_agent_file_writable {
        for path in definition.skills.iter().flatten() {
            context.caller.require_readable(path)?;
        }
    }
    Ok(())
}

/// Rejects the files in the options that a sandboxed caller cannot read. `-i` is checked when it is opened.
pub fn check_option_files(context: &LaunchContext, options: &LaunchOptions) -> Result<()> {
    let agent_path = options.agent.as_ref().filter(|reference| is_agent_path(reference));
    for path in options.schema.iter().chain(&options.fork).chain(agent_path) {
        context.caller.require_readable(Path::new(path))?;
    }
    for model in options.model.iter().chain(&options.fallback) {
        if let Some(MockModel::File(path)) = MockModel::from_name(model) {
            context.caller.require_readable(&path)?;
        }
    }
    Ok(())
}

fn check_narrowing(requested: &SandboxRequest, policy: &SandboxPolicy) -> Result<()> {
    let outside_path = requested.readable_paths.iter().find(|path| !policy.is_readable(path));
    let outside_path =
        outside_path.or(requested.writable_paths.iter().find(|path| !policy.is_writable(path)));
    if let Some(path) = outside_path {
        return Err(build_path_error(path));
    }

    let filter = VariableFilter::from_policy(policy).map_err(Error::new_usage)?;
    for pattern in &requested.allowed_variables {
        let is_name =
            pattern.chars().all(|character| character.is_alphanumeric() || character == '_');
        if !(policy.allowed_variables.contains(pattern)
            || is_name && filter.is_allowed(OsStr::new(pattern)))
        {
            return Err(build_escape_error(&format!("--allow-env {pattern}")));
        }
    }

    let hosts = HostRules::from_patterns(&policy.allowed_hosts).map_err(Error::new_usage)?;
    let requested_hosts =
        HostRules::from_patterns(&requested.allowed_hosts).map_err(Error::new_usage)?;
    if !hosts.contains_rules(&requested_hosts) {
        return Err(build_escape_error(&format!(
            "--allow-net {}",
            requested.allowed_hosts.join(" ")
        )));
    }
    Ok(())
}

/// Rejects the directory, the repository or the output file of `request`, if a sandboxed caller lacks that access.
pub fn check_nested_request(inputs: RunInputs, request: &Request) -> Result<()> {
    let Some(caller) = find_sandboxed_caller(inputs.context) else { return Ok(()) };
    for path in request.output.iter().flat_map(OutputFile::iter_paths) {
        if path != Path::new("/dev/null") && !is_writable_outside_git(caller.policy, path) {
            return Err(build_path_error(path));
        }
    }
    if inputs.defaults.previous.is_some() {
        return Ok(());
    }

    let directory = &inputs.defaults.record.cwd;
    let is_granted = match &request.worktree {
        Some(_) => caller.policy.is_readable(directory),
        None => is_writable_outside_git(caller.policy, directory),
    };
    if !is_granted {
        return Err(build_path_error(directory));
    }

    let extra_directories = request.sandbox.iter().flat_map(|sandbox| &sandbox.writable_paths);
    let mut added_directories =
        extra_directories.filter(|path| !caller.sandbox.writable_paths.contains(path));
    if let Some(path) = added_directories.find(|path| !is_writable_outside_git(caller.policy, path))
    {
        return Err(build_path_error(path));
    }
    Ok(())
}

/// Rejects a worktree of any repository but that of a sandboxed caller. sa copies the config of `repository_path`,
/// and writes refs to it.
pub fn check_nested_repository(context: &LaunchContext, repository_path: &Path) -> Result<()> {
    let Some(caller) = find_sandboxed_caller(context) else { return Ok(()) };
    let own_repository_path = match &caller.run.request.worktree {
        Some(worktree) => worktree.repository.clone(),
        None => {
            let checkout =
                SourceCheckout::find_checkout(&context.store, &caller.run.run.read_record()?.cwd)?;
            checkout.repository.get_path().to_owned()
        }
    };
    if repository_path != own_repository_path {
        return Err(build_escape_error(&format!("a worktree of {}", repository_path.display())));
    }
    Ok(())
}

fn is_writable(policy: &SandboxPolicy, path: &Path) -> bool {
    policy.is_writable(path) || path.canonicalize().is_ok_and(|target| policy.is_writable(&target))
}

fn is_writable_outside_git(policy: &SandboxPolicy, canonical_path: &Path) -> bool {
    policy.is_writable(canonical_path) && !canonical_path.iter().any(|name| name == ".git")
}

fn build_path_error(path: &Path) -> Error {
    AuthorizationError::OutsideSandbox { path: path.to_owned() }.into()
}

fn build_escape_error(operation: &str) -> Error {
    AuthorizationError::LeavesSandbox { operation: operation.to_owned() }.into()
}
