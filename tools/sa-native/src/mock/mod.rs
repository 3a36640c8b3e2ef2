//! Generates the replies of the mock models.

pub mod client;
mod pattern;
mod sample;
