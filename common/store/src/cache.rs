//! Results that are slow to compute, such as a runner's list of models: `cache/`.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::StoreContext;
use crate::error::Result;
use crate::id::Digest;
use crate::init::initialize_store;
use crate::jsonl::writer::{JsonlLock, encode_line};

/// The exclusive lock of one entry. Dropping it leaves the entry unchanged.
pub struct CacheEntryLock(JsonlLock);

impl CacheEntryLock {
    /// Replaces the entry with `value`, and releases the lock.
    pub fn write_value(self, value: &impl Serialize) {
        let _ = self.0.replace_content(&encode_line(value));
    }
}

/// A handle on `cache/`. Its own errors are ignored, because a cache miss only costs time.
pub struct Cache<'a> {
    context: &'a StoreContext,
}

impl<'a> Cache<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Returns `None` if the entry for `key` is missing or unreadable.
    pub fn read_entry<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let json = std::fs::read(self.get_entry_path(key)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Returns the entry for `key` if `is_current` accepts it, and otherwise stores the result of `compute`. The
    /// entry is read again under its lock, so that only one of many concurrent callers computes it.
    pub fn read_or_compute<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Digest,
        is_current: impl Fn(&T) -> bool,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let read_current_entry = || self.read_entry(key).filter(&is_current);
        if let Some(value) = read_current_entry() {
            return Ok(value);
        }
        self.update_entry(key, || read_current_entry().map_or_else(compute, Ok))
    }

    /// Stores the result of `compute`. Calls with the same `key` are serialized, so `compute` can
    /// use [`Self::read_entry`] to get a value that a concurrent caller has just stored.
    pub fn update_entry<T: Serialize, E>(
        &self,
        key: Digest,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let lock = self.lock_entry(key);
        let value = compute()?;
        if let Ok(lock) = lock {
            lock.write_value(&value);
        }
        Ok(value)
    }

    /// Blocks until no other process holds the lock of the entry for `key`.
    pub fn lock_entry(&self, key: Digest) -> Result<CacheEntryLock> {
        initialize_store(self.context)?;
        let path = self.get_entry_path(key);
        JsonlLock::acquire_with_parent(&self.context.fs, &path).map(CacheEntryLock)
    }

    fn get_entry_path(&self, key: Digest) -> PathBuf {
        self.context.layout.get_cache_directory().join(key.as_str())
    }
}
