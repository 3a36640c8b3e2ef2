//! Builds and runs git commands that do not depend on the user's hooks, signing or identity settings.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Output};
use std::sync::{Arc, OnceLock};

use sa_os::command::{CommandSpec, EnvironmentPolicy, StandardStreams};
use sa_sandbox_core::CommandConfinement;

use crate::error::{GitError, Result};
use crate::id::CommitId;

/// Git sets these for its hooks. If inherited, they would point a command at the caller's repository.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

const CONFIG_OVERRIDES: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    // A snapshot must not be rejected for its line endings.
    "core.safecrlf=false",
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    "gc.auto=0",
];

/// The subcommands that write an index or a ref, and therefore trigger hooks.
const HOOK_TRIGGERING_SUBCOMMANDS: [&str; 6] =
    ["add", "checkout-index", "read-tree", "update-index", "update-ref", "write-tree"];

/// The directory and variables that select a repository for git.
#[derive(Clone, Debug)]
pub(crate) struct GitContext {
    directory: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    /// The result of [`Self::read_hook_overrides`], shared with the clones of this context.
    hook_overrides: Arc<OnceLock<Vec<String>>>,
    confinement: Option<Arc<CommandConfinement>>,
}

impl GitContext {
    pub fn new(directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            variables: Vec::new(),
            hook_overrides: Arc::default(),
            confinement: None,
        }
    }

    pub fn with_variable(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    /// Makes the objects in `object_directory` readable.
    pub fn with_alternate(self, object_directory: &Path) -> Self {
        self.with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", quote_path(object_directory))
    }

    /// Lets this context and `other`, which define the same hooks, read them once.
    pub fn with_hooks_of(mut self, other: &Self) -> Self {
        self.hook_overrides = Arc::clone(&other.hook_overrides);
        self
    }

    /// Restricts every command, and with it the filters that an agent could have configured or edited.
    pub fn with_confinement(mut self, confinement: Option<Arc<CommandConfinement>>) -> Self {
        self.confinement = confinement;
        self
    }

    /// Forbids the fetch of a missing object, which would run the programs that the repository's config names.
    pub fn without_transports(self) -> Self {
        self.with_variable("GIT_ALLOW_PROTOCOL", "")
    }

    pub fn get_confinement(&self) -> Option<Arc<CommandConfinement>> {
        self.confinement.clone()
    }

    /// Returns the directory for the temporary files that the commands must access.
    pub fn get_temp_directory(&self) -> PathBuf {
        match &self.confinement {
            Some(confinement) => confinement.get_temp_directory().to_owned(),
            None => tempfile::env::temp_dir(),
        }
    }

    pub fn with_directory(mut self, directory: &Path) -> Self {
        self.directory = directory.to_owned();
        self
    }

    pub fn get_directory(&self) -> &Path {
        &self.directory
    }

    pub fn build_command(&self, subcommand: &str, arguments: &[&str]) -> CommandSpec {
        let mut command =
            CommandSpec::new("git", EnvironmentPolicy::inherit_except(REPOSITORY_VARIABLES));
        command.set_directory(&self.directory);
        for setting in CONFIG_OVERRIDES {
            command.add_args(["-c", setting]);
        }
        if HOOK_TRIGGERING_SUBCOMMANDS.contains(&subcommand) {
            for setting in self.hook_overrides.get_or_init(|| self.read_hook_overrides()) {
                command.add_args(["-c", setting]);
            }
        }
        command.add_args(["--no-optional-locks", subcommand]).add_args(arguments);

        for role in ["AUTHOR", "COMMITTER"] {
            command.set_variable(format!("GIT_{role}_NAME"), "sa");
            command.set_variable(format!("GIT_{role}_EMAIL"), "sa@localhost");
        }
        for (name, value) in &self.variables {
            command.set_variable(name, value);
        }
        if let Some(confinement) = &self.confinement {
            confinement.restrict_command(&mut command);
        }
        command
    }

    /// Returns the settings that disable the hooks defined in git's config, which ignore `core.hooksPath`.
    fn read_hook_overrides(&self) -> Vec<String> {
        // The command fails if no key matches.
        let keys = self.read_text("config", &["--name-only", "--get-regexp", r"^hook\..+\.event$"]);
        let format_override = |key: &str| format!("{}.enabled=false", key.trim_suffix(".event"));
        keys.unwrap_or_default().lines().map(format_override).collect()
    }

    /// Runs `subcommand` and returns its stdout.
    pub fn run_command(&self, subcommand: &'static str, arguments: &[&str]) -> Result<Vec<u8>> {
        check_output(subcommand, self.build_command(subcommand, arguments).capture_output())
    }

    /// Runs `subcommand` with `input` on its stdin, and returns its stdout. The subcommand must read all of
    /// `input` before it writes.
    pub fn run_with_stdin(
        &self,
        subcommand: &'static str,
        arguments: &[&str],
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let child = self.build_command(subcommand, arguments).spawn_with_stdin(input);
        check_output(subcommand, child.and_then(Child::wait_with_output))
    }

    /// Like [`Self::run_with_stdin`], for a subcommand that writes while it reads. It gets all of `input` even if
    /// this process is killed.
    pub fn run_with_input_file(
        &self,
        subcommand: &'static str,
        arguments: &[&str],
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let write_input = || -> io::Result<File> {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            Ok(file)
        };
        let file = write_input()
            .map_err(GitError::wrap_io("write a file in", &tempfile::env::temp_dir()))?;

        let streams = StandardStreams { stdin: file.into(), ..StandardStreams::new_piped() };
        let child = self.build_command(subcommand, arguments).spawn_process(streams);
        check_output(subcommand, child.and_then(Child::wait_with_output))
    }

    /// Runs `subcommand` and returns its stdout as text, without the final newline.
    pub fn read_text(&self, subcommand: &'static str, arguments: &[&str]) -> Result<String> {
        self.run_command(subcommand, arguments).map(decode_stdout)
    }

    /// Returns the commit that `revision` names, if there is one.
    pub fn resolve_commit(&self, revision: &str) -> Option<CommitId> {
        let commit_revision = format!("{revision}^{{commit}}");
        let arguments = ["--verify", "--quiet", "--end-of-options", &commit_revision];
        self.read_text("rev-parse", &arguments).ok().map(CommitId)
    }

    /// Creates a commit of `tree` without moving any ref.
    pub fn create_commit<'a>(
        &self,
        tree: &str,
        parents: impl IntoIterator<Item = &'a CommitId>,
        message: &str,
    ) -> Result<CommitId> {
        let mut arguments = vec!["--no-gpg-sign", "-m", message, tree];
        for parent in parents {
            arguments.extend(["-p", parent.as_str()]);
        }
        self.read_text("commit-tree", &arguments).map(CommitId)
    }
}

/// Returns the stdout of a command that has succeeded.
pub(crate) fn check_output(
    subcommand: &'static str,
    output: io::Result<Output>,
) -> Result<Vec<u8>> {
    let output = output.map_err(GitError::Spawn)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error_line =
        stderr.lines().find(|line| line.starts_with("fatal:") || line.starts_with("error:"));
    Err(GitError::Failed { subcommand, cause: error_line.unwrap_or(stderr.trim()).to_owned() })
}

pub(crate) fn decode_stdout(stdout: Vec<u8>) -> String {
    String::from_utf8_lossy(&stdout).trim_end_matches('\n').to_owned()
}

/// Returns the non-empty fields of the output of a command with `-z`.
pub(crate) fn split_fields(stdout: &[u8]) -> impl Iterator<Item = &[u8]> {
    stdout.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Returns `text` in double quotes, with the escapes that config values and alternates have in common.
pub(crate) fn quote_bytes(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}

/// Quotes `path` for a list of alternates, in which a colon or a newline would end it.
pub(crate) fn quote_path(path: &Path) -> OsString {
    OsString::from_vec(quote_bytes(path.as_os_str().as_bytes()))
}
