//! A batch on mixed runners, while processes are killed, sa-gc runs and a second caller uses the store.
//!
//! `SA_CHAOS_WORKERS` sets the number of workers, and `SA_CHAOS_SEED` selects the processes that are killed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use sa_tests::mock_model::ProviderLimits;
use sa_tests::*;

use super::project::{assert_branch_ports_modules, create_project, format_port_script};
use crate::faults::chaos::get_numeric_variable;

const LAUNCH_COMMAND: &str = "sa-launch --batch -j 8 -t port -a worker --worktree --require-changes \
    --protect-path 'tests/**' --gate 'make check' <../batch.jsonl";
const MERGE_COMMAND: &str = "exec sa-merge --branch port --gate 'make check' --tag port";
const BATCH_TIMEOUT: Duration = Duration::from_hours(1);
/// Of this many consecutive workers, one runs on each agent CLI. The others are built-in agents, which cost less CPU.
const RUNNER_CYCLE_LENGTH: usize = 30;
const WORKERS_PER_KILL: usize = 8;
const TARGET_NAMES: [&str; 3] = ["sa-supervisor", "sa-native", "sa-sandbox"];

fn select_runner(worker_index: usize) -> Runner {
    match worker_index % RUNNER_CYCLE_LENGTH {
        1 => Runner::Pi,
        3 => Runner::Claude,
        5 => Runner::Codex,
        index if index % 2 == 0 => Runner::NativeOpenai,
        _ => Runner::NativeAnthropic,
    }
}

fn format_batch(worker_count: usize) -> String {
    let mut batch = String::new();
    for index in 0..worker_count {
        let runner = select_runner(index);
        // A resumed worker repeats its script.
        let script = format_port_script(index);
        let line = json!({
            "task": format!("{script} ::then {script} ::then {script}"),
            "runner": runner.get_name(),
            "model": runner.get_model_name(ModelSize::Small),
        });
        batch += &format!("{line}\n");
    }
    batch
}

/// Kills one process each time the provider has served the requests of [`WORKERS_PER_KILL`] workers.
fn kill_processes(env: &TestEnvironment, mut rng: Rng, is_finished: &AtomicBool) -> usize {
    let mut kill_count = 0;
    while !is_finished.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(rng.u64(..100)));
        let accepted_count = env.get_model_server().get_request_counts().accepted_count;
        if accepted_count <= kill_count * 2 * WORKERS_PER_KILL {
            continue;
        }

        let mut processes = env.list_processes();
        processes.retain(|process| TARGET_NAMES.contains(&process.name.as_str()));
        if let Some(process) = rng.choice(processes) {
            send_signal(process.pid, Signal::KILL);
            kill_count += 1;
        }
    }
    kill_count
}

/// Launches agents and deletes them with sa-gc. An agent may be killed, but must not succeed with a wrong answer.
fn run_second_caller(env: &TestEnvironment, mut rng: Rng, is_finished: &AtomicBool) {
    while !is_finished.load(Ordering::Relaxed) {
        let answer = rng.u32(..);
        let command =
            env.build_command("sa-launch", ["-w", "-t", "other", &format!("::say {answer}")]);
        command.with_timeout(BATCH_TIMEOUT).run_to_exit().assert_satisfies(
            |output| match output.exit_code {
                0 => output.stdout == format!("{answer}\n"),
                exit_code => exit_code == 1 && output.stdout.is_empty(),
            },
            "the answer, or a failure",
        );
        env.run_shell("sa-gc && sa-gc --older-than 0s --keep 0 --tag other").assert_success();
        thread::sleep(Duration::from_millis(rng.u64(..1000)));
    }
}

fn run_long_command(env: &TestEnvironment, script: &str) -> CommandOutput {
    env.build_command("sh", ["-c", script]).with_timeout(BATCH_TIMEOUT).run_to_exit()
}

#[test]
fn resume_and_second_merge_finish_batch_after_random_kills() {
    let seed = get_numeric_variable("SA_CHAOS_SEED", 1);
    let worker_count =
        get_numeric_variable("SA_CHAOS_WORKERS", RUNNER_CYCLE_LENGTH as u64) as usize;
    let mut rng = Rng::with_seed(seed);
    let mut env = TestEnvironment::with_native_runner();
    let runners =
        [Runner::Pi, Runner::Claude, Runner::Codex, Runner::NativeAnthropic, Runner::NativeOpenai];
    if !runners.into_iter().all(|runner| env.add_runner(runner))
        || !create_project(&env, worker_count)
        || !require_landlock()
    {
        return;
    }
    env.write_file("../batch.jsonl", format_batch(worker_count));
    let limits = ProviderLimits { max_concurrency: Some(4), ..ProviderLimits::default() };
    env.get_model_server().set_limits(limits);

    env.run_shell(LAUNCH_COMMAND).assert_success();
    let is_finished = AtomicBool::new(false);
    let kill_count = thread::scope(|scope| {
        let _finish_guard =
            std::mem::DropGuard::new(&is_finished, |flag| flag.store(true, Ordering::Relaxed));
        let (env, is_finished) = (&env, &is_finished);
        let killer_rng = rng.fork();
        let killer = scope.spawn(move || kill_processes(env, killer_rng, is_finished));
        scope.spawn(move || run_second_caller(env, rng, is_finished));

        run_long_command(env, MERGE_COMMAND)
            .assert_satisfies(|output| output.exit_code <= 1, "exit 0 or 1");
        is_finished.store(true, Ordering::Relaxed);
        killer.join().unwrap()
    });

    let failed_ids = env.run_shell("sa-status -q --tag port --state failed").get_lines();
    println!(
        "seed {seed}: {kill_count} kills failed {} of {worker_count} workers",
        failed_ids.len()
    );
    assert!(kill_count > 0);
    run_long_command(
        &env,
        "sa-status -q --tag port --state failed | sa-launch --resume - --allow-empty",
    )
    .assert_success();
    run_long_command(&env, MERGE_COMMAND).assert_success();

    assert_branch_ports_modules(&env, 0..worker_count);
    env.run_shell("sa-gc").assert_success();
    env.wait_for_no_processes();
}
