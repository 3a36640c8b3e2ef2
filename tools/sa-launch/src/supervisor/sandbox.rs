//! The sandboxes of an attempt. Each starts when it is first needed, and lasts until the attempt ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use sa_config::directories::get_codex_directory;
use sa_config::discovery::Scope;
use sa_config::skill::list_skill_directories;
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment;
use sa_os::unattended::configure_unattended;
use sa_runner::runner::Runner;
use sa_runner::tool_server::{ToolServer, ToolServerContext};
use sa_runs::sandbox::{build_run_policy, list_program_directories};
use sa_sandbox_core::{
    CommandConfinement, Guarantee, Sandbox, SandboxPolicy, VariableFilter, is_supported,
};
use sa_store::{
    AgentRequest, Failure, FailureReason, Record, Request, Run, RunFile, RunKind, SandboxRecord,
    Work,
};
use strum::VariantArray;

use super::environment::ChildEnvironment;
use super::error::{AttemptResult, LaunchError};
use super::recorder::RunRecorder;

const MAX_DENIED_HOST_COUNT: usize = 20;
/// How programs print the errors with which the sandbox denies a file.
const DENIAL_PHRASES: [&str; 4] = ["Permission denied", "Read-only file system", "EACCES", "EROFS"];
/// The names under which the runners report a shell call.
const SHELL_TOOL_NAMES: [&str; 3] = ["bash", "Bash", "exec_command"];

/// What the commands of a sandbox may do with the run's directories.
#[derive(Clone, Copy, PartialEq)]
pub enum DirectoryAccess {
    ReadOnly,
    ReadWrite,
}

pub struct AttemptSandboxes<'a> {
    run: &'a Run,
    request: &'a Request,
    launch_directory: PathBuf,
    /// First, so that it ends before its sandbox.
    tool_server: Option<ToolServer>,
    /// A gate shares the sandbox of an agent that can write, and so reaches the servers that the agent has started.
    sandboxes: Vec<(DirectoryAccess, Sandbox)>,
    git_confinement: Option<Arc<CommandConfinement>>,
}

impl<'a> AttemptSandboxes<'a> {
    pub fn new(run: &'a Run, request: &'a Request, record: &Record) -> Self {
        Self {
            run,
            request,
            launch_directory: record.cwd.clone(),
            tool_server: None,
            sandboxes: Vec::new(),
            git_confinement: None,
        }
    }

    /// Records the guarantees that hold before any command has run.
    pub fn record_start(&self, recorder: &mut RunRecorder) -> AttemptResult<()> {
        let Some(sandbox) = &self.request.sandbox else { return Ok(()) };
        let directory = &self.launch_directory;
        // The caller could have replaced the directory with a symlink while the run was queued.
        if sandbox.is_nested && directory.canonicalize().is_ok_and(|target| target != *directory) {
            return Err(LaunchError::DirectoryReplaced { directory: directory.clone() }.into());
        }
        if recorder.get_record().kind == RunKind::Workflow {
            return Ok(());
        }

        let mut enforced = Vec::new();
        if self.request.get_work_sandbox().is_some() {
            enforced.extend(Guarantee::VARIANTS.iter().map(Guarantee::to_string));
        }
        let sandbox_record = SandboxRecord { enforced, ..SandboxRecord::default() };
        recorder.get_record_mut().sandbox = Some(Box::new(sandbox_record));
        Ok(())
    }

    /// Returns the policy with the run's directories writable, or `None` if the run has no sandbox.
    pub fn build_policy(&self, environment: &ChildEnvironment) -> Option<SandboxPolicy> {
        let Request { sandbox, worktree, work, .. } = self.request;
        let mut policy = build_run_policy(
            self.run,
            sandbox.as_ref()?,
            worktree.as_ref(),
            &self.launch_directory,
        );
        if let Some(worktree) = worktree {
            let checkout_root = worktree.get_checkout_root(&self.launch_directory);
            // The entries with a counterpart in the worktree have been replaced by it.
            let search_path = get_search_path(environment);
            policy.readable_paths.extend(list_program_directories(&search_path, checkout_root));
        }

        match work {
            Work::Agent(agent) => {
                add_skills(&mut policy, agent, environment);
                policy.add_program(&agent.program);
            }
            Work::Command { argv } if !sandbox.as_ref()?.is_nested => {
                let program = argv.first().and_then(|program| which::which(program).ok());
                policy.add_program(&program.unwrap_or_default());
            }
            Work::Command { .. } | Work::Job { .. } => {}
        }
        policy.add_default_paths();
        Some(policy)
    }

    /// Returns `None` if the run has no sandbox, or if this host lacks the support that its launch did not need.
    pub fn open_sandbox(
        &mut self,
        access: DirectoryAccess,
        environment: &ChildEnvironment,
        recorder: &mut RunRecorder,
    ) -> AttemptResult<Option<&Sandbox>> {
        if self.request.sandbox.is_none() {
            return Ok(None);
        }
        if !is_supported() {
            retain_guarantees(recorder, &[]);
            return Ok(None);
        }
        if self.find_sandbox(access).is_some() {
            return Ok(self.find_sandbox(access));
        }

        let Some(mut policy) = self.build_policy(environment) else { return Ok(None) };
        if access == DirectoryAccess::ReadOnly {
            policy = policy.into_read_only();
        }
        if self.sandboxes.is_empty() {
            log_removed_variables(&policy, recorder);
        }
        let sandbox =
            Sandbox::start_server(policy, |command| environment.configure_command(command))
                .map_err(LaunchError::Sandbox)?;
        retain_guarantees(recorder, sandbox.get_guarantees());
        self.sandboxes.push((access, sandbox));
        Ok(self.find_sandbox(access))
    }

    fn find_sandbox(&self, access: DirectoryAccess) -> Option<&Sandbox> {
        let mut sandboxes = self.sandboxes.iter();
        let entry =
            sandboxes.find(|(own_access, sandbox)| *own_access == access && sandbox.is_running());
        entry.map(|(_, sandbox)| sandbox)
    }

    /// Starts what the commands of `agent` run in.
    pub fn prepare_agent(
        &mut self,
        runner: &dyn Runner,
        agent: &AgentRequest,
        environment: &ChildEnvironment,
        recorder: &mut RunRecorder,
    ) -> AttemptResult<()> {
        let granted_tools = self.request.grant.get_explicit_tools();
        if self.request.get_work_sandbox().is_none() || !runner.runs_commands(granted_tools) {
            return Ok(());
        }
        let Some(sandbox) = self.open_sandbox(self.get_agent_access(), environment, recorder)?
        else {
            return Ok(());
        };

        let configure_command = |command: &mut CommandSpec| {
            configure_unattended(command);
            environment.configure_command(command);
        };
        let context = ToolServerContext { agent, sandbox, configure_command: &configure_command };
        let result = runner.start_tool_server(&context);
        if let Err(error) = &result {
            recorder.log_diagnostic(&error.to_string());
        }
        self.tool_server = result.map_err(LaunchError::ToolServer)?;
        Ok(())
    }

    fn get_agent_access(&self) -> DirectoryAccess {
        if self.request.grant.allows_tool("bash") {
            DirectoryAccess::ReadWrite
        } else {
            DirectoryAccess::ReadOnly
        }
    }

    /// Returns the sandbox that [`Self::prepare_agent`] has started, even if it has exited since.
    pub fn get_agent_sandbox(&self) -> Option<&Sandbox> {
        self.request.get_work_sandbox()?;
        let entry = self.sandboxes.iter().rfind(|(access, _)| *access == self.get_agent_access());
        entry.map(|(_, sandbox)| sandbox)
    }

    pub fn get_tool_server(&self) -> Option<&ToolServer> {
        self.tool_server.as_ref()
    }

    /// Prepares the restrictions for sa's own git commands in the run's worktree, which must exist.
    pub fn confine_git(&mut self, environment: &ChildEnvironment) -> AttemptResult<()> {
        if self.git_confinement.is_some() || !is_supported() {
            return Ok(());
        }
        let Some(mut policy) = self.build_policy(environment) else { return Ok(()) };
        // Only the worktree and git-lfs's store stay writable. The directories of `--add-dir` may contain the store.
        let added_directories =
            self.request.sandbox.iter().flat_map(|sandbox| &sandbox.writable_paths);
        let added_directories: Vec<PathBuf> = added_directories.cloned().collect();
        policy.writable_paths.retain(|path| !added_directories.contains(path));
        policy.readable_paths.extend(added_directories);

        let repository_path = self.run.get_file_path(RunFile::Repository);
        policy.add_readable_path(&repository_path);
        policy.add_writable_path(repository_path.join("objects"));
        let confinement = CommandConfinement::from_policy(policy).map_err(LaunchError::Sandbox)?;
        self.git_confinement = Some(Arc::new(confinement));
        Ok(())
    }

    pub fn get_git_confinement(&self) -> Option<Arc<CommandConfinement>> {
        self.git_confinement.clone()
    }

    /// Records the denied hosts, and ends the sandboxes.
    pub fn close_sandboxes(&mut self, record: &mut Record) {
        self.tool_server = None;
        for (_, sandbox) in self.sandboxes.drain(..) {
            let Some(sandbox_record) = &mut record.sandbox else { continue };
            for host in sandbox.get_directory().read_denied_hosts(0, MAX_DENIED_HOST_COUNT) {
                if !sandbox_record.denied_hosts.contains(&host) {
                    sandbox_record.denied_hosts.push(host);
                }
            }
        }
    }
}

/// Returns whether a call of `tool_name` that failed with `output` was denied a file in a read-only shell.
pub fn is_read_only_denial(request: &Request, tool_name: &str, output: &str) -> bool {
    request.get_work_sandbox().is_some()
        && !request.grant.allows_tool("bash")
        && SHELL_TOOL_NAMES.contains(&tool_name)
        && has_denial_phrase(output)
}

fn has_denial_phrase(text: &str) -> bool {
    DENIAL_PHRASES.iter().any(|phrase| text.contains(phrase))
}

/// Names the options that would lift the denials which may have caused the failure in `record`.
pub fn append_denial_hint(record: &mut Record) {
    let has_sandbox = record.sandbox.as_ref().is_some_and(|sandbox| !sandbox.enforced.is_empty());
    let denied_hosts = record.get_denied_hosts().to_vec();
    let Some(Failure { reason, message, .. }) = &mut record.failure else { return };

    let is_command_failure =
        matches!(reason, FailureReason::Gate | FailureReason::Exit | FailureReason::TaskFailed);
    if !denied_hosts.is_empty() {
        *message += &format!(
            "; the sandbox denied a host, which --allow-net {} allows",
            denied_hosts.join(" --allow-net ")
        );
    } else if has_sandbox && is_command_failure && has_denial_phrase(message) {
        *message += "; if the sandbox denied a file, --allow-read or --add-dir allows it";
    } else if has_sandbox && record.worktree.is_some() && message.contains("No module named") {
        *message += "; the sandbox hides the checkout, so set PYTHONPATH if a package is installed from there";
    }
}

/// Returns the `PATH` of the run's commands.
fn get_search_path(environment: &ChildEnvironment) -> OsString {
    let mut command = CommandSpec::new("", EnvironmentPolicy::Inherit);
    environment.configure_command(&mut command);
    command.get_search_path()
}

/// An agent reads the files of a skill, and runs its scripts.
fn add_skills(policy: &mut SandboxPolicy, agent: &AgentRequest, environment: &ChildEnvironment) {
    let mut directories = vec![get_codex_directory().join("skills")];
    for directory in list_skill_directories(environment.get_working_directory()) {
        if directory.scope == Scope::User {
            directories.push(directory.path);
        }
    }
    for directory in directories {
        policy.add_readable_path(&directory);
        // A skill is often installed as a symlink.
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            if entry.path().is_symlink() && entry.path().join("SKILL.md").is_file() {
                policy.add_readable_path(entry.path());
            }
        }
    }

    for path in agent.skills.iter().flatten() {
        let directory =
            if path.ends_with("SKILL.md") { path.with_file_name("") } else { path.clone() };
        // A skill in the project is readable already, and the agent could replace it with a symlink.
        if !policy.is_readable(path) {
            policy.add_readable_path(directory);
        }
    }
}

fn retain_guarantees(recorder: &mut RunRecorder, guarantees: &[Guarantee]) {
    if let Some(sandbox) = &mut recorder.get_record_mut().sandbox {
        sandbox
            .enforced
            .retain(|name| guarantees.iter().any(|guarantee| guarantee.to_string() == *name));
    }
}

fn log_removed_variables(policy: &SandboxPolicy, recorder: &mut RunRecorder) {
    let Ok(filter) = VariableFilter::from_policy(policy) else { return };
    let mut names = Vec::new();
    for (name, value) in environment::list_variables() {
        if filter.is_removed(&name, &value) {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    if !names.is_empty() {
        names.sort();
        recorder.log_diagnostic(&format!(
            "the sandbox removes {}; --allow-env keeps a variable",
            names.join(", ")
        ));
    }
}
