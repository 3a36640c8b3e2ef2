//! Checks Codex's credentials, and the warnings that it sends at startup.

use std::path::Path;
use std::time::Instant;

use sa_config::{Config, RunnerName};
use sa_model::json::parse_line;
use sa_os::Signal;
use sa_os::child::{ChildInput, PipedChild};
use sa_os::environment::{self, CODEX_API_KEY};

use crate::check::{CheckError, CheckResult, InstallationCheck};
use crate::codex::config::CodexConfig;
use crate::codex::handshake::Handshake;
use crate::codex::input::{self, ClientRequest};
use crate::codex::notification::{ConfigWarning, Notification};
use crate::codex::output::{ServerMessage, ThreadId};
use crate::command::create_agent_command;
use crate::outbox::Outbox;
use crate::probe::{NEUTRAL_DIRECTORY, PROBE_TIMEOUT, run_probe};

/// Returns the source of the credentials.
pub fn check_login(program: &Path) -> CheckResult {
    if let Some(result) = check_custom_provider(CodexConfig::read_file()) {
        return result;
    }
    if environment::get_text(CODEX_API_KEY).is_some() {
        return Ok(CODEX_API_KEY.into());
    }

    let output = run_probe(program, &["login", "status"])?;
    if output.has_succeeded {
        // The output is not shown, because it contains part of the key.
        return Ok("logged in".into());
    }
    if output.stderr.contains("Not logged in") {
        return Err(CheckError::NotLoggedIn { hint: "run `codex login`, or set CODEX_API_KEY" });
    }
    Err(output.into_error())
}

/// Checks the provider that `config` selects. Returns `None` if that provider uses the OpenAI login.
fn check_custom_provider(mut config: CodexConfig) -> Option<CheckResult> {
    let name = match config.get_custom_provider() {
        Some(name) => name.to_owned(),
        None if config.openai_base_url.is_some() => {
            return Some(Ok("the server in openai_base_url".into()));
        }
        None => return None,
    };

    let provider = config.model_providers.remove(&name).unwrap_or_default();
    if provider.requires_openai_auth {
        return None;
    }
    if let Some(variable) = provider.env_key
        && environment::get_text(&variable).is_none()
    {
        return Some(Err(CheckError::ProviderKeyMissing { provider: name, variable }));
    }
    Some(Ok(format!("provider {name}")))
}

/// Returns a failed check for each warning. A program that does not start has none, and fails another check.
pub fn check_config_warnings(program: &Path, config: &Config) -> Vec<InstallationCheck> {
    let mut checks = Vec::new();
    for warning in read_config_warnings(program) {
        // sa's sandbox replaces that of Codex.
        if warning.is_sandbox_failure() && config.sandbox.enabled && sa_sandbox_core::is_supported()
        {
            continue;
        }
        let runner = RunnerName::Codex;
        let result = Err(CheckError::ConfigWarning { runner, warning: warning.format_text() });
        checks.push(if warning.is_sandbox_failure() {
            InstallationCheck::new_required("sandbox", result)
        } else {
            InstallationCheck::new_optional("settings", result)
        });
    }
    checks
}

/// The app server sends its warnings after `initialize`, so they precede the response to the next request.
fn read_config_warnings(program: &Path) -> Vec<ConfigWarning> {
    let mut warnings = Vec::new();
    let mut command = create_agent_command(program);
    command.add_arg("app-server").set_directory(NEUTRAL_DIRECTORY);
    let Ok(mut child) = PipedChild::spawn_command(&command, &mut ChildInput::Interactive) else {
        return warnings;
    };

    let mut outbox = Outbox::default();
    input::send_request(&Handshake::build_initialize_request(), &mut outbox);
    let deadline = Instant::now() + PROBE_TIMEOUT;
    let mut response_count = 0;
    while response_count < 2 && !child.has_exited() && Instant::now() < deadline {
        child.send_input(&outbox.take_stdin_bytes());
        if child.poll_standalone(Some(deadline)).is_err() {
            break;
        }

        while let Some(newline_offset) = memchr::memchr(b'\n', &child.stdout) {
            let line: Vec<u8> = child.stdout.drain(..=newline_offset).collect();
            let Some(message) = parse_line::<ServerMessage>(&line) else { continue };
            let Some(method) = message.method else {
                response_count += 1;
                input::send_initialized_notification(&mut outbox);
                let request = ClientRequest::ReadConfig { cwd: NEUTRAL_DIRECTORY.into() };
                input::send_request(&request, &mut outbox);
                continue;
            };
            if let Some(Notification::ConfigWarning(warning)) =
                Notification::from_message(&method, message.params, &ThreadId::default())
            {
                warnings.push(warning);
            }
        }
    }
    child.send_signal(Signal::TERM);
    warnings
}
