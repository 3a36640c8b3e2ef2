//! Checks pi's credentials, the programs that its tools run, and the configured extensions.

use std::path::{Path, PathBuf};

use sa_config::directories::get_pi_agent_directory;
use sa_config::{Config, RunnerName};

use crate::check::{CheckError, CheckResult, InstallationCheck};
use crate::pi::command::is_loadable_extension;
use crate::probe::run_probe;

/// A program that one of pi's tools runs.
struct HelperProgram {
    name: &'static str,
    /// The program's name in some distributions.
    alias: Option<&'static str>,
    tool: &'static str,
    package: &'static str,
}

const HELPER_PROGRAMS: [HelperProgram; 2] = [
    HelperProgram { name: "rg", alias: None, tool: "grep", package: "ripgrep" },
    HelperProgram {
        name: "fd",
        alias: Some("fdfind"),
        tool: "find",
        package: "fd (fd-find on Debian)",
    },
];

/// Returns the providers that pi has credentials for.
pub fn check_login(program: &Path, config: &Config) -> CheckResult {
    // An extension can add a provider, so the probe loads exactly the extensions that a run would.
    let mut args = vec!["--offline", "--no-approve", "--no-extensions", "--list-models"];
    for path in &config.pi_extensions {
        if is_loadable_extension(path)
            && let Some(path) = path.to_str()
        {
            args.extend(["--extension", path]);
        }
    }
    let output = run_probe(program, &args)?;
    if !output.has_succeeded {
        return Err(output.into_error());
    }

    let rows = output.stdout.lines().skip_while(|line| !line.starts_with("provider ")).skip(1);
    let mut providers: Vec<&str> = rows.filter_map(|row| row.split_whitespace().next()).collect();
    providers.dedup();
    if providers.is_empty() {
        let hint = "run `pi` and type /login, or set a key such as ANTHROPIC_API_KEY";
        return Err(CheckError::NotLoggedIn { hint });
    }
    Ok(providers.join(", "))
}

pub fn check_dependencies(config: &Config) -> Vec<InstallationCheck> {
    let mut checks = Vec::new();
    for helper in &HELPER_PROGRAMS {
        checks.push(InstallationCheck::new_optional(helper.name, find_helper(helper)));
    }
    for path in &config.pi_extensions {
        if !is_loadable_extension(path) {
            let error = CheckError::ExtensionMissing { path: path.clone() };
            checks.push(InstallationCheck::new_required("extension", Err(error)));
        }
    }
    checks
}

/// Searches in the same order as pi: its own `bin` directory, then `PATH`.
fn find_helper(helper: &HelperProgram) -> CheckResult {
    let candidates = [
        get_pi_agent_directory().map(|directory| directory.join("bin").join(helper.name)),
        Some(PathBuf::from(helper.name)),
        helper.alias.map(PathBuf::from),
    ];
    for candidate in candidates.into_iter().flatten() {
        if let Ok(path) = which::which(candidate) {
            return Ok(path.display().to_string());
        }
    }
    Err(CheckError::HelperMissing {
        runner: RunnerName::Pi,
        tool: helper.tool,
        program: helper.name,
        package: helper.package,
    })
}
