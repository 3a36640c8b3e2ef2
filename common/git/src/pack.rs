//! Copies commits with their objects from one git directory to another.

use std::cell::RefCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

use sa_os::command::StandardStreams;
use tempfile::TempDir;

use crate::command::{GitContext, check_output};
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::index::create_temp_directory;

/// The packs are small or temporary, so a search for deltas is not worth its time.
const PACK_OPTIONS: [&str; 3] = ["--revs", "--quiet", "--window=0"];
const PACK_DIRECTORY: &str = "objects/pack";

/// The objects that are reachable from `included_commits` and not from `excluded_commits`.
#[derive(Clone, Copy)]
pub(crate) struct ObjectRange<'a> {
    pub included_commits: &'a [&'a CommitId],
    pub excluded_commits: &'a [&'a CommitId],
}

impl ObjectRange<'_> {
    fn to_input(self) -> String {
        let included = self.included_commits.iter().map(|commit| format!("{commit}\n"));
        let excluded = self.excluded_commits.iter().map(|commit| format!("^{commit}\n"));
        included.chain(excluded).collect()
    }
}

/// A temporary object directory, which receives the objects that a command would write to a repository.
pub(crate) struct TemporaryObjects {
    /// Writes to this directory, and reads from the repository too.
    pub context: GitContext,
    temp_directory: TempDir,
}

impl TemporaryObjects {
    /// `git_directory` contains the object directory of `context`.
    pub fn new(context: &GitContext, git_directory: &Path) -> Result<Self> {
        let temp_directory = create_temp_directory(context)?;
        let pack_directory = temp_directory.path().join(PACK_DIRECTORY);
        fs::create_dir_all(&pack_directory)
            .map_err(GitError::wrap_io("create", &pack_directory))?;

        let context = context
            .clone()
            .with_variable("GIT_OBJECT_DIRECTORY", temp_directory.path().join("objects"))
            .with_alternate(&git_directory.join("objects"));
        Ok(Self { context, temp_directory })
    }
}

/// A commit that is not in the user's repository, with its objects in a temporary pack.
pub struct PackedCommit {
    commit: CommitId,
    temp_directory: TempDir,
    /// Its confinement, if it has one, owns the parent of `temp_directory`.
    _context: GitContext,
    /// The directory with the latest copy of the pack. Linking to that copy lets a batch store the pack once.
    latest_directory: RefCell<Option<PathBuf>>,
}

impl PackedCommit {
    /// Packs `range`, which contains `commit`, from `objects`.
    pub(crate) fn new(
        objects: TemporaryObjects,
        commit: &CommitId,
        range: ObjectRange,
    ) -> Result<Self> {
        let TemporaryObjects { context, temp_directory } = objects;
        write_pack(&context, temp_directory.path(), range)?;
        Ok(Self {
            commit: commit.clone(),
            temp_directory,
            _context: context,
            latest_directory: RefCell::default(),
        })
    }

    pub fn get_commit(&self) -> &CommitId {
        &self.commit
    }

    /// Adds the pack to the objects of `git_directory`, which need not exist.
    pub fn copy_to(&self, git_directory: &Path) -> Result<()> {
        let destination = git_directory.join(PACK_DIRECTORY);
        self.link_files(&destination).map_err(GitError::wrap_io("copy a pack to", &destination))?;
        self.latest_directory.replace(Some(destination));
        Ok(())
    }

    fn link_files(&self, destination: &Path) -> io::Result<()> {
        let source = self.temp_directory.path().join(PACK_DIRECTORY);
        let latest_directory = self.latest_directory.borrow();
        let link_source = latest_directory.as_ref().unwrap_or(&source);

        fs::create_dir_all(destination)?;
        for entry in source.read_dir()? {
            let name = entry?.file_name();
            let path = destination.join(&name);
            if !path.exists() && fs::hard_link(link_source.join(&name), &path).is_err() {
                fs::copy(source.join(&name), &path)?;
            }
        }
        Ok(())
    }
}

/// Writes `range` as a pack in `git_directory`, which contains the object directory of `context`.
pub(crate) fn write_pack(
    context: &GitContext,
    git_directory: &Path,
    range: ObjectRange,
) -> Result<()> {
    let name_prefix = git_directory.join(PACK_DIRECTORY).join("pack");
    let name_prefix = name_prefix.to_string_lossy();
    let arguments = [&PACK_OPTIONS[..], &["--non-empty", &name_prefix]].concat();
    context.run_with_stdin("pack-objects", &arguments, range.to_input().as_bytes())?;
    Ok(())
}

/// Copies `range` as loose objects, because a pack for each run would slow down every later git command.
pub(crate) fn send_objects(
    source: &GitContext,
    destination: &GitContext,
    range: ObjectRange,
) -> Result<()> {
    let arguments = [&PACK_OPTIONS[..], &["--stdout"]].concat();
    let pack_command = source.build_command("pack-objects", &arguments);
    let mut packer =
        pack_command.spawn_with_stdin(range.to_input().as_bytes()).map_err(GitError::Spawn)?;

    let stdin = packer.stdout.take().expect("stdout is piped").into();
    let streams = StandardStreams { stdin, ..StandardStreams::new_captured() };
    let unpacker = destination.build_command("unpack-objects", &["-q"]).spawn_process(streams);
    let unpack_output = unpacker.and_then(Child::wait_with_output);

    // The failure of either process makes the other fail. The packer then has no exit code, because of SIGPIPE.
    let pack_output = packer.wait_with_output();
    if pack_output.as_ref().is_ok_and(|output| output.status.code().is_some()) {
        check_output("pack-objects", pack_output)?;
    }
    check_output("unpack-objects", unpack_output)?;
    Ok(())
}
