//! Command-line behavior that the sa tools share: arguments, errors, input, output and rendering.

pub mod args;
pub mod client;
pub mod diagnostic;
mod entry_point;
pub mod error;
mod exit;
pub mod input;
pub mod launch;
mod library_errors;
pub mod output;
pub mod render;
pub mod sandbox;
pub mod terminal;
pub mod tool_arguments;
pub mod tool_schema;
pub mod unread_stdin;
pub mod wait;

pub use diagnostic::{print_diagnostic, report_error};
pub use entry_point::{run_main, run_main_with};
pub use error::{BoxedError, Error, ErrorDetail, ErrorKind, InputLocation, Result};
pub use exit::Exit;
