//! Processes, signals and other operating-system calls of the sa tools.
//!
//! All `unsafe` code is in this crate, and everything specific to Linux is in `platform/linux/`.
#![allow(unsafe_code)]

pub mod checkout;
pub mod child;
pub mod command;
pub mod daemon;
pub mod descendants;
pub mod environment;
mod file_watch;
pub mod fs;
pub mod installation;
mod output_drain;
pub mod output_tail;
pub mod ownership;
pub mod parallel;
#[cfg_attr(target_os = "linux", path = "platform/linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "platform/posix.rs")]
mod platform;
pub mod poll;
pub mod process;
mod process_info;
pub mod random;
pub mod resources;
pub mod restrictions;
pub mod signal;
pub mod stdin;
pub mod summary;
pub mod terminal;
pub mod unattended;
pub mod user;
pub mod utf8;

pub use rustix::process::{Pid, Signal};

#[cfg(target_os = "linux")]
pub use self::platform::{namespaces, seccomp};
