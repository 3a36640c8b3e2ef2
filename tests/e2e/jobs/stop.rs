//! Stopping runs, timeouts, and the cleanup of descendant processes.

use super::*;

/// Starts two background processes that ignore SIGTERM. One leaves its session and its parent.
const SPAWN_DAEMONS_SCRIPT: &str =
    "trap '' TERM; (setsid sleep 999 &); nohup sleep 999 >/dev/null 2>&1 &";

fn count_daemons(env: &TestEnvironment) -> usize {
    env.list_processes().iter().filter(|process| process.command_line == "sleep 999").count()
}

#[test]
fn stop_returns_after_all_processes_exit() {
    let env = TestEnvironment::new().with_block_command();
    let id = env.launch_run(["--exec", "sh", "-c", &format!("{SPAWN_DAEMONS_SCRIPT} block a")]);
    wait_until("both daemons are running", || count_daemons(&env) == 2);
    env.run_command("sa-steer", ["--stop", &id]).assert_success().assert_stdout_eq("");
    assert_eq!(count_daemons(&env), 0);
    env.run_command("sa-wait", [&id]).assert_exit_code(1).assert_error_line("stopped");
    env.run_command("sa-steer", ["--stop", &id]).assert_success();
}

#[test]
fn orphaned_processes_are_terminated_when_run_completes() {
    let env = TestEnvironment::new();
    env.run_command(
        "sa-launch",
        ["-w", "--exec", "sh", "-c", &format!("{SPAWN_DAEMONS_SCRIPT} echo done")],
    )
    .assert_success()
    .assert_stdout_eq("done\n");
    assert_eq!(count_daemons(&env), 0);
}

#[test]
fn stop_terminates_orphans_of_killed_supervisor() {
    let env = TestEnvironment::new().with_block_command();
    let id = env.launch_run([
        "--exec",
        "sh",
        "-c",
        &format!("{SPAWN_DAEMONS_SCRIPT} sa-launch -n child --exec block child; block a"),
    ]);
    env.wait_for_start("a");
    env.kill_supervisor(&id);
    let record = env.run_command("sa-wait", ["--json", &id]).assert_exit_code(1).parse_json();
    assert_eq!(record["reason"], "lost");

    env.run_command("sa-steer", ["--stop", &id]).assert_success();
    assert_eq!(count_daemons(&env), 0);
    assert_eq!(env.read_record("child")["state"], "stopped");
}

#[test]
fn stopping_batch_starts_no_queued_run() {
    let env = TestEnvironment::new().with_block_command();
    env.run_shell("seq 300 | sa-launch --each -j 2 -t job --exec block {}").assert_success();
    wait_until("two runs have started", || env.get_started_names().len() == 2);
    let records =
        env.run_shell("sa-steer --stop --json --tag job").assert_success().parse_json_lines();
    assert_eq!(records.iter().filter(|record| record["state"] == "stopped").count(), 300);
    env.wait_for_no_processes();
    assert_eq!(env.get_started_names().len(), 2);
}

#[test]
fn signal_to_waiting_launch_stops_only_runs_it_created() {
    for (signal, expected_exit_code) in
        [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)]
    {
        let env = TestEnvironment::new().with_block_command();
        env.run_shell("echo reused | sa-launch --each --key k -n {} --exec block {}")
            .assert_success();
        let arguments =
            ["-w", "--each", "-j", "1", "--key", "k", "-n", "{}", "--exec", "block", "{}"];
        let launch = env
            .build_command("sa-launch", arguments)
            .with_stdin("reused\nrunning\nqueued\n")
            .spawn_background();
        env.wait_for_start("running");
        launch.send_group_signal(signal);
        launch.wait_for_exit().assert_exit_code(expected_exit_code);
        let states =
            ["reused", "running", "queued"].map(|name| env.read_record(name)["state"].clone());
        assert_eq!(states, ["running", "stopped", "stopped"]);
    }
}

#[test]
fn command_timeouts_apply_when_set_and_exclude_queue_time() {
    let env = TestEnvironment::new().with_block_command();
    let slow_id = env.launch_run(["-j", "1", "--timeout", "3s", "--exec", "block", "a"]);
    let queued_id = env.launch_run(["--timeout", "2s", "--exec", "true"]);
    let idle_id = env.launch_run(["--idle-timeout", "200ms", "--exec", "block", "b"]);
    let records = env
        .run_command("sa-wait", ["--json", &slow_id, &queued_id, &idle_id])
        .assert_exit_code(1)
        .parse_json_lines();
    assert_eq!(get_reasons(&records), ["timeout", "-", "idle"]);
    env.wait_for_no_processes();
}

#[test]
fn steer_rejects_message_to_command_run() {
    let env = TestEnvironment::new().with_block_command();
    let id = env.launch_run(["--exec", "block", "a"]);
    env.run_command("sa-steer", [&id, "hello"])
        .assert_exit_code(1)
        .assert_error_line("takes no messages");
    env.run_command("sa-steer", [&id, " "]).assert_exit_code(2).assert_error_line("--allow-empty");
}
