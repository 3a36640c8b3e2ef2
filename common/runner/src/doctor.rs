//! Checks the installation of a runner for `sa-agents doctor`, without calling a model.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sa_config::{Config, RunnerName};

use crate::base_url::BaseUrl;
use crate::check::{CheckError, CheckResult, InstallationCheck};
use crate::command::create_command_beside;
use crate::probe::run_probe_command;
use crate::registry::get_runner;
use crate::runner::Runner;
use crate::version_check::check_version;

const NODE_SHEBANG: &[u8] = b"#!/usr/bin/env node";

/// Checks the program, the interpreter, the version, the credentials, the server and the dependencies of the runner `name`. It starts the
/// CLI and blocks until that exits. A check is omitted if one that it depends on has failed.
pub fn check_installation(name: RunnerName, config: &Config) -> Vec<InstallationCheck> {
    let runner = get_runner(name);
    let program = match config.find_runner_program(name) {
        Ok(program) => program,
        Err(error) => return vec![InstallationCheck::new_required("program", Err(error.into()))],
    };

    let mut checks =
        vec![InstallationCheck::new_required("program", Ok(program.display().to_string()))];
    if is_node_script(&program) {
        checks.push(InstallationCheck::new_required("node", check_node(runner, &program)));
    }
    if !has_failed_requirement(&checks) {
        checks.extend(check_version(runner, &program));
    }
    if !has_failed_requirement(&checks) {
        checks.push(runner.check_credentials(&program, config));
    }
    if !has_failed_requirement(&checks)
        && let Some(result) = check_server(runner, config)
    {
        checks.push(InstallationCheck::new_required("server", result));
    }
    checks.extend(runner.check_dependencies(&program, config));
    checks
}

fn has_failed_requirement(checks: &[InstallationCheck]) -> bool {
    checks.iter().any(|check| check.is_required && check.result.is_err())
}

/// Returns `None` if the server of the default model is unknown, or cannot be checked.
fn check_server(runner: &dyn Runner, config: &Config) -> Option<CheckResult> {
    match runner.find_base_url(config, None) {
        BaseUrl::Default => BaseUrl::Custom(runner.find_default_url()?).check_connection(),
        base_url => base_url.check_connection(),
    }
}

/// Returns whether `program` is a script for the `node` on `PATH`.
fn is_node_script(program: &Path) -> bool {
    let Ok(mut file) = File::open(program) else { return false };
    let mut prefix = [0; NODE_SHEBANG.len()];
    file.read_exact(&mut prefix).is_ok() && prefix == NODE_SHEBANG
}

/// Checks the `node` that a run of `program` would use.
fn check_node(runner: &dyn Runner, program: &Path) -> CheckResult {
    let node = Path::new("node");
    let Ok(output) = run_probe_command(node, create_command_beside(node, program), &["--version"])
    else {
        return Err(CheckError::NodeMissing { runner: runner.get_name() });
    };

    let version = output.stdout.trim().to_owned();
    if output.has_succeeded && parse_major_version(&version) >= runner.get_min_node_version() {
        Ok(version)
    } else {
        Err(CheckError::NodeUnsupported { version })
    }
}

/// Returns 26 for `v26.1.0`, and 0 if `version` is not a version.
fn parse_major_version(version: &str) -> u32 {
    let major = version.trim_start_matches('v').split('.').next().unwrap_or_default();
    major.parse().unwrap_or(0)
}
