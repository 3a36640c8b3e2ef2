//! The user messages that are not in the conversation yet.

use std::collections::VecDeque;

use serde::{Serialize, Serializer};
use strum::EnumString;

use crate::message::UserPrompt;

/// When a queued message is added to the conversation.
#[derive(Clone, Copy, EnumString)]
#[strum(serialize_all = "camelCase")]
pub enum StreamingBehavior {
    /// Before the next request.
    Steer,
    /// After a reply without tool calls, once no steer is queued.
    FollowUp,
}

/// Its serde form is the response to `clear_queue`.
#[derive(Default, Serialize)]
pub struct MessageQueue {
    #[serde(rename = "steering", serialize_with = "serialize_texts")]
    steers: VecDeque<UserPrompt>,
    #[serde(rename = "followUp", serialize_with = "serialize_texts")]
    follow_ups: VecDeque<UserPrompt>,
}

impl MessageQueue {
    pub fn push_message(&mut self, message: UserPrompt, behavior: StreamingBehavior) {
        match behavior {
            StreamingBehavior::Steer => self.steers.push_back(message),
            StreamingBehavior::FollowUp => self.follow_ups.push_back(message),
        }
    }

    pub fn take_steer(&mut self) -> Option<UserPrompt> {
        self.steers.pop_front()
    }

    /// Removes the oldest steer, or the oldest follow-up if there is no steer.
    pub fn take_next_message(&mut self) -> Option<UserPrompt> {
        self.take_steer().or_else(|| self.follow_ups.pop_front())
    }
}

fn serialize_texts<S: Serializer>(
    prompts: &VecDeque<UserPrompt>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(prompts.iter().map(|prompt| &prompt.text))
}
