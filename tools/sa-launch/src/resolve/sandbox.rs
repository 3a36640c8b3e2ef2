//! Resolves whether a run has a sandbox, and what the options and the config add to it.

use std::io;
use std::path::{Path, PathBuf};

use sa_cli::launch::options::LaunchOptions;
use sa_cli::sandbox::read_sandbox_config;
use sa_cli::{Error, Result};
use sa_config::AgentRunner;
use sa_os::environment;
use sa_os::installation::find_tool;
use sa_runner::registry::get_runner;
use sa_sandbox_core::{HostRules, SandboxError, SandboxPolicy, VariableFilter, is_supported};
use sa_store::{Request, RunKind, SandboxRequest, Work};

use crate::resolve::directory::resolve_directory;
use crate::resolve::inputs::RunInputs;
use crate::resolve::sandbox_nesting::inherit_sandbox;

/// The directories in the home, as prefixes of its name, where a program keeps its login and its state.
const STATE_DIRECTORY_PREFIXES: [&str; 5] =
    [".", ".cache/", ".config/", ".local/share/", ".local/state/"];

#[derive(Debug, thiserror::Error)]
enum SandboxOptionError {
    #[error("--{name} does not apply to --exec without --sandbox; add that, or remove --{name}")]
    RequiresSandbox { name: &'static str },
    #[error("cannot use --allow-read {}: {source}", path.display())]
    InvalidPath { path: PathBuf, source: io::Error },
}

/// Returns `None` if the run has no sandbox.
pub fn resolve_sandbox(inputs: RunInputs) -> Result<Option<SandboxRequest>> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let additions = read_options(options)?;
    if context.caller.get_policy().is_some() {
        return inherit_sandbox(inputs, additions).map(Some);
    }
    if !options.sandbox && (options.no_sandbox || !is_enabled_by_default(inputs)) {
        if inputs.get_kind() == RunKind::Command && !options.no_sandbox {
            reject_unused_options(options)?;
        }
        return Ok(None);
    }

    let mut sandbox = match &defaults.sandbox {
        Some(previous_sandbox) => previous_sandbox.clone(),
        None => build_default_sandbox(inputs)?,
    };
    extend_unique(&mut sandbox.readable_paths, additions.readable_paths);
    extend_unique(&mut sandbox.writable_paths, additions.writable_paths);
    extend_unique(&mut sandbox.allowed_variables, additions.allowed_variables);
    extend_unique(&mut sandbox.allowed_hosts, additions.allowed_hosts);
    Ok(Some(sandbox))
}

fn is_enabled_by_default(inputs: RunInputs) -> bool {
    let RunInputs { context, defaults, .. } = inputs;
    if defaults.previous.is_some() {
        return defaults.sandbox.is_some();
    }
    // `--no-sandbox` also applies to what the agent delegates.
    let has_unsandboxed_parent = context.find_calling_agent().is_some_and(|agent| {
        context
            .store
            .get_run(agent.id)
            .read_request()
            .is_ok_and(|request| request.sandbox.is_none())
    });
    let is_covered = match inputs.get_kind() {
        RunKind::Agent | RunKind::External => true,
        // A model wrote the command.
        RunKind::Command => context.invocation.is_delegated,
        RunKind::Workflow => false,
    };
    is_covered && context.config.sandbox.enabled && !has_unsandboxed_parent
}

fn read_options(options: &LaunchOptions) -> Result<SandboxRequest> {
    let mut sandbox = SandboxRequest {
        allowed_variables: options.allow_env.clone(),
        allowed_hosts: options.allow_net.clone(),
        ..SandboxRequest::default()
    };
    for path in &options.allow_read {
        let result = resolve_readable_path(path);
        let build_error = |source| SandboxOptionError::InvalidPath { path: path.clone(), source };
        sandbox.readable_paths.push(result.map_err(build_error).map_err(Error::new_usage)?);
    }
    for directory in &options.add_dir {
        sandbox.writable_paths.push(resolve_directory(Some(directory))?);
    }
    validate_patterns(&sandbox)?;
    Ok(sandbox)
}

fn resolve_readable_path(path: &Path) -> io::Result<PathBuf> {
    let canonical_path = path.canonicalize()?;
    if canonical_path.to_str().is_none() {
        return Err(io::Error::other("the path is not UTF-8"));
    }
    Ok(canonical_path)
}

fn validate_patterns(sandbox: &SandboxRequest) -> Result<()> {
    if sandbox.allowed_hosts.is_empty() && sandbox.allowed_variables.is_empty() {
        return Ok(());
    }
    HostRules::from_patterns(&sandbox.allowed_hosts).map_err(Error::new_usage)?;
    let policy = SandboxPolicy {
        allowed_variables: sandbox.allowed_variables.clone(),
        ..SandboxPolicy::default()
    };
    VariableFilter::from_policy(&policy).map_err(Error::new_usage)?;
    Ok(())
}

fn reject_unused_options(options: &LaunchOptions) -> Result<()> {
    let value_counts = [
        ("add-dir", options.add_dir.len()),
        ("allow-read", options.allow_read.len()),
        ("allow-env", options.allow_env.len()),
        ("allow-net", options.allow_net.len()),
    ];
    match value_counts.into_iter().find(|&(_, value_count)| value_count > 0) {
        Some((name, _)) => Err(Error::new_usage(SandboxOptionError::RequiresSandbox { name })),
        None => Ok(()),
    }
}

fn build_default_sandbox(inputs: RunInputs) -> Result<SandboxRequest> {
    let mut sandbox = read_sandbox_config(&inputs.context.config);
    validate_patterns(&sandbox).map_err(|error| error.with_context("[sandbox] in config.toml"))?;

    // The whole program runs inside, and sa knows neither its server nor its key.
    if let Some(AgentRunner::ExternalCli { command, .. }) = &inputs.defaults.definition.runner
        && inputs.get_kind() == RunKind::External
    {
        sandbox.allowed_hosts = vec!["*".to_owned()];
        sandbox.allowed_variables = vec!["*".to_owned()];
        sandbox.writable_paths = list_state_directories(command);
    }
    Ok(sandbox)
}

fn list_state_directories(command: &str) -> Vec<PathBuf> {
    let Some(home) = environment::get_home_directory() else { return Vec::new() };
    let name = command.rsplit('/').next().unwrap_or(command);
    let paths = STATE_DIRECTORY_PREFIXES.map(|prefix| home.join(format!("{prefix}{name}")));
    paths.iter().filter_map(|path| resolve_readable_path(path).ok()).collect()
}

fn extend_unique<T: PartialEq>(items: &mut Vec<T>, added_items: Vec<T>) {
    for item in added_items {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}

/// Rejects a run that needs a sandbox for its commands, if this host cannot start one.
pub fn check_sandbox_support(kind: RunKind, request: &Request) -> Result<()> {
    if request.get_work_sandbox().is_none() || kind == RunKind::Workflow {
        return Ok(());
    }
    let granted_tools = request.grant.get_explicit_tools();
    let (needs_sandbox, uses_sandbox) = match &request.work {
        Work::Agent(agent) => {
            let runner = get_runner(agent.runner.parse().map_err(Error::new_internal)?);
            // The gate of an agent that cannot write runs only the user's code.
            let needs_sandbox =
                granted_tools.has_shell() || (request.gate.is_some() && granted_tools.can_write());
            (needs_sandbox, request.gate.is_some() || runner.runs_commands(granted_tools))
        }
        Work::Command { .. } | Work::Job { .. } => (true, true),
    };
    if needs_sandbox && !is_supported() {
        return Err(SandboxError::Unsupported.into());
    }
    if uses_sandbox {
        find_tool("sa-sandbox")?;
    }
    Ok(())
}
