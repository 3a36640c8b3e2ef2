//! Extracts the status and the message from a provider's error response or error event.

use sa_model::ModelError;
use sa_model::json::{convert_or_default, parse_or_default};
use serde::Deserialize;
use serde_json::Value;
use ureq::http::StatusCode;

/// The key under which providers nest an error in a response body or an event.
const ERROR_KEY: &str = "error";
/// The status of an error event that has no recognized `code` or `type`.
const DEFAULT_EVENT_STATUS: u64 = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorObject {
    #[serde(deserialize_with = "parse_or_default")]
    message: Option<String>,
    #[serde(rename = "type", deserialize_with = "parse_or_default")]
    kind: Option<ErrorLabel>,
    #[serde(deserialize_with = "parse_or_default")]
    code: Option<ErrorLabel>,
    #[serde(deserialize_with = "parse_or_default")]
    metadata: ErrorMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorMetadata {
    /// The upstream provider's error, as OpenRouter forwards it.
    #[serde(deserialize_with = "parse_or_default")]
    raw: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorLabel {
    Status(u64),
    Name(String),
}

impl ErrorLabel {
    /// Returns the HTTP status of the equivalent error response.
    fn to_status(&self) -> Option<u64> {
        let name = match self {
            Self::Status(status) => return Some(*status),
            Self::Name(name) => name.as_str(),
        };
        match name {
            "invalid_request_error" | "invalid_prompt" | "content_filter" => Some(400),
            // A refusal under a usage policy, such as `content_policy_violation` or `cyber_policy`.
            _ if name.contains("policy") => Some(400),
            "authentication_error" => Some(401),
            "billing_error" => Some(402),
            "permission_error" => Some(403),
            "not_found_error" => Some(404),
            "rate_limit_error" | "rate_limit_exceeded" | "insufficient_quota" => Some(429),
            "overloaded_error" => Some(529),
            _ => None,
        }
    }
}

/// Returns whether `document` has a non-null `error` field.
pub fn has_error(document: &Value) -> bool {
    document.get(ERROR_KEY).is_some_and(|error| !error.is_null())
}

/// Converts a response that is not an event stream.
pub fn convert_error_response(status: StatusCode, body: &str) -> ModelError {
    let mut document: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps its error in an array.
    if let Some(first_element) = document.get_mut(0) {
        document = first_element.take();
    }
    if status.is_success() && has_error(&document) {
        return convert_error_event(&document);
    }

    let mut detail = format_detail(&document).unwrap_or_else(|| body.trim().to_owned());
    if detail.is_empty() {
        detail = status.canonical_reason().unwrap_or("empty response body").to_owned();
    }
    if status.as_u16() < 400 {
        detail = format!("expected an event stream, so check the base URL; got {detail}");
    }
    ModelError::from_http_status(status.as_u16().into(), detail.trim())
}

/// Converts a `document` that reports an error although the HTTP status was successful.
pub fn convert_error_event(document: &Value) -> ModelError {
    let error = document.get(ERROR_KEY).unwrap_or_default();
    let ErrorObject { code, kind, .. } = convert_or_default(error.clone());
    let status = [code, kind].iter().flatten().find_map(ErrorLabel::to_status);

    let detail = format_detail(document).unwrap_or_else(|| error.to_string());
    ModelError::from_http_status(status.unwrap_or(DEFAULT_EVENT_STATUS), detail.trim())
}

/// Like [`convert_error_event`], for the value of the `error` field.
pub fn convert_error_value(error: Value) -> ModelError {
    convert_error_event(&Value::from_iter([(ERROR_KEY, error)]))
}

/// Returns the error message in `document`, followed by its type and code in parentheses.
fn format_detail(document: &Value) -> Option<String> {
    let error = document.get(ERROR_KEY).unwrap_or(document);
    if let Some(message) = error.as_str() {
        return Some(message.to_owned());
    }

    let ErrorObject { message, kind, code, metadata } = convert_or_default(error.clone());
    let message = message?;
    let mut labels = Vec::new();
    for label in [kind, code] {
        if let Some(ErrorLabel::Name(name)) = label {
            labels.push(name);
        }
    }
    labels.extend(metadata.raw);
    labels.dedup();

    if labels.is_empty() {
        return Some(message);
    }
    Some(format!("{message} ({})", labels.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn error_response_message_has_status_text_and_labels() {
        for (status, body, expected) in [
            (429, r#"{"error":{"message":"slow","type":"a","code":"a"}}"#, "429: slow (a)"),
            (400, r#"{"message":"bad","code":7,"metadata":{"raw":"cause"}}"#, "400: bad (cause)"),
            (400, r#"[{"error":{"code":400,"message":"bad"}}]"#, "400: bad"),
            (404, r#"{"error":"no model"}"#, "404: no model"),
            (500, r#"{"error":{"message":null}}"#, r#"500: {"error":{"message":null}}"#),
            (502, " ", "502: Bad Gateway"),
            (200, r#"{"error":{"message":"busy","code":503}}"#, "503: busy"),
            (200, "<p>", "200: expected an event stream, so check the base URL; got <p>"),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(convert_error_response(status, body).message, expected);
        }
    }

    #[test]
    fn error_event_status_comes_from_code_then_type() {
        for (error, expected) in [
            (json!({"code": "insufficient_quota", "type": "invalid_request_error"}), 429),
            (json!({"code": "unknown", "type": "overloaded_error"}), 529),
            (json!({"code": null, "type": [1]}), 500),
        ] {
            assert_eq!(convert_error_value(error).status, Some(expected));
        }
    }
}
