//! The age and size limits of a pass.

use std::time::Duration;

use sa_store::Timestamp;

use crate::args::Args;

/// `--max-size` never deletes a younger run, because its result has probably not been read yet.
const MIN_AGE_FOR_SIZE_LIMIT: Duration = Duration::from_hours(1);

/// `--older-than` and `--max-size`, evaluated at the start of the pass.
pub struct RetentionPolicy {
    now: Timestamp,
    max_age: Duration,
    max_total_bytes: Option<u64>,
}

impl RetentionPolicy {
    pub fn from_args(args: &Args) -> Self {
        Self {
            now: Timestamp::from_current_time(),
            max_age: args.older_than,
            max_total_bytes: args.max_size,
        }
    }

    /// `total_bytes` is the size of all runs that remain in the selection.
    pub fn is_expired(&self, retained_since: Timestamp, total_bytes: u64) -> bool {
        let age = self.now.duration_since(retained_since);
        let is_over_size = self.max_total_bytes.is_some_and(|max_bytes| total_bytes > max_bytes);
        age >= self.max_age || (is_over_size && age >= MIN_AGE_FOR_SIZE_LIMIT)
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn size_limit_expires_only_runs_older_than_one_hour() {
        let now = SystemTime::now();
        let policy = RetentionPolicy {
            now: Timestamp(now),
            max_age: Duration::from_hours(24),
            max_total_bytes: Some(100),
        };
        let get_end_time = |age_minutes| Timestamp(now - Duration::from_mins(age_minutes));

        assert!(!policy.is_expired(get_end_time(59), 101));
        assert!(policy.is_expired(get_end_time(60), 101));
        assert!(!policy.is_expired(get_end_time(60), 100));
        assert!(policy.is_expired(get_end_time(24 * 60), 0));
    }
}
