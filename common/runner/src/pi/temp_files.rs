//! Deletes the temporary files in which pi saved the long outputs of a run's commands.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use memchr::memmem;
use sa_model::json::parse_line;
use sa_store::{Record, Run, RunFile};
use serde_json::Value;

use crate::conversation::{DeleteError, delete_file_if_present};

const FILE_NAME_PREFIX: &str = "pi-bash-";
/// Precedes the path in the result of a command that was aborted or timed out, which has no `details`.
const PATH_LABEL: &str = "Full output: ";

pub fn delete_output_files(run: &Run, record: &Record) -> Result<(), DeleteError> {
    let Ok(file) = File::open(run.get_file_path(RunFile::Conversation)) else { return Ok(()) };
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        if memmem::find(&line, FILE_NAME_PREFIX.as_bytes()).is_some()
            && let Some(entry) = parse_line::<Value>(&line)
            && let Some(path) = find_output_path(&entry["message"])
            && is_output_file_of_run(&path, record)
        {
            delete_file_if_present(path)?;
        }
    }
    Ok(())
}

fn find_output_path(message: &Value) -> Option<PathBuf> {
    if message["role"] != "toolResult" || message["toolName"] != "bash" {
        return None;
    }
    if let Some(path) = message["details"]["fullOutputPath"].as_str() {
        return Some(path.into());
    }
    if message["isError"] != true {
        return None;
    }

    // Only pi's own status follows its note, so a label in the command's output is not matched.
    let (output, status) = message["content"][0]["text"].as_str()?.rsplit_once("]\n\nCommand ")?;
    let (_, path) = output.rsplit_once(PATH_LABEL)?;
    (!status.contains('\n')).then(|| path.into())
}

/// A fork's conversation also names the files of its source, which are older than the run.
fn is_output_file_of_run(path: &Path, record: &Record) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return false };
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FILE_NAME_PREFIX))
        && metadata.is_file()
        && metadata.modified().is_ok_and(|modified_at| modified_at >= record.created_at.0)
}
