//! Selects a mock model's reply to a conversation.

use std::path::Path;

use sa_config::{MockFileError, ReadError, read_mock_turns, read_text_file};
use sa_model::{MockModel, MockTurn, ModelError, NativeModel};
use sa_os::environment::{self, SA_ITEM};
use serde_json::Value;

use crate::message::{ContentBlock, Message, Reply, ToolCall};
use crate::mock::sample::generate_sample;

const MAX_SCHEMA_BYTES: u64 = 64 << 20;
/// Stands for the `--each` item in the strings of a turn.
const ITEM_PLACEHOLDER: &str = "{item}";

#[derive(Debug, thiserror::Error)]
pub enum MockError {
    #[error(transparent)]
    Turns(#[from] MockFileError),
    #[error(transparent)]
    ReadSchema(#[from] ReadError),
    #[error("--schema is not JSON: {0}")]
    InvalidSchema(#[from] serde_json::Error),
}

enum MockScript {
    Echo {
        schema: Option<Value>,
    },
    /// `turns` are those that apply to `item`.
    Turns {
        turns: Vec<MockTurn>,
        item: Option<String>,
    },
}

pub struct MockClient {
    model: NativeModel,
    script: MockScript,
}

impl MockClient {
    pub fn new(
        model: NativeModel,
        mock: &MockModel,
        schema_path: Option<&Path>,
    ) -> Result<Self, MockError> {
        let script = match mock {
            MockModel::Echo => {
                MockScript::Echo { schema: schema_path.map(read_schema).transpose()? }
            }
            MockModel::File(path) => {
                let item = environment::get_text(SA_ITEM);
                let mut turns = read_mock_turns(path)?;
                turns.retain(|turn| turn.item.is_none() || turn.item == item);
                MockScript::Turns { turns, item }
            }
        };
        Ok(Self { model, script })
    }

    pub fn get_model(&self) -> &NativeModel {
        &self.model
    }

    /// Depends only on `messages`, so that a later process of the run continues at the same turn.
    pub fn generate_reply(&self, messages: &[Message]) -> Result<Reply, ModelError> {
        let mut reply = match &self.script {
            MockScript::Echo { schema: Some(schema) } => {
                Reply::from_text(&generate_sample(schema).to_string())
            }
            MockScript::Echo { schema: None } => Reply::from_text(find_latest_prompt(messages)),
            MockScript::Turns { turns, item } => {
                self.build_scripted_reply(turns, item.as_deref(), messages)?
            }
        };
        reply.model = self.model.to_string();
        Ok(reply)
    }

    /// A last turn without tool calls is repeated, so that a gate that keeps failing ends the run as `gate`.
    fn build_scripted_reply(
        &self,
        turns: &[MockTurn],
        item: Option<&str>,
        messages: &[Message],
    ) -> Result<Reply, ModelError> {
        let model_name = self.model.to_string();
        let is_own_reply = |message: &&Message| matches!(message, Message::Assistant(reply) if reply.model == model_name);
        let turn_index = messages.iter().filter(is_own_reply).count();
        let final_turn = turns.last().filter(|turn| turn.tool_calls.is_empty());
        let Some(turn) = turns.get(turn_index).or(final_turn) else {
            return Err(ModelError::new_permanent(format!(
                "the mock model has no turn {} for this run; end its file with a turn without tool_calls",
                turn_index + 1
            )));
        };

        let mut reply = Reply::default();
        if !turn.text.is_empty() {
            reply.blocks.push(ContentBlock::Text { text: substitute_item(&turn.text, item) });
        }
        // The item is escaped, because it is inserted into serialized JSON.
        let quoted_item = item.map(|item| Value::from(item).to_string());
        let escaped_item = quoted_item.as_deref().map(|text| &text[1..text.len() - 1]);
        for (call_index, call) in turn.tool_calls.iter().enumerate() {
            let arguments = Value::Object(call.arguments.clone()).to_string();
            reply.blocks.push(ContentBlock::ToolCall(ToolCall {
                id: format!("mock_{}_{call_index}", messages.len()),
                name: call.name.clone(),
                arguments: substitute_item(&arguments, escaped_item),
                extra_content: None,
            }));
        }
        Ok(reply)
    }
}

fn read_schema(path: &Path) -> Result<Value, MockError> {
    Ok(serde_json::from_str(&read_text_file(path, MAX_SCHEMA_BYTES)?)?)
}

fn find_latest_prompt(messages: &[Message]) -> &str {
    for message in messages.iter().rev() {
        if let Message::User(prompt) = message {
            return &prompt.text;
        }
    }
    ""
}

fn substitute_item(text: &str, item: Option<&str>) -> String {
    text.replace(ITEM_PLACEHOLDER, item.unwrap_or(ITEM_PLACEHOLDER))
}
