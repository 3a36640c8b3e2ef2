//! The command line of sa-provider-slurm.

/// Run an agent as a Slurm batch job
///
/// sa-launch calls this for an agent whose runner is an external-job with the provider slurm. The job continues
/// if the host that submitted it goes down, and sa-launch --resume reattaches to it.
///
/// Of the runner's options, command and args name the program to run, which gets the prompt on stdin and
/// answers on stdout. Any other is a long option of sbatch. The store and the working directory must have the
/// same paths on the nodes. Slurm's accounting is not needed.
///
/// It reads one JSON object from stdin and prints one. See sa-provider(7).
#[derive(clap::Parser)]
#[command(name = "sa-provider-slurm", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// The operation to perform on the job
    pub verb: Verb,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Verb {
    /// Submit the job
    Start,
    /// Print its state
    Status,
    /// Print its answer
    Result,
    /// Find it again, even if sa never received its id
    Reattach,
    /// Cancel it, and wait until it has released its nodes
    Cancel,
}

const AFTER_HELP: &str = "\
Examples:
  # Define an agent that runs on the cluster
  printf '%s\\n' --- 'name: batch' 'runner:' '  type: external-job' '  provider: slurm' \\
    '  options: {command: pi, args: [-p], partition: long, time: 240}' --- > batch.md

  # Submit a task, and collect the answer after this host has been restarted
  sa-launch -a ./batch.md -n papers --timeout 4h 'Summarize every paper in papers/'
  sa-launch -w --resume papers

Exit status:
  0    the reply was printed
  2    bad usage, or an invalid request
  125  a Slurm command failed, or a job file could not be accessed";
