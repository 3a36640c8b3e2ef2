//! The command line of sa-mcp.

use std::time::Duration;

use sa_cli::args::{parse_dollars, parse_duration};

/// Let an agent delegate to others, through MCP
///
/// A Model Context Protocol server on stdin and stdout, for pi, Claude Code, Codex or any other client to start.
/// Its tools are launch, wait, status, steer, reply, stop, agents and workflow. They start ordinary runs,
/// which outlive the server and appear in sa-status.
///
/// The agents that it launches cannot change files, unless it is started with --write. No tool takes a command,
/// a hook, a gate, an output file or the path of an agent.
///
/// Inside a run that has --intercom it also serves ask_parent, notify_parent, send_agent_message and
/// poll_agent_messages. sa-delegation(7) describes all the tools.
#[derive(clap::Parser)]
#[command(name = "sa-mcp", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// Let the parent launch agents that have bash, edit and write
    #[arg(long)]
    pub write: bool,
    /// Fail all that this server has launched once it has cost more than this in total; 0 disables the limit
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub max_cost: Option<f64>,
    /// Return "still running" after this long, before the client's own timeout; 0 disables the limit
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "50s")]
    pub max_wait: Duration,
    /// Install an extension that gives pi the tools, /sa, /workflow and notifications; print its path
    ///
    /// Without other options, those of the installed extension are kept. Its --max-cost is kept until another
    /// is given.
    #[arg(long, conflicts_with = "max_wait")]
    pub install_pi: bool,

    /// For runners: take the served tools and the grant from the calling run's request
    #[arg(long, hide = true, exclusive = true)]
    pub attached: bool,
}

const AFTER_HELP: &str = "\
Examples:
  # Let pi delegate, for at most five dollars in each session
  sa-mcp --install-pi --max-cost 5

  # Let Claude Code delegate, also to agents that change files
  claude mcp add --scope user sa -- sa-mcp --write --max-wait 25m

  # Let Codex delegate
  codex mcp add sa -- sa-mcp

Exit status:
  0    stdin was closed, or the extension is installed
  2    bad usage
  125  sa itself failed: I/O, a corrupt run, a newer format";
