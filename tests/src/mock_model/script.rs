//! Parses the script language that the parent module documents.

use std::mem;
use std::str::FromStr;
use std::time::Duration;

use super::directive::{Directive, split_message};
use super::encoder::TokenUsage;
use super::tool_call::ScriptedCall;

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("unknown directive ::{name}")]
    UnknownDirective { name: String },
    #[error("{text:?} is not a number")]
    InvalidNumber { text: String },
}

/// One action of the server within a reply.
#[derive(Clone, Debug, PartialEq)]
pub enum ReplyStep {
    Text(String),
    SplitText(String),
    ToolOutput,
    Thinking(String),
    Deltas { count: usize, size_bytes: usize },
    Empty,
    LengthLimit,
    Refusal,
    Usage(TokenUsage),
    ToolCall(ScriptedCall),
    HttpError { status: u16, retry_after: Option<String>, message: String },
    Hang,
    Stall,
    Disconnect,
    EndBodyEarly,
    MalformedEvent,
    RejectReasoning,
    Barrier(String),
    Sleep(Duration),
}

impl ReplyStep {
    /// Returns whether this step replaces the default text of its reply.
    pub fn is_content(&self) -> bool {
        matches!(
            self,
            Self::Text(_)
                | Self::SplitText(_)
                | Self::ToolOutput
                | Self::Deltas { .. }
                | Self::Empty
                | Self::Refusal
                | Self::ToolCall(_)
        )
    }

    /// Returns whether the steps after this one are never executed.
    pub fn aborts_reply(&self) -> bool {
        matches!(self, Self::HttpError { .. } | Self::Disconnect | Self::EndBodyEarly | Self::Hang)
    }
}

/// A step with the conditions that the preceding `::times` and `::only` directives set.
#[derive(Clone, Debug)]
pub struct ConditionalStep {
    pub step: ReplyStep,
    /// The index of the step's directive in the script.
    pub directive_index: usize,
    pub max_request_count: Option<usize>,
    pub model_filter: Option<String>,
}

#[derive(Clone, Default)]
pub struct ScriptedReply {
    pub steps: Vec<ConditionalStep>,
    /// Set by `::repeat`.
    pub is_repeated: bool,
}

pub struct Script {
    /// The replies to each consecutive user message. Never empty.
    turns: Vec<Vec<ScriptedReply>>,
}

impl Script {
    pub fn parse_source(source: &str) -> Result<Self, ScriptError> {
        let mut turns = Vec::new();
        let mut replies = Vec::new();
        let mut reply = ScriptedReply::default();
        let mut max_request_count = None;
        let mut model_filter = None;
        let mut follows_tool_call = false;

        for (directive_index, directive) in split_message(source).directives.iter().enumerate() {
            if (follows_tool_call && directive.name != "also") || directive.name == "then" {
                replies.push(mem::take(&mut reply));
            }
            follows_tool_call = false;

            match directive.name {
                "also" => {}
                "then" => turns.push(mem::take(&mut replies)),
                "repeat" => reply.is_repeated = true,
                "times" => max_request_count = Some(parse_number(directive.argument)?),
                "only" => model_filter = Some(directive.argument.to_owned()),
                _ => {
                    let step = parse_step(directive)?;
                    follows_tool_call = matches!(step, ReplyStep::ToolCall(_));
                    reply.steps.push(ConditionalStep {
                        step,
                        directive_index,
                        max_request_count: max_request_count.take(),
                        model_filter: model_filter.take(),
                    });
                }
            }
        }

        replies.push(reply);
        turns.push(replies);
        Ok(Self { turns })
    }

    /// Returns reply `reply_index` of turn `turn_index`, unless an earlier reply of that turn has
    /// `::repeat`. Past the end of the script, the reply is the repeated one or else has no steps.
    pub fn select_reply(&self, turn_index: usize, reply_index: usize) -> ScriptedReply {
        let reply = match self.turns.get(turn_index) {
            Some(replies) => {
                let repeated_reply =
                    replies.iter().take(reply_index).find(|reply| reply.is_repeated);
                repeated_reply.or(replies.get(reply_index))
            }
            None => self.turns[self.turns.len() - 1].iter().find(|reply| reply.is_repeated),
        };
        reply.cloned().unwrap_or_default()
    }
}

fn parse_step(directive: &Directive) -> Result<ReplyStep, ScriptError> {
    let argument = directive.argument;
    let (first_word, remainder) = split_first_word(argument);
    let step = match directive.name {
        "say" => ReplyStep::Text(unescape_newlines(argument)),
        "split" => ReplyStep::SplitText(unescape_newlines(argument)),
        "think" => ReplyStep::Thinking(unescape_newlines(argument)),
        "result" => ReplyStep::ToolOutput,
        "deltas" => ReplyStep::Deltas { count: parse_number(argument)?, size_bytes: 1 },
        "megabytes" => {
            ReplyStep::Deltas { count: parse_number::<usize>(argument)? * 1000, size_bytes: 1000 }
        }
        "empty" => ReplyStep::Empty,
        "length" => ReplyStep::LengthLimit,
        "refuse" => ReplyStep::Refusal,
        "usage" => ReplyStep::Usage(parse_usage(argument)?),
        "tool" => ReplyStep::ToolCall(ScriptedCall::Named {
            name: first_word.into(),
            arguments: remainder.into(),
        }),
        "sh" => ReplyStep::ToolCall(ScriptedCall::Shell { command: argument.into() }),
        "read" => ReplyStep::ToolCall(ScriptedCall::Read { path: argument.into() }),
        "write" => ReplyStep::ToolCall(ScriptedCall::Write {
            path: first_word.into(),
            content: unescape_newlines(remainder),
        }),
        "http" => parse_http_error(argument)?,
        "hang" => ReplyStep::Hang,
        "stall" => ReplyStep::Stall,
        "disconnect" if argument == "clean" => ReplyStep::EndBodyEarly,
        "disconnect" => ReplyStep::Disconnect,
        "malformed" => ReplyStep::MalformedEvent,
        "noreasoning" => ReplyStep::RejectReasoning,
        "barrier" => ReplyStep::Barrier(argument.into()),
        "sleep" => ReplyStep::Sleep(Duration::from_millis(parse_number(argument)?)),
        name => return Err(ScriptError::UnknownDirective { name: name.into() }),
    };
    Ok(step)
}

/// Parses `IN OUT [READ [WRITE]]`. A missing count is 0.
fn parse_usage(argument: &str) -> Result<TokenUsage, ScriptError> {
    let mut words = argument.split_whitespace();
    let mut parse_next_count = || parse_number(words.next().unwrap_or("0"));
    Ok(TokenUsage {
        input: parse_next_count()?,
        output: parse_next_count()?,
        cache_read: parse_next_count()?,
        cache_write: parse_next_count()?,
    })
}

/// Parses `STATUS [after=SECONDS] [TEXT]`.
fn parse_http_error(argument: &str) -> Result<ReplyStep, ScriptError> {
    let (status, remainder) = split_first_word(argument);
    let status = parse_number(status)?;
    let Some(remainder) = remainder.strip_prefix("after=") else {
        return Ok(ReplyStep::HttpError { status, retry_after: None, message: remainder.into() });
    };
    let (retry_after, message) = split_first_word(remainder);
    Ok(ReplyStep::HttpError {
        status,
        retry_after: Some(retry_after.into()),
        message: message.into(),
    })
}

fn unescape_newlines(text: &str) -> String {
    text.replace("\\n", "\n")
}

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn parse_number<T: FromStr>(text: &str) -> Result<T, ScriptError> {
    text.parse().map_err(|_| ScriptError::InvalidNumber { text: text.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_steps(source: &str, turn_index: usize, reply_index: usize) -> Vec<ReplyStep> {
        let reply = Script::parse_source(source).unwrap().select_reply(turn_index, reply_index);
        reply.steps.into_iter().map(|conditional_step| conditional_step.step).collect()
    }

    #[test]
    fn tool_call_ends_reply_unless_followed_by_also() {
        let source = "::read a ::also ::read b ::say done";
        assert_eq!(select_steps(source, 0, 0).len(), 2);
        assert_eq!(select_steps(source, 0, 1), [ReplyStep::Text("done".into())]);
        assert_eq!(select_steps(source, 0, 2), []);
    }

    #[test]
    fn repeated_reply_applies_past_end_of_script() {
        let source = "::say first ::then ::repeat ::say again";
        assert_eq!(select_steps(source, 0, 0), [ReplyStep::Text("first".into())]);
        assert_eq!(select_steps(source, 1, 3), [ReplyStep::Text("again".into())]);
        assert_eq!(select_steps(source, 5, 0), [ReplyStep::Text("again".into())]);
    }
}
