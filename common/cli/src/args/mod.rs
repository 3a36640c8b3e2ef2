//! Command-line arguments that several tools accept.

mod clap_error;
mod selectors;
mod values;

pub use clap_error::convert_clap_error;
pub(crate) use clap_error::replace_hidden_suggestion;
pub use sa_runs::duration::parse_duration;
pub use selectors::{RunSelection, STDIN_ARGUMENT, Selectors, resolve_run_arguments};
pub use values::{
    ParseValueError, parse_choice, parse_count, parse_dollars, parse_size, require_unit,
};
