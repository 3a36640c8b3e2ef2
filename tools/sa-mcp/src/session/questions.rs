//! Tracks which questions the parent has received, so that each interrupts it only once.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use sa_store::{MessageId, Record};

#[derive(Default)]
pub struct ShownQuestions {
    question_ids: Mutex<HashSet<MessageId>>,
}

impl ShownQuestions {
    pub fn has_unshown_question(&self, asker: &Record) -> bool {
        asker.question.as_ref().is_some_and(|question| !self.lock_ids().contains(&question.id))
    }

    pub fn mark_shown(&self, asker: &Record) {
        if let Some(question) = &asker.question {
            self.lock_ids().insert(question.id);
        }
    }

    fn lock_ids(&self) -> MutexGuard<'_, HashSet<MessageId>> {
        self.question_ids.lock().expect("no thread panics while it holds the lock")
    }
}
