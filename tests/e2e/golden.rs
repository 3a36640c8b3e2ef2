//! Golden tests of store format 1 and of the `--key` and workflow digests.
//!
//! Each test drives the real tools and compares the complete store with a file in `golden/expected/`,
//! so a new, missing or renamed file or key fails. The expected files describe stores that users
//! already have: if a test fails, fix the code. These tests must not use the sa-store crate.
//!
//! What a sandbox enforces depends on the kernel, so only the tests in `sandbox` have one.

mod agents;
mod call_digests;
mod commands;
mod digest;
mod inbox;
mod jobs;
mod key_digests;
mod normalizer;
mod queues;
mod sandbox;
mod snapshot;
mod stored_runs;
mod trust;
mod workflows;
mod worktrees;
