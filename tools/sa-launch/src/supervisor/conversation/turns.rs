//! Counts the model's replies against `--max-turns`.

/// The replies that an agent may still make after it reaches `max_turns`.
const WRAP_UP_TURN_COUNT: u32 = 3;

#[derive(Debug, PartialEq)]
pub enum TurnStatus {
    WithinLimit,
    /// The agent must be prompted for its final answer.
    LimitReached,
    /// The agent has also used its turns for the final answer.
    LimitExceeded {
        max_turns: u32,
    },
}

/// Counts the replies of one attempt, over all its processes.
pub struct TurnCounter {
    max_turns: Option<u32>,
    turn_count: u32,
}

impl TurnCounter {
    pub fn new(max_turns: Option<u32>) -> Self {
        Self { max_turns, turn_count: 0 }
    }

    pub fn count_turn(&mut self) {
        self.turn_count += 1;
    }

    pub fn get_status(&self) -> TurnStatus {
        match self.max_turns {
            Some(max_turns) if self.turn_count >= max_turns.saturating_add(WRAP_UP_TURN_COUNT) => {
                TurnStatus::LimitExceeded { max_turns }
            }
            Some(max_turns) if self.turn_count >= max_turns => TurnStatus::LimitReached,
            _ => TurnStatus::WithinLimit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limit_is_exceeded_three_turns_after_it_is_reached() {
        let mut counter = TurnCounter::new(Some(2));
        for expected_status in [
            TurnStatus::WithinLimit,
            TurnStatus::LimitReached,
            TurnStatus::LimitReached,
            TurnStatus::LimitReached,
            TurnStatus::LimitExceeded { max_turns: 2 },
        ] {
            counter.count_turn();
            assert_eq!(counter.get_status(), expected_status);
        }
    }
}
