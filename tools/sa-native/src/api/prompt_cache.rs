//! Lets one of the runs that share a long prefix write the provider's prompt cache before the others start.
//!
//! A provider caches a prefix only once it has started to reply, so simultaneous requests would each be
//! billed in full. The writer holds the lock of an entry in the store until its reply starts, and then
//! stores the time there. Errors are ignored, because a cache miss only costs money.

use std::time::{Duration, Instant, SystemTime};

use sa_model::{NativeModel, split_leading_files};
use sa_store::{CacheEntryLock, Digest, Store};

use crate::api::request::{ModelRequest, RequestPurpose};
use crate::control::{Controller, Interrupted};
use crate::events::{self, DeltaKind};
use crate::message::Message;

/// About 4,096 tokens. Several models cache no shorter prefix, and the saving does not justify a wait.
const MIN_PREFIX_BYTES: usize = 16 << 10;
/// Less than the five minutes for which providers keep an unused prefix.
const CACHE_LIFETIME: Duration = Duration::from_mins(4);
const WRITER_TIMEOUT: Duration = Duration::from_secs(15);

/// Held by the request that writes the cache. Dropping it makes another request the writer.
pub struct CacheWriteLock(CacheEntryLock);

impl CacheWriteLock {
    pub fn mark_written(self) {
        self.0.write_value(&SystemTime::now());
    }
}

/// Waits while another run writes the prefix of `request`. Returns a lock if this request must write it.
pub fn wait_for_cache_writer(
    request: &ModelRequest,
    model: &NativeModel,
    controller: &mut Controller,
) -> Result<Option<CacheWriteLock>, Interrupted> {
    let mut parts = list_shared_parts(request);
    let prefix_bytes: usize = parts.iter().map(|part| part.len()).sum();
    if request.purpose != RequestPurpose::Reply || prefix_bytes < MIN_PREFIX_BYTES {
        return Ok(None);
    }
    parts.extend([model.base_url.as_bytes(), model.id.as_bytes()]);
    let key = Digest::from_parts(&parts);

    let deadline = Instant::now() + WRITER_TIMEOUT;
    let lock = controller.run_blocking_until(Some(deadline), move || lock_unwritten_entry(key))?;
    // The wait must not count towards the supervisor's idle timeout for the reply.
    events::emit_delta(DeltaKind::Thinking, "");
    Ok(lock.flatten())
}

/// Returns a key that is equal for the requests of sibling runs, and for all requests of one conversation.
pub fn compute_routing_key(request: &ModelRequest) -> Digest {
    let first_message = &request.messages[..request.messages.len().min(1)];
    Digest::from_parts(&list_shared_parts(&ModelRequest { messages: first_message, ..*request }))
}

/// Returns what a sibling run may also send: all of `request` up to the task in its last message.
fn list_shared_parts<'a>(request: &ModelRequest<'a>) -> Vec<&'a [u8]> {
    let mut parts = Vec::from_iter(request.tools.iter().map(|tool| tool.description.as_bytes()));
    parts.push(request.system_prompt.as_bytes());

    let Some((last_message, history)) = request.messages.split_last() else { return parts };
    for message in history {
        match message {
            Message::User(prompt) => parts.push(prompt.text.as_bytes()),
            Message::ToolResult { text, .. } => parts.push(text.as_bytes()),
            Message::Assistant(_) => {}
        }
    }
    if let Message::User(prompt) = last_message
        && let Some((files, _)) = split_leading_files(&prompt.text)
    {
        parts.push(files.as_bytes());
    }
    parts
}

fn lock_unwritten_entry(key: Digest) -> Option<CacheWriteLock> {
    let store = Store::open_default().ok().filter(Store::is_initialized)?;
    let cache = store.get_cache();
    let is_written = || {
        let age = cache.read_entry::<SystemTime>(key).and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age < CACHE_LIFETIME)
    };
    if is_written() {
        return None;
    }

    let lock = cache.lock_entry(key).ok()?;
    if is_written() { None } else { Some(CacheWriteLock(lock)) }
}
