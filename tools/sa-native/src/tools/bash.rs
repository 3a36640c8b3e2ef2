//! The `bash` tool, which runs a command in a new process group with a timeout and bounded output.

use std::io;
use std::os::fd::AsFd;
use std::thread;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::control::Controller;
use crate::tools::error::ToolError;
use crate::tools::output_buffer::OutputBuffer;
use crate::tools::shell::{Shell, ShellExit};

const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;
const MAX_TIMEOUT_SECONDS: f64 = 24.0 * 3600.0;

#[derive(Deserialize, JsonSchema)]
#[schemars(description = "Run a command in a new bash in the working directory, with no terminal \
    or input. Gives stdout and stderr together.")]
pub struct BashArguments {
    command: String,
    #[schemars(
        description = format!("Seconds until it is killed (default {DEFAULT_TIMEOUT_SECONDS})")
    )]
    timeout: Option<f64>,
}

pub fn run_command(
    arguments: BashArguments,
    max_output_bytes: usize,
    shell: &Shell,
    controller: &mut Controller,
) -> Result<String, ToolError> {
    let timeout_seconds = match arguments.timeout {
        Some(seconds) if seconds > 0.0 => seconds.min(MAX_TIMEOUT_SECONDS),
        _ => DEFAULT_TIMEOUT_SECONDS,
    };
    let deadline = Instant::now() + Duration::from_secs_f64(timeout_seconds);

    let (mut pipe, writer) = io::pipe().map_err(ToolError::RunCommand)?;
    let process = shell.spawn_script(&arguments.command, writer).map_err(ToolError::RunCommand)?;

    // The call ends when the shell exits, not at end of file: a background job may keep `pipe` open.
    let mut output = OutputBuffer::new(max_output_bytes);
    let mut is_pipe_open = true;
    let shell_exit = loop {
        let descriptors = [process.as_fd(), pipe.as_fd()];
        let open_descriptors = if is_pipe_open { &descriptors[..] } else { &descriptors[..1] };
        match controller.wait_for_input(open_descriptors, Some(deadline))? {
            None => break None,
            Some(0) => break Some(process.wait_for_exit().map_err(ToolError::RunCommand)?),
            Some(_) => {
                let byte_count =
                    output.read_available_bytes(&mut pipe).map_err(ToolError::RunCommand)?;
                is_pipe_open = byte_count > 0;
            }
        }
    };

    if is_pipe_open {
        output.read_available_bytes(&mut pipe).map_err(ToolError::RunCommand)?;
        // Without a reader, a background job would receive SIGPIPE at its next write.
        let _ = thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()));
    }

    let mut output = output.into_text();
    let Some(ShellExit { status, denials }) = shell_exit else {
        return Err(ToolError::CommandTimedOut { output, timeout_seconds });
    };
    if let Some(denials) = denials {
        output += &format!("\n[{denials}]");
    }
    if status.success() { Ok(output) } else { Err(ToolError::CommandFailed { output, status }) }
}
