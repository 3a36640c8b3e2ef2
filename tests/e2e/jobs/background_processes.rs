//! The processes and child runs that outlive a run's work: their output, their writes and their termination.

use super::*;

fn count_processes(env: &TestEnvironment, command_line: &str) -> usize {
    env.list_processes().iter().filter(|process| process.command_line == command_line).count()
}

fn wait_for_activity(env: &TestEnvironment, run: &str, prefix: &str) {
    wait_until(&format!("the activity of {run} starts with {prefix:?}"), || {
        let record = env.read_record(run);
        assert!(record["ended_at"].is_null(), "{record}");
        record["activity"].as_str().is_some_and(|activity| activity.starts_with(prefix))
    });
}

#[test]
fn answer_includes_output_of_filter_that_outlives_command() {
    let env = TestEnvironment::new();
    env.add_config("launchers.local = { command = ['env'] }");
    let command = "--exec bash -c 'exec > >(tee log); echo the answer'";
    env.run_shell(format!("seq 30 | sa-launch -w --each {command}"))
        .assert_success()
        .assert_stdout_eq(&"the answer\n".repeat(30));
    env.run_shell(format!("sa-launch -w -o out {command} && cat out"))
        .assert_success()
        .assert_stdout_eq("the answer\n");

    env.run_shell(
        "sa-launch -w --via local --exec bash -c 'exec > >(sleep 0.5; cat); echo remote'",
    )
    .assert_success()
    .assert_stdout_eq("remote\n");

    // The filter is slower than the grace period for a daemon, and than the idle timeout.
    let slow_script = "exec > >(sort -r | { sleep 4; cat; }); seq 3; exit 3";
    env.run_command(
        "sa-launch",
        ["-w", "--idle-timeout", "3s", "--exec", "bash", "-c", slow_script],
    )
    .assert_exit_code(1)
    .assert_stdout_eq("3\n2\n1\n")
    .assert_stderr_contains("exited with 3");
}

#[test]
fn reply_includes_output_of_filter_that_outlives_ask_hook() {
    let env = TestEnvironment::new();
    let hook = "exec bash -c 'exec > >(sleep 0.3; cat); echo the reply'";
    env.run_command("sa-launch", ["-w", "--on-ask", hook, "--exec", "sa-steer", "--ask", "which?"])
        .assert_success()
        .assert_stdout_eq("the reply\n");
}

#[test]
fn run_completes_although_daemon_keeps_stdout_open() {
    let env = TestEnvironment::new();
    let daemon_scripts = [
        "sleep 999 &",
        "sleep 999 <&0 &",
        "sleep 999 | cat &",
        "while echo tick; do sleep 0.05; done &",
        "echo input | setsid -f sleep 999;",
    ];
    for daemon_script in daemon_scripts {
        // The timeout is shorter than the wait for a filter.
        let script = format!("echo the answer; {daemon_script} true");
        env.run_command(
            "sa-launch",
            ["-w", "--timeout", "50s", "task", "--exec", "bash", "-c", &script],
        )
        .assert_success()
        .assert_stdout_contains("the answer\n")
        .assert_stderr_eq("");
        env.wait_for_no_processes();
    }
}

#[test]
fn gate_waits_for_child_run_that_writes_in_its_directory() {
    let env = TestEnvironment::new().with_block_command();
    let script = "sa-launch --exec sh -c 'block child; touch broken'";
    let id = env.launch_run(["--gate", "test ! -e broken", "--exec", "sh", "-c", script]);
    wait_for_activity(&env, &id, "waiting for child run");

    env.unblock_command("child");
    let record = env.run_command("sa-wait", ["--json", &id]).assert_exit_code(1).parse_json();
    assert_eq!(record["reason"], "gate");
}

// The shell of Codex cannot launch a run, because its sandbox excludes the store.
test_each_runner!(gate_of_agent_waits_for_background_child, [Pi, NativeOpenai, Claude], |env| {
    env.install_script("child", "until [ -e go ]; do sleep 0.02; done; touch broken");
    let task = "::sh sa-launch --exec child ::say done ::then ::say noted";
    let id = env.launch_run(["--write", "--gate", "test ! -e broken", task]);
    wait_for_activity(env, &id, "waiting for child run");

    env.write_file("go", "");
    let record = env.run_command("sa-wait", ["--json", &id]).assert_exit_code(1).parse_json();
    assert_eq!(record["reason"], "gate");
});

#[test]
fn agent_receives_question_of_child_that_its_gate_waits_for() {
    let env = TestEnvironment::with_native_runner().with_block_command();
    env.install_script("child", "block child; sa-steer --ask which > reply");
    let task = "::sh sa-launch -n child --intercom --exec child ::say done \
        ::then ::sh sa-steer --reply child this ::say replied ::then ::say noted";
    let id = env.launch_run([
        "--write",
        "--add-dir",
        "../block-state",
        "--gate",
        "grep this reply",
        task,
    ]);
    wait_for_activity(&env, &id, "waiting for child run");

    env.unblock_command("child");
    env.run_command("sa-wait", ["-q", &id]).assert_success();
}

#[test]
fn patch_includes_edits_of_child_run_and_background_process() {
    let env = TestEnvironment::new().with_block_command();
    env.init_repository();
    let script = "sa-launch --exec sh -c 'block child; echo 1 > from-child'
        (for line in 1 2 3 4 5 6; do sleep 0.5; echo $line >> from-process; done) >/dev/null &";
    let id = env.launch_run(["--worktree", "--exec", "sh", "-c", script]);
    wait_for_activity(&env, &id, "waiting for child run");

    env.unblock_command("child");
    env.run_command("sa-wait", [&id]).assert_success();
    env.run_command("sa-status", ["--patch", &id])
        .assert_stdout_contains("from-child")
        .assert_stdout_contains("+6\n");
}

#[test]
fn gate_does_not_wait_for_idle_server_or_children_that_cannot_write_there() {
    let env = TestEnvironment::with_native_runner().with_block_command();
    env.init_repository();
    let script = r#"set -e
        sa-launch -t child '::barrier reader'
        sa-launch -t child -C "$HOME" --exec block elsewhere
        sa-launch -t child --worktree --exec block isolated
        sleep 999 >/dev/null & echo $! > server.pid"#;
    env.run_command(
        "sa-launch",
        ["-w", "--gate", "kill -0 $(cat server.pid)", "--exec", "sh", "-c", script],
    )
    .assert_success();

    env.run_shell("sa-status -q --tag child --state queued,running | wc -l")
        .assert_stdout_eq("3\n");
}

/// Starts a daemon that has no environment, like an ssh `ControlMaster`, and one that keeps it, like tmux.
const SHARED_DAEMONS_SCRIPT: &str = "{ setsid -f env -i HOME=$HOME sleep 998; setsid -f sleep 998; } \
    </dev/null >/dev/null 2>&1";
const ORPHAN_SCRIPT: &str = "setsid -f env -i HOME=$HOME sleep 999 </dev/null >/dev/null 2>&1";

#[test]
fn daemons_of_launcher_and_hooks_outlive_run_and_its_parent() {
    let env = TestEnvironment::new();
    env.install_script("daemons", SHARED_DAEMONS_SCRIPT);
    env.install_script("connect", r#"daemons; exec "$@""#);
    env.install_script("work", &format!("{ORPHAN_SCRIPT}; sa-steer --ask which"));
    env.add_config("launchers.remote = { command = ['connect'] }");

    env.run_shell(
        "sa-launch -w --exec sa-launch -w --via remote --on-start daemons \
         --on-ask 'daemons; echo this' --on-end daemons --exec work",
    )
    .assert_success()
    .assert_stdout_eq("this\n");

    wait_until("all daemons are running", || count_processes(&env, "sleep 998") == 8);
    assert_eq!(count_processes(&env, "sleep 999"), 0);
}

#[test]
fn cleanup_of_lost_run_skips_daemons_of_hook() {
    let env = TestEnvironment::new().with_block_command();
    let script = "setsid -f sleep 999; block a";
    let id = env.launch_run(["--on-start", SHARED_DAEMONS_SCRIPT, "--exec", "sh", "-c", script]);
    wait_until("the orphan is running", || count_processes(&env, "sleep 999") == 1);
    env.kill_supervisor(&id);

    env.run_command("sa-steer", ["--stop", &id]).assert_success();

    assert_eq!(count_processes(&env, "sleep 999"), 0);
    assert_eq!(count_processes(&env, "sleep 998"), 2);
}

#[test]
fn stop_kills_hook_and_launcher_that_are_still_running() {
    let env = TestEnvironment::new();
    env.install_script("hang", "trap '' TERM; sleep 999; true");
    env.add_config("launchers.remote = { command = ['hang'] }");
    for option in ["--on-start=hang", "--on-ask=hang", "--via=remote"] {
        let id = env.launch_run([option, "--exec", "sa-steer", "--ask", "which?"]);
        wait_until("the script is running", || count_processes(&env, "sleep 999") == 1);
        env.run_command("sa-steer", ["--stop", &id]).assert_success();
        assert_eq!(count_processes(&env, "sleep 999"), 0, "{option}");
    }
}

#[test]
fn run_launched_by_hook_terminates_its_own_orphans() {
    let env = TestEnvironment::new();
    env.install_script("orphan", ORPHAN_SCRIPT);
    env.run_shell("sa-launch -w --on-start 'sa-launch -w --exec orphan' --exec true")
        .assert_success()
        .assert_stderr_eq("");
    env.wait_for_no_processes();
}
