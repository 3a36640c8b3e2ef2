//! sa-flow: runs JavaScript workflows of agents.
//!
//! `launch` checks a script and replaces the process with sa-launch, whose supervisor starts this program again
//! with `--engine`. In that process, `attempt` sets up one attempt, and `executor` alternates between the script
//! and the `host`. The host handles the script's requests: `call` converts each agent call to launch options and
//! a digest, and `scheduler` replays its answer or starts its agent.

mod args;
mod attempt;
mod call;
mod effects;
mod engine;
mod executor;
mod guide;
mod host;
mod launch;
mod list;
mod logger;
mod replay;
mod scheduler;
mod script;
mod settlement;
mod steer;
mod stored_command;

use std::process::ExitCode;

use sa_cli::output::Stdout;
use sa_cli::{Exit, Result};
use sa_config::TrustMode;

use crate::args::Args;
use crate::attempt::run_attempt;
use crate::engine::compiler::check_syntax;
use crate::guide::GUIDE;
use crate::launch::{launch_author, launch_workflow};
use crate::list::print_saved_workflows;
use crate::script::lookup::load_script;
use crate::stored_command::StoredCommand;

fn main() -> ExitCode {
    sa_cli::run_main(run_command)
}

fn run_command(args: Args) -> Result<Exit> {
    if args.engine {
        return run_attempt(&StoredCommand::from_args(args));
    }

    if args.guide {
        Stdout::new().write_bytes(GUIDE.as_bytes())?;
    } else if args.list {
        print_saved_workflows(&args)?;
    } else if let Some(task) = &args.author {
        launch_author(&args, task)?;
    } else if args.check
        && let Some(argument) = &args.script
    {
        // Parsing executes nothing, so it needs no trust.
        check_syntax(&load_script(argument, TrustMode::TrustAll)?)?;
    } else {
        launch_workflow(&args)?;
    }
    Ok(Exit::Success)
}
