//! Prepares what a mock model reads: its file of turns, or the run's schema.

use sa_config::{MockFileError, read_mock_turns};
use sa_model::{MockModel, NativeModel};
use sa_os::command::CommandSpec;
use sa_store::RunFile;

use crate::command::add_file_arg;
use crate::process::ProcessContext;

/// Validates the file of `mock/file:PATH`, and makes its path absolute, because the agent may have
/// another working directory.
pub fn resolve_file(model: &mut NativeModel) -> Result<(), MockFileError> {
    let Some(MockModel::File(path)) = &model.mock else { return Ok(()) };
    read_mock_turns(path)?;
    if let Ok(absolute_path) = std::path::absolute(path) {
        *model = NativeModel::from_mock(MockModel::File(absolute_path));
    }
    Ok(())
}

/// A real model gets the schema in its system prompt instead.
pub fn add_schema_arg(command: &mut CommandSpec, context: &ProcessContext) -> sa_store::Result<()> {
    if context.model.and_then(MockModel::from_name) == Some(MockModel::Echo)
        && let Some(schema) = &context.request.schema
    {
        add_file_arg(command, "--schema", context.run, RunFile::Schema, &schema.to_string())?;
    }
    Ok(())
}
