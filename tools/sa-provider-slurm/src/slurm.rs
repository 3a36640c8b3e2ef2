//! Runs Slurm's commands. A job is looked up by name, because ids are reused and sbatch's output can be lost.

use std::ffi::OsStr;
use std::process::Child;

use sa_os::command::{CommandSpec, EnvironmentPolicy, StandardStreams};
use sa_os::environment;

use crate::error::{ProviderError, Result};

const FINAL_STATES: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];
const ACTIVE_STATES: [&str; 4] = ["RUNNING", "COMPLETING", "SIGNALING", "STAGE_OUT"];

/// A job as squeue lists it. The controller keeps a job for a few minutes after it has ended.
pub struct QueueEntry {
    pub id: String,
    /// Such as `PENDING` or `TIMEOUT`.
    pub state: String,
    /// The reason that the job is pending, or the nodes that it runs on.
    pub detail: String,
}

impl QueueEntry {
    pub fn has_ended(&self) -> bool {
        FINAL_STATES.contains(&self.state.as_str())
    }

    pub fn is_running(&self) -> bool {
        ACTIVE_STATES.contains(&self.state.as_str())
    }
}

/// Returns whether the variable `name` can filter a job out of a listing, or change how it is submitted.
fn is_interfering_variable(name: &OsStr) -> bool {
    let prefixes = ["SQUEUE_", "SCANCEL_", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS"];
    name == "SBATCH_WAIT"
        || prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

pub fn build_command(program: &str) -> CommandSpec {
    let names = environment::list_variables().map(|(name, _)| name);
    let excluded_names = names.filter(|name| is_interfering_variable(name));
    CommandSpec::new(program, EnvironmentPolicy::inherit_except(excluded_names))
}

/// Runs `command` to completion, and returns its stdout if that is piped.
pub fn run_command(command: &CommandSpec, streams: StandardStreams) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = match command.spawn_process(streams).and_then(Child::wait_with_output) {
        Ok(output) => output,
        Err(source) => return Err(ProviderError::Spawn { program, source }),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy_owned(output.stdout));
    }
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => Err(ProviderError::CommandFailedSilently { program, status: output.status }),
        stderr => Err(ProviderError::CommandFailed { stderr: stderr.to_owned() }),
    }
}

pub fn find_job(job_name: &str) -> Result<Option<QueueEntry>> {
    let mut command = build_command("squeue");
    command.add_args([
        "--me",
        "--all",
        "--states=all",
        "--noheader",
        "--sort=i",
        "--format=%i %T %R",
    ]);
    command.add_arg(format!("--name={job_name}"));
    let listing = run_command(&command, StandardStreams::new_captured())?;

    let Some(line) = listing.lines().next() else { return Ok(None) };
    match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [id, state, detail] => {
            Ok(Some(QueueEntry { id: id.into(), state: state.into(), detail: detail.into() }))
        }
        _ => Err(ProviderError::InvalidQueueLine { line: line.to_owned() }),
    }
}

pub fn cancel_job(job_id: &str) -> Result<()> {
    run_command(build_command("scancel").add_arg(job_id), StandardStreams::new_captured())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn revoked_job_has_ended_but_requeued_job_has_not() {
        for (state, expected) in [("REVOKED", true), ("REQUEUED", false)] {
            let entry = QueueEntry { id: "1".into(), state: state.into(), detail: String::new() };
            assert_eq!(entry.has_ended(), expected, "{state}");
        }
    }
}
