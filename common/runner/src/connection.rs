//! A supervisor's interface to the protocol of one agent process.

use crate::event::{AgentEvent, Prompt};
use crate::outbox::Outbox;
use crate::protocol::Protocol;

/// Translates between prompts and events on one side and a CLI's JSON lines on the other. It does no I/O: the
/// caller writes [`Self::take_stdin_bytes`] to the process and passes its stdout to [`Self::handle_line`].
pub struct AgentConnection {
    protocol: Box<dyn Protocol>,
    outbox: Outbox,
}

impl AgentConnection {
    /// Returns a connection whose handshake is queued for stdin.
    pub(crate) fn new(mut protocol: impl Protocol + 'static) -> Self {
        let mut outbox = Outbox::default();
        protocol.start_handshake(&mut outbox);
        Self { protocol: Box::new(protocol), outbox }
    }

    /// Sends `prompt`, or queues it until the CLI can accept it.
    pub fn send_prompt(&mut self, prompt: Prompt) {
        self.protocol.send_prompt(prompt, &mut self.outbox);
    }

    /// Discards the queued prompts and requests that the agent stop.
    pub fn request_abort(&mut self) {
        self.protocol.request_abort(&mut self.outbox);
    }

    /// Responds to [`AgentEvent::ApprovalRequested`].
    pub fn approve_request(&mut self) {
        self.protocol.approve_request(&mut self.outbox);
    }

    /// Handles one `line` of the process's stdout, without its newline.
    pub fn handle_line(&mut self, line: &[u8]) {
        self.protocol.handle_line(line, &mut self.outbox);
    }

    /// Returns whether the agent has processed every prompt and will do nothing more, so stdin can be closed.
    pub fn is_idle(&self) -> bool {
        self.protocol.is_idle()
    }

    /// Removes and returns the bytes to write to the process's stdin.
    pub fn take_stdin_bytes(&mut self) -> Vec<u8> {
        self.outbox.take_stdin_bytes()
    }

    /// Removes and returns the pending events.
    pub fn take_events(&mut self) -> Vec<AgentEvent> {
        self.outbox.take_events()
    }
}
