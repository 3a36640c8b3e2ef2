//! The lines of `inbox.jsonl`.

use std::collections::HashMap;

use sa_model::Usage;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::id::{MessageId, RunId};
use crate::timestamp::Timestamp;

/// The maximum size of one message, question, reply or notice.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// When a message is delivered to the agent.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageTiming {
    /// After its current reply and tool calls.
    Steer,
    /// When it would otherwise finish.
    FollowUp,
}

impl MessageTiming {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// The severity of a notice.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum NoticeLevel {
    Info,
    Warning,
    Error,
}

impl NoticeLevel {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A steering or follow-up message for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxMessage {
    pub id: MessageId,
    /// The only attempt to which the message can be delivered.
    pub attempt: u32,
    #[serde(rename = "at")]
    pub sent_at: Timestamp,
    pub timing: MessageTiming,
    pub text: String,
}

impl InboxMessage {
    pub fn new(attempt: u32, timing: MessageTiming, text: String) -> Self {
        let sent_at = Timestamp::from_current_time();
        Self { id: MessageId::generate_random(), attempt, sent_at, timing, text }
    }
}

/// One line of an inbox: an object whose only key is the entry type.
#[derive(Clone, Debug, Serialize, Deserialize, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InboxEntry {
    Message(InboxMessage),
    /// Written before the supervisor sends the message to the agent.
    #[serde(rename = "handed")]
    #[strum(serialize = "handed")]
    Forwarded(MessageId),
    Delivered(MessageId),
    Missed(MessageId),
    /// From the run to its waiters.
    Question {
        id: MessageId,
        attempt: u32,
        text: String,
    },
    /// Only the first reply to a question counts. `text` is `None` if the question timed out.
    Reply {
        #[serde(rename = "question")]
        question_id: MessageId,
        text: Option<String>,
    },
    /// A descendant has posted a question. Its record shows whether that is still pending.
    #[serde(rename = "asking")]
    #[strum(serialize = "asking")]
    DescendantAsking(RunId),
    /// A wait has returned this question of a descendant to the run's agent.
    #[serde(rename = "shown")]
    #[strum(serialize = "shown")]
    QuestionShown(MessageId),
    /// From the run to the stderr of its waiters.
    Notice {
        attempt: u32,
        level: NoticeLevel,
        text: String,
    },
    /// From a workflow script to its supervisor, which sets the record's `phase`.
    Phase {
        attempt: u32,
        title: String,
    },
    /// From another run. It is stored until this run fetches it.
    Mail {
        #[serde(rename = "from")]
        sender_id: RunId,
        #[serde(rename = "at")]
        sent_at: Timestamp,
        text: String,
    },
    /// The run has fetched this many more `Mail` entries.
    MailRead(usize),
    /// The parent has received all earlier notices, an additional `usage`, and the end of
    /// `ended_attempt`.
    #[serde(rename = "told")]
    #[strum(serialize = "told")]
    ParentNotified {
        #[serde(rename = "end")]
        ended_attempt: Option<u32>,
        usage: Usage,
    },
    /// The end of this attempt must not wake the parent.
    #[serde(rename = "hushed")]
    #[strum(serialize = "hushed")]
    NotificationSuppressed(u32),
}

impl InboxEntry {
    /// Whether `line` has the shape of an entry, with a type that this version does not define.
    pub(crate) fn has_unknown_type(line: &[u8]) -> bool {
        let Ok(object) = serde_json::from_slice::<HashMap<&str, IgnoredAny>>(line) else {
            return false;
        };
        object.len() == 1 && object.keys().all(|entry_type| !Self::VARIANTS.contains(entry_type))
    }
}
