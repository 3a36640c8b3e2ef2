//! `--log` and `--follow`.

use std::fs;

use super::*;

#[test]
fn command_log_shows_both_streams_with_control_characters_escaped() {
    let env = TestEnvironment::new();
    env.install_script("noisy", r"printf 'to err\n' >&2; printf 'one\r\n\033[2Jtwo \377'; exit 3");
    let run_id = launch_and_wait(&env, &["--exec", "noisy"]);
    run_status(&env, &["--log", &run_id])
        .assert_success()
        .assert_stdout_contains("stderr     to err\n")
        .assert_stdout_contains("stdout     one\n")
        .assert_stdout_contains("stdout     \\u{1b}[2Jtwo \u{fffd}\n");
    let log_entries =
        run_status(&env, &["--log", "--json", &run_id]).assert_success().parse_json_lines();
    assert_eq!(log_entries.last().unwrap()["text"], "one\r\n\x1b[2Jtwo \u{fffd}");
    run_status(&env, &[&run_id])
        .assert_success()
        .assert_stdout_contains("exit code  3")
        .assert_stdout_excludes("\x1b");
}

#[test]
fn follow_waits_for_queued_run_and_streams_output() {
    let env = TestEnvironment::new();
    env.launch_run(["-j", "1", "--exec", "sh", "-c", "until [ -e start ]; do sleep 0.02; done"]);
    // The command blocks in the middle of a UTF-8 sequence.
    env.install_script(
        "slow",
        &format!(r"printf 'caf\303'; {WAIT_FOR_GO_FILE}; printf '\251\n'; exit 1"),
    );
    let run_id = env.launch_run(["-j", "1", "--exec", "slow"]);
    let mut follower = env.spawn_command("sa-status", ["-f", &run_id]);
    wait_until("sa-status holds a lease on the run", || {
        fs::read_dir(env.get_store_directory().join("claims"))
            .is_ok_and(|entries| entries.count() > 0)
    });
    assert_eq!(env.read_record(&run_id)["state"], "queued");

    env.write_file("start", "");
    follower.wait_for_stdout("caf");
    assert!(follower.is_running());
    run_status(&env, &[&run_id]).assert_success().assert_stdout_contains("Output so far\n  caf");
    env.write_file("go", "");
    follower
        .wait_for_exit()
        .assert_success()
        .assert_stdout_contains("stdout     café\n")
        .assert_stderr_contains("failed (exit)");
}

#[test]
fn follow_prints_each_agent_log_entry_once() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes.txt", "a remark");
    let run_id = env.launch_run(["::read notes.txt ::barrier busy ::say finished"]);
    let follower = env.spawn_command("sa-status", ["-f", "--json", &run_id]);
    follower.wait_for_stdout("a remark");
    env.get_model_server().open_barrier("busy");
    let follow_output = follower.wait_for_exit().assert_success();
    assert_eq!(follow_output.parse_json_lines().last().unwrap()["text"], "finished");
    run_status(&env, &["--log", "--json", &run_id])
        .assert_success()
        .assert_stdout_eq(&follow_output.stdout);
}

#[test]
fn follow_exits_when_run_is_lost_or_stdout_closes() {
    let env = TestEnvironment::new();
    let run_id = env.launch_run(["--exec", "sh", "-c", &format!("echo begun; {WAIT_FOR_GO_FILE}")]);
    env.run_shell(format!("sa-status -f {run_id} | head -1"))
        .assert_success()
        .assert_stdout_contains("begun")
        .assert_stderr_eq("");

    let follower = env.spawn_command("sa-status", ["-f", &run_id]);
    follower.wait_for_stdout("begun");
    send_signal(env.get_supervisor_pid(&run_id), Signal::KILL);
    follower.wait_for_exit().assert_success().assert_stderr_contains("failed (lost)");
    run_status(&env, &[&run_id]).assert_success().assert_stdout_contains("Output\n  begun\n");
}
