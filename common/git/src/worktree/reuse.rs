//! Checks out a commit over the files of an earlier checkout, so that unchanged files keep their times.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::changes::{ChangedFile, to_changed_files};
use super::handle::Worktree;
use crate::error::{GitError, Result};
use crate::index::copy_index;
use crate::tree;

impl Worktree {
    /// Copies the index of a new checkout, with its modification time, to `saved_path`.
    pub fn save_index(&self, saved_path: &Path) -> Result<()> {
        copy_index(&self.root.join(".git/index"), saved_path)
    }

    /// Makes the next checkout skip the files that match the index at `saved_path`. Returns the differences from
    /// that index to HEAD.
    pub fn restore_index(&self, saved_path: &Path) -> Result<Vec<ChangedFile>> {
        let context = self.get_agent_context().with_variable("GIT_INDEX_FILE", saved_path);
        let arguments = ["--cached", "-R", "-z", "--ignore-submodules=none", "HEAD", "--"];
        let changes = tree::parse_raw_diff(&context.run_command("diff-index", &arguments)?);

        // Attributes can change the content of a file whose blob is the same.
        if !changes.keys().any(|path| tree::is_attributes_path(path)) {
            copy_index(saved_path, &self.root.join(".git/index"))?;
        }
        Ok(to_changed_files(changes))
    }

    /// Deletes every file that is neither in the index nor in one of `kept_directories`, even if git ignores it.
    pub fn remove_untracked_files(&self, kept_directories: &[String]) -> Result<()> {
        let options: Vec<String> = kept_directories
            .iter()
            .map(|directory| format!("--exclude={}", format_ignore_pattern(directory)))
            .collect();
        let mut arguments = vec!["-ffdxq"];
        arguments.extend(options.iter().map(String::as_str));
        self.get_agent_context().run_command("clean", &arguments)?;
        Ok(())
    }

    /// Keeps `directories` out of every snapshot, whatever the `.gitignore` files of the worktree contain.
    pub fn ignore_directories(&self, directories: &[String]) -> Result<()> {
        let path = self.run_repository.get_path().join("info/exclude");
        let patterns: String = directories
            .iter()
            .map(|directory| format!("\n{}\n", format_ignore_pattern(directory)))
            .collect();
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(patterns.as_bytes()))
            .map_err(GitError::wrap_io("write", &path))
    }
}

/// Returns the gitignore pattern that matches only `directory`, which is relative to the root.
fn format_ignore_pattern(directory: &str) -> String {
    let mut pattern = String::from("/");
    for character in directory.chars() {
        if "*?[\\".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern + "/"
}
