//! Tracks how much of the context window is used, and decides when to compact.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sa_model::Usage;

use crate::compaction::error::CompactionError;
use crate::compaction::plan::CompactionPlan;
use crate::message::{Message, estimate_total_tokens};
use crate::text::BYTES_PER_TOKEN;

/// No model has a smaller context window.
const MIN_CAPACITY_TOKENS: usize = 2000;
/// How many times the same tool results may be summarised before the model has read them.
const MAX_UNREAD_COMPACTION_COUNT: u32 = 2;

pub struct ContextWindow {
    capacity_tokens: usize,
    system_prompt_tokens: usize,
    /// The provider's count for the system prompt and the first `measured_message_count` messages.
    measured_tokens: usize,
    measured_message_count: usize,
    /// The number of compactions of each set of unread tool results, keyed by its hash.
    unread_compaction_counts: HashMap<u64, u32>,
}

impl ContextWindow {
    pub fn new(capacity_tokens: usize, system_prompt: &str, messages: &[Message]) -> Self {
        let system_prompt_tokens = system_prompt.len() / BYTES_PER_TOKEN;
        let mut window = Self {
            capacity_tokens,
            system_prompt_tokens,
            measured_tokens: system_prompt_tokens,
            measured_message_count: 0,
            unread_compaction_counts: HashMap::new(),
        };
        if let Some(index) = messages.iter().rposition(Message::is_reply)
            && let Message::Assistant(reply) = &messages[index]
            && reply.usage != Usage::default()
        {
            window.record_usage(reply.usage, index + 1);
        }
        window
    }

    pub fn get_capacity_tokens(&self) -> usize {
        self.capacity_tokens
    }

    /// Records the `usage` of the reply that is the last of `message_count` messages.
    pub fn record_usage(&mut self, usage: Usage, message_count: usize) {
        self.measured_tokens = usage.count_context_tokens() as usize;
        self.measured_message_count = message_count;
    }

    /// Discards the provider's count, which a compaction invalidates.
    pub fn reset_measurement(&mut self) {
        self.measured_tokens = self.system_prompt_tokens;
        self.measured_message_count = 0;
    }

    /// Returns whether the tool results after the last reply exceed half of the window. Further
    /// results would be summarised unread, and the model would request them again.
    pub fn has_excess_results(&self, messages: &[Message]) -> bool {
        let results = messages.iter().rev().take_while(|message| !message.is_reply());
        estimate_total_tokens(results) > self.capacity_tokens / 2
    }

    /// Returns a plan if over 4/5 of the window is used and the plan frees over 1/5 of it. A smaller
    /// reduction does not justify the cost of a summary.
    pub fn plan_if_nearly_full(&self, messages: &[Message]) -> Option<CompactionPlan> {
        let used_tokens = self.estimate_used_tokens(messages);
        if used_tokens <= self.capacity_tokens / 5 * 4 {
            return None;
        }

        // The estimates give only the removed fraction of `used_tokens`. Text with few bytes per
        // token is underestimated equally in the removed and the remaining messages.
        let plan = CompactionPlan::from_messages(messages, self.capacity_tokens)?;
        let estimated_tokens = self.system_prompt_tokens + estimate_total_tokens(messages);
        let freed_tokens =
            used_tokens.saturating_mul(plan.estimate_removed_tokens(messages)) / estimated_tokens;
        (freed_tokens > self.capacity_tokens / 5).then_some(plan)
    }

    /// Returns a plan for `messages`, which the provider rejected as too long. The real window may
    /// be smaller than configured, so the capacity is lowered to 9/10 of the rejected size.
    pub fn plan_after_overflow(&mut self, messages: &[Message]) -> Option<CompactionPlan> {
        let rejected_tokens = self.capacity_tokens.min(self.estimate_used_tokens(messages));
        let plan = CompactionPlan::from_messages(messages, rejected_tokens)?;

        let reduced_tokens = (rejected_tokens / 10 * 9).max(MIN_CAPACITY_TOKENS);
        self.capacity_tokens = self.capacity_tokens.min(reduced_tokens);
        Some(plan)
    }

    /// Records the tool results that `plan` summarises before the model has read them. Fails if the
    /// same results recur, because that loop of requests and compactions has an unbounded cost.
    pub fn record_unread_results(
        &mut self,
        plan: &CompactionPlan,
        messages: &[Message],
    ) -> Result<(), CompactionError> {
        let Some(reply_index) = messages.iter().rposition(Message::is_reply) else { return Ok(()) };
        let unread_messages = messages.get(reply_index + 1..plan.split_index).unwrap_or_default();
        if unread_messages.is_empty() {
            return Ok(());
        }

        let mut hasher = DefaultHasher::new();
        for message in unread_messages {
            if let Message::ToolResult { text, .. } = message {
                text.hash(&mut hasher);
            }
        }
        let compaction_count = self.unread_compaction_counts.entry(hasher.finish()).or_default();
        *compaction_count += 1;
        if *compaction_count > MAX_UNREAD_COMPACTION_COUNT {
            return Err(CompactionError::RepeatedOverflow { overflow_count: *compaction_count });
        }
        Ok(())
    }

    fn estimate_used_tokens(&self, messages: &[Message]) -> usize {
        let unmeasured_messages = &messages[self.measured_message_count..];
        self.measured_tokens.saturating_add(estimate_total_tokens(unmeasured_messages))
    }
}

#[cfg(test)]
mod tests {
    use sa_model::{ModelError, ModelErrorKind};

    use super::*;
    use crate::message::fixtures::*;

    /// Builds a conversation of about `token_count` tokens, nearly all in an unread tool result.
    fn build_conversation(token_count: usize) -> [Message; 3] {
        let output = "x".repeat(token_count * BYTES_PER_TOKEN);
        [build_user_message("task"), build_call_reply(&["a"]), build_tool_result("a", &output)]
    }

    #[test]
    fn compaction_is_planned_only_above_four_fifths_of_capacity() {
        let window = ContextWindow::new(10_000, "", &[]);
        assert!(window.plan_if_nearly_full(&build_conversation(7900)).is_none());
        assert!(window.plan_if_nearly_full(&build_conversation(8100)).is_some());
    }

    #[test]
    fn third_compaction_of_same_unread_results_fails_as_length() {
        let messages = build_conversation(9000);
        let mut window = ContextWindow::new(10_000, "", &[]);
        let plan = window.plan_if_nearly_full(&messages).unwrap();
        window.record_unread_results(&plan, &messages).unwrap();
        window.record_unread_results(&plan, &messages).unwrap();

        let error = window.record_unread_results(&plan, &messages).unwrap_err();
        assert_eq!(ModelError::from_message(&error.to_string()).kind, ModelErrorKind::Length);
    }
}
