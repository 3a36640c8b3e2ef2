//! `--pin` and `--unpin`.

use sa_cli::{Error, Exit, Result};
use sa_store::Store;

use crate::args::Args;
use crate::output::RunLine;
use crate::selection::select_runs;

pub fn update_pins(args: &Args, store: &Store) -> Result<Exit> {
    let runs = select_runs(args, store)?;
    for run in &runs {
        if args.pin {
            run.get_pin().set_pin()?;
        } else {
            run.get_pin().remove_pin()?;
        }
    }

    if args.json {
        for run in &runs {
            let byte_count = store.get_gc().measure_run_bytes(run.get_id());
            let mut line = RunLine::new(args, run, &run.read_record()?, byte_count)?;
            line.write_remainder().map_err(Error::from_stdout)?;
        }
    }
    Ok(Exit::Success)
}
