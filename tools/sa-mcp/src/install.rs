//! Implements `--install-pi`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use atomicwrites::{AllowOverwrite, AtomicFile};
use clap::Parser;
use sa_cli::{Error, Result, print_diagnostic};
use sa_config::directories::get_pi_agent_directory;
use sa_os::installation::{InstallationError, find_tool};
use sa_runner::mcp::{parse_pi_extension, render_pi_extension};

use crate::args::Args;

/// Text that the opening comment of every version of the extension contains.
const EXTENSION_MARKER: &str = "Written by `sa-mcp";
/// The tools that the server executes. Their absence is reported at installation, not at the first call.
const REQUIRED_TOOLS: [&str; 2] = ["sa-launch", "sa-steer"];

#[derive(Debug, thiserror::Error)]
enum InstallError {
    #[error("there is no home directory; set PI_CODING_AGENT_DIR")]
    NoAgentDirectory,
    #[error("{} contains another extension; rename it", path.display())]
    ForeignExtension { path: PathBuf },
}

impl From<InstallError> for Error {
    fn from(error: InstallError) -> Self {
        Self::new_usage(error)
    }
}

/// Writes the pi extension that starts this executable, and returns its path.
pub fn install_pi_extension(args: &Args) -> Result<PathBuf> {
    for tool_name in REQUIRED_TOOLS {
        find_tool(tool_name)?;
    }

    let agent_directory = get_pi_agent_directory().ok_or(InstallError::NoAgentDirectory)?;
    let directory = agent_directory.join("extensions");
    let path = directory.join("sa.js");
    let installed_code = fs::read(&path).ok().map(String::from_utf8_lossy_owned);
    if installed_code.as_ref().is_some_and(|code| !code.contains(EXTENSION_MARKER)) {
        return Err(InstallError::ForeignExtension { path }.into());
    }

    let program_path = env::current_exe().map_err(InstallationError::CurrentExecutable)?;
    let program = program_path.to_string_lossy();
    let mut server_command = vec![program.as_ref(), "--max-wait=0"];
    let installed_args = installed_code
        .and_then(|code| parse_pi_extension(&code))
        .and_then(|command| Args::try_parse_from(command).ok());
    let options = select_options(args, installed_args.as_ref());
    server_command.extend(options.iter().map(String::as_str));

    fs::create_dir_all(&directory)
        .map_err(|error| Error::from_io(format!("create {}", directory.display()), error))?;
    write_atomically(&path, &render_pi_extension(&server_command))
        .map_err(|error| Error::from_io(format!("write {}", path.display()), error))?;

    // The result depends on the earlier installation, so it is not evident from the command line.
    if installed_args.is_some_and(|installed| installed.write || installed.max_cost.is_some()) {
        let description = if options.is_empty() { "no options".into() } else { options.join(" ") };
        print_diagnostic(format!("the extension starts sa-mcp with {description}"));
    }
    Ok(path)
}

/// New options replace the installed ones, except that only `--max-cost 0` removes a cost limit.
fn select_options(args: &Args, installed_args: Option<&Args>) -> Vec<String> {
    let installed_args = installed_args.unwrap_or(args);
    let has_new_options = args.write || args.max_cost.is_some();
    let allows_write = if has_new_options { args.write } else { installed_args.write };

    let mut options = Vec::new();
    if allows_write {
        options.push("--write".to_owned());
    }
    if let Some(max_cost) = args.max_cost.or(installed_args.max_cost)
        && max_cost > 0.0
    {
        options.push(format!("--max-cost={max_cost}"));
    }
    options
}

/// pi fails to start if an extension is invalid, so a partial file must never be visible at `path`.
fn write_atomically(path: &Path, source_code: &str) -> io::Result<()> {
    AtomicFile::new(path, AllowOverwrite).write(|file| file.write_all(source_code.as_bytes()))?;
    Ok(())
}
