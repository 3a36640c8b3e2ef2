//! The options of one run, and the policy that restricts each of them.

pub mod batch_line;
mod batch_trust;
mod batch_value;
pub mod checks;
pub mod options;
mod policy;
mod value;
pub mod workflow;
