//! The `main` function that all tools share.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::args::{convert_clap_error, replace_hidden_suggestion};
use crate::diagnostic::{DiagnosticFormat, report_error, set_diagnostic_format};
use crate::error::Result;
use crate::exit::Exit;

/// Parses the command line, calls `run_tool`, reports its error if it fails, and returns the exit code.
pub fn run_main<A: clap::Parser>(run_tool: impl FnOnce(A) -> Result<Exit>) -> ExitCode {
    run_main_with(std::env::args_os().collect(), run_tool)
}

/// Like [`run_main`], with `arguments` as the command line.
pub fn run_main_with<A: clap::Parser>(
    arguments: Vec<OsString>,
    run_tool: impl FnOnce(A) -> Result<Exit>,
) -> ExitCode {
    sa_os::signal::initialize_signals();
    match parse_command_line(arguments).and_then(run_tool) {
        Ok(exit) => exit.into(),
        Err(error) => {
            if !error.is_closed_stdout() {
                report_error(&error);
            }
            error.get_exit().into()
        }
    }
}

fn parse_command_line<A: clap::Parser>(mut arguments: Vec<OsString>) -> Result<A> {
    let command = A::command().args_override_self(true);
    let tool_name = command.get_name().to_owned();

    if let Some(format) = arguments.get(1).and_then(|flag| DiagnosticFormat::from_flag(flag)) {
        arguments.remove(1);
        set_diagnostic_format(format);
    } else {
        set_diagnostic_format(DiagnosticFormat::Text { tool_name: tool_name.clone() });
    }

    if let Some(result) = sa_sandbox_core::forward_tool(&tool_name) {
        sa_sandbox_core::exit_with_status(result?);
    }

    let matches = command.try_get_matches_from(arguments);
    match matches.and_then(|mut matches| A::from_arg_matches_mut(&mut matches)) {
        Ok(args) => Ok(args),
        // clap returns `--help` and `--version` as errors that print to stdout.
        Err(error) if !error.use_stderr() => error.exit(),
        Err(mut error) => {
            replace_hidden_suggestion(&mut error, &A::command());
            Err(convert_clap_error(error).with_hint(format!("see {tool_name} --help")))
        }
    }
}
