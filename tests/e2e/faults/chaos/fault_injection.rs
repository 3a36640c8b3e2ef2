//! Kills and suspends processes at random. Only processes that a scenario of this test environment
//! started are signalled.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};
use sa_tests::*;

use super::state::{ChaosState, RUNS_PER_KILL};

/// The variable through which every process of a scenario inherits `ROOT_DIRECTORY/SCENARIO_NAME`.
const SCENARIO_VARIABLE: &str = "CHAOS_SCENARIO";

fn sleep_random_duration(rng: &mut Rng, max_duration_ms: u64) {
    thread::sleep(Duration::from_micros(rng.u64(..max_duration_ms * 1000)));
}

/// Runs `command` for `scenario`, and sometimes kills or suspends it within its first 25 ms. A
/// killed command has exit code 137.
pub fn run_with_faults(
    chaos: &ChaosState,
    scenario: &str,
    rng: &mut Rng,
    command: CommandBuilder,
    tool_name: &str,
) -> CommandOutput {
    let process = command
        .with_variable(SCENARIO_VARIABLE, chaos.env.get_root_directory().join(scenario))
        .spawn_background();
    match rng.u32(..20) {
        0 | 1 => {
            sleep_random_duration(rng, 25);
            chaos.killed_scenarios.lock().unwrap().insert(scenario.into());
            process.send_signal(Signal::KILL);
        }
        2 => {
            sleep_random_duration(rng, 25);
            process.send_signal(Signal::STOP);
            sleep_random_duration(rng, 100);
            process.send_signal(Signal::CONT);
        }
        _ => {}
    }
    let output = process.wait_for_exit();
    chaos.add_to_counter(&format!("kills of {tool_name}"), usize::from(output.exit_code == 137));
    output
}

fn read_scenario_name(env: &TestEnvironment, pid: u32) -> Option<String> {
    let environment = std::fs::read_to_string(format!("/proc/{pid}/environ")).ok()?;
    let prefix = format!("{SCENARIO_VARIABLE}={}/", env.get_root_directory().display());
    environment.split('\0').find_map(|entry| entry.strip_prefix(&prefix)).map(String::from)
}

/// Kills or suspends one supervisor, one dispatcher, or one tool that a workflow or `sa-steer`
/// started.
pub fn signal_background_process(chaos: &ChaosState, rng: &mut Rng) {
    sleep_random_duration(rng, 80);
    let mut candidates = chaos.env.list_processes();
    candidates.retain(|process| {
        ["sa-supervisor", "sa-launch", "sa-flow"].contains(&process.name.as_str())
            && process.parent_pid != std::process::id()
    });
    let Some(target) = rng.choice(candidates) else { return };
    // Open the pidfd before checking the environment, so that a reused pid is never signalled.
    let pid = Pid::from_raw(target.pid as i32).unwrap();
    let Ok(pidfd) = pidfd_open(pid, PidfdFlags::empty()) else { return };
    let Some(scenario) = read_scenario_name(&chaos.env, target.pid) else { return };
    let try_signal = |signal| usize::from(pidfd_send_signal(&pidfd, signal).is_ok());
    // Limit kills in proportion to runs, so that their ratio does not depend on the machine's
    // speed.
    let is_kill_allowed = chaos.sum_counters("kills of sa-supervisor") * 2 * RUNS_PER_KILL
        <= chaos.sum_counters("runs");
    if is_kill_allowed && rng.bool() {
        chaos.killed_scenarios.lock().unwrap().insert(scenario);
        chaos.add_to_counter(&format!("kills of {}", target.name), try_signal(Signal::KILL));
    } else {
        chaos.add_to_counter("suspensions in the background", try_signal(Signal::STOP));
        sleep_random_duration(rng, 100);
        try_signal(Signal::CONT);
    }
}
