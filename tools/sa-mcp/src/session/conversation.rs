//! Determines which of the client's conversations a request belongs to. MCP has no standard key for that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use sa_os::environment;
use sa_store::{BatchId, Digest, RunId, Store};
use serde_json::Value;

use super::answers::VerifiedAnswers;
use super::own_runs::OwnRuns;
use super::questions::ShownQuestions;

/// The keys of `_meta` in which the pi extension, Codex and VS Code name the conversation.
const CONVERSATION_KEYS: [&str; 3] = ["sa/conversation", "threadId", "vscode.conversationId"];
const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
const CLAUDE_CLIENT_NAME: &str = "claude-code";

/// One parent agent.
pub struct Conversation {
    /// Stable across restarts of the server, if the client names the conversation.
    pub id: Digest,
    pub own_runs: OwnRuns,
    pub shown_questions: ShownQuestions,
    pub answers: VerifiedAnswers,
}

pub struct ConversationTable {
    store: Store,
    /// An agent that sa runs has one conversation, whatever its CLI reports.
    attached_run_id: Option<RunId>,
    /// The conversation of the requests that name none.
    default_name: OnceLock<String>,
    conversations: Mutex<HashMap<Digest, Arc<Conversation>>>,
}

impl ConversationTable {
    pub fn new(store: Store, attached_run_id: Option<RunId>) -> Self {
        Self {
            store,
            attached_run_id,
            default_name: OnceLock::new(),
            conversations: Mutex::default(),
        }
    }

    /// Returns the conversation of the request that has `params`.
    pub fn get_conversation(&self, params: &Value) -> Arc<Conversation> {
        let name = match &self.attached_run_id {
            Some(run_id) => run_id.as_str(),
            None => self.select_name(params),
        };
        let id = Digest::from_parts(&[b"conversation", name.as_bytes()]);

        let mut conversations =
            self.conversations.lock().expect("no thread panics while it holds the lock");
        let conversation = conversations.entry(id).or_insert_with(|| {
            Arc::new(Conversation {
                id,
                own_runs: OwnRuns::new(self.store.clone(), id, self.attached_run_id),
                shown_questions: ShownQuestions::default(),
                answers: VerifiedAnswers::default(),
            })
        });
        conversation.clone()
    }

    fn select_name<'a>(&'a self, params: &'a Value) -> &'a str {
        for key in CONVERSATION_KEYS {
            if let Some(name) = params["_meta"][key].as_str()
                && !name.is_empty()
            {
                return name;
            }
        }
        // The first request of either protocol mode identifies the client.
        self.default_name.get_or_init(|| {
            read_claude_session_id(params).unwrap_or_else(|| BatchId::generate_random().to_string())
        })
    }
}

/// Any program that Claude Code starts inherits the variable, so it counts only if Claude Code is the client.
fn read_claude_session_id(params: &Value) -> Option<String> {
    let client_info = params.get("clientInfo").unwrap_or(&params["_meta"][CLIENT_INFO_KEY]);
    if client_info["name"] != CLAUDE_CLIENT_NAME {
        return None;
    }
    environment::get_text(environment::CLAUDE_CODE_SESSION_ID)
}
