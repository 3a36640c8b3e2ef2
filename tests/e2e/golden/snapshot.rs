//! Renders a store as text and compares it with an expected file.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use sa_tests::*;

use super::normalizer::{Normalizer, number_message_ids};
use super::stored_runs::read_stored_field;

/// How long live runs get to finish writing. It is below `TEST_TIMEOUT` so that a mismatch prints a diff.
const CONVERGENCE_TIMEOUT: Duration = Duration::from_secs(40);

/// The path, type, mode and normalized content of everything in a store.
pub struct StoreSnapshot<'a> {
    env: &'a TestEnvironment,
    normalizer: Normalizer,
    /// Normalized path suffixes of the entries whose content is not rendered.
    omitted_suffixes: Vec<&'static str>,
}

impl<'a> StoreSnapshot<'a> {
    /// Call this after the last launch, since it maps the ids of the existing runs to their names.
    pub fn new(env: &'a TestEnvironment) -> Self {
        // The files of a worktree are written by git, and the wording of a prompt is not part of the format.
        Self {
            env,
            normalizer: Normalizer::new(env),
            omitted_suffixes: vec!["/git", "/tree", "/system-appended.md"],
        }
    }

    /// Adds a replacement; see [`Normalizer::add_pattern`].
    pub fn with_replacement(mut self, pattern: &str, replacement: &str) -> Self {
        self.normalizer.add_pattern(pattern, replacement);
        self
    }

    /// Replaces, in every file and path, the value at `pointer` in the record of `run_name`.
    pub fn with_masked_field(mut self, run_name: &str, pointer: &str) -> Self {
        let value = read_stored_field(self.env, run_name, pointer);
        let field_name = pointer.trim_start_matches('/').replace('/', ".");
        self.normalizer.add_literal(&value, &format!("<{field_name} of {run_name}>"));
        self
    }

    /// Omits the content of files that hold prompts, diagnostics or another program's data.
    pub fn without_content(mut self, path_suffix: &'static str) -> Self {
        self.omitted_suffixes.push(path_suffix);
        self
    }

    /// Waits until all processes have exited, then compares the store with `expected/{name}.txt`.
    #[track_caller]
    pub fn assert_final_state(&self, name: &str) {
        self.env.wait_for_no_processes();
        self.assert_matches_within(name, Duration::ZERO);
    }

    /// Compares a store whose live runs are all blocked with `expected/{name}.txt`.
    #[track_caller]
    pub fn assert_live_state(&self, name: &str) {
        self.assert_matches_within(name, CONVERGENCE_TIMEOUT);
    }

    #[track_caller]
    fn assert_matches_within(&self, name: &str, timeout: Duration) {
        let expected_path =
            get_repository_root().join(format!("tests/e2e/golden/expected/{name}.txt"));
        let expected = self.env.read_file(&expected_path);

        let deadline = Instant::now() + timeout;
        let mut actual = String::new();
        wait_until("the store matches or the deadline passes", || {
            actual = self.render_store();
            actual == expected || Instant::now() >= deadline
        });
        if actual == expected {
            return;
        }

        let actual_path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("golden/{name}.txt"));
        self.env.write_file(&actual_path, actual);
        let diff = self.env.run_command("diff", [Path::new("-U1"), &expected_path, &actual_path]);
        panic!("the store differs from format 1:\n{}", diff.stdout);
    }

    fn render_store(&self) -> String {
        let mut sections = Vec::new();
        self.render_entry(&self.env.get_store_directory(), &mut sections);
        sections.sort();
        number_message_ids(&sections.concat())
    }

    /// Appends a section for `path` and for each entry below it. Skips entries that are deleted meanwhile.
    fn render_entry(&self, path: &Path, sections: &mut Vec<String>) {
        let Ok(metadata) = fs::symlink_metadata(path) else { return };
        let relative_path = path.strip_prefix(self.env.get_store_directory()).unwrap();
        let name = self.normalizer.normalize_text(relative_path.to_str().unwrap());
        // It has only transient measurements, which a reader discards if they do not parse.
        if name == "accounts" {
            return;
        }
        let mode = metadata.permissions().mode() & 0o777;

        if self.omitted_suffixes.iter().any(|suffix| name.ends_with(suffix)) {
            sections.push(format!("== {name} (content omitted)\n"));
        } else if metadata.is_dir() {
            sections.push(format!("== {name}/ ({mode:o})\n"));
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                self.render_entry(&entry.path(), sections);
            }
        } else if metadata.file_type().is_fifo() {
            sections.push(format!("== {name} (FIFO, {mode:o})\n"));
        } else if let Ok(bytes) = fs::read(path) {
            let text = self.normalizer.normalize_text(&String::from_utf8_lossy(&bytes));
            sections.push(format!("== {name} ({mode:o})\n{}", select_stable_lines(&name, &text)));
        }
    }
}

/// Removes or sorts the lines of the file `name` whose count or order depends on timing.
fn select_stable_lines(name: &str, text: &str) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        return format!("{text}<no newline>\n");
    }

    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    if name.ends_with("/record.jsonl") && lines.len() > 2 {
        lines.drain(1..lines.len() - 1);
    } else if name.starts_with("pools/") {
        lines.drain(..lines.len().saturating_sub(1));
    } else if name.starts_with("live/") {
        // Only the name of the entry is part of the format.
        lines.clear();
    } else if name == "daily-cost.jsonl" {
        lines.sort();
    } else if name == "index.jsonl" && !lines.is_empty() {
        lines[1..].sort();
    }
    lines.concat()
}
