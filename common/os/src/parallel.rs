//! Runs work on threads that are all joined before the call returns, so that the caller can fork afterwards.
//!
//! If no thread can be started, the work runs on the calling thread.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, thread};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

/// The work takes milliseconds, so more threads cost more to start than they save.
const MAX_THREAD_COUNT: usize = 8;

/// Cached, because `available_parallelism` reads the cgroup's files.
static CPU_THREAD_COUNT: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREAD_COUNT)
});

/// Runs `work` in the caller's pool, or else in a new pool with a thread for each core.
/// Returns `None` if the pool cannot be built.
fn run_in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    if rayon::current_thread_index().is_some() {
        return Some(work());
    }

    let mut threads = Vec::new();
    let builder = ThreadPoolBuilder::new().num_threads(*CPU_THREAD_COUNT).spawn_handler(|worker| {
        threads.push(thread::Builder::new().spawn(|| worker.run())?);
        Ok(())
    });
    let result = builder.build().ok().map(|pool| pool.install(work));
    // `build_scoped` is not enough: it returns while its threads are still exiting.
    for thread in threads {
        let _ = thread.join();
    }
    result
}

/// Maps `items` in order, on all cores if there are at least `min_parallel_count` of them.
pub fn map_on_cores<T: Sync, U: Send>(
    min_parallel_count: usize,
    items: &[T],
    map_item: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    // One item for each task, so that no thread gets a long sequence of slow items.
    let map_in_parallel = || items.par_iter().with_max_len(1).map(&map_item).collect();
    if items.len() >= min_parallel_count
        && *CPU_THREAD_COUNT > 1
        && let Some(results) = run_in_pool(map_in_parallel)
    {
        return results;
    }
    items.iter().map(&map_item).collect()
}

/// Maps `items` in order, on up to `thread_count` threads, for a `map_item` that blocks.
///
/// It does not use rayon, whose idle threads spin and take the cores from those that have work.
pub fn map_on_threads<T: Sync, U: Send>(
    thread_count: usize,
    items: &[T],
    map_item: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let next_index = AtomicUsize::new(0);
    let map_remaining_items = || {
        let mut indexed_results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return indexed_results };
            indexed_results.push((index, map_item(item)));
        }
    };

    let mut indexed_results = thread::scope(|scope| {
        let mut workers = Vec::new();
        while workers.len() + 1 < thread_count
            && next_index.load(Relaxed) < items.len()
            && let Ok(worker) = thread::Builder::new().spawn_scoped(scope, map_remaining_items)
        {
            workers.push(worker);
        }

        let mut indexed_results = map_remaining_items();
        for worker in workers {
            indexed_results
                .extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        indexed_results
    });
    indexed_results.sort_unstable_by_key(|&(index, _)| index);
    indexed_results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `first` and `second` concurrently. Their calls to [`map_on_cores`] share one pool.
pub fn run_both<A: Send, B: Send>(
    first: impl Fn() -> A + Sync,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    run_in_pool(|| rayon::join(&first, &second)).unwrap_or_else(|| (first(), second()))
}
