//! The error that a tool reports to its caller: a kind, a source, context and hints.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize, Serializer};

use crate::exit::Exit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any typed error, or a message in a `String` or `&str`.
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// The category of an error, which determines the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Invalid arguments, configuration or input.
    Usage,
    /// A valid operation that did not succeed.
    Failed,
    /// A failure of sa itself or of the operating system.
    Internal,
    /// The reader of stdout has exited. The tool stops, prints no message and succeeds.
    ClosedStdout,
}

/// The 1-based position in a tool's input that an error refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputLocation {
    Line(usize),
    Item(usize),
}

impl Display for InputLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::Item(number) => write!(formatter, "item {number}"),
        }
    }
}

/// A machine-readable cause, for the errors that a calling tool handles specially.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorDetail {
    /// The caller's grant lacks `tool`, which `operation` requires.
    MissingTool { operation: String, tool: String },
}

/// Displays as `[location: ][context: ]...source[; hint]...`.
///
/// It serializes to JSON to cross a process boundary. Only the type of the source is lost.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<ErrorParts>);

/// Boxed, so that a `Result` stays small.
#[derive(Debug, Serialize, Deserialize)]
struct ErrorParts {
    kind: ErrorKind,
    location: Option<InputLocation>,
    /// Outermost first.
    contexts: Vec<String>,
    #[serde(rename = "message")]
    #[serde(serialize_with = "serialize_source", deserialize_with = "deserialize_source")]
    source: BoxedError,
    hints: Vec<String>,
    detail: Option<ErrorDetail>,
}

impl Error {
    pub fn new(kind: ErrorKind, source: impl Into<BoxedError>) -> Self {
        Self(Box::new(ErrorParts {
            kind,
            location: None,
            contexts: Vec::new(),
            source: source.into(),
            hints: Vec::new(),
            detail: None,
        }))
    }

    pub fn new_usage(source: impl Into<BoxedError>) -> Self {
        Self::new(ErrorKind::Usage, source)
    }

    pub fn new_failure(source: impl Into<BoxedError>) -> Self {
        Self::new(ErrorKind::Failed, source)
    }

    pub fn new_internal(source: impl Into<BoxedError>) -> Self {
        Self::new(ErrorKind::Internal, source)
    }

    /// Returns the internal error `cannot {operation}: {source}`. `operation` should name the path, if any.
    pub fn from_io(operation: impl Display, source: io::Error) -> Self {
        Self::new_internal(source).with_context(format_args!("cannot {operation}"))
    }

    /// Converts the error of a write to stdout. A broken pipe becomes [`ErrorKind::ClosedStdout`].
    pub fn from_stdout(source: io::Error) -> Self {
        if source.kind() == io::ErrorKind::BrokenPipe {
            return Self::new(ErrorKind::ClosedStdout, source);
        }
        Self::from_io("write to stdout", source)
    }

    /// Prefixes the message with `context`, such as a path or a flag.
    pub fn with_context(mut self, context: impl Display) -> Self {
        self.0.contexts.insert(0, context.to_string());
        self
    }

    /// Appends `hint`, which states how to correct the error.
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hints.push(hint.to_string());
        self
    }

    /// Replaces the message, and keeps its location, contexts and hints.
    pub fn with_source(mut self, source: impl Into<BoxedError>) -> Self {
        self.0.source = source.into();
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn with_location(mut self, location: InputLocation) -> Self {
        self.0.location = Some(location);
        self
    }

    pub fn with_detail(mut self, detail: ErrorDetail) -> Self {
        self.0.detail = Some(detail);
        self
    }

    /// Removes and returns the location, for a caller that generated the input and numbers it differently.
    pub fn take_location(&mut self) -> Option<InputLocation> {
        self.0.location.take()
    }

    pub fn get_kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn get_detail(&self) -> Option<&ErrorDetail> {
        self.0.detail.as_ref()
    }

    pub fn get_exit(&self) -> Exit {
        match self.0.kind {
            ErrorKind::Usage => Exit::UsageError,
            ErrorKind::Failed => Exit::Failed,
            ErrorKind::Internal => Exit::InternalError,
            ErrorKind::ClosedStdout => Exit::Success,
        }
    }

    pub fn is_closed_stdout(&self) -> bool {
        self.0.kind == ErrorKind::ClosedStdout
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = self.0.location {
            write!(formatter, "{location}: ")?;
        }
        for context in &self.0.contexts {
            write!(formatter, "{context}: ")?;
        }
        write!(formatter, "{}", self.0.source)?;
        for hint in &self.0.hints {
            write!(formatter, "; {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.source)
    }
}

fn serialize_source<S: Serializer>(source: &BoxedError, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(source)
}

fn deserialize_source<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<BoxedError, D::Error> {
    String::deserialize(deserializer).map(BoxedError::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_orders_location_contexts_source_and_hints() {
        let error = Error::new_usage("no such file")
            .with_context("a.json")
            .with_location(InputLocation::Line(3))
            .with_hint("create it")
            .with_context("--schema");
        assert_eq!(error.to_string(), "line 3: --schema: a.json: no such file; create it");
    }

    #[test]
    fn broken_pipe_is_success_only_on_stdout() {
        let create_source = || io::Error::from(io::ErrorKind::BrokenPipe);
        assert_eq!(Error::from_stdout(create_source()).get_exit(), Exit::Success);
        assert_eq!(Error::from_io("write x", create_source()).get_exit(), Exit::InternalError);
    }
}
