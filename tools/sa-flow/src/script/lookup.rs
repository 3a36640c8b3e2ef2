//! Loads the script that a command line or a `workflow()` call refers to.

use std::path::Path;

use sa_cli::launch::workflow::ScriptReference;
use sa_cli::{Error, Result};
use sa_config::TrustMode;
use sa_config::discovery::is_workflow_path;

use crate::script::saved::SavedWorkflow;
use crate::script::source::Script;

#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error(
        "there is no workflow '{name}'; sa-flow --list shows the names, and ./{name} refers to a file"
    )]
    UnknownName { name: String },
    #[error("{script_name}: not trusted; read it, then run `sa-agents trust` or pass --trust")]
    Untrusted { script_name: String },
}

/// Loads the script of the `SCRIPT` argument.
pub fn load_script(argument: &str, trust_mode: TrustMode) -> Result<Script> {
    match ScriptReference::from_argument(argument) {
        ScriptReference::Stdin => Script::read_stdin("stdin"),
        ScriptReference::Path(path) => Script::read_file(path),
        ScriptReference::SavedName(name) => load_saved_script(name, trust_mode),
    }
}

/// Loads the script of `workflow(reference)`. A path is tried relative to `calling_script_path` first, and
/// then relative to the working directory.
pub fn load_nested_script(
    reference: &str,
    calling_script_path: &Path,
    trust_mode: TrustMode,
) -> Result<Script> {
    let path = Path::new(reference);
    if !is_workflow_path(path) {
        return load_saved_script(reference, trust_mode);
    }

    let adjacent_path = calling_script_path.with_file_name(path);
    Script::read_file(if adjacent_path.exists() { &adjacent_path } else { path })
}

fn load_saved_script(name: &str, trust_mode: TrustMode) -> Result<Script> {
    let Some(workflow) = SavedWorkflow::find_by_name(name)? else {
        return Err(Error::new_usage(LookupError::UnknownName { name: name.to_owned() }));
    };

    let script = workflow.read_script()?;
    if trust_mode == TrustMode::RecordedOnly && !workflow.is_trusted(&script) {
        return Err(Error::new_usage(LookupError::Untrusted { script_name: script.name }));
    }
    Ok(script)
}
