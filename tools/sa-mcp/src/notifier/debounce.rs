//! Groups the ends of runs that are close together, so that they start one turn of the parent.

use std::time::{Duration, Instant};

/// A group is complete once no run has ended for this long.
const QUIET_PERIOD: Duration = Duration::from_secs(3);
/// Limits the delay of the first end, while further runs keep ending.
const MAX_DELAY: Duration = Duration::from_secs(10);

struct PendingGroup {
    end_count: usize,
    first_end_at: Instant,
    last_end_at: Instant,
}

#[derive(Default)]
pub struct EndDebouncer {
    group: Option<PendingGroup>,
}

impl EndDebouncer {
    /// Records that `end_count` ends are unreported at `now`. Returns when they are due, if there are any.
    pub fn update_deadline(&mut self, end_count: usize, now: Instant) -> Option<Instant> {
        if end_count == 0 {
            self.group = None;
            return None;
        }

        let group = self.group.get_or_insert(PendingGroup {
            end_count,
            first_end_at: now,
            last_end_at: now,
        });
        if end_count > group.end_count {
            group.last_end_at = now;
        }
        group.end_count = end_count;
        Some((group.last_end_at + QUIET_PERIOD).min(group.first_end_at + MAX_DELAY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_new_end_extends_deadline_up_to_max_delay() {
        let start = Instant::now();
        let mut debouncer = EndDebouncer::default();
        let mut get_due_seconds = |end_count, seconds| {
            let deadline =
                debouncer.update_deadline(end_count, start + Duration::from_secs(seconds));
            deadline.map(|deadline| (deadline - start).as_secs())
        };

        assert_eq!(get_due_seconds(1, 0), Some(3));
        assert_eq!(get_due_seconds(1, 1), Some(3));
        assert_eq!(get_due_seconds(2, 2), Some(5));
        assert_eq!(get_due_seconds(3, 9), Some(10));
        assert_eq!(get_due_seconds(0, 10), None);
        assert_eq!(get_due_seconds(1, 20), Some(23));
    }
}
