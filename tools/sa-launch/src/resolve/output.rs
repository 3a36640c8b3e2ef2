//! Resolves the schema that a run's answer must match, and the file that it is written to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sa_cli::launch::options::is_inline_schema;
use sa_cli::{Error, Result};
use sa_config::read_text_file;
use sa_store::OutputFile;
use serde_json::Value;

use crate::output_file::{is_special_file, resolve_output_path};
use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::schema::parse_schema;

const MAX_SCHEMA_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct SchemaLoader {
    /// By the value of `--schema`.
    schemas: Cache<String, Value>,
}

impl SchemaLoader {
    pub fn resolve_schema(&mut self, inputs: RunInputs) -> Result<Option<Value>> {
        let argument = match (&inputs.options.schema, &inputs.defaults.definition.schema) {
            (Some(argument), _) => argument.clone(),
            (None, Some(schema)) => schema.to_string(),
            (None, None) => return Ok(inputs.defaults.schema.clone()),
        };
        let schema = self.schemas.get_or_compute(argument.clone(), || load_schema(&argument))?;
        Ok(Some(schema))
    }
}

/// `argument` is a JSON object, or the path of a file.
fn load_schema(argument: &str) -> Result<Value> {
    if is_inline_schema(argument) {
        return parse_schema(argument)
            .map_err(|error| Error::new_usage(error).with_context("--schema"));
    }
    let text = read_text_file(Path::new(argument), MAX_SCHEMA_BYTES).map_err(Error::new_usage)?;
    parse_schema(&text).map_err(|error| Error::new_usage(error).with_context(argument))
}

#[derive(Default)]
pub struct OutputResolver {
    /// The regular files that earlier items write.
    assigned_paths: HashSet<PathBuf>,
}

impl OutputResolver {
    pub fn resolve_output(&mut self, inputs: RunInputs) -> Result<Option<OutputFile>> {
        if let Some(requested_path) = get_requested_output(inputs)
            && let Some(path) = self.assign_path(inputs, "-o", &requested_path)?
        {
            let modified_at = inputs.context.started_at;
            return Ok(Some(OutputFile { path, modified_at, depfile: None }));
        }
        Ok(inputs.defaults.output.clone())
    }

    /// Resolves `requested_path`, the value of `flag`, to a file that no other item writes. Returns `None` for stdout.
    pub fn assign_path(
        &mut self,
        inputs: RunInputs,
        flag: &'static str,
        requested_path: &Path,
    ) -> Result<Option<PathBuf>> {
        let context = inputs.context;
        let resolved_path = resolve_output_path(requested_path).map_err(|error| {
            Error::new_usage(error).with_context(format!("{flag} {}", requested_path.display()))
        })?;
        let Some(path) = resolved_path else { return Ok(None) };

        context.caller.require_tool("write", flag)?;
        if !is_special_file(&path) && !self.assigned_paths.insert(path.clone()) {
            let placeholder = context.invocation.item_placeholder.as_str().to_owned();
            return Err(ResolveError::DuplicateOutput { path, placeholder, flag }.into());
        }
        Ok(Some(path))
    }
}

/// Returns the path of `-o`, or else that of the agent file's output.
pub fn get_requested_output(inputs: RunInputs) -> Option<PathBuf> {
    let RunInputs { options, defaults, .. } = inputs;
    match &options.output {
        Some(path) => Some(PathBuf::from(path)),
        None => Some(defaults.record.cwd.join(defaults.definition.output_path.as_ref()?)),
    }
}
