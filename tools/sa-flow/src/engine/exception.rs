//! Converts a JavaScript exception to a message and a location in a script.

use std::fmt::{self, Display};

use rquickjs::{Coerced, Ctx, Value};
use serde::Deserialize;

use crate::engine::interpreter::INTERNAL_FILE_NAME;

#[derive(Debug, PartialEq)]
pub struct SourceLocation {
    pub file_name: String,
    pub line_number: usize,
}

impl SourceLocation {
    /// Parses `at FUNCTION (FILE:LINE:COLUMN)`, or the `at FILE:LINE:COLUMN` of a syntax error.
    fn from_stack_frame(frame: &str) -> Option<Self> {
        let frame = frame.trim().strip_prefix("at ")?;
        let function_frame = frame.strip_suffix(')').and_then(|frame| frame.split_once(" ("));
        let position = function_frame.map_or(frame, |(_function_name, position)| position);

        let (file_and_line, _column) = position.rsplit_once(':')?;
        let (file_name, line) = file_and_line.rsplit_once(':')?;
        Some(Self { file_name: file_name.to_owned(), line_number: line.parse().ok()? })
    }
}

/// An exception as `api.js` serializes it.
#[derive(Deserialize)]
struct SerializedException {
    message: String,
    stack: String,
}

/// Displays as `[FILE:LINE: ]message`.
#[derive(Debug, Deserialize)]
#[serde(from = "SerializedException")]
pub struct ScriptException {
    /// The innermost stack frame outside sa-flow's own JavaScript.
    pub location: Option<SourceLocation>,
    pub message: String,
}

impl ScriptException {
    pub fn from_message(message: impl Display) -> Self {
        Self { location: None, message: message.to_string() }
    }

    /// Converts a thrown value, which need not be an `Error` object.
    pub fn from_value(value: &Value) -> Self {
        let stack = value.as_object().and_then(|error| error.get::<_, String>("stack").ok());
        let message = match value.get::<Coerced<String>>() {
            Ok(Coerced(message)) => message,
            Err(_) => "out of memory".to_owned(),
        };
        SerializedException { message, stack: stack.unwrap_or_default() }.into()
    }

    /// Converts the `error` of a call into QuickJS, and takes the pending exception from `context` if it has one.
    pub fn from_error(context: &Ctx, error: rquickjs::Error) -> Self {
        if error.is_exception() {
            return Self::from_value(&context.catch());
        }
        Self::from_message(error)
    }
}

impl From<SerializedException> for ScriptException {
    fn from(exception: SerializedException) -> Self {
        let mut locations = exception.stack.lines().filter_map(SourceLocation::from_stack_frame);
        let location = locations.find(|location| location.file_name != INTERNAL_FILE_NAME);
        Self { location, message: exception.message }
    }
}

impl Display for ScriptException {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(SourceLocation { file_name, line_number }) = &self.location {
            write!(formatter, "{file_name}:{line_number}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ScriptException {}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_exception(stack: &str) -> String {
        let exception = SerializedException { message: "failed".into(), stack: stack.into() };
        ScriptException::from(exception).to_string()
    }

    #[test]
    fn location_is_innermost_frame_outside_internal_code() {
        let stack = "    at map (native)\n    at spell (<sa-flow>:3:1)\n    \
                     at inner (a (1):b.js:7:2)\n    at <anonymous> (outer.js:9:1)";
        assert_eq!(format_exception(stack), "a (1):b.js:7: failed");
    }

    #[test]
    fn location_is_parsed_from_syntax_error_frame() {
        assert_eq!(format_exception("    at flow.js:2:5"), "flow.js:2: failed");
    }

    #[test]
    fn message_has_no_location_without_script_frame() {
        assert_eq!(format_exception("undefined"), "failed");
    }
}
