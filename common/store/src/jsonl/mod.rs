//! Files of JSON lines. A line is complete once its newline is written. Readers ignore a truncated
//! last line, and the next writer removes it.

pub(crate) mod parallel;
pub(crate) mod reader;
pub(crate) mod reverse;
pub(crate) mod writer;
