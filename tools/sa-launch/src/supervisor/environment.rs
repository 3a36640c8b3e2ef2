//! Starts the local child processes of a run, with its working directory and environment variables.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sa_git::SearchPathRedirects;
use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{
    GATE_STEP, MAKEFLAGS, SA_CHECKOUT_DIR, SA_HOME, SA_ITEM, SA_RUN_ID, SA_SANDBOX_DIR,
    SA_SHARED_STDIN, SA_STEP, SA_VIA,
};
use sa_os::installation;
use sa_os::ownership::ProcessOwnership;
use sa_os::unattended::configure_unattended;
use sa_store::{FailureReason, Record, Request, Run, RunFile, Store};

use super::error::{AttemptError, AttemptResult, SpawnError};
use super::event_loop::{EventLoop, RETRY_INTERVAL};

/// How long a spawn is retried while processes or memory are exhausted.
const SPAWN_RETRY_TIMEOUT: Duration = Duration::from_secs(10);

/// The option that a user's shell command came from.
#[derive(Clone, Copy)]
pub enum UserCommandKind {
    Setup,
    Gate,
    OnStart,
    OnAsk,
    OnEnd,
}

impl UserCommandKind {
    /// Returns the value of `SA_STEP`, which is also the command's name in the log and the record.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Gate => GATE_STEP,
            Self::OnStart => "on-start",
            Self::OnAsk => "on-ask",
            Self::OnEnd => "on-end",
        }
    }
}

pub struct ChildEnvironment<'a> {
    run: &'a Run,
    request: &'a Request,
    working_directory: PathBuf,
    search_paths: SearchPathRedirects,
    item: Option<String>,
    checkout_root: Option<PathBuf>,
    /// Read once, because the path of the executable changes if sa is upgraded during the run.
    tools_directory: Option<PathBuf>,
}

impl<'a> ChildEnvironment<'a> {
    pub fn new(run: &'a Run, request: &'a Request, record: &Record) -> Self {
        Self {
            run,
            request,
            working_directory: record.cwd.clone(),
            search_paths: SearchPathRedirects::default(),
            item: record.item.clone(),
            checkout_root: request
                .worktree
                .as_ref()
                .map(|worktree| worktree.get_checkout_root(&record.cwd).to_owned()),
            tools_directory: installation::get_tools_directory().ok(),
        }
    }

    pub fn get_working_directory(&self) -> &Path {
        &self.working_directory
    }

    /// Sets `SA_ITEM`, or removes the value of the launching run.
    pub fn configure_item(&self, command: &mut CommandSpec) {
        command.assign_variable(SA_ITEM, self.item.as_ref());
    }

    /// Moves the working directory into the run's worktree, if the request has one.
    pub fn enter_worktree(&mut self) {
        if let Some(worktree) = &self.request.worktree {
            self.working_directory =
                worktree.get_working_directory(&self.run.get_file_path(RunFile::Worktree));
        }
    }

    pub fn is_in_worktree(&self) -> bool {
        self.working_directory.starts_with(self.run.get_file_path(RunFile::Worktree))
    }

    pub fn set_search_paths(&mut self, search_paths: SearchPathRedirects) {
        self.search_paths = search_paths;
    }

    /// Sets the working directory and the variables that identify the run, and removes the inherited variables
    /// that describe the launching process.
    pub fn configure_command(&self, command: &mut CommandSpec) {
        command.set_directory(&self.working_directory);
        command.set_variable(SA_RUN_ID, self.run.get_id().as_str());
        command.set_variable(SA_HOME, Store::from_run(self.run).get_root());
        command.remove_variable(SA_STEP).remove_variable(SA_VIA);
        command.remove_variable(SA_SANDBOX_DIR).remove_variable(SA_SHARED_STDIN);
        self.configure_item(command);

        // The descriptors of make's job server were closed when the supervisor was forked.
        if let Some(make_flags) =
            command.get_variable(MAKEFLAGS).and_then(|flags| flags.into_string().ok())
        {
            command.set_variable(MAKEFLAGS, remove_jobserver_flags(&make_flags));
        }
        if self.request.worktree.is_some() {
            for name in sa_git::REPOSITORY_VARIABLES {
                command.remove_variable(name);
            }
        }
        self.search_paths.redirect_variables(command);
        // Hooks and agents run the other sa tools, which may not be on a short `PATH` such as cron's.
        if let Some(tools_directory) = &self.tools_directory {
            command.append_search_path(tools_directory);
        }
    }

    pub fn build_user_command(&self, kind: UserCommandKind, script: &str) -> CommandSpec {
        let mut command = CommandSpec::new("/bin/sh", EnvironmentPolicy::Inherit);
        command.add_args(["-c", script]);
        self.configure_command(&mut command);
        command.set_variable(SA_STEP, kind.as_str());
        if matches!(kind, UserCommandKind::Setup) {
            command.assign_variable(SA_CHECKOUT_DIR, self.checkout_root.as_ref());
        }
        match kind {
            UserCommandKind::Setup | UserCommandKind::Gate => configure_unattended(&mut command),
            UserCommandKind::OnStart | UserCommandKind::OnAsk | UserCommandKind::OnEnd => {
                command.set_ownership(ProcessOwnership::Shared);
            }
        }
        command
    }

    /// Starts `command` as it is. If that fails, the attempt fails with `failure_reason`.
    pub fn spawn_child(
        &self,
        command: &CommandSpec,
        mut input: ChildInput,
        failure_reason: FailureReason,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<PipedChild> {
        let retry_deadline = Instant::now() + SPAWN_RETRY_TIMEOUT;
        loop {
            event_loop.check_stop()?;
            match PipedChild::spawn_command(command, &mut input) {
                Ok(child) => return Ok(child),
                Err(error) if is_resource_exhausted(&error) && Instant::now() < retry_deadline => {
                    event_loop.sleep_for(RETRY_INTERVAL);
                }
                Err(error) => {
                    let source = self.classify_spawn_error(command, error);
                    return Err(AttemptError::Spawn { reason: failure_reason, source });
                }
            }
        }
    }

    fn classify_spawn_error(&self, command: &CommandSpec, source: io::Error) -> SpawnError {
        let program = command.get_program().into();
        if is_resource_exhausted(&source) {
            SpawnError::ResourceExhausted { program, source }
        } else if self.working_directory.is_dir() {
            SpawnError::Program { program, source }
        } else {
            SpawnError::WorkingDirectory { directory: self.working_directory.clone(), source }
        }
    }
}

fn is_resource_exhausted(spawn_error: &io::Error) -> bool {
    matches!(spawn_error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::OutOfMemory)
}

fn remove_jobserver_flags(make_flags: &str) -> String {
    let kept_flags: Vec<&str> =
        make_flags.split(' ').filter(|flag| !flag.starts_with("--jobserver-")).collect();
    kept_flags.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn make_flags_lose_only_jobserver_options() {
        let make_flags = " -j4 --jobserver-auth=3,4 -- NAME=value";
        assert_eq!(remove_jobserver_flags(make_flags), " -j4 -- NAME=value");
    }
}
