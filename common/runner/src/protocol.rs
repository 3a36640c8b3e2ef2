//! The interface that the stdin and stdout protocol of each agent CLI implements.

use crate::event::Prompt;
use crate::outbox::Outbox;

/// The client side of the protocol of one process. It is a state machine that does no I/O and reads no
/// environment variables: its input is prompts and stdout lines, and its output goes to `outbox`.
pub trait Protocol {
    /// Sends the first requests. Called once, before any other method.
    fn start_handshake(&mut self, outbox: &mut Outbox);

    /// Sends `prompt`, or queues it until the CLI can accept it.
    fn send_prompt(&mut self, prompt: Prompt, outbox: &mut Outbox);

    /// Discards the queued prompts and requests that the agent stop.
    fn request_abort(&mut self, outbox: &mut Outbox);

    /// Handles one line of stdout. Ignores a line that is not a known message.
    fn handle_line(&mut self, line: &[u8], outbox: &mut Outbox);

    /// Returns whether the agent has processed every prompt and will do nothing more.
    fn is_idle(&self) -> bool;

    /// Only a protocol that emits `AgentEvent::ApprovalRequested` implements it.
    fn approve_request(&mut self, _outbox: &mut Outbox) {}
}
