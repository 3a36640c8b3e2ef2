//! Questions, notices and mail, from agents on every runner and from plain commands.

mod mail;
mod questions;

use sa_tests::*;

use crate::support::{assert_contains_all, format_tool_call};

/// A command run that sleeps until it is stopped.
struct IdleRun<'a> {
    env: &'a TestEnvironment,
    id: String,
}

impl<'a> IdleRun<'a> {
    fn launch_with(env: &'a TestEnvironment, options: &[&str]) -> Self {
        let id = env.launch_run([options, &["--exec", "sleep", "999"]].concat());
        Self { env, id }
    }

    /// Builds an sa-steer command that runs as a process of this run.
    fn build_steer_command(&self, args: &[&str]) -> CommandBuilder {
        self.env.build_command("sa-steer", args).with_variable("SA_RUN_ID", &self.id)
    }
}
