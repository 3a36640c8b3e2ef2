//! The limits that an agent file sets. If a limit is set twice, the lower value applies.

use std::time::Duration;

use serde_json::Value;

use crate::frontmatter::value::{ValueError, parse_bool, parse_list};
use crate::tool_names::is_wildcard;

/// A longer timeout is effectively unlimited, and adding it to an `Instant` could overflow.
const MAX_TIMEOUT: Duration = Duration::from_hours(10 * 365 * 24);

#[derive(Default)]
pub struct AgentLimits {
    /// Zero means no timeout, which differs from `None`, the default timeout.
    pub timeout: Option<Duration>,
    pub retry_max_time: Option<Duration>,
    pub max_turns: Option<u32>,
    pub max_depth: Option<u32>,
}

impl AgentLimits {
    /// A `timeout` of zero is unlimited, so it never replaces another value.
    pub fn limit_timeout(&mut self, timeout: Duration) {
        let timeout = timeout.min(MAX_TIMEOUT);
        if self.timeout.is_none_or(|current| current.is_zero()) {
            self.timeout = Some(timeout);
        } else if !timeout.is_zero() {
            lower_limit(&mut self.timeout, timeout);
        }
    }

    pub fn limit_retry_time(&mut self, retry_max_time: Duration) {
        lower_limit(&mut self.retry_max_time, retry_max_time.min(MAX_TIMEOUT));
    }

    /// A `max_turns` of zero is unlimited.
    pub fn limit_turns(&mut self, max_turns: u32) {
        if max_turns > 0 {
            lower_limit(&mut self.max_turns, max_turns);
        }
    }

    pub fn limit_depth(&mut self, max_depth: u32) {
        lower_limit(&mut self.max_depth, max_depth);
    }

    /// Applies a boolean or a list of allowed subagents. sa cannot restrict subagents by name, so
    /// any value other than `true` or a wildcard allows none.
    pub fn limit_subagents(
        &mut self,
        value: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<(), ValueError> {
        let names = parse_list(value)?;
        match (parse_bool(value), names.as_slice()) {
            (Ok(true), _) => return Ok(()),
            (_, [name]) if is_wildcard(name) => return Ok(()),
            (Ok(false), _) | (_, []) => {}
            _ => warnings.push(format!(
                "subagents are disabled, because sa cannot restrict them to {}",
                names.join(", ")
            )),
        }
        self.limit_depth(0);
        Ok(())
    }
}

fn lower_limit<T: Ord + Copy>(limit: &mut Option<T>, new_limit: T) {
    *limit = Some(limit.map_or(new_limit, |current| current.min(new_limit)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lowest_nonzero_timeout_applies_in_any_order() {
        for (timeouts, expected) in [([0, 0, 0], 0), ([0, 9, 5], 5), ([5, 0, 9], 5), ([9, 5, 0], 5)]
        {
            let mut limits = AgentLimits::default();
            for seconds in timeouts {
                limits.limit_timeout(Duration::from_secs(seconds));
            }
            assert_eq!(limits.timeout, Some(Duration::from_secs(expected)), "{timeouts:?}");
        }
    }
}
