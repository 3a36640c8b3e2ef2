//! Implements `--list`: prints the saved and built-in workflows.

use std::borrow::Cow;
use std::path::Path;

use sa_cli::Result;
use sa_cli::output::Stdout;
use sa_cli::terminal::to_single_line;
use serde::Serialize;

use crate::args::Args;
use crate::engine::compiler::read_meta_description;
use crate::script::saved::{SavedWorkflow, list_saved_workflows};
use crate::script::source::Script;

/// One line of output. The serialized names are those of `--json`.
#[derive(Serialize)]
struct WorkflowRow<'a> {
    name: &'a str,
    description: String,
    origin: &'static str,
    path: Option<Cow<'a, str>>,
    #[serde(rename = "trusted")]
    is_trusted: bool,
    /// The reason why the script cannot be read or parsed.
    error: Option<String>,
}

impl<'a> WorkflowRow<'a> {
    fn new(name: &'a str, workflow: &'a SavedWorkflow) -> Self {
        let mut row = Self {
            name,
            description: String::new(),
            origin: workflow.get_origin_name(),
            path: workflow.get_path().map(Path::to_string_lossy),
            is_trusted: false,
            error: None,
        };
        if let Err(error) = row.inspect_script(workflow) {
            row.error = Some(error.to_string());
        }
        row
    }

    /// Sets the fields that depend on the text of the script.
    fn inspect_script(&mut self, workflow: &SavedWorkflow) -> Result<()> {
        let script = workflow.read_script()?;
        self.is_trusted = workflow.is_trusted(&script);
        self.description = read_description(&script)?;
        Ok(())
    }

    fn format_line(&self, name_width: usize) -> String {
        let Self { name, description, origin, .. } = self;
        let summary = match &self.error {
            Some(error) => format!("(invalid) {error}"),
            None if self.is_trusted => description.clone(),
            None => format!("(not trusted) {description}"),
        };
        format!("{name:name_width$}  {origin:7}  {summary}")
    }
}

pub fn print_saved_workflows(args: &Args) -> Result<()> {
    let workflows = list_saved_workflows()?;
    let name_width = workflows.keys().map(|name| name.chars().count()).max().unwrap_or_default();

    let mut stdout = Stdout::new();
    for (name, workflow) in &workflows {
        let row = WorkflowRow::new(name, workflow);
        if args.json {
            stdout.write_json_line(&row)?;
        } else {
            writeln!(stdout, "{}", to_single_line(&row.format_line(name_width)))?;
        }
    }
    Ok(())
}

/// Returns `meta.description`, or else the script's leading `//` comment.
fn read_description(script: &Script) -> Result<String> {
    if let Some(description) = read_meta_description(script)? {
        return Ok(description);
    }

    let first_line =
        script.text.lines().find(|line| !line.trim().is_empty() && !line.starts_with("#!"));
    let comment = first_line.and_then(|line| line.trim().strip_prefix("//"));
    Ok(comment.unwrap_or_default().trim().to_owned())
}
