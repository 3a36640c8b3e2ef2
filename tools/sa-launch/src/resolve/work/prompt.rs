//! Assembles the system prompt from the options, the agent file and the schema.

use sa_config::PromptMode;
use serde_json::Value;

use crate::resolve::inputs::RunInputs;
use crate::schema::format_schema_instruction;

pub struct SystemPrompt {
    /// Replaces the runner's base prompt.
    pub replacement: Option<String>,
    /// Follows the base prompt or its replacement.
    pub suffix: Option<String>,
}

pub fn build_system_prompt(inputs: RunInputs, schema: Option<&Value>) -> SystemPrompt {
    let options = inputs.options;
    let definition = &inputs.defaults.definition;

    let mut replacement = options.system.clone();
    let mut suffix_parts = Vec::new();
    match definition.prompt_mode {
        PromptMode::Replace if replacement.is_none() => {
            replacement = Some(definition.prompt.clone());
        }
        PromptMode::Replace => {}
        PromptMode::Append => suffix_parts.push(definition.prompt.clone()),
    }
    suffix_parts.extend_from_slice(&options.append_system);
    suffix_parts.extend(schema.map(format_schema_instruction));
    suffix_parts.retain(|text| !text.trim().is_empty());

    SystemPrompt {
        replacement: replacement.filter(|text| !text.trim().is_empty()),
        suffix: (!suffix_parts.is_empty()).then(|| suffix_parts.join("\n\n")),
    }
}
