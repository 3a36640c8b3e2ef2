//! `sa-agents check`: validates agent files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sa_cli::output::Stdout;
use sa_cli::terminal::to_single_line;
use sa_cli::{Error, ErrorKind, Exit, Result, print_diagnostic};
use sa_config::discovery::{list_agent_directories, list_agent_files, list_files_of_any_format};
use sa_config::{AgentCatalog, AgentSource, is_other_toml_file, read_agent_name};
use serde::Serialize;

use crate::args::CheckArgs;

#[derive(Default, Serialize)]
struct FileReport {
    path: String,
    name: Option<String>,
    #[serde(rename = "ok")]
    is_valid: bool,
    error: Option<String>,
    /// Empty for an invalid file, which grants nothing.
    tools: Vec<String>,
    #[serde(rename = "ignored")]
    ignored_keys: Vec<String>,
    warnings: Vec<String>,
}

impl FileReport {
    /// Returns `None` for a file without settings.
    fn from_file(path: &Path, working_directory: &Path) -> Option<Self> {
        let definition = match AgentSource::read_file(path) {
            Ok(source) if !source.has_settings() => return None,
            Ok(source) => source.parse_definition(working_directory),
            Err(error) => Err(error),
        };

        let mut report = Self { path: path.to_string_lossy().into_owned(), ..Self::default() };
        match definition {
            Ok(agent) => {
                report.is_valid = true;
                report.tools = agent.get_granted_tools();
                report.name = Some(agent.name);
                report.ignored_keys = agent.ignored_keys;
                report.warnings = agent.warnings;
            }
            Err(error) => {
                // A pipe cannot be read a second time.
                if path.is_file() {
                    report.name = read_agent_name(path);
                }
                report.set_error(&error);
            }
        }
        Some(report)
    }

    fn set_error(&mut self, error: &impl std::error::Error) {
        self.is_valid = false;
        self.error = Some(error.to_string());
        self.tools.clear();
    }

    fn format_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(error) = &self.error {
            lines.push(format!("error: {error}"));
        }
        for warning in &self.warnings {
            lines.push(format!("warning: {}: {warning}", self.path));
        }
        if !self.ignored_keys.is_empty() {
            lines.push(format!("ignored: {}: {}", self.path, self.ignored_keys.join(", ")));
        }
        lines
    }
}

pub fn check_files(args: &CheckArgs, working_directory: &Path) -> Result<Exit> {
    let files = list_files(&args.paths, working_directory)?;
    let reports = build_reports(&files, working_directory)?;
    if reports.is_empty() && !args.paths.is_empty() {
        let paths: Vec<_> = args.paths.iter().map(|path| path.to_string_lossy()).collect();
        return Err(Error::new_usage(format!("no agent file found in {}", paths.join(", ")))
            .with_hint("an agent file starts with frontmatter between `---` lines"));
    }

    let print_result = print_reports(&reports, args);

    // This precedes `print_result`, because a closed stdout would exit with status 0.
    let file_count = reports.len();
    let invalid_count = reports.iter().filter(|report| !report.is_valid).count();
    if invalid_count > 0 {
        return Err(Error::new_usage(format!(
            "{invalid_count} of {file_count} agent files invalid"
        )));
    }
    print_result?;

    if !args.json {
        print_diagnostic(format!("{file_count} checked, none invalid"));
    }
    Ok(Exit::Success)
}

/// Expands the directories in `paths`, or lists all search directories if `paths` is empty.
fn list_files(paths: &[PathBuf], working_directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if paths.is_empty() {
        for directory in list_agent_directories(working_directory) {
            files.extend(list_agent_files(&directory.path).map_err(Error::new_usage)?);
        }
    }

    for path in paths {
        let metadata = path.metadata().map_err(|error| {
            Error::from_io(format!("access {}", path.display()), error).with_kind(ErrorKind::Usage)
        })?;
        if metadata.is_dir() {
            let mut directory_files = list_files_of_any_format(path).map_err(Error::new_usage)?;
            directory_files.retain(|path| !is_other_toml_file(path));
            files.append(&mut directory_files);
        } else {
            files.push(path.clone());
        }
    }

    let mut seen_files = HashSet::new();
    files.retain(|path| seen_files.insert(path.clone()));
    Ok(files)
}

fn build_reports(files: &[PathBuf], working_directory: &Path) -> Result<Vec<FileReport>> {
    let catalog = AgentCatalog::scan_directories(working_directory).map_err(Error::new_usage)?;
    let conflicts = catalog.find_conflicts();

    let mut reports = Vec::new();
    for path in files {
        let Some(mut report) = FileReport::from_file(path, working_directory) else { continue };
        if report.is_valid
            && let Ok(canonical_path) = path.canonicalize()
            && let Some(conflict) = conflicts.get(&canonical_path)
        {
            report.set_error(conflict);
        }
        reports.push(report);
    }
    Ok(reports)
}

fn print_reports(reports: &[FileReport], args: &CheckArgs) -> Result<()> {
    let mut stdout = Stdout::new_buffered();
    for report in reports {
        if args.json {
            stdout.write_json_line(report)?;
            continue;
        }
        for line in report.format_lines() {
            writeln!(stdout, "{}", to_single_line(&line))?;
        }
    }
    stdout.flush_buffer()
}
