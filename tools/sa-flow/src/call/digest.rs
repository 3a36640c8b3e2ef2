//! Gives each call a unique digest, and stores that digest in a tag of the call's agent.

use std::collections::{BTreeSet, HashMap};

use sa_store::{Digest, Record};

use crate::settlement::RequestId;

const CALL_TAG_PREFIX: &str = "call:";

/// The tag is part of the agent's first record, so a crash cannot leave an agent whose call is unknown.
pub fn format_call_tag(call_digest: Digest) -> String {
    format!("{CALL_TAG_PREFIX}{call_digest}")
}

pub fn find_call_digest(agent: &Record) -> Option<Digest> {
    agent.tags.iter().find_map(|tag| tag.strip_prefix(CALL_TAG_PREFIX)?.parse().ok())
}

/// Numbers the calls that have equal content, from 1.
#[derive(Default)]
struct OccurrenceCounter {
    highest_number: u32,
    released_numbers: BTreeSet<u32>,
}

impl OccurrenceCounter {
    /// Returns the lowest number that is not in use.
    fn allocate_number(&mut self) -> u32 {
        if let Some(number) = self.released_numbers.pop_first() {
            return number;
        }
        self.highest_number += 1;
        self.highest_number
    }
}

struct CallOccurrence {
    content_digest: Digest,
    number: u32,
}

/// Equal calls get separate agents, so a call's digest includes its occurrence number.
#[derive(Default)]
pub struct DigestAllocator {
    counters_by_content: HashMap<Digest, OccurrenceCounter>,
    occurrences: HashMap<RequestId, CallOccurrence>,
}

impl DigestAllocator {
    pub fn allocate_digest(&mut self, request_id: RequestId, content_digest: Digest) -> Digest {
        let number = self.counters_by_content.entry(content_digest).or_default().allocate_number();
        self.occurrences.insert(request_id, CallOccurrence { content_digest, number });
        Digest::from_parts(&[content_digest.as_str().as_bytes(), &number.to_le_bytes()])
    }

    /// Passes the digest of a call that got no answer to the next equal call. On a resume, a script that had to
    /// retry then gets the answer on its first try, and starts no other agent.
    pub fn release_digest(&mut self, request_id: RequestId) {
        if let Some(occurrence) = self.occurrences.remove(&request_id) {
            let counter = self.counters_by_content.entry(occurrence.content_digest).or_default();
            counter.released_numbers.insert(occurrence.number);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_calls_share_digest_only_after_release() {
        let content_digest = Digest::from_parts(&[b"content"]);
        let mut allocator = DigestAllocator::default();
        let first_digest = allocator.allocate_digest(RequestId(1), content_digest);
        let second_digest = allocator.allocate_digest(RequestId(2), content_digest);
        assert_ne!(first_digest, second_digest);

        allocator.release_digest(RequestId(2));
        allocator.release_digest(RequestId(1));
        assert_eq!(allocator.allocate_digest(RequestId(3), content_digest), first_digest);
        assert_eq!(allocator.allocate_digest(RequestId(4), content_digest), second_digest);

        let third_digest = allocator.allocate_digest(RequestId(5), content_digest);
        assert!(![first_digest, second_digest].contains(&third_digest));
    }
}
