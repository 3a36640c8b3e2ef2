//! The commands of pi's RPC protocol that sa-native accepts, and the data of their responses.

use sa_model::PromptImage;
use sa_model::json::{parse_elements, parse_or_default, parse_variant};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::EnumString;

use crate::control::queue::{MessageQueue, StreamingBehavior};
use crate::control::state::AgentState;
use crate::events;

/// One line of stdin. The response repeats `id` and `command_type`, whatever their JSON types are.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RpcCommand {
    id: Value,
    #[serde(rename = "type")]
    command_type: Value,
    #[serde(deserialize_with = "parse_or_default")]
    pub message: String,
    #[serde(deserialize_with = "parse_elements")]
    pub images: Vec<PromptImage>,
    #[serde(deserialize_with = "parse_variant")]
    pub streaming_behavior: Option<StreamingBehavior>,
}

impl RpcCommand {
    pub fn parse_kind(&self) -> Option<CommandKind> {
        self.command_type.as_str()?.parse().ok()
    }

    pub fn send_response(&self, result: Result<ResponseData, CommandError>) {
        events::emit_response(&self.id, &self.command_type, result);
    }
}

#[derive(Debug, PartialEq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum CommandKind {
    GetState,
    Prompt,
    ClearQueue,
    Abort,
    RequireApproval,
    Approve,
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error(
        "expected a JSON object of type get_state, prompt, clear_queue, abort, require_approval or approve"
    )]
    UnknownType,
    #[error("the prompt's `message` is empty")]
    EmptyMessage,
    #[error("the agent is busy; set streamingBehavior to steer or followUp")]
    MissingStreamingBehavior,
}

/// The `data` of a successful response.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ResponseData<'a> {
    State(&'a AgentState),
    Prompt { disposition: Disposition },
    ClearedQueue(MessageQueue),
    Empty {},
}

/// Whether a prompt started an idle agent or was queued for a busy one.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Started,
    Queued,
}

#[cfg(test)]
mod tests {
    use super::*;
    use sa_model::json::parse_line_or_default;

    #[test]
    fn command_keeps_id_and_kind_when_other_fields_have_wrong_types() {
        let line = br#"{"id":[1],"type":"prompt","message":7,"streamingBehavior":"later"}"#;
        let command: RpcCommand = parse_line_or_default(line);
        assert_eq!(command.id.to_string(), "[1]");
        assert_eq!(command.parse_kind(), Some(CommandKind::Prompt));
        assert_eq!(command.message, "");
        assert!(command.streaming_behavior.is_none());
    }

    #[test]
    fn line_without_known_type_has_no_kind() {
        for line in ["not json", r#"[1,"abort"]"#, r#"{"type":3}"#, r#"{"type":"steer"}"#] {
            let command: RpcCommand = parse_line_or_default(line.as_bytes());
            assert_eq!(command.parse_kind(), None, "{line}");
        }
    }
}
