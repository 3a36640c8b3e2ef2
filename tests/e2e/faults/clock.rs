//! Changes of the system clock while runs are live.

use std::fs;

use super::*;

/// Creates an environment whose processes read their clock offset from the file `clock`.
fn create_fake_clock_environment() -> Option<TestEnvironment> {
    let mut env = TestEnvironment::with_native_runner().with_marker_commands();
    if !env.require_programs(&["faketime"]) {
        return None;
    }
    env.set_variable(
        "LD_PRELOAD",
        env.run_shell("faketime -m now printenv LD_PRELOAD").assert_success().get_single_line(),
    );
    env.set_variable("FAKETIME_TIMESTAMP_FILE", env.write_file("clock", "+0"));
    for variable in ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"] {
        env.set_variable(variable, "1");
    }
    Some(env)
}

fn set_clock_offset(env: &TestEnvironment, offset: &str) {
    fs::rename(env.write_file("clock.new", offset), env.resolve_path("clock")).unwrap();
}

#[test]
fn clock_change_does_not_affect_timeouts_queue_order_or_gc() {
    let Some(env) = create_fake_clock_environment() else { return };
    let first_id = env.launch_blocked_run("first", &["-j", "1", "--pool", "p", "--timeout", "1h"]);
    let agent_id = env.launch_run(["::barrier busy ::say answer"]);
    env.get_model_server().wait_for_barrier("busy");
    let waiter = env.spawn_command("sa-wait", ["--timeout", "1h", &first_id, &agent_id]);
    let mut queued_ids = Vec::new();

    for (name, offset) in [("a", "+20y"), ("b", "-20y"), ("c", "+40d"), ("d", "-2h")] {
        set_clock_offset(&env, offset);
        queued_ids.push(env.launch_run(["--pool", "p", "-n", "job", "--exec", "mark", name]));
        env.run_shell("sa-gc --older-than 0 && sa-status && sa-status job")
            .assert_success()
            .assert_stderr_eq("");
    }

    let future_time = env.read_record(&queued_ids[0])["created_at"].to_string();
    let past_time = env.read_record(&queued_ids[1])["created_at"].to_string();
    assert!(
        future_time[..5] > past_time[..5],
        "the clock did not jump: {future_time}, {past_time}"
    );

    env.get_model_server().open_barrier("busy");
    env.unblock_command("first");
    waiter.wait_for_exit().assert_success().assert_stdout_eq("first\nanswer\n");

    env.run_command("sa-wait", &queued_ids).assert_success();
    env.run_command("sa-wait", ["job"]).assert_success().assert_stdout_eq("d\n");
    assert_eq!(env.read_file("marks"), "first\na\nb\nc\nd\n");

    // The `ended_at` of these runs precedes their `started_at`.
    for status_options in
        ["--all", "--tree", "--usage", "--format junit", "--format markdown", &first_id]
    {
        env.run_shell(format!("sa-status {status_options}")).assert_success().assert_stderr_eq("");
    }

    env.assert_store_is_usable();
}

#[test]
fn timeout_expires_when_clock_is_set_back() {
    let Some(env) = create_fake_clock_environment() else { return };
    let id = env.launch_run([
        "--timeout",
        "1s",
        "--exec",
        "sh",
        "-c",
        "echo -1y >new; mv new clock; sleep 999",
    ]);
    assert_eq!(get_outcome(&env.wait_for_record(&id)), "timeout");

    env.run_shell("sa-gc && sa-status -q").assert_success().assert_stdout_contains(&id);
}

#[test]
fn lost_run_is_readable_when_modification_time_precedes_epoch() {
    let env = TestEnvironment::new().with_marker_commands();
    let id = env.launch_blocked_run("a", &[]);
    send_signal(env.get_supervisor_pid(&id), Signal::KILL);
    env.run_shell(format!(r#"touch -t 196001010000 "$SA_HOME/runs/{id}/record.jsonl""#))
        .assert_success();
    assert_eq!(get_outcome(&env.wait_for_record(&id)), "lost");
}
