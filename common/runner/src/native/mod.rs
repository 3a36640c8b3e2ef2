//! The runner for sa-native, which implements a subset of pi's flags and RPC protocol.

mod doctor;
mod mock;
mod runner;
#[cfg(test)]
mod tests;

pub use runner::NativeRunner;
