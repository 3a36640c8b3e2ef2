//! The interface of a tool, and its entry in the result of `tools/list`.

use sa_cli::Result;
use sa_cli::tool_schema::ToolSchema;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::ToolContext;
use super::result::ToolResult;
use crate::session::Session;

/// Implemented by a tool's arguments. The doc comment of each field is its description in the schema, which
/// is part of every request to the model, so keep it short.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;

    fn build_definition(context: &ToolContext) -> ToolDefinition;

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult>;
}

/// The side effects of a tool, for clients that ask their user to approve some calls.
#[derive(PartialEq)]
pub enum ToolEffect {
    ReadOnly,
    Additive,
    Destructive,
}

impl ToolEffect {
    /// Returns the effect of a tool that gives work to a child.
    pub fn from_child_permissions(session: &Session) -> Self {
        if session.can_write() { Self::Destructive } else { Self::Additive }
    }
}

pub struct ToolDefinition {
    name: &'static str,
    effect: ToolEffect,
    description: String,
    pub input_schema: Value,
}

impl ToolDefinition {
    pub fn new<T: Tool>(effect: ToolEffect, description: impl Into<String>) -> Self {
        let input_schema = ToolSchema::from_arguments::<T>().parameters;
        Self { name: T::NAME, effect, description: description.into(), input_schema }
    }

    /// Omits the argument `name` from the schema. A call may still pass it.
    pub fn hide_argument(&mut self, name: &str) {
        if let Some(properties) = self.input_schema["properties"].as_object_mut() {
            properties.shift_remove(name);
        }
    }

    pub fn into_json(self) -> Value {
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": self.input_schema,
            "annotations": {
                "readOnlyHint": self.effect == ToolEffect::ReadOnly,
                "destructiveHint": self.effect == ToolEffect::Destructive,
            },
        })
    }
}
