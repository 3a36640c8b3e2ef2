//! `sa-agents trust`: records or revokes trust in a project's agents and saved workflows.

use std::fs;
use std::path::{Path, PathBuf};

use sa_cli::output::Stdout;
use sa_cli::terminal::to_single_line;
use sa_cli::{Error, Exit, Result, print_diagnostic};
use sa_config::discovery::{Scope, WorkflowFile, list_agent_directories, list_agent_files};
use sa_config::trust::{find_trust_reason, list_extension_files, record_trust, revoke_trust};
use sa_config::{AgentFileError, AgentSource, read_agent_name};

use crate::args::TrustArgs;

/// An agent file or a saved workflow of the project.
struct ProjectFile {
    name: String,
    path: PathBuf,
    /// What trusting the file allows, or why the file is invalid.
    description: Result<String, AgentFileError>,
    extension_files: Vec<PathBuf>,
}

impl ProjectFile {
    /// Returns `None` if `path` is not an agent file.
    fn from_agent_path(path: PathBuf, working_directory: &Path) -> Option<Self> {
        let name = read_agent_name(&path)?;
        let definition = AgentSource::read_file(&path)
            .and_then(|source| source.parse_definition(working_directory));

        let extension_files = definition.iter().flat_map(list_extension_files).collect();
        let description = definition.map(|agent| match find_trust_reason(&agent) {
            Some(reason) => format!("agent {name}, which {reason}"),
            None => format!("agent {name}, which only reads"),
        });
        Some(Self { name, path, description, extension_files })
    }

    fn from_workflow(WorkflowFile { name, path }: WorkflowFile) -> Self {
        let description = Ok(format!("workflow {name}"));
        Self { name, path, description, extension_files: Vec::new() }
    }

    /// Returns whether `argument` is the name or a path of this file.
    fn matches_argument(&self, argument: &str) -> bool {
        if self.name.to_lowercase() == argument.to_lowercase() {
            return true;
        }
        let Ok(argument_path) = fs::canonicalize(argument) else { return false };
        self.path.canonicalize().is_ok_and(|path| path == argument_path)
    }
}

pub fn update_trust(args: &TrustArgs, working_directory: &Path) -> Result<Exit> {
    let files = select_files(list_project_files(working_directory)?, &args.agents)?;

    // Printed after all updates, so that a closed stdout cannot interrupt them.
    let mut report = String::new();
    let mut exit = Exit::Success;
    for file in files {
        let description = match file.description {
            Ok(description) => description,
            Err(_) if args.revoke => "invalid".to_owned(),
            Err(error) => {
                print_diagnostic(format!("not trusted: {error}"));
                // An invalid file fails the command only if an argument names it.
                if !args.agents.is_empty() {
                    exit = Exit::UsageError;
                }
                continue;
            }
        };

        update_record(&file.path, args)?;
        report += &format_report_line(&file.path, &description);
        for path in &file.extension_files {
            update_record(path, args)?;
            report += &format_report_line(path, "an extension");
        }
    }

    Stdout::new().write_bytes(report.as_bytes())?;
    Ok(exit)
}

fn list_project_files(working_directory: &Path) -> Result<Vec<ProjectFile>> {
    let mut files = Vec::new();
    for directory in list_agent_directories(working_directory) {
        if directory.scope != Scope::Project {
            continue;
        }
        for path in list_agent_files(&directory.path).map_err(Error::new_usage)? {
            files.extend(ProjectFile::from_agent_path(path, working_directory));
        }
        for workflow in directory.list_workflows() {
            if workflow.path.is_file() {
                files.push(ProjectFile::from_workflow(workflow));
            }
        }
    }

    if files.is_empty() {
        let message =
            format!("no project agents or workflows found from {}", working_directory.display());
        return Err(Error::new_usage(message).with_hint("your own files need no trust"));
    }
    Ok(files)
}

/// Keeps the files that `arguments` name, or all files if `arguments` is empty.
fn select_files(mut files: Vec<ProjectFile>, arguments: &[String]) -> Result<Vec<ProjectFile>> {
    for argument in arguments {
        if !files.iter().any(|file| file.matches_argument(argument)) {
            let message = format!("`{argument}` is not an agent or workflow of the project");
            return Err(
                Error::new_usage(message).with_hint("`sa-agents trust --dry-run` lists them")
            );
        }
    }

    if !arguments.is_empty() {
        files.retain(|file| arguments.iter().any(|argument| file.matches_argument(argument)));
    }
    Ok(files)
}

fn update_record(path: &Path, args: &TrustArgs) -> Result<()> {
    if args.dry_run {
        return Ok(());
    }
    let result = if args.revoke { revoke_trust(path) } else { record_trust(path) };
    result.map_err(Error::new_internal)
}

fn format_report_line(path: &Path, description: &str) -> String {
    format!("{}\t{}\n", to_single_line(&path.to_string_lossy()), to_single_line(description))
}
