//! Parses an agent file, in any of the dialects of sa-agent(5), into an `AgentDefinition`.
//!
//! Two rules apply throughout: a mistake never widens a grant, and a restriction is never ignored.

mod builder;
pub mod builtin;
mod codex;
pub mod definition;
mod dialect;
mod dialect_tools;
pub mod error;
pub mod format;
pub mod identity;
mod limits;
mod parser;
#[cfg(test)]
mod property_tests;
pub mod resources;
mod runner;
pub mod source;
mod tool_policy;
mod unknown_key;
