//! Pools: concurrency limits, start order and recovery from killed processes.

use super::*;

/// Appends the number of running instances, including this one, and its argument to `samples`.
///
/// No instance exits before four have run at once, so serial execution blocks the first instance.
/// The final `sleep` gives a fifth instance time to start if the pool wrongly admits one.
const SAMPLE_CONCURRENCY_SCRIPT: &str = r#"mkdir -p running
    : > "running/$1"
    count=$(ls running | wc -l)
    echo "$count $1" >> samples
    [ "$count" -lt 4 ] || : > pool-was-full
    until [ -e pool-was-full ]; do sleep 0.02; done
    sleep 0.05
    rm "running/$1""#;

#[test]
fn pool_runs_exactly_four_at_once_when_64_shells_launch() {
    let env = TestEnvironment::new();
    env.install_script("sample", SAMPLE_CONCURRENCY_SCRIPT);

    let script =
        "for n in $(seq 64); do sh -c \"sa-launch -j 4 --exec sample $n\" & done | sa-wait";
    let launches = env.spawn_command("sh", ["-c", script]);
    wait_until("four runs are running at once", || env.has_file("pool-was-full"));
    launches.wait_for_exit().assert_success();

    let samples = env.read_file("samples");
    let mut max_concurrency: u32 = 0;
    let mut run_numbers: Vec<u32> = Vec::new();

    for line in samples.lines() {
        let (concurrency, run_number) = line.split_once(' ').unwrap();
        max_concurrency = max_concurrency.max(concurrency.parse().unwrap());
        run_numbers.push(run_number.parse().unwrap());
    }

    run_numbers.sort();
    assert_eq!(max_concurrency, 4, "{samples}");
    assert_eq!(run_numbers, Vec::from_iter(1..=64));
}

#[test]
fn runs_start_in_launch_order_including_batch_items() {
    let env = TestEnvironment::new().with_block_command();
    let launch_output = env.run_shell(
        "export SA_POOL=p; sa-launch -j 1 --exec block a; sa-launch --exec block b
         printf 'c\\nd\\ne\\n' | sa-launch --each --exec block {}; sa-launch --exec block f",
    );

    // The batch is queued under the id of its last run. Stopping that run must not change the
    // batch's queue position.
    env.run_command("sa-steer", ["--stop", &launch_output.get_lines()[4]]).assert_success();
    env.unblock_command("all");
    env.run_command("sa-wait", launch_output.get_lines()).assert_exit_code(1);
    assert_eq!(env.get_started_names(), ["a", "b", "c", "d", "f"]);
}

#[test]
fn pool_size_defaults_to_eight_and_follows_latest_jobs_flag() {
    let env = TestEnvironment::new().with_block_command();
    let ids = env
        .run_shell("for n in $(seq 10); do sa-launch --exec block $n; done")
        .assert_success()
        .get_lines();
    env.wait_for_start("8");
    env.run_shell("sa-launch -w --exec echo skips the queue").assert_success();
    assert_eq!(env.read_record(&ids[8])["state"], "queued");

    let last_id = env.launch_run(["-j", "10", "--exec", "block", "11"]);
    env.wait_for_start("10");

    let shrinking_id = env.launch_run(["-j", "2", "--exec", "true"]);

    for (id, number) in ids[..8].iter().zip(1..) {
        env.unblock_command(&number.to_string());
        env.run_command("sa-wait", [id]).assert_success();
    }
    assert_eq!(env.read_record(&last_id)["state"], "queued");

    env.unblock_command("all");
    env.run_command("sa-wait", [&last_id, &shrinking_id]).assert_success();
}

#[test]
fn queue_advances_after_supervisors_are_killed() {
    let env = TestEnvironment::new().with_block_command();
    let [running_id, queued_id, last_id] =
        ["a", "b", "c"].map(|name| env.launch_run(["-j", "1", "--exec", "block", name]));
    env.wait_for_start("a");
    let waiter = env.spawn_command("sa-wait", ["--json", &running_id, &queued_id]);

    for process in env.list_processes() {
        if process.name == "sa-supervisor" && !process.command_line.ends_with("block c") {
            send_signal(process.pid, Signal::KILL);
        }
    }

    let records = waiter.wait_for_exit().assert_exit_code(1).parse_json_lines();
    assert_eq!(get_reasons(&records), ["lost", "lost"]);
    env.unblock_command("c");
    env.run_command("sa-wait", [&last_id]).assert_success();
    env.wait_for_no_processes();
    env.unblock_command("a");

    env.run_command("sa-launch", ["-w", "--resume", &running_id])
        .assert_success()
        .assert_stdout_eq("a\n");
}

#[test]
fn child_does_not_compete_with_parent_for_slot() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -j 1 --exec sa-launch -w -j 1 --exec echo inner")
        .assert_success()
        .assert_stdout_eq("inner\n");
}
