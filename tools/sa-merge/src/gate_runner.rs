//! Runs the gate in a new checkout of a commit.
//!
//! No checkout is used twice, so no artifact of another commit can affect the gate, and sa's git never runs on
//! files that a gate has written.

use std::fs;
use std::time::Duration;

use sa_cli::print_diagnostic;
use sa_git::{
    CommitId, REPOSITORY_VARIABLES, Repository, RunRepository, SearchPathRedirects, Worktree,
};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{SA_CHECKOUT_DIR, SA_HOME, SA_ITEM, SA_MERGE_TREE, SA_RUN_ID};
use sa_os::unattended::configure_unattended;
use sa_runs::sandbox::{WorktreePaths, list_program_directories};
use sa_sandbox_core::Sandbox;
use sa_store::{RunFile, SandboxRequest, Store};

use crate::candidate::MergeCandidate;
use crate::error::{MergeError, MergeResult};
use crate::process::{ProcessOutcome, ProcessRunner};
use crate::sandbox::resolve_sandbox;
use crate::target::MergeTarget;

/// The limit for a checkout, whose filters can block on the network, and for `--setup`.
const PREPARATION_TIMEOUT: Duration = Duration::from_hours(1);

/// The `--setup` that all runs have.
struct SharedSetup<'a> {
    command: &'a str,
    /// The command runs on the base of this run and with its item, so it executes no code of the patches.
    first_run: &'a MergeCandidate,
    has_succeeded: bool,
}

impl<'a> SharedSetup<'a> {
    fn from_candidates(candidates: &'a [MergeCandidate]) -> Option<Self> {
        let first_run = candidates.first()?;
        let command = first_run.origin.setup_command.as_deref()?;
        let is_shared = candidates
            .iter()
            .all(|candidate| candidate.origin.setup_command.as_deref() == Some(command));
        is_shared.then_some(Self { command, first_run, has_succeeded: false })
    }
}

pub struct GateRunner<'a> {
    store: &'a Store,
    target: &'a MergeTarget,
    command: &'a str,
    setup: Option<SharedSetup<'a>>,
    sandbox: Option<SandboxRequest>,
    processes: ProcessRunner,
}

impl<'a> GateRunner<'a> {
    pub fn new(
        store: &'a Store,
        target: &'a MergeTarget,
        command: &'a str,
        candidates: &'a [MergeCandidate],
    ) -> MergeResult<Self> {
        let setup = SharedSetup::from_candidates(candidates);
        let sandbox = resolve_sandbox(store, candidates)?;
        Ok(Self {
            store,
            target,
            command,
            setup,
            sandbox,
            processes: ProcessRunner::catch_signals()?,
        })
    }

    pub fn run_gate(
        &mut self,
        commit: &CommitId,
        timeout: Option<Duration>,
    ) -> MergeResult<ProcessOutcome> {
        let directory = self.store.get_trees().create_scratch_directory()?;
        let root = directory.get_file_path(RunFile::Worktree);
        let worktree = Worktree::new(
            &root,
            RunRepository::new(&directory.get_file_path(RunFile::Repository)),
            Repository::new(self.target.repository.get_path()),
        );

        let result = self
            .prepare_files(&worktree, commit)
            .and_then(|()| self.run_gate_command(&worktree, timeout));
        sa_os::process::terminate_matching(|environment| {
            environment.get_variable(SA_MERGE_TREE) == Some(root.as_os_str())
        });
        result
    }

    fn prepare_files(&mut self, worktree: &Worktree, commit: &CommitId) -> MergeResult<()> {
        let setup_base = self.setup.as_ref().map(|setup| &setup.first_run.origin.base);
        worktree.create_directories(&self.target.checkout_root, setup_base.unwrap_or(commit))?;
        self.check_out_files(worktree)?;
        if self.setup.is_some() {
            self.run_setup(worktree)?;
            worktree.set_head(commit)?;
            self.check_out_files(worktree)?;
        }
        Ok(())
    }

    fn check_out_files(&self, worktree: &Worktree) -> MergeResult<()> {
        let command = worktree.build_checkout_command();
        let outcome = self.processes.run_process(&command, Some(PREPARATION_TIMEOUT))?;
        if let Some(summary) = outcome.format_failure() {
            return Err(MergeError::CheckoutFailed { step: "git read-tree", summary });
        }
        // The directory may have no tracked files.
        fs::create_dir_all(worktree.get_root().join(&self.target.subdirectory))
            .map_err(|source| MergeError::Io { operation: "create the gate's directory", source })
    }

    /// The first failure disables the command: it may need uncommitted files, and the gate may not need it.
    /// A later failure is an error, because the bisection would attribute it to a patch.
    fn run_setup(&mut self, worktree: &Worktree) -> MergeResult<()> {
        let Some(setup) = self.setup.take() else { return Ok(()) };
        let mut command = self.build_shell_command(worktree, setup.command);
        command.assign_variable(SA_ITEM, setup.first_run.item.as_ref());
        command.set_variable(SA_CHECKOUT_DIR, &self.target.checkout_root);

        match self.processes.run_process(&command, Some(PREPARATION_TIMEOUT))?.format_failure() {
            None => self.setup = Some(SharedSetup { has_succeeded: true, ..setup }),
            Some(summary) if setup.has_succeeded => {
                return Err(MergeError::CheckoutFailed { step: "--setup", summary });
            }
            Some(summary) => {
                print_diagnostic(format!(
                    "the gate runs without the runs' --setup, which {summary}"
                ));
            }
        }
        Ok(())
    }

    fn run_gate_command(
        &self,
        worktree: &Worktree,
        timeout: Option<Duration>,
    ) -> MergeResult<ProcessOutcome> {
        let mut command = self.build_shell_command(worktree, self.command);
        let sandbox = self.start_sandbox(worktree, &command)?;
        if let Some(sandbox) = &sandbox {
            sandbox.wrap_command(&mut command);
        }
        self.processes.run_process(&command, timeout)
    }

    fn start_sandbox(
        &self,
        worktree: &Worktree,
        command: &CommandSpec,
    ) -> MergeResult<Option<Sandbox>> {
        let Some(request) = &self.sandbox else { return Ok(None) };
        let checkout_root = &self.target.checkout_root;
        let paths = WorktreePaths {
            root: worktree.get_root().to_owned(),
            run_repository: worktree.get_run_repository().get_path().to_owned(),
            repository: self.target.repository.get_path(),
            checkout_root,
            launch_directory: &checkout_root.join(&self.target.subdirectory),
        };
        let mut policy = paths.build_policy(self.store, request);
        let search_path = command.get_search_path();
        policy.readable_paths.extend(list_program_directories(&search_path, checkout_root));
        policy.add_default_paths();

        // The gate belongs to no run, so the server must run no sa tool for it.
        let configure_server = |server: &mut CommandSpec| {
            server.remove_variable(SA_HOME).remove_variable(SA_RUN_ID);
        };
        Ok(Some(Sandbox::start_server(policy, configure_server)?))
    }

    fn build_shell_command(&self, worktree: &Worktree, script: &str) -> CommandSpec {
        let policy = EnvironmentPolicy::inherit_except(REPOSITORY_VARIABLES);
        let mut command = CommandSpec::new("/bin/sh", policy);
        command.add_args(["-c", script]);
        command.set_directory(worktree.get_root().join(&self.target.subdirectory).components());
        command.set_variable(SA_MERGE_TREE, worktree.get_root());
        SearchPathRedirects::new(worktree, &self.target.checkout_root)
            .redirect_variables(&mut command);
        configure_unattended(&mut command);
        command
    }
}
