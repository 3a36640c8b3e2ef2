//! The tools that the model calls. Each is a struct of arguments that implements `Tool`, listed in `registry`.

mod agents;
mod arguments;
mod context;
mod control;
mod definition;
mod error;
mod intercom;
mod launch;
mod launch_result;
mod limits;
mod progress;
mod registry;
mod result;
mod run_reports;
mod run_wait;
mod status;
mod steering;
mod task;
mod wait;
mod workflow;

pub use arguments::check_message_text;
pub use context::ToolContext;
pub use registry::{find_served_tool, list_tool_definitions};
pub use status::{format_run_detail, format_run_summary, sort_for_listing};
pub use steering::{FailedRunPolicy, steer_run};
pub use workflow::format_workflow_guide;
