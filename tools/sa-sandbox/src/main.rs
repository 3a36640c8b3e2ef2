//! sa-sandbox: the processes of a sandbox, and the client that starts a command in one.

mod args;

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use sa_cli::{Exit, Result, print_diagnostic};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_sandbox_core::{
    ControlDirectory, RemoteProcess, exit_with_status, run_executor, run_server,
};

use crate::args::{Args, ProcessRole};

fn main() -> ExitCode {
    let arguments = translate_shell_call(std::env::args_os().collect());
    sa_cli::run_main_with(arguments, run_role)
}

/// An agent CLI calls this program as its shell, through the symlink `DIR/bash`.
fn translate_shell_call(arguments: Vec<OsString>) -> Vec<OsString> {
    let Some((program, shell_arguments)) = arguments.split_first() else { return arguments };
    let Some(control_path) = Path::new(program).parent() else { return arguments };
    if ControlDirectory::new(control_path.to_owned()).get_shell_path() != *program {
        return arguments;
    }

    let mut translated = vec![program.clone(), "run".into(), control_path.into(), "bash".into()];
    // A login shell would reset `PATH`, and cannot read the user's profile.
    translated.extend(shell_arguments.iter().filter(|argument| *argument != "-l").cloned());
    translated
}

fn run_role(args: Args) -> Result<Exit> {
    match args.role {
        ProcessRole::Server => run_server(&args.control_path)?,
        ProcessRole::Executor => run_executor(&args.control_path)?,
        ProcessRole::Run => run_command(&ControlDirectory::new(args.control_path), &args.argv)?,
    }
    Ok(Exit::Success)
}

fn run_command(directory: &ControlDirectory, argv: &[OsString]) -> Result<!> {
    let mut command = CommandSpec::new(&argv[0], EnvironmentPolicy::Inherit);
    command.add_args(&argv[1..]);

    let stdin = io::stdin();
    let stdout = io::stdout();
    let stderr = io::stderr();
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    let process = RemoteProcess::spawn_sandboxed(directory, &command, streams)?;
    let status = process.wait_forwarding_signals()?;

    if let Some(denials) = process.format_denials() {
        print_diagnostic(denials);
    }
    exit_with_status(status)
}
