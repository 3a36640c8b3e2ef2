//! Commits the files of a working tree through a copy of its index, without moving any ref.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Output;

use sa_os::command::CommandSpec;

use crate::command::{GitContext, check_output, decode_stdout, split_fields};
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::index::{TemporaryIndex, write_temp_file};

/// Git's exit code for an unknown option.
const USAGE_EXIT_CODE: i32 = 129;

/// Runs a git command that invokes the user's filters, and can therefore hang.
pub type FilterCommandRunner<'a> = &'a mut dyn FnMut(&CommandSpec) -> io::Result<Output>;

/// How a snapshot treats files marked `--assume-unchanged` or `--skip-worktree`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HiddenChanges {
    /// In the user's checkout, such changes are private settings.
    Exclude,
    /// In a run's worktree, they would be lost when the worktree is removed.
    Include,
}

/// The working tree to commit.
pub(crate) struct SnapshotSource<'a> {
    /// Its directory is the root of the working tree.
    pub context: &'a GitContext,
    /// The directory with the working tree's index and sparse-checkout patterns.
    pub git_directory: &'a Path,
    pub head: Option<CommitId>,
    pub hidden_changes: HiddenChanges,
    /// The files to commit even if git ignores them, relative to the root.
    pub forced_paths: &'a [Vec<u8>],
}

/// The files of a working tree at one time.
pub struct Snapshot {
    /// A child of HEAD, or HEAD itself if no file has changed.
    pub commit: CommitId,
    /// The error of `git add`, if it could not add every file.
    pub add_error: Option<GitError>,
    /// `git add` aborted instead of skipping those files, so `commit` lacks other changes too.
    pub is_add_aborted: bool,
    /// Has the files of `commit`, with their times in the working tree.
    pub(crate) index: TemporaryIndex,
}

impl Snapshot {
    pub(crate) fn new(
        source: SnapshotSource,
        message: &str,
        run_filter_command: FilterCommandRunner,
    ) -> Result<Self> {
        let index = TemporaryIndex::from_file(source.context, &source.git_directory.join("index"))?;
        let context = &index.context;
        let is_sparse = source.git_directory.join("info/sparse-checkout").exists();
        if source.hidden_changes == HiddenChanges::Include {
            clear_hiding_flags(context, is_sparse)?;
        }

        let mut add_output = add_files(context, &["--all"], is_sparse, run_filter_command);
        if !source.forced_paths.is_empty()
            && add_output.as_ref().is_ok_and(|output| output.status.success())
        {
            let list_path = write_temp_file(context, &source.forced_paths.join(&0))?;
            let list_path = list_path.to_string_lossy();
            let arguments = ["--force", "--pathspec-file-nul", "--pathspec-from-file", &list_path];
            let context = context.clone().with_variable("GIT_LITERAL_PATHSPECS", "1");
            add_output = add_files(&context, &arguments, is_sparse, run_filter_command);
        }
        let is_add_aborted =
            !add_output.as_ref().is_ok_and(|output| matches!(output.status.code(), Some(0 | 1)));
        let add_error = check_output("add", add_output).err();

        let write_tree_output = run_filter_command(&context.build_command("write-tree", &[]));
        let tree = decode_stdout(check_output("write-tree", write_tree_output)?);
        let commit = match source.head {
            Some(head)
                if context.read_text("rev-parse", &[&format!("{head}^{{tree}}")])? == tree =>
            {
                head
            }
            head => context.create_commit(&tree, &head, message)?,
        };
        Ok(Self { commit, add_error, is_add_aborted, index })
    }

    /// Returns the working tree to the files in the snapshot's index. Ignored files stay as they are.
    pub fn restore_files(&self, run_filter_command: FilterCommandRunner) -> Result<()> {
        let context = &self.index.context;
        // First, because the changes may include a `.gitignore`. Files that match the index are not rewritten.
        let checkout_command = context.build_command("checkout-index", &["--all", "--force"]);
        check_output("checkout-index", run_filter_command(&checkout_command))?;

        let new_paths =
            context.run_command("ls-files", &["--others", "--exclude-standard", "-z"])?;
        for relative_path in split_fields(&new_paths) {
            let path = context.get_directory().join(OsStr::from_bytes(relative_path));
            // A nested repository is listed as one directory.
            let result = if relative_path.ends_with(b"/") {
                fs::remove_dir_all(&path)
            } else {
                fs::remove_file(&path)
            };
            result.map_err(GitError::wrap_io("delete", &path))?;
        }
        Ok(())
    }
}

fn add_files(
    context: &GitContext,
    arguments: &[&str],
    is_sparse: bool,
    run_filter_command: FilterCommandRunner,
) -> io::Result<Output> {
    let command = context.build_command("add", &[&["--ignore-errors"], arguments].concat());
    if is_sparse {
        // Without `--sparse`, git skips changes outside the sparse checkout. Git before 2.34 lacks the option.
        let output = run_filter_command(command.clone().add_arg("--sparse"))?;
        if output.status.code() != Some(USAGE_EXIT_CODE) {
            return Ok(output);
        }
    }
    run_filter_command(&command)
}

/// Clears the assume-unchanged and skip-worktree flags in the index.
fn clear_hiding_flags(context: &GitContext, is_sparse: bool) -> Result<()> {
    let entries = context.run_command("ls-files", &["-v", "-z"])?;
    let mut flagged_paths = Vec::new();
    for entry in split_fields(&entries) {
        // `h` is assume-unchanged, `S` is skip-worktree and `s` is both.
        let [tag @ (b'h' | b's' | b'S'), b' ', path @ ..] = entry else { continue };
        let is_outside_sparse_checkout = is_sparse
            && *tag != b'h'
            && context.get_directory().join(OsStr::from_bytes(path)).symlink_metadata().is_err();
        // Clearing the flag of such a file would record it as deleted.
        if !is_outside_sparse_checkout {
            flagged_paths.extend(path);
            flagged_paths.push(0);
        }
    }

    if !flagged_paths.is_empty() {
        for option in ["--no-assume-unchanged", "--no-skip-worktree"] {
            context.run_with_stdin("update-index", &[option, "-z", "--stdin"], &flagged_paths)?;
        }
    }
    Ok(())
}
