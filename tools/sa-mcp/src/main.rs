//! sa-mcp: serves the operations of sa as MCP tools.
//!
//! `jsonrpc` reads requests and passes them to `server`, which implements the MCP methods. `tools` implements
//! what the model calls. `session` holds the client's permissions and conversations, `notifier` reports the
//! runs that end or ask between calls, and `user_commands` implements the slash commands of the pi extension.

mod args;
mod install;
mod jsonrpc;
mod notifier;
mod server;
mod session;
mod tools;
mod user_commands;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use sa_cli::output::Stdout;
use sa_cli::{Error, Exit, Result, print_diagnostic};

use crate::args::Args;
use crate::install::install_pi_extension;
use crate::server::McpServer;
use crate::session::Session;

fn main() -> ExitCode {
    sa_cli::run_main(run_action)
}

fn run_action(args: Args) -> Result<Exit> {
    if args.install_pi {
        let extension_path = install_pi_extension(&args)?;
        writeln!(Stdout::new(), "{}", extension_path.display())?;
        return Ok(Exit::Success);
    }

    if io::stdin().is_terminal() {
        print_diagnostic(
            "this is a server for an MCP client to start; see sa-mcp --help, or exit with Ctrl-D",
        );
    }
    let server = McpServer::new(Session::from_args(&args)?);
    jsonrpc::serve_stdio(server).map_err(Error::new_internal)?;
    Ok(Exit::Success)
}
