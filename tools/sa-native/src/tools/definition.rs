//! The description of a tool that is sent to the model.

use sa_cli::tool_schema::ToolSchema;
use schemars::JsonSchema;
use serde_json::Value;

pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
}

impl ToolDefinition {
    /// The `description` of the schema of `A` becomes the description of the tool.
    pub fn from_arguments<A: JsonSchema>(name: &str) -> Self {
        let ToolSchema { description, parameters } = ToolSchema::from_arguments::<A>();
        Self {
            name: name.to_owned(),
            description: description.expect("each argument struct has a description"),
            schema: parameters,
        }
    }
}
