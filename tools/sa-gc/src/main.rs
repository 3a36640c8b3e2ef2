//! sa-gc: deletes old runs.

mod args;
mod delete;
mod external;
mod force;
mod output;
mod pass;
mod pin;
mod plan;
mod policy;
mod protection;
mod selection;
mod summary;

use std::process::ExitCode;

use sa_cli::{Exit, Result};
use sa_store::{RetryPolicy, Store};

use crate::args::Args;

fn main() -> ExitCode {
    sa_cli::run_main(run_gc)
}

fn run_gc(args: Args) -> Result<Exit> {
    let store = Store::open_default()?;
    if !args.dry_run {
        store.check_ownership()?;
    }
    if args.pin || args.unpin {
        return pin::update_pins(&args, &store);
    }

    // This process is the one that frees disk space, so waiting for space would not help.
    store.set_retry_policy(RetryPolicy::None);
    if args.force {
        return force::force_delete_runs(&args, &store);
    }
    pass::run_pass(&args, &store)
}
