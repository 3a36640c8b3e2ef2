//! The command line of sa-agents.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// List, check and trust agents, and check the runners' installations
///
/// An agent is a Markdown file: frontmatter that sets its tools, model and limits, then its prompt.
/// Files written for Claude Code or for pi's subagent extensions work unchanged. Seven agents are
/// built in; your files and the project's override those of the same name. See sa-agent(5).
///
/// The default command is list.
#[derive(Parser)]
#[command(name = "sa-agents", version, after_long_help = AFTER_LONG_HELP)]
pub struct Args {
    /// Search for the project from DIR
    #[arg(short = 'C', long, value_name = "DIR", global = true)]
    pub cwd: Option<PathBuf>,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the agents, with the origin and access level of each
    List(ListArgs),

    /// Show an agent's parsed settings and prompt
    Show(ShowArgs),

    /// Report the errors, warnings and ignored keys in agent files
    ///
    /// Files without frontmatter, such as READMEs, are skipped.
    Check(CheckArgs),

    /// Create an agent file from a template, and print its path
    New(NewArgs),

    /// Copy a built-in agent to a file that overrides it, and print its path
    Eject(EjectArgs),

    /// Trust the current content of the project's agents and saved workflows
    ///
    /// An untrusted project file can only add a read-only agent. Review the files first. Trust
    /// covers a file's path and content, and the extensions that it loads, so an edit revokes it.
    Trust(TrustArgs),

    /// Report each runner's missing requirements, and how to install them
    ///
    /// Each installed runner is checked for its version, a login or an API key, and a TCP
    /// connection to its server, unless a proxy is set. No model is called, so a revoked key
    /// still passes.
    Doctor(DoctorArgs),
}

#[derive(clap::Args, Default)]
pub struct ListArgs {
    /// Print only the names
    #[arg(short, long, conflicts_with = "json")]
    pub quiet: bool,

    /// Print one JSON record for each agent
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// A name, an alias, builtin:NAME or the path of a file
    #[arg(value_name = "AGENT")]
    pub agent: String,

    /// Print one JSON record
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Files, or directories to search [default: your agent directories and the project's]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Print path, name, ok, error, tools, ignored and warnings for each file
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct NewArgs {
    /// The agent's name
    pub name: String,

    /// Allow the agent to run commands and modify files
    #[arg(long)]
    pub write: bool,

    #[command(flatten)]
    pub destination: DestinationArgs,
}

#[derive(clap::Args)]
pub struct EjectArgs {
    /// The name of a built-in agent
    #[arg(value_name = "AGENT")]
    pub agent: String,

    #[command(flatten)]
    pub destination: DestinationArgs,
}

#[derive(clap::Args)]
pub struct DestinationArgs {
    /// Write the file to the project's .sa/agents instead of your agent directory
    #[arg(long)]
    pub project: bool,
}

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Only these agents or workflows, by name or by path
    #[arg(value_name = "AGENT")]
    pub agents: Vec<String>,

    /// Revoke trust
    #[arg(long)]
    pub revoke: bool,

    /// Print the files and what trust would allow, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Print one JSON record for each finding
    #[arg(long)]
    pub json: bool,
}

const AFTER_LONG_HELP: &str = "\
Examples:
  # Check whether this machine is ready to run agents
  sa-agents doctor

  # Customize the built-in reviewer
  $EDITOR \"$(sa-agents eject reviewer)\"

  # Write an agent for this project
  $EDITOR \"$(sa-agents new --project migrator)\"

  # Review what a checkout's agents can do, then trust them
  sa-agents trust --dry-run
  sa-agents trust

  # Find the agents in a collection that can run commands
  sa-agents check --json collection/ | jq -r 'select(.tools | index(\"bash\")) | .path'

Exit status:
  0    success
  1    doctor: the default runner is not usable
  2    a usage or config error, an unknown agent, or an invalid file in show or check
  125  a file could not be written";
