//! Resolves `--depfile`, and rejects it for a run whose reads sa cannot see.

use std::path::{Path, PathBuf};

use sa_cli::launch::options::is_inline_schema;
use sa_cli::{Error, Result};
use sa_config::tool_names::{READ_TOOLS, WEB_TOOLS};
use sa_os::checkout::find_checkout_root;
use sa_runner::registry::get_runner;
use sa_store::{Depfile, OutputFile, Work};

use crate::depfile::{escape_target, format_omission_warning, format_prerequisite};
use crate::output_file::{is_special_file, resolve_output_path};
use crate::resolve::directory::resolve_directory;
use crate::resolve::inputs::RunInputs;
use crate::resolve::output::{OutputResolver, get_requested_output};
use crate::resolve::work::types::ResolvedWork;

const FILE_WRITE_TOOLS: [&str; 2] = ["edit", "write"];

#[derive(Debug, thiserror::Error)]
enum DepfileError {
    #[error("--depfile needs a regular file in -o, which is the target of the rule")]
    MissingTarget,
    #[error("--depfile must name a regular file other than that of -o")]
    InvalidPath,
    #[error("--depfile: make cannot parse the name {}; choose another -o", target.display())]
    InvalidTarget { target: PathBuf },
    #[error("--depfile cannot see the reads of {reader}; {hint}")]
    HiddenReads { reader: String, hint: &'static str },
}

impl From<DepfileError> for Error {
    fn from(error: DepfileError) -> Self {
        Self::new_usage(error)
    }
}

/// Adds the depfile of the options, if they have one, to `output`.
pub fn resolve_depfile(
    inputs: RunInputs,
    outputs: &mut OutputResolver,
    output: Option<&mut OutputFile>,
    work: &ResolvedWork,
) -> Result<()> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let Some(requested_path) = options.depfile.as_deref().map(Path::new) else { return Ok(()) };
    check_reads_visible(inputs, work)?;

    let output = output.filter(|output| !is_special_file(&output.path));
    let (Some(output), Some(requested_target)) = (output, get_requested_output(inputs)) else {
        return Err(DepfileError::MissingTarget.into());
    };
    let is_target =
        resolve_output_path(requested_path).is_ok_and(|path| path.as_ref() == Some(&output.path));
    if is_target || is_special_file(requested_path) {
        return Err(DepfileError::InvalidPath.into());
    }
    let path = outputs.assign_path(inputs, "--depfile", requested_path)?;
    let path = path.ok_or(DepfileError::InvalidPath)?;

    let directory = resolve_directory(None)?;
    let target = match &options.output {
        Some(_) => requested_target,
        None => requested_target.strip_prefix(&directory).unwrap_or(&requested_target).to_owned(),
    };
    if escape_target(&target).is_none() {
        return Err(DepfileError::InvalidTarget { target }.into());
    }

    let working_directory = &defaults.record.cwd;
    let root = find_checkout_root(working_directory).unwrap_or(working_directory).to_owned();
    let input_paths = list_input_paths(inputs, &directory);
    let depfile = Depfile { path, target, directory, root, input_paths };
    for path in &depfile.input_paths {
        if format_prerequisite(&depfile, path).is_none() {
            context.warn_once(format_omission_warning(path));
        }
    }
    output.depfile = Some(Box::new(depfile));
    Ok(())
}

/// Omits a pipe and a file descriptor, which do not outlive the launch.
fn list_input_paths(inputs: RunInputs, directory: &Path) -> Vec<PathBuf> {
    let options = inputs.options;
    let schema_path = options.schema.iter().filter(|schema| !is_inline_schema(schema));
    let mut paths: Vec<PathBuf> =
        options.input.iter().chain(schema_path).map(|path| directory.join(path)).collect();
    paths.extend(inputs.defaults.record.agent_path.as_ref().map(|path| directory.join(path)));
    paths.retain(|path| path.is_file() && !path.starts_with("/dev/fd") && path != "/dev/stdin");
    paths
}

fn check_reads_visible(inputs: RunInputs, work: &ResolvedWork) -> Result<()> {
    let reject_reader = |reader: &str, hint| {
        Err(DepfileError::HiddenReads { reader: reader.to_owned(), hint }.into())
    };
    let list_hint = "list the prerequisites in the Makefile instead";

    let Work::Agent(agent) = &work.work else {
        return reject_reader("a command or an external agent", list_hint);
    };
    if !get_runner(agent.runner.parse().map_err(Error::new_internal)?).has_file_read_tools() {
        let reader = format!("{}, which reads through a shell", agent.runner);
        return reject_reader(&reader, "choose another --runner");
    }
    if inputs.options.via.is_some() || inputs.defaults.definition.launcher.is_some() {
        return reject_reader("an agent behind a launcher", list_hint);
    }
    if work.transcript.is_some() || agent.fork_source.is_some() {
        return reject_reader("a forked conversation", "use --fresh instead");
    }

    let visible_tools = [&READ_TOOLS[..], &FILE_WRITE_TOOLS, &WEB_TOOLS].concat();
    let mut tools = work.grant.get_explicit_tools().iter_tools();
    match tools.find(|tool| !visible_tools.contains(tool)) {
        Some(tool) => reject_reader(&format!("the tool {tool}"), "leave it out with --tools"),
        None => Ok(()),
    }
}
