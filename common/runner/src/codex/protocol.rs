//! The state machine for the JSON-RPC protocol of Codex's app server.
//!
//! Every prompt is sent with `turn/start`, which joins the active turn or else starts one. So no prompt is
//! rejected for arriving as a turn ends. At most one request is pending.

use std::collections::VecDeque;

use sa_config::ThinkingLevel;
use sa_model::json::{convert_or_default, parse_line};
use sa_model::{ModelError, RecoveryAction, RequestChange};
use sa_store::{Failure, FailureReason, MessageTiming};
use serde_json::Value;

use crate::codex::handshake::{Handshake, HandshakeSettings};
use crate::codex::input::{
    self, ClientRequest, CollaborationMode, RpcMethod, TurnInput, TurnParams,
};
use crate::codex::notification::Notification;
use crate::codex::output::{
    ConfigResult, RpcError, ServerMessage, ThreadId, ThreadResult, Turn, TurnId, TurnUpdate,
};
use crate::codex::turn::TurnTracker;
use crate::event::{AgentEvent, Prompt};
use crate::outbox::Outbox;
use crate::protocol::Protocol;

/// The reasoning effort of the next turn.
pub enum ReasoningEffort {
    /// The thread's own setting.
    Unspecified,
    Requested(ThinkingLevel),
    /// The model rejected another level, so the failed turn must be repeated with this one.
    Replaced(ThinkingLevel),
    /// The model rejected the requested effort, so the failed turn must be repeated without one.
    Rejected,
}

pub struct AppServerProtocol {
    handshake: Handshake,
    pending_request: Option<RpcMethod>,
    queued_prompts: VecDeque<Prompt>,
    is_aborted: bool,
    thread_id: ThreadId,
    model: String,
    effort: ReasoningEffort,
    active_turn_id: Option<TurnId>,
    /// A response to `turn/start` can name this turn after it has completed.
    completed_turn_id: Option<TurnId>,
    turn: TurnTracker,
}

impl AppServerProtocol {
    pub fn new(settings: HandshakeSettings, effort: ReasoningEffort) -> Self {
        Self {
            handshake: Handshake::new(settings),
            pending_request: None,
            queued_prompts: VecDeque::new(),
            is_aborted: false,
            thread_id: ThreadId::default(),
            model: String::new(),
            effort,
            active_turn_id: None,
            completed_turn_id: None,
            turn: TurnTracker::default(),
        }
    }

    fn send_request(&mut self, request: ClientRequest, outbox: &mut Outbox) {
        self.pending_request = Some(request.get_method());
        input::send_request(&request, outbox);
    }

    fn start_next_turn(&mut self, outbox: &mut Outbox) {
        if self.pending_request.is_none()
            && !self.is_aborted
            && let Some(params) = self.take_next_turn()
        {
            self.send_request(ClientRequest::StartTurn(params), outbox);
        }
    }

    /// Returns the parameters of the next `turn/start`, if one is due.
    fn take_next_turn(&mut self) -> Option<TurnParams> {
        let mut params = TurnParams {
            input: Vec::new(),
            client_user_message_id: None,
            collaboration_mode: None,
            thread_id: self.thread_id.clone(),
            effort: None,
            environment: self.handshake.get_environment_selection(),
        };
        match self.effort {
            ReasoningEffort::Unspecified => {}
            ReasoningEffort::Requested(level) => params.effort = Some(level.to_reasoning_effort()),
            ReasoningEffort::Replaced(level) => {
                self.effort = ReasoningEffort::Requested(level);
                params.effort = Some(level.to_reasoning_effort());
                return Some(params);
            }
            ReasoningEffort::Rejected => {
                self.effort = ReasoningEffort::Unspecified;
                // A null `effort` keeps the thread's setting. Only a whole collaboration mode clears it.
                let model = self.model.clone();
                let mode = CollaborationMode::Default { model, developer_instructions: "" };
                params.collaboration_mode = Some(mode);
                return Some(params);
            }
        }

        let is_between_turns = self.active_turn_id.is_none();
        let is_due = |prompt: &Prompt| is_between_turns || prompt.timing == MessageTiming::Steer;
        if let Some(index) = self.queued_prompts.iter().position(is_due) {
            let prompt = self.queued_prompts.remove(index)?;
            for image in &prompt.images {
                params.input.push(TurnInput::Image { url: image.to_data_url() });
            }
            params.input.push(TurnInput::Text { text: prompt.text });
            params.client_user_message_id = Some(prompt.id);
            return Some(params);
        }
        if is_between_turns && self.turn.take_unanswered_message() {
            return Some(params);
        }
        None
    }

    fn interrupt_turn(&mut self, outbox: &mut Outbox) {
        if self.pending_request.is_none()
            && let Some(turn_id) = self.active_turn_id.clone()
        {
            let thread_id = self.thread_id.clone();
            self.send_request(ClientRequest::InterruptTurn { thread_id, turn_id }, outbox);
        }
    }

    fn fail_conversation(&mut self, failure: Failure, outbox: &mut Outbox) {
        self.is_aborted = true;
        self.queued_prompts.clear();
        outbox.emit_event(AgentEvent::FatalError(failure));
    }

    fn handle_result(&mut self, method: RpcMethod, result: Value, outbox: &mut Outbox) {
        match method {
            RpcMethod::StartTurn => {
                let TurnUpdate { turn } = convert_or_default(result);
                let has_completed = self.completed_turn_id.as_ref() == Some(&turn.id);
                self.active_turn_id = if has_completed { None } else { Some(turn.id) };
                if self.is_aborted {
                    self.interrupt_turn(outbox);
                }
            }
            _ if self.is_aborted => {}
            RpcMethod::Initialize => {
                input::send_initialized_notification(outbox);
                let request = self.handshake.build_environment_request();
                self.send_request(
                    request.unwrap_or_else(|| self.handshake.build_account_request()),
                    outbox,
                );
            }
            RpcMethod::AddEnvironment => {
                self.send_request(self.handshake.build_account_request(), outbox);
            }
            RpcMethod::StartLogin | RpcMethod::ReadAccount => {
                let request = self.handshake.handle_account(&convert_or_default(result));
                self.send_request(request, outbox);
            }
            RpcMethod::ReadConfig => {
                let ConfigResult { config } = convert_or_default(result);
                match self.handshake.handle_config(&config, outbox) {
                    Ok(request) => self.send_request(request, outbox),
                    Err(failure) => self.fail_conversation(failure, outbox),
                }
            }
            RpcMethod::StartThread | RpcMethod::ResumeThread | RpcMethod::ForkThread => {
                self.handle_thread(convert_or_default(result), outbox);
            }
            RpcMethod::InjectItems | RpcMethod::InterruptTurn => {}
        }
    }

    fn handle_thread(&mut self, result: ThreadResult, outbox: &mut Outbox) {
        self.thread_id = result.thread.id;
        outbox.emit_event(AgentEvent::SessionStarted(self.thread_id.to_session_id()));
        if let Err(error) = self.handshake.verify_model(&result.model) {
            self.fail_conversation(error.into(), outbox);
            return;
        }

        self.model = result.model;
        outbox.emit_event(AgentEvent::ModelSelected(self.model.clone()));
        if let Some(request) = self.handshake.build_instructions_request(&self.thread_id) {
            self.send_request(request, outbox);
        }
    }

    fn handle_error(&mut self, method: RpcMethod, error: &RpcError, outbox: &mut Outbox) {
        let message = format!("codex: {}", error.message);
        let has_started_turn = self.active_turn_id.is_some() || self.completed_turn_id.is_some();
        let failure = match method {
            RpcMethod::InterruptTurn => return,
            // A rejected steer is only reported as missed. Without the first prompt there is no answer.
            RpcMethod::StartTurn if has_started_turn => {
                outbox.emit_diagnostic(format!("codex rejected a message: {}", error.message));
                return;
            }
            RpcMethod::StartTurn => {
                ModelError::from_runner_report(None, &error.data.input_error_code, &message).into()
            }
            RpcMethod::StartLogin => Failure::new(FailureReason::Auth, message),
            _ => Failure::new(FailureReason::Launch, message),
        };
        self.fail_conversation(failure, outbox);
    }

    fn handle_notification(&mut self, notification: Notification, outbox: &mut Outbox) {
        match &notification {
            Notification::TurnStarted(update) => self.active_turn_id = Some(update.turn.id.clone()),
            Notification::TurnCompleted(update) => self.handle_turn_end(&update.turn, outbox),
            _ => {}
        }
        self.turn.handle_notification(notification, outbox);
    }

    fn handle_turn_end(&mut self, turn: &Turn, outbox: &mut Outbox) {
        self.completed_turn_id = Some(turn.id.clone());
        if self.active_turn_id == self.completed_turn_id {
            self.active_turn_id = None;
        }

        // Codex passes the effort to the provider unchecked, and providers have no error code for it.
        if let ReasoningEffort::Requested(level) = self.effort
            && let Some(error) = &turn.error
            && error.message.contains("effort")
        {
            let is_value_rejected = ModelError::from_http_status(400, &error.message).recovery
                == RecoveryAction::ChangeRequest(RequestChange::ReplaceThinkingLevel);
            let next_level = if is_value_rejected { level.get_nearest_level() } else { None };
            outbox.emit_diagnostic(level.format_rejection("the model", next_level));
            self.effort = next_level.map_or(ReasoningEffort::Rejected, ReasoningEffort::Replaced);
        }
    }
}

impl Protocol for AppServerProtocol {
    fn start_handshake(&mut self, outbox: &mut Outbox) {
        self.send_request(Handshake::build_initialize_request(), outbox);
    }

    fn send_prompt(&mut self, prompt: Prompt, outbox: &mut Outbox) {
        self.queued_prompts.push_back(prompt);
        self.start_next_turn(outbox);
    }

    fn request_abort(&mut self, outbox: &mut Outbox) {
        self.is_aborted = true;
        self.interrupt_turn(outbox);
    }

    fn handle_line(&mut self, line: &[u8], outbox: &mut Outbox) {
        let Some(message) = parse_line::<ServerMessage>(line) else { return };

        match (message.method, message.id) {
            (Some(method), None) => {
                if let Some(notification) =
                    Notification::from_message(&method, message.params, &self.thread_id)
                {
                    self.handle_notification(notification, outbox);
                }
            }
            // An approval request or a question, which would otherwise block the turn indefinitely.
            (Some(_), Some(id)) => input::reject_server_request(id, outbox),
            (None, _) => match (self.pending_request.take(), &message.error) {
                (Some(method), Some(error)) => self.handle_error(method, error, outbox),
                (Some(method), None) => self.handle_result(method, message.result, outbox),
                (None, _) => {}
            },
        }
        self.start_next_turn(outbox);
    }

    fn is_idle(&self) -> bool {
        self.pending_request.is_none()
            && self.active_turn_id.is_none()
            && (self.queued_prompts.is_empty() || self.is_aborted)
    }
}
