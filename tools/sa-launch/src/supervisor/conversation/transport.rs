//! Moves lines between an agent's process and its runner's protocol.

use std::collections::HashMap;

use sa_os::child::PipedChild;
use sa_runner::connection::AgentConnection;
use sa_runner::event::{AgentEvent, Prompt};
use sa_store::MessageId;

/// The limit for one line of a protocol, and therefore for one answer.
pub const MAX_LINE_BYTES: usize = 256 << 20;
/// The capacity that the stdout buffer keeps after a long line.
const IDLE_BUFFER_BYTES: usize = 4 << 10;

#[derive(PartialEq)]
pub enum PromptSource {
    /// The first prompt of the process: the task or a retry prompt.
    Initial,
    /// A message from the inbox, whose sender gets a receipt.
    Inbox,
    /// The request for a final answer before a limit, or the warning about a loop.
    Supervisor,
}

pub struct SentPrompt {
    pub source: PromptSource,
    pub text: String,
}

pub struct AgentTransport {
    pub child: PipedChild,
    pub connection: AgentConnection,
    /// The prompts that the agent's events have not yet shown in its conversation.
    pub undelivered_prompts: HashMap<MessageId, SentPrompt>,
    /// The length of the prefix of `child.stdout` that is known to contain no newline.
    scanned_bytes: usize,
}

impl AgentTransport {
    pub fn new(child: PipedChild, connection: AgentConnection) -> Self {
        Self { child, connection, undelivered_prompts: HashMap::new(), scanned_bytes: 0 }
    }

    pub fn send_prompt(&mut self, prompt: Prompt, source: PromptSource) {
        self.undelivered_prompts
            .insert(prompt.id, SentPrompt { source, text: prompt.text.clone() });
        self.connection.send_prompt(prompt);
    }

    /// Queues the protocol's pending lines for the stdin of the process.
    pub fn flush_input(&mut self) {
        self.child.send_input(&self.connection.take_stdin_bytes());
    }

    /// Returns whether the process has written to stdout since the last [`Self::read_events`].
    pub fn has_new_output(&self) -> bool {
        self.child.stdout.len() > self.scanned_bytes
    }

    /// Passes the complete lines of stdout to the protocol, and returns its pending events.
    pub fn read_events(&mut self) -> Vec<AgentEvent> {
        let stdout = &mut self.child.stdout;
        let mut line_start = 0;
        for newline_offset in memchr::memchr_iter(b'\n', &stdout[self.scanned_bytes..]) {
            let line_end = self.scanned_bytes + newline_offset;
            self.connection.handle_line(&stdout[line_start..line_end]);
            line_start = line_end + 1;
        }

        stdout.drain(..line_start);
        self.scanned_bytes = stdout.len();
        if stdout.is_empty() {
            stdout.shrink_to(IDLE_BUFFER_BYTES);
        }
        self.connection.take_events()
    }

    pub fn is_line_too_long(&self) -> bool {
        self.child.stdout.len() > MAX_LINE_BYTES
    }

    pub fn discard_incomplete_line(&mut self) {
        self.child.stdout = Vec::new();
        self.scanned_bytes = 0;
    }
}
