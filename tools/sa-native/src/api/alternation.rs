//! Rewrites a conversation for chat templates that require alternating roles, as Mistral's and Gemma's do.

use crate::message::{Message, Reply};

/// The assistant message that [`alternate_roles`] inserts.
pub const PLACEHOLDER_REPLY: &str = "[Paused for your next message.]";

/// Returns `messages` with a text reply between any two user messages. Mistral's template does not
/// count a reply that calls tools.
pub fn alternate_roles(messages: &[Message]) -> Vec<Message> {
    let mut alternating_messages = Vec::new();
    for message in messages {
        match (alternating_messages.last_mut(), message) {
            (_, Message::Assistant(reply)) if reply.is_blank() => {}
            (Some(Message::User(previous_prompt)), Message::User(prompt)) => {
                previous_prompt.text.push_str("\n\n");
                previous_prompt.text.push_str(&prompt.text);
                previous_prompt.images.extend_from_slice(&prompt.images);
            }
            (Some(Message::ToolResult { .. }), Message::User(_)) => {
                alternating_messages.push(Message::Assistant(Reply::from_text(PLACEHOLDER_REPLY)));
                alternating_messages.push(message.clone());
            }
            _ => alternating_messages.push(message.clone()),
        }
    }
    alternating_messages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::fixtures::*;

    #[test]
    fn alternate_roles_merges_user_messages_and_inserts_placeholder() {
        let messages = [
            build_user_message("one"),
            build_text_reply(" "),
            build_user_message("two"),
            build_call_reply(&["a"]),
            build_tool_result("a", "output"),
            build_user_message("three"),
        ];
        let expected = ["one\n\ntwo", "", "output", PLACEHOLDER_REPLY, "three"];
        assert_eq!(list_texts(&alternate_roles(&messages)), expected);
    }
}
