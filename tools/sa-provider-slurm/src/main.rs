//! sa-provider-slurm: implements the protocol of sa-provider(7) with sbatch, squeue and scancel.

mod args;
mod error;
mod job;
mod job_directory;
mod options;
mod protocol;
mod slurm;

use std::io;
use std::process::ExitCode;

use sa_cli::output::Stdout;
use sa_cli::{Exit, Result};

use crate::args::{Args, Verb};
use crate::job::SlurmJob;
use crate::protocol::JobRequest;

fn main() -> ExitCode {
    sa_cli::run_main(handle_request)
}

fn handle_request(args: Args) -> Result<Exit> {
    let job = SlurmJob::new(JobRequest::from_reader(io::stdin().lock())?);
    let mut stdout = Stdout::new();
    match args.verb {
        Verb::Start => stdout.write_json_line(&job.submit_job()?)?,
        Verb::Status | Verb::Reattach => stdout.write_json_line(&job.read_status()?)?,
        Verb::Result => stdout.write_json_line(&job.read_result()?)?,
        Verb::Cancel => stdout.write_json_line(&job.cancel_job()?)?,
    }
    Ok(Exit::Success)
}
