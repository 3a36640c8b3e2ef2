//! Selects the messages that a summary replaces.

use sa_model::Usage;

use crate::message::{Message, estimate_total_tokens};

/// Identifies a summary in a stored conversation, so it must not change.
const SUMMARY_PREFIX: &str =
    "Your context filled up, so your earlier work was replaced by this summary. Carry on from it.";

pub struct CompactionPlan {
    /// The messages before this index are summarised.
    pub split_index: usize,
    /// The size of the context window that the plan was made for.
    pub capacity_tokens: usize,
    /// The user messages before `split_index` that are also retained verbatim.
    retained_messages: Vec<Message>,
}

impl CompactionPlan {
    /// Returns `None` if `messages` has no reply, because user messages alone are never summarised.
    pub fn from_messages(messages: &[Message], capacity_tokens: usize) -> Option<Self> {
        // This limit applies separately to the recent turns and to the older user messages.
        let max_retained_tokens = capacity_tokens / 5;
        let first_reply_index = messages.iter().position(Message::is_reply)?;
        let mut split_index = messages.iter().rposition(|message| !message.is_user())? + 1;

        let mut recent_tokens = 0;
        for index in (first_reply_index + 1..split_index).rev() {
            recent_tokens += messages[index].estimate_tokens();
            if recent_tokens > max_retained_tokens {
                break;
            }
            // A tool result must not be separated from its call.
            if !messages[index].is_tool_result() {
                split_index = index;
            }
        }

        let retained_messages = select_user_messages(messages, split_index, max_retained_tokens);
        Some(Self { split_index, capacity_tokens, retained_messages })
    }

    /// Estimates the size of the removed messages. An earlier summary does not count, because the
    /// new summary replaces it.
    pub fn estimate_removed_tokens(&self, messages: &[Message]) -> usize {
        let summarised = messages[..self.split_index].iter().filter(|message| !is_summary(message));
        estimate_total_tokens(summarised) - estimate_total_tokens(&self.retained_messages)
    }

    /// Returns the retained user messages, then `summary`, then `messages` from `split_index`.
    pub fn apply_summary(self, messages: &[Message], summary: &str) -> Vec<Message> {
        let mut compacted_messages = self.retained_messages;
        compacted_messages.push(Message::from_user_text(format!("{SUMMARY_PREFIX}\n\n{summary}")));
        compacted_messages.extend_from_slice(&messages[self.split_index..]);

        // A resumed session would take `usage` as the size of the compacted conversation.
        for message in &mut compacted_messages {
            if let Message::Assistant(reply) = message {
                reply.usage = Usage::default();
            }
        }
        compacted_messages
    }
}

/// Returns the user messages before `split_index` that fit in `max_tokens`, preferring later ones.
fn select_user_messages(
    messages: &[Message],
    split_index: usize,
    max_tokens: usize,
) -> Vec<Message> {
    let is_prompt = |message: &Message| message.is_user() && !is_summary(message);
    let last_prompt_index = messages.iter().rposition(is_prompt);

    let mut remaining_tokens = max_tokens;
    let mut selected_messages = Vec::new();
    for (index, message) in messages[..split_index].iter().enumerate().rev() {
        if !is_prompt(message) {
            continue;
        }
        // The first and the last prompt define the task, so they are retained at any size.
        let defines_task = index == 0 || Some(index) == last_prompt_index;
        let token_count = message.estimate_tokens();
        if defines_task || token_count <= remaining_tokens {
            remaining_tokens = remaining_tokens.saturating_sub(token_count);
            selected_messages.push(message.clone());
        }
    }
    selected_messages.reverse();
    selected_messages
}

fn is_summary(message: &Message) -> bool {
    matches!(message, Message::User(prompt) if prompt.text.starts_with(SUMMARY_PREFIX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::fixtures::*;

    #[test]
    fn conversation_without_reply_has_no_plan() {
        assert!(CompactionPlan::from_messages(&[build_user_message("task")], 100).is_none());
    }

    #[test]
    fn split_does_not_separate_result_from_call() {
        let messages = [
            build_user_message("task"),
            build_text_reply("first"),
            build_call_reply(&["a", "b"]),
            build_tool_result("a", &"x".repeat(1000)),
            build_tool_result("b", "short"),
            build_text_reply("last"),
        ];
        assert_eq!(CompactionPlan::from_messages(&messages, 500).unwrap().split_index, 5);
    }

    #[test]
    fn first_and_last_prompts_are_retained_when_over_limit() {
        let [first, middle, last] = ["a", "b", "c"].map(|letter| letter.repeat(1000));
        let mut messages = Vec::new();
        for prompt in [&first, &middle, &last] {
            messages.extend([build_user_message(prompt), build_text_reply("reply")]);
        }

        let plan = CompactionPlan::from_messages(&messages, 500).unwrap();
        let expected = [first, last, format!("{SUMMARY_PREFIX}\n\nsummary"), "reply".into()];
        assert_eq!(list_texts(&plan.apply_summary(&messages, "summary")), expected);
    }
}
