//! End-to-end tests of the built tools, a module for each topic. See ../src/lib.rs for the harness.

mod agent_files;
mod compatibility;
mod completions;
mod cookbook;
mod escaping;
mod faults;
mod flow;
mod gc;
mod golden;
mod harness;
mod intercom;
mod jobs;
mod mcp;
mod mock_model;
mod native;
mod properties;
mod providers;
mod remote;
mod reports;
mod runners;
mod status;
mod store;
mod support;
mod top;
mod untrusted_checkout;
mod usage_errors;
