//! Assembles the model's replies into the text to log and the text of the answer.

use std::borrow::Cow;
use std::mem;

use sa_runner::event::ReplyOutcome;

use crate::supervisor::answer::REPLY_SEPARATOR;
use crate::supervisor::error::{AttemptError, AttemptResult};

const MAX_STREAMED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct ReplyBuffer {
    /// The text of the reply in progress.
    streamed_text: String,
    /// The length of the prefix of `streamed_text` that was logged early, because a tool call started.
    logged_bytes: usize,
    /// The text of the latest reply that had any, or of the latest answer.
    last_text: String,
    last_outcome: Option<ReplyOutcome>,
    /// Whether `last_text` is an answer to the latest prompt.
    is_last_text_final: bool,
    /// The parts of the answer that precede `last_text`. A CLI's hook or extension can force further replies after
    /// an answer, and those must not replace it.
    earlier_parts: Vec<String>,
}

impl ReplyBuffer {
    pub fn join_texts(&self) -> Cow<'_, str> {
        if self.earlier_parts.is_empty() {
            return self.last_text.as_str().into();
        }
        (self.earlier_parts.join(REPLY_SEPARATOR) + REPLY_SEPARATOR + &self.last_text).into()
    }

    /// Makes the next answer replace those so far, because the agent has received a new prompt.
    pub fn start_next_answer(&mut self) {
        self.is_last_text_final = false;
        self.earlier_parts.clear();
    }

    pub fn append_answer_part(&mut self, text: String) {
        self.retain_final_text();
        self.earlier_parts.push(text);
    }

    fn retain_final_text(&mut self) {
        if mem::take(&mut self.is_last_text_final) {
            self.earlier_parts.push(mem::take(&mut self.last_text));
        }
    }

    pub fn has_ended_reply(&self) -> bool {
        self.last_outcome.is_some()
    }

    pub fn append_delta(&mut self, delta: &str) -> AttemptResult<()> {
        if self.streamed_text.len() >= MAX_STREAMED_BYTES {
            return Err(AttemptError::AnswerTooLong { max_bytes: MAX_STREAMED_BYTES });
        }
        self.streamed_text += delta;
        Ok(())
    }

    /// Returns the streamed text that has not been logged, and marks it as logged.
    pub fn take_unlogged_text(&mut self) -> &str {
        let offset = mem::replace(&mut self.logged_bytes, self.streamed_text.len());
        &self.streamed_text[offset..]
    }

    /// Ends the reply in progress, whose whole text is `text`. Returns the part that has not been logged.
    pub fn end_reply(&mut self, mut text: String, outcome: ReplyOutcome) -> &str {
        let streamed_text = mem::take(&mut self.streamed_text);
        let mut logged_bytes = mem::take(&mut self.logged_bytes);
        if text.is_empty() {
            if matches!(outcome, ReplyOutcome::Failed(_)) {
                text = streamed_text;
            }
        } else if !text.starts_with(&streamed_text[..logged_bytes]) {
            logged_bytes = 0;
        }

        self.retain_final_text();
        self.is_last_text_final = outcome == ReplyOutcome::Answer;

        // An empty answer replaces the text too, so that an earlier reply is never taken for the answer.
        let should_keep_text = !text.is_empty() || outcome == ReplyOutcome::Answer;
        self.last_outcome = Some(outcome);
        if !should_keep_text {
            return "";
        }
        self.last_text = text;
        self.last_text.get(logged_bytes..).unwrap_or_default()
    }

    /// Makes the text of an interrupted reply the last text. Returns the part that has not been logged.
    pub fn end_stream(&mut self) -> &str {
        if self.streamed_text.is_empty() {
            return "";
        }
        self.retain_final_text();
        self.last_text = mem::take(&mut self.streamed_text);
        &self.last_text[mem::take(&mut self.logged_bytes)..]
    }

    pub fn into_final_replies(mut self) -> AttemptResult<Vec<String>> {
        match self.last_outcome {
            Some(ReplyOutcome::Answer) => {
                self.earlier_parts.push(self.last_text);
                Ok(self.earlier_parts)
            }
            Some(ReplyOutcome::Failed(failure)) => Err(AttemptError::Reported(failure)),
            _ => Err(AttemptError::EmptyAnswer),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use sa_store::{Failure, FailureReason};

    use super::*;

    #[test]
    fn text_logged_before_tool_call_is_not_logged_again() {
        let mut replies = ReplyBuffer::default();
        replies.append_delta("Reading. ").unwrap();
        assert_eq!(replies.take_unlogged_text(), "Reading. ");
        assert_eq!(replies.end_reply("Reading. Done.".into(), ReplyOutcome::Answer), "Done.");
        assert_eq!(replies.into_final_replies().unwrap(), ["Reading. Done."]);
    }

    #[test]
    fn reply_that_differs_from_stream_is_logged_whole() {
        let mut replies = ReplyBuffer::default();
        replies.append_delta("Draft").unwrap();
        replies.take_unlogged_text();
        assert_eq!(replies.end_reply("Final text".into(), ReplyOutcome::Answer), "Final text");
    }

    #[test]
    fn empty_answer_does_not_inherit_earlier_text() {
        let mut replies = ReplyBuffer::default();
        replies.end_reply("Reading.".into(), ReplyOutcome::ToolCalls);
        replies.end_reply(String::new(), ReplyOutcome::ToolCalls);
        assert_eq!(replies.join_texts(), "Reading.");

        replies.end_reply(String::new(), ReplyOutcome::Answer);
        assert_eq!(replies.into_final_replies().unwrap(), [""]);
    }

    #[test]
    fn only_a_new_prompt_discards_an_earlier_answer() {
        let mut replies = ReplyBuffer::default();
        replies.end_reply("Superseded.".into(), ReplyOutcome::Answer);
        replies.start_next_answer();
        replies.end_reply("Report.".into(), ReplyOutcome::Answer);
        replies.end_reply("Saving.".into(), ReplyOutcome::ToolCalls);
        replies.end_reply("Saved.".into(), ReplyOutcome::Answer);
        assert_eq!(replies.into_final_replies().unwrap(), ["Report.", "Saved."]);
    }

    #[test]
    fn failed_reply_keeps_streamed_text() {
        let mut replies = ReplyBuffer::default();
        replies.append_delta("Partial").unwrap();
        let outcome =
            ReplyOutcome::Failed(Failure::new(FailureReason::Provider, "connection reset"));

        assert_eq!(replies.end_reply(String::new(), outcome), "Partial");
        assert_eq!(replies.join_texts(), "Partial");
        assert_matches!(replies.into_final_replies(), Err(AttemptError::Reported(_)));
    }
}
