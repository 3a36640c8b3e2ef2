//! Tracks each prompt for pi from its arrival until it appears in the conversation.

use std::collections::VecDeque;

use sa_store::MessageId;

use crate::event::Prompt;
use crate::pi::output::SlashCommand;

#[derive(Default)]
pub struct PromptQueue {
    unsent: VecDeque<Prompt>,
    /// Sent, but not in the conversation yet. pi's events contain the text of a prompt but not its id.
    undelivered: Vec<Prompt>,
    slash_commands: Vec<SlashCommand>,
}

impl PromptQueue {
    pub fn set_slash_commands(&mut self, slash_commands: Vec<SlashCommand>) {
        self.slash_commands = slash_commands;
    }

    pub fn add_prompt(&mut self, prompt: Prompt) {
        self.unsent.push_back(prompt);
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn has_unsent_images(&self) -> bool {
        self.unsent.iter().any(|prompt| !prompt.images.is_empty())
    }

    pub fn discard_unsent(&mut self) {
        self.unsent.clear();
    }

    /// Marks the oldest unsent prompt as sent, and returns it.
    pub fn dequeue_prompt(&mut self) -> Option<&Prompt> {
        let mut prompt = self.unsent.pop_front()?;
        if self.is_slash_command(&prompt.text) {
            // With a leading space, pi passes the text to the model and does not run the command.
            prompt.text.insert(0, ' ');
        }
        self.undelivered.push(prompt);
        self.undelivered.last()
    }

    /// Removes the oldest sent prompt that has `text`, and returns its id.
    pub fn mark_delivered(&mut self, text: &str) -> Option<MessageId> {
        let has_text = |prompt: &Prompt| {
            // pi appends a note about each image that it scales down.
            let note = text.trim().strip_prefix(prompt.text.trim());
            note.is_some_and(|note| note.is_empty() || !prompt.images.is_empty())
        };
        let index = self.undelivered.iter().position(has_text)?;
        Some(self.undelivered.remove(index).id)
    }

    fn is_slash_command(&self, text: &str) -> bool {
        let Some(command_line) = text.strip_prefix('/') else { return false };
        let Some(name) = command_line.split_whitespace().next() else { return false };
        self.slash_commands.iter().any(|command| command.name == name)
    }
}
