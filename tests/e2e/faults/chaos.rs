//! Concurrent use of one store while sa's processes are killed and suspended at random.
//!
//! Several threads run [`scenarios`]. A scenario in which no process was killed must have exactly
//! the expected outcome. Any other scenario may lose runs, but must report them as lost.
//! `SA_CHAOS_RUNS` sets the minimum run count. `SA_CHAOS_SEED` selects the scenarios, but not their
//! interleaving.

mod batch_kills;
mod fault_injection;
mod scenarios;
mod state;

use std::thread;

use fastrand::Rng;

use self::state::ChaosState;
use super::*;

const USER_COUNT: u64 = 6;

/// `work POOL SIZE` reads a token and echoes its input line. It appends a start entry (`+`) and an
/// end entry (`-`) to the file `work-log`, outside the store.
const WORK_SCRIPT: &str = r#"read -r token rest
echo "+ $token $1 $2" >> work-log
case $token in *-slow) sleep 0.1;; *-endless) setsid sleep 999 & wait;; esac
echo "- $token $1 $2" >> work-log
case $token in *-bad) exit 3;; esac
echo $token $rest"#;

pub fn get_numeric_variable(name: &str, default: u64) -> u64 {
    match std::env::var(name) {
        Ok(value) => value.parse().unwrap_or_else(|_| panic!("{name}={value} is not a number")),
        Err(_) => default,
    }
}

#[test]
fn no_run_vanishes_repeats_hangs_or_falsely_succeeds_under_random_kills() {
    let seed = get_numeric_variable("SA_CHAOS_SEED", 1);
    let min_run_count = get_numeric_variable("SA_CHAOS_RUNS", 400);
    println!("SA_CHAOS_SEED={seed} SA_CHAOS_RUNS={min_run_count}");

    let chaos = &ChaosState::new(
        TestEnvironment::with_native_runner().with_marker_commands(),
        min_run_count,
    );
    let env = &chaos.env;
    env.install_script("work", WORK_SCRIPT);
    env.write_file("flow.js", scenarios::WORKFLOW_SCRIPT);

    // These runs must survive every `sa-gc` pass: one is running, one is queued, and one needs the
    // answer of a finished run.
    let long_lived_options = ["-t", scenarios::DISPOSABLE_TAG, "--pool", "long-lived", "-j", "1"];
    let running_id = env.launch_blocked_run("first", &long_lived_options);
    let queued_id =
        env.launch_run([&long_lived_options[..], &["--exec", "mark", "queued"]].concat());
    let finished_id = env.launch_run(["-t", scenarios::DISPOSABLE_TAG, "--exec", "mark", "ended"]);
    let dependency_options = [
        "--after",
        &finished_id,
        "--after",
        &running_id,
        "{previous}",
        "--exec",
        "grep",
        "-x",
        "ended",
    ];
    let dependent_id = env.launch_run([&long_lived_options[..], &dependency_options].concat());

    let mut rng = Rng::with_seed(seed);
    thread::scope(|scope| {
        for user_index in 0..USER_COUNT {
            let mut rng = rng.fork();
            let mut scenario_count = 0;
            scope.spawn(move || {
                chaos.repeat_until_finished(|| {
                    scenario_count += 1;
                    scenarios::run_scenario(
                        chaos,
                        format!("u{user_index}s{scenario_count}"),
                        rng.fork(),
                    );
                })
            });
        }
        chaos.repeat_until_finished(|| fault_injection::signal_background_process(chaos, &mut rng));
    });

    env.unblock_command("first");
    env.run_command("sa-wait", [&running_id, &queued_id, &dependent_id])
        .assert_success()
        .assert_stdout_eq("first\nqueued\nended\n");

    env.run_shell("sa-status --all -q | sa-wait -q")
        .assert_satisfies(|output| output.exit_code <= 1, "exit 0 or 1");

    // `sa-gc` terminates the orphaned processes of lost runs.
    env.run_shell("sa-gc").assert_success().assert_stderr_eq("");

    env.assert_store_is_usable();

    chaos.verify_work_log();

    chaos.print_counters();
    println!(
        "seed {seed}: {} runs, {} kills",
        chaos.sum_counters("runs"),
        chaos.sum_counters("kills")
    );

    for counter_prefix in ["runs completed", "runs lost", "messages", "full pool", "deletions"] {
        assert!(
            chaos.sum_counters(counter_prefix) > 0,
            "no counter starts with {counter_prefix:?}, so that case was not tested"
        );
    }
}
