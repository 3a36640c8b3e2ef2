//! Operations on existing runs that several tools share. This crate parses no arguments and prints nothing.

pub mod authorization;
pub mod deadlock;
pub mod dependencies;
pub mod duration;
pub mod halt;
pub mod job_provider;
pub mod messaging;
pub mod sandbox;
pub mod select;
pub mod stop;
pub mod text_search;
pub mod time_range;
pub mod wait;
