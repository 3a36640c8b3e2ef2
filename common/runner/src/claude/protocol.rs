//! The state machine for Claude Code's stream-json protocol.
//!
//! A `result` ends a turn but not the conversation: a message that arrives during the last reply of a turn starts
//! another turn. The agent is idle when no turn is active and every message is completed or cancelled.

use std::collections::{HashMap, VecDeque};

use sa_config::project::InstructionLoader;
use sa_model::ModelError;
use sa_model::json::parse_line;
use sa_store::{Failure, FailureReason, MessageId, MessageTiming, ToolSet};

use crate::claude::hook;
use crate::claude::input::{ControlRequest, InputMessage, UserMessage};
use crate::claude::output::{
    ControlCallback, LifecycleState, McpServerStatus, OutputMessage, SessionInit, StreamEvent,
    SystemMessage,
};
use crate::claude::turn::TurnTracker;
use crate::event::{AgentEvent, Prompt};
use crate::mcp::SERVER_NAME;
use crate::mcp::grant::report_unavailable_servers;
use crate::outbox::Outbox;
use crate::protocol::Protocol;

/// Enables `command_lifecycle` messages. Without them sa could not detect delivery or the end of the run.
const LIFECYCLE_CAPABILITY: &str = "msg_lifecycle_v1";

#[derive(Default)]
pub struct StreamSettings {
    pub requested_model: Option<String>,
    pub granted_tools: ToolSet,
    pub has_cost_limit: bool,
    /// Supplies the instruction files of the directories that the agent reads from.
    pub instruction_loader: Option<InstructionLoader>,
}

#[derive(Clone, Copy, PartialEq)]
enum SessionState {
    /// No `init` message has arrived.
    Starting,
    InTurn,
    BetweenTurns,
}

pub struct StreamProtocol {
    settings: StreamSettings,
    state: SessionState,
    turn: TurnTracker,
    queued_follow_ups: VecDeque<Prompt>,
    /// The prompts that were sent and are not completed or cancelled, by UUID.
    pending_prompts: HashMap<String, MessageId>,
    control_request_count: u64,
}

impl StreamProtocol {
    pub fn new(settings: StreamSettings) -> Self {
        Self {
            settings,
            state: SessionState::Starting,
            turn: TurnTracker::default(),
            queued_follow_ups: VecDeque::new(),
            pending_prompts: HashMap::new(),
            control_request_count: 0,
        }
    }

    fn is_busy(&self) -> bool {
        self.state == SessionState::InTurn || !self.pending_prompts.is_empty()
    }

    fn send_user_message(&mut self, prompt: &Prompt, outbox: &mut Outbox) {
        let uuid = format_uuid(prompt.id);
        let message = UserMessage::from_prompt(prompt);
        outbox.send_message(&InputMessage::User { uuid: &uuid, client_composed: true, message });
        self.pending_prompts.insert(uuid, prompt.id);
    }

    fn send_next_follow_up(&mut self, outbox: &mut Outbox) {
        if !self.is_busy()
            && let Some(prompt) = self.queued_follow_ups.pop_front()
        {
            self.send_user_message(&prompt, outbox);
        }
    }

    fn send_control_request(&mut self, request: ControlRequest, outbox: &mut Outbox) {
        self.control_request_count += 1;
        let request_id = format!("request-{}", self.control_request_count);
        outbox.send_message(&InputMessage::ControlRequest { request_id, request });
    }

    /// Requests the session's cost only if a limit needs it. With a subscription, each request calls the provider.
    fn request_cost(&mut self, outbox: &mut Outbox) {
        if self.settings.has_cost_limit {
            self.send_control_request(ControlRequest::GetUsage { skip_behaviors: true }, outbox);
        }
    }

    fn handle_lifecycle(&mut self, uuid: &str, state: LifecycleState, outbox: &mut Outbox) {
        match state {
            LifecycleState::Queued => {}
            LifecycleState::Started => {
                if let Some(&id) = self.pending_prompts.get(uuid) {
                    outbox.emit_event(AgentEvent::PromptDelivered(id));
                }
            }
            LifecycleState::Finished => {
                self.pending_prompts.remove(uuid);
            }
        }
    }

    fn handle_system_message(&mut self, message: SystemMessage, outbox: &mut Outbox) {
        match message {
            SystemMessage::Init(init) => {
                if self.state == SessionState::Starting {
                    outbox.emit_event(AgentEvent::SessionStarted(init.session_id.clone()));
                    outbox.emit_event(AgentEvent::ModelSelected(init.model.clone()));
                    verify_session(&init, &self.settings, outbox);
                }
                self.state = SessionState::InTurn;
            }
            SystemMessage::ApiRetry(retry) => self.turn.handle_retry(&retry, outbox),
            SystemMessage::ModelFallback { original_model, fallback_model } => {
                let message = format!(
                    "model {original_model} failed and claude switched to its fallbackModel \
                     {fallback_model}; use --fallback instead"
                );
                let failure = Failure::new(FailureReason::Provider, message);
                outbox.emit_event(AgentEvent::FatalError(failure));
            }
            SystemMessage::ModelRefusalFallback => {
                let message =
                    "the model refused and claude switched to another; use --fallback instead";
                let failure = Failure::new(FailureReason::Provider, message);
                outbox.emit_event(AgentEvent::FatalError(failure));
            }
            SystemMessage::Informational { prompt_submit_outcome: Some(rejection) }
                if rejection.kind.ends_with("_by_hook") =>
            {
                let message = format!("a hook of claude blocked the prompt: {}", rejection.reason);
                emit_launch_failure(&message, outbox);
            }
            SystemMessage::PermissionDenied { tool_name } => {
                outbox.emit_event(AgentEvent::ToolDenied(tool_name));
            }
            SystemMessage::CompactBoundary => outbox.emit_diagnostic("compacted the conversation"),
            SystemMessage::Informational { .. } | SystemMessage::Other => {}
        }
    }
}

impl Protocol for StreamProtocol {
    fn start_handshake(&mut self, outbox: &mut Outbox) {
        let loads_instructions = self.settings.instruction_loader.is_some();
        if let Some(request) =
            hook::build_registration(&self.settings.granted_tools, loads_instructions)
        {
            self.send_control_request(request, outbox);
        }
        self.request_cost(outbox);
    }

    fn send_prompt(&mut self, prompt: Prompt, outbox: &mut Outbox) {
        match prompt.timing {
            MessageTiming::Steer => self.send_user_message(&prompt, outbox),
            MessageTiming::FollowUp => self.queued_follow_ups.push_back(prompt),
        }
        self.send_next_follow_up(outbox);
    }

    fn request_abort(&mut self, outbox: &mut Outbox) {
        self.queued_follow_ups.clear();
        self.send_control_request(ControlRequest::Interrupt { cancel_queued: true }, outbox);
    }

    fn handle_line(&mut self, line: &[u8], outbox: &mut Outbox) {
        let Some(message) = parse_line(line) else { return };

        match message {
            OutputMessage::CommandLifecycle { command_uuid, state } => {
                self.handle_lifecycle(&command_uuid, state, outbox);
            }
            OutputMessage::System(message) => self.handle_system_message(message, outbox),
            OutputMessage::StreamEvent { event } => {
                let is_reply_end = matches!(event, StreamEvent::MessageStop);
                self.turn.handle_stream_event(event, outbox);
                if is_reply_end {
                    self.request_cost(outbox);
                }
            }
            OutputMessage::Assistant { message, error } => {
                self.turn.handle_assistant_message(message, error, outbox);
            }
            OutputMessage::User { is_synthetic: true, .. } => {
                self.turn.handle_synthetic_message(outbox);
            }
            OutputMessage::User { message, .. } => self.turn.handle_tool_results(message, outbox),
            // A startup error, such as an unknown session id in `--resume`.
            OutputMessage::Result(result) if self.state == SessionState::Starting => {
                emit_launch_failure(result.get_error_message(), outbox);
            }
            OutputMessage::Result(result) => {
                self.state = SessionState::BetweenTurns;
                let is_unpriced = result.model_usage_since_last_result.has_unknown_prices();
                self.turn.handle_result(result, outbox);
                // A short turn can end before the response to `get_usage` arrives.
                if is_unpriced && self.settings.has_cost_limit {
                    outbox.emit_event(AgentEvent::PricesMissing);
                }
            }
            OutputMessage::ControlRequest {
                request_id,
                request: ControlCallback::HookCallback { input },
            } => {
                if input.hook_event_name == hook::POST_TOOL_USE {
                    let loader = self.settings.instruction_loader.as_mut();
                    hook::handle_file_read(loader, request_id, &input.tool_input.file_path, outbox);
                } else {
                    let granted_tools = &self.settings.granted_tools;
                    hook::handle_callback(granted_tools, request_id, input.tool_name, outbox);
                }
            }
            OutputMessage::RateLimitEvent { rate_limit_info } => {
                self.turn.set_reset_time(rate_limit_info.get_reset_time());
            }
            OutputMessage::ControlResponse { response } => {
                self.turn.handle_session_usage(&response.report.session, outbox);
            }
            OutputMessage::ControlRequest { .. } | OutputMessage::Other => {}
        }
        self.send_next_follow_up(outbox);
    }

    fn is_idle(&self) -> bool {
        !self.is_busy() && self.queued_follow_ups.is_empty()
    }
}

/// Checks the model, the capabilities and the MCP servers in the first `init` message.
fn verify_session(init: &SessionInit, settings: &StreamSettings, outbox: &mut Outbox) {
    // Only full model ids can be compared, because an alias can resolve to any model.
    if let Some(requested_model) = &settings.requested_model
        && requested_model.starts_with("claude-")
        && init.model.starts_with("claude-")
        && !init.model.starts_with(requested_model.trim_end_matches("[1m]"))
    {
        let error = ModelError::new_model_mismatch(requested_model, &init.model);
        outbox.emit_event(AgentEvent::FatalError(error.into()));
    }

    if !init.capabilities.iter().any(|capability| capability == LIFECYCLE_CAPABILITY) {
        let message = format!(
            "this version of claude lacks the capability {LIFECYCLE_CAPABILITY}; run `claude update`"
        );
        emit_launch_failure(&message, outbox);
    }

    let has_server = |name: &str, status: McpServerStatus| {
        init.mcp_servers.iter().any(|server| server.name == name && server.status == status)
    };
    let is_available = |name: &str| has_server(name, McpServerStatus::Available);
    report_unavailable_servers(&settings.granted_tools, is_available, outbox);
    if has_server(SERVER_NAME, McpServerStatus::Failed) {
        emit_launch_failure("claude could not start sa-mcp", outbox);
    }
}

fn emit_launch_failure(message: &str, outbox: &mut Outbox) {
    outbox.emit_event(AgentEvent::FatalError(Failure::new(FailureReason::Launch, message)));
}

/// Encodes the ten bytes of `id` in the form of a UUID, which Claude Code requires.
fn format_uuid(id: MessageId) -> String {
    let hex_digits: String = id.as_str().bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{}-0000-4000-8000-{}", &hex_digits[..8], &hex_digits[8..])
}
