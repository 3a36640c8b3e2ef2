//! Generates a compact JSON Schema from the argument struct of a tool that a model calls.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Keywords that would cost tokens in every request. Deserialization enforces those that are constraints.
const OMITTED_KEYWORDS: [&str; 6] =
    ["$schema", "title", "format", "default", "minimum", "additionalProperties"];

/// The schema of one tool's arguments.
pub struct ToolSchema {
    /// The description of the struct itself, which `parameters` omits.
    pub description: Option<String>,
    /// An object schema that always has `properties` and `required`.
    pub parameters: Value,
}

impl ToolSchema {
    pub fn from_arguments<A: JsonSchema>() -> Self {
        let mut settings =
            SchemaSettings::draft2020_12().with_transform(RecursiveTransform(minimize_schema));
        // Not all providers resolve `$ref`.
        settings.inline_subschemas = true;
        let mut schema = settings.into_generator().into_root_schema_for::<A>();

        let keywords = schema.ensure_object();
        let description = match keywords.shift_remove("description") {
            Some(Value::String(description)) => Some(description),
            _ => None,
        };
        keywords.entry("properties").or_insert(json!({}));
        keywords.entry("required").or_insert(json!([]));
        Self { description, parameters: schema.to_value() }
    }
}

fn minimize_schema(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !OMITTED_KEYWORDS.contains(&keyword.as_str()));

    // An `Option` has the type `[T, "null"]`. Its absence from `required` already makes it optional.
    if let Some(schema_type) = keywords.get_mut("type")
        && let Some([inner_type, null_type]) = schema_type.as_array().map(Vec::as_slice)
        && null_type == "null"
    {
        *schema_type = inner_type.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sample tool
    #[derive(JsonSchema)]
    #[schemars(deny_unknown_fields)]
    #[expect(dead_code, reason = "only the schema is used")]
    struct SampleArguments {
        /// A count
        #[schemars(default)]
        format: Option<usize>,
    }

    #[derive(JsonSchema)]
    struct NoArguments {}

    #[test]
    fn schema_omits_metadata_keywords_but_not_properties_with_same_name() {
        let schema = ToolSchema::from_arguments::<SampleArguments>();
        let properties = json!({"format": {"type": "integer", "description": "A count"}});
        assert_eq!(schema.description.as_deref(), Some("A sample tool"));
        assert_eq!(
            schema.parameters,
            json!({"type": "object", "properties": properties, "required": []})
        );
    }

    #[test]
    fn schema_without_arguments_has_empty_properties() {
        let schema = ToolSchema::from_arguments::<NoArguments>();
        assert_eq!(schema.parameters, json!({"type": "object", "properties": {}, "required": []}));
    }
}
