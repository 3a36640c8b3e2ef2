//! `sa-agents doctor`: checks config.toml, the agent files and the installation of each runner.

use std::fmt::Display;
use std::path::Path;

use sa_cli::output::Stdout;
use sa_cli::terminal::to_single_line;
use sa_cli::{Error, Exit, Result, print_diagnostic};
use sa_config::{AgentCatalog, Config, ConfigError, RunnerName, read_runner_variable};
use sa_os::parallel::map_on_threads;
use sa_prices::{PRICE_TABLE_DATE, PRICE_TABLE_VERSION};
use sa_runner::doctor::check_installation;
use sa_runner::version_check::detect_default_runner;
use sa_sandbox_core::{Guarantee, Sandbox, SandboxPolicy};
use serde::Serialize;
use strum::VariantArray;

use crate::args::DoctorArgs;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum FindingStatus {
    Ok,
    /// A feature will not work, but agents can run.
    Warning,
    /// A requirement is not met.
    Missing,
}

#[derive(Serialize)]
struct Finding {
    /// The name of a runner, `config`, `agents` or `sandbox`.
    subject: &'static str,
    check: &'static str,
    status: FindingStatus,
    /// What was found, or the error with its hint.
    detail: String,
}

impl Finding {
    fn new(
        subject: &'static str,
        check: &'static str,
        status: FindingStatus,
        detail: impl Display,
    ) -> Self {
        Self { subject, check, status, detail: detail.to_string() }
    }
}

pub fn run_checks(args: &DoctorArgs, working_directory: &Path) -> Result<Exit> {
    let config_result = Config::load_file();
    // With an invalid file, the other checks still run, on the default settings.
    let config = config_result.as_ref().cloned().unwrap_or_default();
    let default_runner = read_runner_variable()
        .map_err(Error::new_usage)?
        .or(config.runner)
        .unwrap_or_else(|| detect_default_runner(&config, None).name);

    let mut findings = vec![check_config_file(config_result.as_ref().err())];
    findings.push(describe_prices());
    findings.extend(check_launchers(&config));
    findings.extend(check_agent_files(working_directory));
    findings.extend(check_sandbox(&config));
    // Each runner's checks wait for child processes, so they run concurrently.
    let runners = RunnerName::VARIANTS;
    for runner_findings in
        map_on_threads(runners.len(), runners, |&runner| check_runner(runner, &config))
    {
        findings.extend(runner_findings);
    }

    let print_result =
        if args.json { print_json(&findings) } else { print_text(&findings, default_runner) };

    // These two precede `print_result`, because a closed stdout would exit with status 0.
    config_result.map_err(Error::new_usage)?;
    require_ready_runner(default_runner, &findings)?;
    print_result?;

    print_diagnostic(format!("the default runner, {default_runner}, is ready"));
    Ok(Exit::Success)
}

fn check_config_file(error: Option<&ConfigError>) -> Finding {
    if let Some(error) = error {
        return Finding::new("config", "file", FindingStatus::Missing, error);
    }
    let detail = match Config::get_path() {
        Some(path) if path.exists() => path.display().to_string(),
        _ => "none, so the defaults apply".to_owned(),
    };
    Finding::new("config", "file", FindingStatus::Ok, detail)
}

fn describe_prices() -> Finding {
    let detail = format!("built in, as of {PRICE_TABLE_DATE} (genai-prices {PRICE_TABLE_VERSION})");
    Finding::new("config", "prices", FindingStatus::Ok, detail)
}

fn check_launchers(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, launcher) in &config.launchers {
        if let Some(program) = launcher.command.first()
            && which::which(program).is_err()
        {
            let detail =
                format!("{program} is not on PATH; install it, or correct launchers.{name}");
            findings.push(Finding::new("config", "launcher", FindingStatus::Warning, detail));
        }
    }
    findings
}

fn check_agent_files(working_directory: &Path) -> Vec<Finding> {
    let entries = match AgentCatalog::scan_directories(working_directory) {
        Ok(catalog) => catalog.load_entries(),
        Err(error) => return vec![Finding::new("agents", "files", FindingStatus::Warning, error)],
    };
    let invalid_count = entries.iter().filter(|entry| entry.definition.is_err()).count();
    let untrusted_count = entries.iter().filter(|entry| entry.missing_trust.is_some()).count();
    let usable_count = entries.len() - invalid_count - untrusted_count;

    let mut findings = vec![Finding::new("agents", "usable", FindingStatus::Ok, usable_count)];
    if invalid_count > 0 {
        let detail = format!("{invalid_count}; see `sa-agents check`");
        findings.push(Finding::new("agents", "invalid", FindingStatus::Warning, detail));
    }
    if untrusted_count > 0 {
        let detail = format!("{untrusted_count}; see `sa-agents trust --dry-run`");
        findings.push(Finding::new("agents", "untrusted", FindingStatus::Warning, detail));
    }
    findings
}

/// Starts a sandbox, because only that shows what this host permits.
fn check_sandbox(config: &Config) -> Vec<Finding> {
    let build_warning =
        |check, detail: &str| Finding::new("sandbox", check, FindingStatus::Warning, detail);
    if !config.sandbox.enabled {
        return vec![build_warning(
            "enforced",
            "nothing, because sandbox.enabled is false in the config",
        )];
    }
    let guarantees = match Sandbox::start_server(SandboxPolicy::default(), |_| ()) {
        Ok(sandbox) => sandbox.get_guarantees().to_vec(),
        Err(error) => return vec![build_warning("enforced", &format!("nothing: {error}"))],
    };

    let has_namespaces = guarantees.contains(&Guarantee::Metadata);
    let mut names = Vec::new();
    for guarantee in &guarantees {
        if has_namespaces || *guarantee != Guarantee::Git {
            names.push(guarantee.to_string());
        }
    }
    let mut findings =
        vec![Finding::new("sandbox", "enforced", FindingStatus::Ok, names.join(", "))];
    if !has_namespaces {
        let detail =
            "metadata, loopback and git need user namespaces; --worktree protects git without them";
        findings.push(build_warning("lacks", detail));
    }
    if !guarantees.contains(&Guarantee::Signals) {
        findings.push(build_warning("lacks", "signals needs Linux 6.12"));
    }
    findings
}

fn check_runner(runner: RunnerName, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in check_installation(runner, config) {
        let status = match check.result {
            Ok(_) => FindingStatus::Ok,
            Err(_) if check.is_required => FindingStatus::Missing,
            Err(_) => FindingStatus::Warning,
        };
        let detail = check.result.unwrap_or_else(|error| error.to_string());
        findings.push(Finding::new(runner.as_str(), check.name, status, detail));
    }
    findings
}

fn require_ready_runner(default_runner: RunnerName, findings: &[Finding]) -> Result<()> {
    let mut failed_checks = Vec::new();
    for finding in findings {
        if finding.subject == default_runner.as_str() && finding.status == FindingStatus::Missing {
            failed_checks.push(finding.check);
        }
    }

    if failed_checks.is_empty() {
        return Ok(());
    }
    let message =
        format!("the default runner, {default_runner}, lacks: {}", failed_checks.join(", "));
    Err(Error::new_failure(message))
}

fn print_json(findings: &[Finding]) -> Result<()> {
    let mut stdout = Stdout::new();
    for finding in findings {
        stdout.write_json_line(finding)?;
    }
    Ok(())
}

fn print_text(findings: &[Finding], default_runner: RunnerName) -> Result<()> {
    let mut stdout = Stdout::new();
    for group in findings.chunk_by(|left, right| left.subject == right.subject) {
        let subject = group[0].subject;
        let suffix = if subject == default_runner.as_str() { " (the default runner)" } else { "" };
        writeln!(stdout, "{subject}{suffix}")?;

        for Finding { check, status, detail, .. } in group {
            writeln!(stdout, "  {status:7}  {check:9}  {}", to_single_line(detail))?;
        }
    }
    Ok(())
}
