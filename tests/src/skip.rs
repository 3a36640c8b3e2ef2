//! Reporting a test whose prerequisite is missing.

use std::io::Write;

/// Reports the calling test as skipped because `prerequisite` is missing. Panics if `CI` is set.
#[track_caller]
pub fn skip_test(prerequisite: &str) {
    let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
    assert!(!is_ci, "{prerequisite} is missing; tests cannot be skipped when CI is set");

    let thread = std::thread::current();
    let test_name = thread.name().unwrap_or("unnamed test");
    let line = format!("*** SKIPPED {test_name}: {prerequisite} is missing\n");
    // The test runner captures `eprintln!`, but not direct writes to stderr.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
