//! Verifies an answer once for all of its pages.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use sa_store::{Record, Run, RunId, VerifiedFile};

#[derive(Default)]
pub struct VerifiedAnswers {
    /// For each run, the attempt whose answer has matched its checksum.
    attempts: Mutex<HashMap<RunId, u32>>,
}

impl VerifiedAnswers {
    /// Opens the answer in `record` for the page at `offset`. The first page always verifies it.
    pub fn open_answer(
        &self,
        run: &Run,
        record: &Record,
        offset: u64,
    ) -> sa_store::Result<VerifiedFile> {
        if offset > 0 && self.lock_attempts().get(&record.id) == Some(&record.attempt) {
            return run.get_output().reopen_verified(record);
        }

        self.lock_attempts().remove(&record.id);
        let answer = run.get_output().open_verified(record)?;
        self.lock_attempts().insert(record.id, record.attempt);
        Ok(answer)
    }

    fn lock_attempts(&self) -> MutexGuard<'_, HashMap<RunId, u32>> {
        self.attempts.lock().expect("no thread panics while it holds the lock")
    }
}
