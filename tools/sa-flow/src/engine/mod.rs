//! Embeds QuickJS, with limits on its memory and CPU time and no access to the operating system.

pub mod compiler;
pub mod cpu_time_limit;
pub mod exception;
pub mod interpreter;
