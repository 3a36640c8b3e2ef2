//! The hooks that restrict Claude Code to the granted tools of an MCP server, and add a directory's instructions.
//!
//! Claude Code offers the model every tool of a server, and an allow rule in the user's settings would approve
//! those that were not granted. A `PreToolUse` hook is evaluated before any rule.

use sa_config::project::InstructionLoader;
use sa_store::ToolSet;
use serde_json::Value;

use crate::claude::input::{
    AdditionalContext, ControlRequest, HookDecision, HookRegistration, HookResponse, Hooks,
    InputMessage,
};
use crate::event::AgentEvent;
use crate::mcp::grant::{list_mcp_patterns, list_mcp_servers};
use crate::outbox::Outbox;

pub const POST_TOOL_USE: &str = "PostToolUse";

/// Returns the request that registers the hooks, or `None` if the run needs neither.
pub fn build_registration(
    granted_tools: &ToolSet,
    loads_instructions: bool,
) -> Option<ControlRequest> {
    let mut hooks = Hooks { pre_tool_use: Vec::new(), post_tool_use: Vec::new() };

    let servers = Vec::from_iter(list_mcp_servers(granted_tools));
    if !servers.is_empty() {
        let matcher = format!("^mcp__({})__", servers.join("|"));
        hooks.pre_tool_use.push(HookRegistration { matcher, hook_callback_ids: vec!["guard"] });
    }
    if loads_instructions {
        let matcher = "^Read$".to_owned();
        hooks
            .post_tool_use
            .push(HookRegistration { matcher, hook_callback_ids: vec!["instructions"] });
    }

    let is_empty = hooks.pre_tool_use.is_empty() && hooks.post_tool_use.is_empty();
    (!is_empty).then_some(ControlRequest::Initialize { hooks })
}

/// Responds to the callback `request_id` with the instruction files that apply to `path` and were not sent before.
pub fn handle_file_read(
    loader: Option<&mut InstructionLoader>,
    request_id: Value,
    path: &str,
    outbox: &mut Outbox,
) {
    let instructions = loader.map_or_default(|loader| loader.load_for_path(path.as_ref()));
    for error in &instructions.errors {
        outbox.emit_diagnostic(format!("{error}; skipping this context file"));
    }

    let decision = if instructions.sections.is_empty() {
        HookDecision::Continue {}
    } else {
        let additional_context = instructions.sections.join("\n\n");
        let context = AdditionalContext { hook_event_name: POST_TOOL_USE, additional_context };
        HookDecision::AddContext { hook_specific_output: context }
    };
    let response = HookResponse { request_id, response: decision };
    outbox.send_message(&InputMessage::ControlResponse { response });
}

/// Responds to the callback `request_id`, and blocks the call unless `granted_tools` covers `tool_name`.
pub fn handle_callback(
    granted_tools: &ToolSet,
    request_id: Value,
    tool_name: String,
    outbox: &mut Outbox,
) {
    let is_granted =
        list_mcp_patterns(granted_tools).any(|pattern| pattern.matches_tool(&tool_name));
    let decision = if is_granted {
        HookDecision::Continue {}
    } else {
        outbox.emit_event(AgentEvent::ToolDenied(tool_name));
        HookDecision::Block { reason: "This tool was not granted." }
    };

    let response = HookResponse { request_id, response: decision };
    outbox.send_message(&InputMessage::ControlResponse { response });
}
