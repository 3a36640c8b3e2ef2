//! Formats runs for terminals, for `--json` and for parent agents.
//!
//! Text for a terminal has its control characters escaped. `answer`, `json` and the content in
//! `parent_report` are not escaped.

pub mod answer;
pub mod json;
pub mod log;
pub mod parent_report;
pub mod quantity;
pub mod record;
pub mod sections;
pub mod style;
pub mod table;
pub mod tree;
pub mod width;
