//! Determines the steps of the next reply from a request's conversation and script.

use super::conversation::ConversationEntry;
use super::directive::split_message;
use super::request::ModelRequest;
use super::script::{ConditionalStep, ReplyStep, Script, ScriptError};
use super::state::SharedState;
use super::tool_call::ScriptedCall;
use crate::runner::{ModelSize, Runner};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the request body is not JSON with \"stream\": true")]
    NotStreaming,
    #[error("the request has no user message")]
    NoUserMessage,
    #[error(transparent)]
    InvalidScript(#[from] ScriptError),
}

/// The script that applies to a request.
struct ActiveScript {
    source: String,
    /// The number of user messages after the one that contains the script.
    turn_index: usize,
}

/// Returns the steps of the reply to `request`, with `::times` and `::only` applied and the default
/// text added.
pub fn plan_reply(
    request: &ModelRequest,
    shared: &SharedState,
) -> Result<Vec<ReplyStep>, PlanError> {
    if request.body["stream"] != true {
        return Err(PlanError::NotStreaming);
    }
    let user_texts = request.get_user_texts();
    let newest_text = user_texts.last().ok_or(PlanError::NoUserMessage)?;

    let script = find_rule_script(request, newest_text, shared)
        .unwrap_or_else(|| find_message_script(&user_texts));
    let tool_outputs = collect_tool_outputs(&request.get_conversation());
    let reply =
        Script::parse_source(&script.source)?.select_reply(script.turn_index, tool_outputs.len());

    let mut steps = Vec::new();
    for conditional_step in reply.steps {
        if !evaluate_conditions(&conditional_step, &script.source, &request.model, shared) {
            continue;
        }
        match conditional_step.step {
            ReplyStep::ToolOutput => {
                steps.push(ReplyStep::Text(tool_outputs.last().cloned().unwrap_or_default()))
            }
            step if step.aborts_reply() => {
                // Return now, so that this request does not count towards later `::times` directives.
                steps.push(step);
                return Ok(steps);
            }
            step => steps.push(step),
        }
    }

    if !steps.iter().any(ReplyStep::is_content) {
        let default_step = if reply.is_repeated {
            ReplyStep::ToolCall(ScriptedCall::ListFiles)
        } else if let Some(tool_output) = tool_outputs.last() {
            ReplyStep::Text(format!("result: {tool_output}"))
        } else {
            ReplyStep::Text(format!("echo: {}", split_message(newest_text).plain_text))
        };
        steps.push(default_step);
    }
    Ok(steps)
}

fn find_rule_script(
    request: &ModelRequest,
    newest_text: &str,
    shared: &SharedState,
) -> Option<ActiveScript> {
    let rules = shared.lock_state().rules.clone();
    let rule = rules.into_iter().find(|rule| {
        newest_text.contains(&rule.trigger) || request.get_system_prompt().contains(&rule.trigger)
    })?;
    Some(ActiveScript { source: rule.script, turn_index: 0 })
}

/// Returns the newest message in `user_texts` that contains a directive, or else an empty script.
fn find_message_script(user_texts: &[String]) -> ActiveScript {
    for (turn_index, text) in user_texts.iter().rev().enumerate() {
        if !split_message(text).directives.is_empty() {
            return ActiveScript { source: text.clone(), turn_index };
        }
    }
    ActiveScript { source: String::new(), turn_index: 0 }
}

/// Returns the tool output of each reply since the newest user message. The outputs of calls in the
/// same reply are joined by newlines.
fn collect_tool_outputs(conversation: &[ConversationEntry]) -> Vec<String> {
    let mut outputs: Vec<String> = Vec::new();
    for [previous_entry, entry] in conversation.array_windows() {
        match entry {
            ConversationEntry::User(_) => outputs.clear(),
            ConversationEntry::ToolResult(text) => {
                let is_same_reply = matches!(
                    previous_entry,
                    ConversationEntry::ToolResult(_) | ConversationEntry::Context(_)
                );
                if is_same_reply && let Some(output) = outputs.last_mut() {
                    output.push('\n');
                    output.push_str(text);
                } else {
                    outputs.push(text.clone());
                }
            }
            _ => {}
        }
    }
    outputs
}

/// Returns whether `step` applies to this request, and counts the request towards its `::times`.
fn evaluate_conditions(
    step: &ConditionalStep,
    script_source: &str,
    model: &str,
    shared: &SharedState,
) -> bool {
    if let Some(model_filter) = &step.model_filter
        && !matches_model_filter(model, model_filter)
    {
        return false;
    }
    let Some(max_request_count) = step.max_request_count else { return true };

    let mut state = shared.lock_state();
    let key = (script_source.to_owned(), step.directive_index);
    let evaluation_count = state.evaluation_counts.entry(key).or_default();
    *evaluation_count += 1;
    *evaluation_count <= max_request_count
}

fn matches_model_filter(model: &str, model_filter: &str) -> bool {
    let size = match model_filter {
        "small" => ModelSize::Small,
        "large" => ModelSize::Large,
        model_id => return model == model_id,
    };
    Runner::ALL.iter().any(|runner| model.starts_with(runner.get_model_id(size)))
}
