//! Detects an agent that repeats its tool calls without a new result.
//!
//! Progress is a call or a result that is new in the conversation, or a call that waits. Each call is counted once
//! per reply since the last progress, so a cycle of several calls is detected like a single call.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::mem;

const WARNING_CALL_COUNT: u32 = 10;
const MAX_CALL_COUNT: u32 = 20;
/// The tools whose purpose is to block: that of Codex, and that of sa-mcp.
const WAITING_TOOLS: [&str; 2] = ["sleep", "mcp__sa__wait"];

#[derive(Debug, PartialEq)]
pub enum RepetitionStatus {
    WithinLimit,
    /// The agent must be warned. This is returned at most once.
    WarningDue,
    LimitExceeded {
        call_count: u32,
    },
}

#[derive(Default)]
pub struct RepetitionDetector {
    hasher: RandomState,
    seen_calls: HashSet<u64>,
    seen_results: HashSet<u64>,
    calls_in_reply: HashSet<u64>,
    /// The number of replies since the last progress that contain each call.
    call_counts: HashMap<u64, u32>,
    has_warned: bool,
}

impl RepetitionDetector {
    pub fn record_call(&mut self, tool: &str, arguments: &str) -> RepetitionStatus {
        let call_hash = self.hasher.hash_one((tool, arguments));
        if self.seen_calls.insert(call_hash) || is_waiting_call(tool, arguments) {
            self.record_progress();
        }
        if !self.calls_in_reply.insert(call_hash) {
            return RepetitionStatus::WithinLimit;
        }

        let call_count = self.call_counts.entry(call_hash).or_default();
        *call_count += 1;
        if *call_count >= MAX_CALL_COUNT {
            return RepetitionStatus::LimitExceeded { call_count: *call_count };
        }
        if *call_count >= WARNING_CALL_COUNT && !mem::replace(&mut self.has_warned, true) {
            return RepetitionStatus::WarningDue;
        }
        RepetitionStatus::WithinLimit
    }

    pub fn record_result(&mut self, tool: &str, output: &str) {
        if self.seen_results.insert(self.hasher.hash_one((tool, output))) {
            self.record_progress();
        }
    }

    pub fn end_reply(&mut self) {
        self.calls_in_reply.clear();
    }

    pub fn record_progress(&mut self) {
        self.call_counts.clear();
    }
}

/// Returns whether `tool` waits, or `arguments` has a `sleep` whose duration is a variable or a positive number.
fn is_waiting_call(tool: &str, arguments: &str) -> bool {
    if WAITING_TOOLS.contains(&tool) {
        return true;
    }
    arguments.split("sleep").skip(1).any(|remainder| {
        let Some(duration) = remainder.strip_prefix([' ', '(']) else { return false };
        let significant_part = duration.trim_start_matches([' ', '\\', '"', '\'', '0', '.']);
        significant_part.starts_with(|character| matches!(character, '1'..='9' | '$'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays 100 replies, whose arguments and output `get_call` derives from the reply's index. Returns the numbers
    /// of the replies that cause a warning or end the conversation.
    fn play_replies(get_call: impl Fn(u32) -> [String; 2]) -> Vec<u32> {
        let mut detector = RepetitionDetector::default();
        let mut reply_numbers = Vec::new();
        for index in 0..100 {
            let [arguments, output] = get_call(index);
            let status = detector.record_call("bash", &arguments);
            if status != RepetitionStatus::WithinLimit {
                reply_numbers.push(index + 1);
            }
            if matches!(status, RepetitionStatus::LimitExceeded { .. }) {
                break;
            }
            detector.end_reply();
            detector.record_result("bash", &output);
        }
        reply_numbers
    }

    #[test]
    fn identical_calls_cause_one_warning_and_then_fail() {
        for command in ["cat a", "sleep 0; cat a", "grep sleep a", "cat sleep1"] {
            assert_eq!(play_replies(|_| [command.into(), "same".into()]), [11, 21], "{command}");
        }
    }

    #[test]
    fn cycle_of_calls_is_detected() {
        let reply_numbers = play_replies(|index| [format!("cat {}", index % 3), "same".into()]);
        assert_eq!(reply_numbers, [30, 60]);
    }

    #[test]
    fn new_call_or_result_is_progress() {
        assert_eq!(play_replies(|index| ["cat a".into(), (index / 8).to_string()]), [0; 0]);
        assert_eq!(play_replies(|index| [format!("cat {}", index / 8), "same".into()]), [0; 0]);
    }

    #[test]
    fn polling_with_sleep_is_not_a_loop() {
        for command in ["sleep 0.5", r#"sleep \"$delay\"; cat a"#, "time.sleep(5)"] {
            let get_call = |index| [if index % 2 == 0 { command } else { "ls" }.into(), "".into()];
            assert_eq!(play_replies(get_call), [0; 0], "{command}");
        }
    }

    #[test]
    fn identical_calls_in_one_reply_count_once() {
        let mut detector = RepetitionDetector::default();
        for _ in 0..MAX_CALL_COUNT {
            assert_eq!(detector.record_call("bash", "make"), RepetitionStatus::WithinLimit);
        }
    }
}
