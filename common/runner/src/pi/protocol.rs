//! The state machine for pi's RPC protocol, of which sa-native implements a subset.
//!
//! Every message is sent with the `prompt` command, which starts an agent loop if none is running. The `steer`
//! command leaves a message undelivered if it arrives as the loop ends. Only `agent_settled` ends a loop, and pi
//! sends one for each prompt that started a loop.

use std::mem;

use sa_model::json::{convert_or_default, parse_line};
use sa_model::{ModelError, ModelErrorKind};
use sa_store::Failure;

use crate::event::{AgentEvent, Prompt};
use crate::outbox::Outbox;
use crate::pi::input::{DialogResponse, RpcRequest};
use crate::pi::output::{
    ChatMessage, CommandName, Disposition, ModelInfo, OutputMessage, PromptResult, RpcResponse,
    SessionState, SlashCommandList, StreamEvent, UiMethod,
};
use crate::pi::prompts::PromptQueue;
use crate::pi::reply::{self, Pricing};
use crate::process::ProcessContext;
use crate::protocol::Protocol;

/// These messages only repeat others, and each can be as large as the conversation, so they are not parsed.
const REDUNDANT_MESSAGE_TYPES: [&str; 4] =
    ["agent_end", "turn_end", "message_start", "tool_execution_update"];

/// The program that implements the protocol.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Has slash commands, and reports a cost of zero for a model without prices.
    Pi,
    Native,
}

/// The settings that the command line requests, for comparison with those that pi selects.
#[derive(Default)]
pub struct RequestedSettings {
    pub model: Option<String>,
    pub thinking_level: Option<String>,
    /// Whether sa-native must wait for approval before each request to the model.
    pub requires_approval: bool,
}

impl RequestedSettings {
    pub fn from_context(context: &ProcessContext) -> Self {
        Self {
            model: context.model.map(String::from),
            thinking_level: context.agent.thinking.clone(),
            requires_approval: true,
        }
    }
}

pub struct RpcProtocol {
    dialect: Dialect,
    requested: RequestedSettings,
    pricing: Pricing,
    prompts: PromptQueue,
    /// A prompt is sent only while this is zero, because responses can arrive out of order.
    pending_response_count: usize,
    /// The agent loops that have started and whose `agent_settled` has not arrived.
    active_loop_count: usize,
    has_started_loop: bool,
    is_abort_pending: bool,
    /// Whether an approved request has produced no delta yet.
    is_acceptance_pending: bool,
}

impl RpcProtocol {
    pub fn new(dialect: Dialect, requested: RequestedSettings) -> Self {
        Self {
            dialect,
            requested,
            pricing: Pricing::default(),
            prompts: PromptQueue::default(),
            pending_response_count: 0,
            active_loop_count: 0,
            has_started_loop: false,
            is_abort_pending: false,
            is_acceptance_pending: false,
        }
    }

    fn send_request(&mut self, request: &RpcRequest, outbox: &mut Outbox) {
        outbox.send_message(request);
        self.pending_response_count += 1;
    }

    /// Sends the pending abort or the next prompt, unless a response is pending. pi ignores an `abort` that
    /// arrives before it has responded to the preceding `prompt`.
    fn send_next_request(&mut self, outbox: &mut Outbox) {
        if self.pending_response_count > 0 {
            return;
        }

        if mem::take(&mut self.is_abort_pending) && self.active_loop_count > 0 {
            // Without `clear_queue`, a queued message stays queued or enters the history unanswered.
            self.send_request(&RpcRequest::CLEAR_QUEUE, outbox);
            self.send_request(&RpcRequest::ABORT, outbox);
        } else if let Some(prompt) = self.prompts.dequeue_prompt() {
            outbox.send_message(&RpcRequest::from_prompt(prompt));
            self.pending_response_count += 1;
        }
    }

    fn handle_response(&mut self, response: RpcResponse, outbox: &mut Outbox) {
        self.pending_response_count = self.pending_response_count.saturating_sub(1);
        match response.command {
            CommandName::GetState => self.handle_state(convert_or_default(response.data), outbox),
            CommandName::GetCommands => {
                let list: SlashCommandList = convert_or_default(response.data);
                self.prompts.set_slash_commands(list.commands);
            }
            CommandName::Prompt => self.handle_prompt_response(response, outbox),
            CommandName::GetAvailableModels | CommandName::Other => {}
        }
        self.send_next_request(outbox);
    }

    fn handle_prompt_response(&mut self, response: RpcResponse, outbox: &mut Outbox) {
        let result: PromptResult = convert_or_default(response.data);
        match result.disposition {
            Disposition::Started if response.success => {
                self.active_loop_count += 1;
                self.has_started_loop = true;
            }
            Disposition::Queued if response.success => {}
            _ => {
                let error = response.error.as_deref().unwrap_or("an extension consumed the prompt");
                // A rejected steer is only reported as missed. Without the first prompt there is no answer.
                if self.has_started_loop {
                    outbox.emit_diagnostic(format!("the agent rejected a message: {error}"));
                } else {
                    self.fail_conversation(ModelError::from_message(error), outbox);
                }
            }
        }
    }

    /// Compares `state` with the requested settings. pi matches model names approximately and clamps the
    /// thinking level, and reports neither.
    fn handle_state(&mut self, state: SessionState, outbox: &mut Outbox) {
        if let Some(session_file) = state.session_file {
            outbox.emit_event(AgentEvent::SessionStarted(session_file));
        }

        let model = state.model.as_ref();
        self.pricing = Pricing {
            is_zero_cost_valid: self.dialect == Dialect::Native
                || model.is_some_and(ModelInfo::has_prices),
            input_token_price: model.map_or_default(ModelInfo::get_input_token_price),
        };
        // If there is no model, the response to the first prompt contains the cause.
        if let Some(model) = model {
            self.verify_model(model.format_name(), outbox);
            // pi would replace each image with a note, and the model would answer without it.
            if !model.accepts_images() && self.prompts.has_unsent_images() {
                let message = format!(
                    "model {} takes no images; choose another with -m",
                    model.format_name()
                );
                let error = ModelError {
                    kind: ModelErrorKind::Model,
                    ..ModelError::new_permanent(message)
                };
                self.fail_conversation(error, outbox);
            }
        }

        if let Some(requested_level) = &self.requested.thinking_level
            && let Some(actual_level) = &state.thinking_level
            && requested_level != actual_level
        {
            outbox.emit_diagnostic(format!(
                "the model does not support thinking level {requested_level}; using {actual_level}"
            ));
        }
    }

    fn verify_model(&mut self, actual_model: String, outbox: &mut Outbox) {
        if let Some(requested_model) = &self.requested.model
            && actual_model != *requested_model
            && !actual_model.ends_with(&format!("/{requested_model}"))
        {
            let error = ModelError::new_model_mismatch(requested_model, &actual_model);
            self.fail_conversation(error, outbox);
        } else {
            outbox.emit_event(AgentEvent::ModelSelected(actual_model));
        }
    }

    fn fail_conversation(&mut self, error: ModelError, outbox: &mut Outbox) {
        self.prompts.discard_unsent();
        outbox.emit_event(AgentEvent::FatalError(error.into()));
    }
}

impl Protocol for RpcProtocol {
    fn start_handshake(&mut self, outbox: &mut Outbox) {
        self.send_request(&RpcRequest::GET_STATE, outbox);
        if self.dialect == Dialect::Pi {
            self.send_request(&RpcRequest::GET_COMMANDS, outbox);
        } else if self.requested.requires_approval {
            self.send_request(&RpcRequest::REQUIRE_APPROVAL, outbox);
        }
    }

    fn approve_request(&mut self, outbox: &mut Outbox) {
        self.is_acceptance_pending = true;
        self.send_request(&RpcRequest::APPROVE, outbox);
    }

    fn send_prompt(&mut self, prompt: Prompt, outbox: &mut Outbox) {
        self.prompts.add_prompt(prompt);
        self.send_next_request(outbox);
    }

    fn request_abort(&mut self, outbox: &mut Outbox) {
        self.prompts.discard_unsent();
        self.is_abort_pending = true;
        self.send_next_request(outbox);
    }

    fn handle_line(&mut self, line: &[u8], outbox: &mut Outbox) {
        if is_redundant_message(line) {
            return;
        }
        let Some(message) = parse_line(line) else { return };

        if let OutputMessage::MessageUpdate { assistant_message_event } = &message
            && assistant_message_event.has_output()
            && mem::take(&mut self.is_acceptance_pending)
        {
            outbox.emit_event(AgentEvent::RequestAccepted);
        }
        match message {
            OutputMessage::Response(response) => self.handle_response(response, outbox),
            OutputMessage::AgentSettled => {
                self.active_loop_count = self.active_loop_count.saturating_sub(1);
            }
            OutputMessage::MessageUpdate {
                assistant_message_event: StreamEvent::TextDelta { delta },
            } => outbox.emit_event(AgentEvent::TextDelta(delta)),
            OutputMessage::MessageEnd { message: ChatMessage::User { content } } => {
                if let Some(id) = self.prompts.mark_delivered(&content.join_text()) {
                    outbox.emit_event(AgentEvent::PromptDelivered(id));
                }
            }
            OutputMessage::MessageEnd { message: ChatMessage::Assistant(message) } => {
                reply::emit_reply(&message, self.pricing, outbox);
            }
            OutputMessage::ToolExecutionStart { tool_name, args } => {
                let arguments = args.to_string();
                outbox.emit_event(AgentEvent::ToolStarted { name: tool_name, arguments });
            }
            OutputMessage::ToolExecutionEnd(execution) => {
                reply::emit_tool_result(execution, outbox)
            }
            OutputMessage::AutoRetryStart { error_message } => {
                outbox.emit_diagnostic(format!("retrying after {error_message}"));
            }
            OutputMessage::ApprovalRequest => outbox.emit_event(AgentEvent::ApprovalRequested),
            OutputMessage::RequestRejected { error_message, rejection } => {
                let failure = Failure::from(ModelError::from_message(&error_message));
                outbox.emit_event(AgentEvent::RequestRejected(Failure { rejection, ..failure }));
            }
            OutputMessage::CompactionStart => outbox.emit_diagnostic("compacting the conversation"),
            OutputMessage::CompactionEnd { result } => {
                outbox.emit_other_usage(self.pricing.convert_usage(&result.usage));
            }
            // A run has no interactive user, and an open dialog would block even an abort.
            OutputMessage::ExtensionUiRequest { id, method: UiMethod::Dialog } => {
                outbox.send_message(&DialogResponse { id, cancelled: true });
            }
            _ => {}
        }
    }

    fn is_idle(&self) -> bool {
        self.pending_response_count == 0
            && self.active_loop_count == 0
            && !self.prompts.has_unsent()
    }
}

fn is_redundant_message(line: &[u8]) -> bool {
    let Some(remainder) = line.strip_prefix(br#"{"type":""#) else { return false };
    REDUNDANT_MESSAGE_TYPES.iter().any(|name| remainder.starts_with(name.as_bytes()))
}
