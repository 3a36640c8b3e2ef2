//! Implements `--schema`: the instruction for the model, and validation that does not rely on the runner.

use jsonschema::{ValidationError, Validator};
use sa_cli::terminal::truncate_line;
use serde_json::Value;

const MAX_VIOLATION_COUNT: usize = 10;
const MAX_VIOLATION_CHARS: usize = 300;
/// The keywords of JSON Schema that can reject a value, separated by whitespace.
const CONSTRAINT_KEYWORDS: &str = "type enum const $ref $dynamicRef $recursiveRef allOf anyOf oneOf not if format \
    properties patternProperties additionalProperties unevaluatedProperties propertyNames required \
    dependencies dependentRequired dependentSchemas minProperties maxProperties \
    items prefixItems unevaluatedItems contains minItems maxItems uniqueItems \
    pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf";

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("invalid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("invalid JSON Schema: {0}")]
    Compile(#[source] Box<ValidationError<'static>>),
    #[error(
        "the schema would accept any answer, because it has no top-level keyword such as \"type\"; \
         use {{}} to accept any JSON"
    )]
    Unconstrained,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("the answer is not JSON ({0})")]
    Syntax(#[from] serde_json::Error),
    #[error("{}", violations.join("; "))]
    Mismatch { violations: Vec<String> },
    #[error(transparent)]
    Schema(#[from] SchemaError),
}

/// Parses `text` as a JSON Schema that compiles and is either `{}` or has a constraint.
pub fn parse_schema(text: &str) -> Result<Value, SchemaError> {
    let schema = serde_json::from_str(text)?;
    compile_schema(&schema)?;

    // Unknown keywords are ignored, so a sample answer or a wrapped schema would accept everything.
    if let Some(fields) = schema.as_object()
        && !fields.is_empty()
        && !CONSTRAINT_KEYWORDS.split_whitespace().any(|keyword| fields.contains_key(keyword))
    {
        return Err(SchemaError::Unconstrained);
    }
    Ok(schema)
}

/// jsonschema is built without its resolvers, so a `$ref` to a URL or a file is an error.
fn compile_schema(schema: &Value) -> Result<Validator, SchemaError> {
    let options = jsonschema::options().should_validate_formats(true);
    options.build(schema).map_err(|error| SchemaError::Compile(Box::new(error)))
}

pub fn format_schema_instruction(schema: &Value) -> String {
    // This text is part of the `--key` digest.
    format!(
        "A program will read your final reply. It must be a single JSON value that is valid against the JSON Schema \
         below, with no other text and no code fence.\n\n{schema}"
    )
}

/// Returns the message that asks the agent to correct an answer that failed with `error`.
pub fn format_correction_prompt(schema: &Value, error: &AnswerError) -> String {
    format!(
        "Your last reply was rejected: {error}\n\nSend the whole answer again, corrected. {}",
        format_schema_instruction(schema)
    )
}

/// Returns whether `answer` matches `schema`, and `schema` names each of its keys.
pub fn describes_answer(schema: &Value, answer: &str) -> bool {
    let Ok(value) = parse_answer(answer) else { return false };
    let Some(fields) = value.get(0).unwrap_or(&value).as_object() else { return false };
    let schema_text = schema.to_string();
    fields.keys().all(|key| schema_text.contains(&format!("\"{key}\"")))
        && validate_answer(schema, answer).is_ok()
}

/// Parses the whole of `answer`, or else the code block that ends it.
pub fn parse_answer(answer: &str) -> serde_json::Result<Value> {
    serde_json::from_str(answer)
        .or_else(|error| serde_json::from_str(extract_code_block(answer).ok_or(error)?))
}

/// Returns `answer` as compact JSON if it matches `schema`.
pub fn validate_answer(schema: &Value, answer: &str) -> Result<String, AnswerError> {
    let value = parse_answer(answer)?;
    let validator = compile_schema(schema)?;
    let violations: Vec<String> =
        validator.iter_errors(&value).take(MAX_VIOLATION_COUNT).map(format_violation).collect();
    if !violations.is_empty() {
        return Err(AnswerError::Mismatch { violations });
    }
    Ok(value.to_string())
}

fn format_violation(error: ValidationError) -> String {
    let pointer = error.instance_path().to_string();
    let location = if pointer.is_empty() { "the top level" } else { &pointer };
    format!("at {location}: {}", truncate_line(&error.to_string(), MAX_VIOLATION_CHARS))
}

/// Returns the text between the first code fence and the one that ends `text`. Models add them despite the
/// instruction. A block may be a draft if text follows it or other JSON precedes it, and several fail to parse.
fn extract_code_block(text: &str) -> Option<&str> {
    let (introduction, after_fence) = text.split_once("```")?;
    if introduction.contains("{\"") || introduction.lines().any(|line| line.starts_with(['{', '[']))
    {
        return None;
    }
    let (_language, body) = after_fence.split_once('\n')?;
    body.trim_end().strip_suffix("```")
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn validate_answer_accepts_only_plain_json_or_a_single_code_block() {
        let schema = serde_json::json!({"type": "array"});
        let validate_text = |answer| validate_answer(&schema, answer);
        assert_eq!(validate_text(" [1, 2]\n").unwrap(), "[1,2]");
        assert_eq!(validate_text("Here:\n```json\n[\"```\"]\n```\n").unwrap(), r#"["```"]"#);
        assert_matches!(validate_text("```\n[1]\n```\nNo, [2]"), Err(AnswerError::Syntax(_)));
        assert_matches!(validate_text("[2]\nNot:\n```\n[1]\n```"), Err(AnswerError::Syntax(_)));
        assert_matches!(validate_text("See [1] for more"), Err(AnswerError::Syntax(_)));
        assert_matches!(
            validate_text("```\n[1]\n```\nor\n```\n[2]\n```"),
            Err(AnswerError::Syntax(_))
        );
        assert_matches!(validate_text("{}"), Err(AnswerError::Mismatch { .. }));
    }

    #[test]
    fn parse_schema_rejects_sample_answer_but_accepts_empty_object() {
        assert_matches!(parse_schema(r#"{"severity": "string"}"#), Err(SchemaError::Unconstrained));
        assert!(parse_schema("{}").is_ok());
    }
}
