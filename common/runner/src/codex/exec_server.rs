//! Starts `codex exec-server` in the sandbox. The app server stays outside with the login, and sends it every
//! command, patch and file read.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader, Read, Seek};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use sa_os::environment::CODEX_HOME;
use sa_os::summary::summarize_output;
use sa_os::{poll, random};
use sa_sandbox_core::RemoteProcess;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::command::create_agent_command;
use crate::tool_server::{ToolServer, ToolServerContext, ToolServerError};

const ENVIRONMENT_ID: &str = "sa-sandbox";
const URL_PREFIX: &str = "ws://127.0.0.1:";
const STARTUP_TIMEOUT: Duration = Duration::from_mins(1);
const TOKEN_BYTES: usize = 32;

/// The parameters of `environment/add`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentParams {
    environment_id: &'static str,
    exec_server_url: String,
    auth_bearer_token: String,
}

impl EnvironmentParams {
    pub fn from_server(server: &ToolServer) -> Self {
        Self {
            environment_id: ENVIRONMENT_ID,
            exec_server_url: server.url.clone(),
            auth_bearer_token: server.token.clone(),
        }
    }
}

/// The parameter of a thread or a turn that selects the exec server instead of this host.
#[derive(Clone, Serialize)]
pub struct EnvironmentSelection {
    environments: [SelectedEnvironment; 1],
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct SelectedEnvironment {
    environment_id: &'static str,
    cwd: String,
}

impl EnvironmentSelection {
    pub fn new(working_directory: String) -> Self {
        Self {
            environments: [SelectedEnvironment {
                environment_id: ENVIRONMENT_ID,
                cwd: working_directory,
            }],
        }
    }
}

pub fn start_exec_server(context: &ToolServerContext) -> Result<ToolServer, ToolServerError> {
    // The published port is open to the other users of this host.
    let mut token_bytes = [0; TOKEN_BYTES];
    random::fill_random(&mut token_bytes)?;
    let token = format_hex(&token_bytes);

    let directory = context.sandbox.get_directory();
    let codex_home = directory.get_cache_directory().join("codex");
    fs::create_dir_all(&codex_home)?;

    let mut command = create_agent_command(&context.agent.program);
    command.add_args(["exec-server", "--listen", &format!("{URL_PREFIX}0")]);
    command.add_args(["--ws-auth", "capability-token", "--ws-token-sha256"]);
    command.add_arg(format_hex(&Sha256::digest(&token)));
    (context.configure_command)(&mut command);
    // In the working directory, it would count as a background process of the agent.
    command.set_directory("/").set_variable(CODEX_HOME, codex_home);

    let stdin = File::open("/dev/null")?;
    let (stdout, stdout_writer) = io::pipe()?;
    let stderr = tempfile::tempfile()?;
    let streams = [stdin.as_fd(), stdout_writer.as_fd(), stderr.as_fd()];
    let process = RemoteProcess::spawn_sandboxed(directory, &command, streams)?;
    drop(stdout_writer);

    let Some(inner_port) = read_port(&stdout) else {
        return Err(ToolServerError::NotListening { summary: summarize_stderr(stderr)? });
    };
    let url = format!("{URL_PREFIX}{}", context.sandbox.publish_port(inner_port)?);
    Ok(ToolServer { url, token, _process: process, _stdout: stdout })
}

/// Returns the port of the URL that the server prints first.
fn read_port(stdout: &PipeReader) -> Option<u16> {
    let deadline = Instant::now() + STARTUP_TIMEOUT;
    while !poll::is_readable(stdout) {
        if Instant::now() >= deadline {
            return None;
        }
        poll::wait_for_input(&[stdout.as_fd()], Some(deadline)).ok()?;
    }
    let line = BufReader::new(stdout).lines().next()?.ok()?;
    line.strip_prefix(URL_PREFIX)?.parse().ok()
}

fn summarize_stderr(mut stderr: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    stderr.rewind()?;
    stderr.read_to_end(&mut bytes)?;
    Ok(summarize_output(&String::from_utf8_lossy_owned(bytes)))
}

fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
