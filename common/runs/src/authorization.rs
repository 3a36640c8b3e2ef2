//! Identifies the run that invoked a tool, and checks operations against that run's grant.
//!
//! For a sandboxed caller the checks are a security boundary, because the sandbox's server sets the variables of
//! its sa tools. Any other caller with a shell can bypass them.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use sa_os::environment;
use sa_sandbox_core::{ControlDirectory, SandboxPolicy};
use sa_store::{
    Grant, READ_ONLY_SHELL_TOOL, Request, Run, RunId, RunKind, SUBAGENT_TOOL, Store, StoreError,
    ToolSet, is_sandboxed_caller,
};

use crate::sandbox::build_run_policy;

/// The tools that stay inside a sandbox. A sandboxed shell does not imply the others, such as `web_fetch`.
const SANDBOXED_TOOLS: [&str; 9] =
    ["read", "grep", "find", "ls", "bash", "edit", "write", READ_ONLY_SHELL_TOOL, SUBAGENT_TOOL];

#[derive(Debug, thiserror::Error)]
pub enum AuthorizationError {
    #[error(
        "{operation} needs the {tool} tool, which the calling agent was not given; continue without it"
    )]
    MissingTool { operation: String, tool: String },
    #[error("{} is outside the sandbox of the calling run; use its working directory or $TMPDIR", path.display())]
    OutsideSandbox { path: PathBuf },
    #[error("{operation} is not allowed from inside a sandbox; continue without it")]
    LeavesSandbox { operation: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The run that the current process belongs to.
pub struct CallerRun {
    pub run: Run,
    pub request: Request,
    /// The paths that the process may access for the run, if that is sandboxed.
    pub policy: Option<SandboxPolicy>,
}

/// The identity and permissions of the current process. The default is an unrestricted user.
#[derive(Default)]
pub struct Caller {
    /// `None` outside a run.
    pub run: Option<CallerRun>,
    pub grant: Grant,
}

impl Caller {
    /// Reads the caller from `SA_RUN_ID`. `allowed_tools` narrows its grant, for a tool that acts on behalf
    /// of an agent outside any run.
    pub fn from_environment(
        store: &Store,
        allowed_tools: Option<&[String]>,
    ) -> Result<Self, StoreError> {
        let mut caller = Self::default();
        if let Some(run) = store.find_calling_run() {
            let request = run.read_request()?;
            let policy = build_caller_policy(&run, &request)?;
            // Outside a sandbox, a hook, gate or setup command is the user's code, which the grant does not limit.
            if policy.is_some() || environment::get_raw(environment::SA_STEP).is_none() {
                caller.grant = request.grant.clone();
            }
            caller.run = Some(CallerRun { run, request, policy });
        }

        if let Some(allowed_tools) = allowed_tools {
            let common_tools = allowed_tools.iter().filter(|tool| caller.has_tool(tool)).collect();
            caller.grant = Grant::Restricted(common_tools);
        }
        Ok(caller)
    }

    pub fn get_run_id(&self) -> Option<RunId> {
        Some(self.run.as_ref()?.run.get_id())
    }

    /// Returns the calling run followed by its ancestors, nearest first.
    pub fn get_ancestry_ids(&self) -> Vec<RunId> {
        let Some(CallerRun { run, request, .. }) = &self.run else { return Vec::new() };
        let mut ancestry_ids = vec![run.get_id()];
        ancestry_ids.extend(&request.ancestor_ids);
        ancestry_ids
    }

    /// Removes the calling run and its ancestors from `run_ids`. Selectors such as `--tag` often match them
    /// unintentionally.
    pub fn exclude_ancestry(&self, run_ids: &mut Vec<RunId>) {
        let ancestry_ids = self.get_ancestry_ids();
        run_ids.retain(|run_id| !ancestry_ids.contains(run_id));
    }

    /// Returns `None` unless the caller is sandboxed.
    pub fn get_policy(&self) -> Option<&SandboxPolicy> {
        self.run.as_ref()?.policy.as_ref()
    }

    /// Rejects an existing `path` that a sandboxed caller cannot read.
    pub fn require_readable(&self, path: &Path) -> Result<(), AuthorizationError> {
        match (self.get_policy(), path.canonicalize()) {
            (Some(policy), Ok(target)) if !policy.is_readable(&target) => {
                Err(AuthorizationError::OutsideSandbox { path: path.to_owned() })
            }
            _ => Ok(()),
        }
    }

    /// Opens `path` for reading. Unlike [`Self::require_readable`], the check of a sandboxed caller applies to the
    /// open file, so replacing a symlink in between does not bypass it.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let file = File::open(path)?;
        let Some(policy) = self.get_policy() else { return Ok(file) };
        let read_target = |fd| Path::new("/proc/self/fd").join(format!("{fd}")).read_link();
        let target = read_target(file.as_raw_fd())?;
        if !policy.is_readable(&target) && target != read_target(io::stdin().as_raw_fd())? {
            let error = AuthorizationError::OutsideSandbox { path: target };
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, error));
        }
        Ok(file)
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        self.grant.allows_tool(tool)
    }

    /// Returns whether the caller may pass all of `requested_tools` to another run.
    pub fn can_delegate(&self, requested_tools: &ToolSet) -> bool {
        self.find_undelegable_tool(requested_tools).is_none()
    }

    /// Rejects `operation`, a noun phrase for the error message, unless the caller has `tool`.
    pub fn require_tool(&self, tool: &str, operation: &str) -> Result<(), AuthorizationError> {
        if self.has_tool(tool) {
            return Ok(());
        }
        Err(AuthorizationError::MissingTool { operation: operation.into(), tool: tool.into() })
    }

    /// Rejects `operation` unless the caller may pass all of `requested_tools` to another run.
    pub fn require_grant(
        &self,
        requested_tools: &ToolSet,
        operation: &str,
    ) -> Result<(), AuthorizationError> {
        match self.find_undelegable_tool(requested_tools) {
            Some(tool) => Err(AuthorizationError::MissingTool {
                operation: operation.into(),
                tool: tool.into(),
            }),
            None => Ok(()),
        }
    }

    /// Rejects steering, answering, resuming or stopping `run` if it has permissions that the caller lacks.
    pub fn require_control(&self, run: &Run) -> Result<(), AuthorizationError> {
        self.require_own_run(run)?;
        if self.grant == Grant::Unrestricted {
            return Ok(());
        }

        let operation = format!("controlling run {}", run.get_id());
        if matches!(run.read_record()?.kind, RunKind::Command | RunKind::External) {
            return self.require_tool("bash", &operation);
        }

        // The agent's output also reaches the run's commands and its output file.
        let request = run.read_request()?;
        if has_user_command(&request) {
            self.require_tool("bash", &operation)?;
        }
        if request.output.is_some() {
            self.require_tool("write", &operation)?;
        }
        self.require_grant(request.grant.get_explicit_tools(), &operation)
    }

    /// A sandboxed caller may control only itself and the runs whose sandboxes derive from its own.
    fn require_own_run(&self, run: &Run) -> Result<(), AuthorizationError> {
        let Some(CallerRun { run: caller, policy: Some(_), .. }) = &self.run else { return Ok(()) };
        let request = run.read_request()?;
        let is_nested = request.ancestor_ids.contains(&caller.get_id())
            && request.sandbox.is_some_and(|sandbox| sandbox.is_nested);
        if is_nested || run.get_id() == caller.get_id() {
            return Ok(());
        }
        Err(AuthorizationError::LeavesSandbox {
            operation: format!("controlling run {}", run.get_id()),
        })
    }

    fn find_undelegable_tool<'a>(&self, requested_tools: &'a ToolSet) -> Option<&'a str> {
        let leaves_sandbox = |tool: &&str| {
            !SANDBOXED_TOOLS.contains(tool) && !self.grant.get_explicit_tools().has_tool(tool)
        };
        if self.get_policy().is_some()
            && let Some(tool) = requested_tools.iter_tools().find(leaves_sandbox)
        {
            return Some(tool);
        }
        match &self.grant {
            Grant::Unrestricted => None,
            Grant::Restricted(tools) => tools.find_undelegable_tool(requested_tools),
        }
    }
}

fn build_caller_policy(run: &Run, request: &Request) -> Result<Option<SandboxPolicy>, StoreError> {
    let Some(sandbox) = &request.sandbox else { return Ok(None) };
    if !is_sandboxed_caller(request) {
        return Ok(None);
    }
    let mut policy =
        build_run_policy(run, sandbox, request.worktree.as_ref(), &run.read_record()?.cwd);
    if let Some(directory) = ControlDirectory::from_environment() {
        policy.add_writable_path(directory.get_temp_directory());
    }
    Ok(Some(policy))
}

/// Returns whether `request` has a gate, a launcher, a hook or a setup command.
fn has_user_command(request: &Request) -> bool {
    request.gate.is_some()
        || request.launcher.is_some()
        || request.hooks.on_start.is_some()
        || request.hooks.on_end.is_some()
        || request.hooks.on_ask.is_some()
        || request.worktree.as_ref().is_some_and(|worktree| worktree.setup_command.is_some())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn restricted_caller_cannot_delegate_tool_that_it_lacks() {
        let caller = Caller { run: None, grant: Grant::Restricted(ToolSet::from_iter(["bash"])) };

        assert!(caller.can_delegate(&ToolSet::from_iter(["read", "bash"])));
        assert_matches!(
            caller.require_grant(&ToolSet::from_iter(["read", "write"]), "this agent"),
            Err(AuthorizationError::MissingTool { tool, .. }) if tool == "write"
        );
    }

    #[test]
    fn default_caller_can_delegate_any_tool() {
        assert!(Caller::default().can_delegate(&ToolSet::from_iter(["bash", "write"])));
    }
}
