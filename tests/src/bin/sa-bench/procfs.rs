//! Reads process statistics from /proc.

use std::fs;
use std::time::Duration;

/// Returns the number that follows `key` at the start of a line of the file `path`.
pub fn read_number(path: &str, key: &str) -> u64 {
    let text =
        fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"));
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    let Some(number) = value.and_then(|value| value.parse().ok()) else {
        panic!("no number follows {key:?} in {path}");
    };
    number
}

/// Returns the total proportional set size of `pids`, which divides each shared page among its users.
pub fn read_pss_bytes(pids: &[u32]) -> u64 {
    pids.iter().map(|pid| 1024 * read_number(&format!("/proc/{pid}/smaps_rollup"), "Pss:")).sum()
}

/// Counts the voluntary and involuntary context switches of all threads of `pid`.
pub fn count_context_switches(pid: u32) -> u64 {
    let mut switch_count = 0;
    for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
        let status_path = format!("{}/status", thread.path().display());
        switch_count += read_number(&status_path, "voluntary_ctxt_switches:");
        switch_count += read_number(&status_path, "nonvoluntary_ctxt_switches:");
    }
    switch_count
}

/// Returns the CPU time that the main thread of `pid` has used.
pub fn read_cpu_time(pid: u32) -> Duration {
    Duration::from_nanos(read_number(&format!("/proc/{pid}/schedstat"), ""))
}
