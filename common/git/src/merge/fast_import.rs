//! Writes any number of commits with one `git fast-import`, without an index and without moving a ref.

use sa_os::environment;

use super::tree_state::FileEdits;
use crate::checkout::Checkout;
use crate::command::{GitContext, check_output, decode_stdout, quote_bytes};
use crate::error::Result;
use crate::id::CommitId;

/// fast-import requires a ref for each commit. This one is reset before the end, so it is never written.
const SCRATCH_REF: &str = "refs/sa-merge";
const SCRATCH_SIGNATURE: &str = "sa <sa@localhost> 0 +0000";

/// The author and the committer of new commits, each as `NAME <EMAIL> SECONDS ZONE`.
pub struct CommitIdentity {
    author: String,
    committer: String,
}

impl CommitIdentity {
    /// Returns the identity that `git commit` would use in `checkout`.
    pub fn read_from_checkout(checkout: &Checkout) -> Result<Self> {
        Ok(Self {
            author: read_signature(checkout.get_context(), "AUTHOR")?,
            committer: read_signature(checkout.get_context(), "COMMITTER")?,
        })
    }

    pub(super) fn new_scratch() -> Self {
        Self { author: SCRATCH_SIGNATURE.into(), committer: SCRATCH_SIGNATURE.into() }
    }
}

fn read_signature(context: &GitContext, role: &str) -> Result<String> {
    let mut command = context.build_command("var", &[&format!("GIT_{role}_IDENT")]);
    // `build_command` has replaced these with the identity of sa.
    for name in [format!("GIT_{role}_NAME"), format!("GIT_{role}_EMAIL")] {
        command.assign_variable(&name, environment::get_raw(&name));
    }
    check_output("var", command.capture_output()).map(decode_stdout)
}

/// A commit that is not written yet.
pub struct NewCommit {
    pub message: String,
    /// Relative to the first parent.
    pub edits: FileEdits,
}

/// A commit of the repository, or one that was added to the stream.
#[derive(Clone)]
pub(super) struct CommitReference(String);

impl CommitReference {
    pub fn from_commit(commit: &CommitId) -> Self {
        Self(commit.to_string())
    }
}

/// The input of `git fast-import`.
pub(super) struct ImportStream<'a> {
    identity: &'a CommitIdentity,
    bytes: Vec<u8>,
    commit_count: usize,
}

impl<'a> ImportStream<'a> {
    pub fn new(identity: &'a CommitIdentity) -> Self {
        Self { identity, bytes: Vec::new(), commit_count: 0 }
    }

    /// Adds a commit with the files of the first of `parents`, or with none, changed by `edits`.
    pub fn add_commit(
        &mut self,
        parents: &[&CommitReference],
        message: &str,
        edits: &FileEdits,
    ) -> CommitReference {
        self.commit_count += 1;
        let mark = format!(":{}", self.commit_count);
        let CommitIdentity { author, committer } = self.identity;
        let mut header = format!(
            "commit {SCRATCH_REF}\nmark {mark}\nauthor {author}\ncommitter {committer}\ndata {}\n{message}\n",
            message.len()
        );
        for (index, parent) in parents.iter().enumerate() {
            let keyword = if index == 0 { "from" } else { "merge" };
            header += &format!("{keyword} {}\n", parent.0);
        }
        self.bytes.extend(header.as_bytes());

        // Deletions first, because a directory can replace a deleted file.
        for (path, _) in edits.0.iter().filter(|(_, entry)| entry.is_absent()) {
            self.add_file_command("D", path);
        }
        for (path, entry) in edits.0.iter().filter(|(_, entry)| !entry.is_absent()) {
            self.add_file_command(&format!("M {} {}", entry.mode, entry.object_id), path);
        }
        self.bytes.extend(format!("\nget-mark {mark}\n").as_bytes());
        CommitReference(mark)
    }

    fn add_file_command(&mut self, command: &str, path: &[u8]) {
        self.bytes.extend([command.as_bytes(), b" ", &quote_bytes(path), b"\n"].concat());
    }

    /// Returns the ids of the commits, in the order in which they were added.
    pub fn write_commits(mut self, context: &GitContext) -> Result<Vec<CommitId>> {
        if self.commit_count == 0 {
            return Ok(Vec::new());
        }
        self.bytes.extend(format!("reset {SCRATCH_REF}\n\n").as_bytes());
        let stdout = context.run_with_input_file("fast-import", &["--quiet"], &self.bytes)?;
        Ok(decode_stdout(stdout).lines().map(CommitId::from_stored).collect())
    }
}
