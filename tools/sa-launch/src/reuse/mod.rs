//! Decides whether the result of an earlier run with the same `--key` still holds.
//!
//! A run's key covers its request. The files are compared separately, so that a difference can be named: the launch
//! stores their fingerprint as the run's baseline, and the supervisor stores what had changed at the run's end.

pub mod content;
pub mod finder;
