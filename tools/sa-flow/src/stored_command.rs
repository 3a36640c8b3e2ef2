//! The stored form of a workflow's settings: the command line in its `request.json`.
//!
//! The supervisor executes that command line for each attempt, and `--resume` parses it. Its form is part of
//! the store format: `sa-flow SCRIPT_NAME --engine [SETTING]...`.

use clap::Parser;
use sa_cli::Result;
use sa_cli::args::convert_clap_error;
use sa_cli::launch::workflow::WorkflowSettings;

use crate::args::Args;

#[derive(Debug, PartialEq)]
pub struct StoredCommand {
    /// The name in error messages. The text of the script is the run's task, which arrives on stdin.
    pub script_name: String,
    pub settings: WorkflowSettings,
}

impl StoredCommand {
    pub fn from_args(args: Args) -> Self {
        Self { script_name: args.script.unwrap_or_default(), settings: args.settings }
    }

    /// Parses the command line of a request. `argv[0]` is the program.
    pub fn parse_argv(argv: &[String]) -> Result<Self> {
        let args = Args::try_parse_from(argv).map_err(convert_clap_error)?;
        Ok(Self::from_args(args))
    }

    /// Returns the arguments after the program.
    pub fn to_args(&self) -> Vec<String> {
        // A name that starts with a dash would be parsed as a flag.
        let prefix = if self.script_name.starts_with('-') { "./" } else { "" };
        let mut arguments = vec![format!("{prefix}{}", self.script_name), "--engine".to_owned()];
        arguments.extend(self.settings.to_args());
        arguments
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use sa_config::RunnerName;

    use super::*;

    fn parse_arguments(arguments: Vec<String>) -> StoredCommand {
        let mut argv = vec!["/usr/bin/sa-flow".to_owned()];
        argv.extend(arguments);
        StoredCommand::parse_argv(&argv).unwrap()
    }

    #[test]
    fn command_with_every_setting_round_trips_through_stored_form() {
        let settings = WorkflowSettings {
            args: Some("--write a=b".into()),
            model: Some("openai/gpt".into()),
            runner: Some(RunnerName::Native),
            trust: true,
            jobs: NonZeroU32::new(2),
            max_agents: NonZeroU32::new(5),
            max_cost: Some(1.5),
            max_tokens: Some(0),
            is_delegated: true,
        };
        let command = StoredCommand { script_name: "flow.js".into(), settings };

        let expected = [
            "flow.js",
            "--engine",
            "--args=--write a=b",
            "--model=openai/gpt",
            "--runner=native",
            "--trust",
            "--jobs=2",
            "--max-agents=5",
            "--max-cost=1.5",
            "--max-tokens=0",
            "--delegated",
        ];
        assert_eq!(command.to_args(), expected);
        assert_eq!(parse_arguments(command.to_args()), command);
    }

    #[test]
    fn script_name_with_leading_dash_is_stored_as_relative_path() {
        let command =
            StoredCommand { script_name: "-a.js".into(), settings: WorkflowSettings::default() };
        let parsed = parse_arguments(command.to_args());
        assert_eq!(parsed.script_name, "./-a.js");
        assert_eq!(parsed.settings, command.settings);
    }
}
