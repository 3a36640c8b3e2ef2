//! Finds and reads the inputs of a workflow: its script and its `--args`.

pub mod arguments;
pub mod lookup;
pub mod saved;
pub mod source;
