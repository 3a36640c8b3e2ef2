//! Runs one sa tool from another. No tool links another, so the boundary is always a process.

pub mod flow;
pub mod launch;
pub mod steer;
pub mod tool;
