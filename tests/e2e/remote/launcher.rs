//! Launchers (`--via`) that execute on the local host.

use super::*;

#[test]
fn local_launcher_preserves_command_and_agent_behavior() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("launchers.remote = { command = ['nice'] }");
    check_command_transport(&env);
    check_agent_lifecycle(&env);
}

#[test]
fn failed_or_interrupted_command_fails_when_launcher_exits_zero() {
    let env = TestEnvironment::new();
    // This launcher forwards one byte at a time, which splits the success marker across reads.
    env.install_script("ignore-status", r#""$@" | dd bs=1 2>/dev/null"#);

    env.install_script(
        "exit-early",
        r#"exec 3<&0; "$@" <&3 & until [ -e started ]; do sleep 0.02; done"#,
    );

    env.add_config(
        "launchers.a = { command = ['ignore-status'] }\n\
         launchers.b = { command = ['exit-early'] }",
    );

    env.run_shell("sa-launch -w --via a --exec printf '<sa-s'")
        .assert_success()
        .assert_stdout_eq("<sa-s");

    env.run_shell("sa-launch -w --via a --exec false")
        .assert_exit_code(1)
        .assert_stderr_contains("launcher exited with 0");

    env.run_shell("sa-launch -w --via b --exec sh -c 'touch started; sleep 999'")
        .assert_exit_code(1)
        .assert_error_line("failed or was disconnected");
    env.wait_for_no_processes();
}

#[test]
fn answer_includes_output_of_orphan_during_termination() {
    let env = TestEnvironment::new();
    env.add_config("launchers.remote = { command = ['env'] }");
    env.install_script(
        "print-on-term",
        "trap 'echo last; exit' TERM; touch ready; while :; do sleep 0.02; done",
    );
    let script = "print-on-term & until [ -e ready ]; do sleep 0.02; done; echo first";
    env.run_command("sa-launch", ["-w", "--via", "remote", "--exec", "sh", "-c", script])
        .assert_success()
        .assert_stdout_eq("first\nlast\n");
}

#[test]
fn timeouts_start_when_launcher_starts_command() {
    let env = TestEnvironment::new();
    env.install_script(
        "queue",
        r#"echo queued >&2; until [ -e go ]; do sleep 0.02; done; exec "$@""#,
    );

    env.add_config(
        "launchers.remote = { command = ['queue'] }\nlaunchers.no-op = { command = ['true'] }",
    );

    let launch_with_limit = |limit_flag| {
        env.launch_run(["--via", "remote", limit_flag, "1s", "--exec", "sleep", "999"])
    };
    let slow_id = launch_with_limit("--timeout");
    let idle_id = launch_with_limit("--idle-timeout");
    wait_for_activity(&env, &slow_id, "waiting for queue");
    assert_running_after(&env, &idle_id, Duration::from_secs(1));
    assert_eq!(env.read_record(&slow_id)["state"], "running");

    env.write_file("go", "");
    assert_run_fails(&env, &slow_id, "timeout", "still running after");
    assert_run_fails(&env, &idle_id, "idle", "no output for");
    assert_run_fails(
        &env,
        &env.launch_run(["--via", "no-op", "--exec", "true"]),
        "launch",
        "before the remote command started",
    );
}

#[test]
fn orphans_are_terminated_when_launcher_kills_process_tree() {
    let env = TestEnvironment::new();
    env.add_config("launchers.remote = { command = ['nice'] }");
    env.install_script(
        "orphan",
        "trap 'touch got-term' TERM; touch ready; while :; do sleep 0.02; done",
    );
    let script = "echo $PPID > root-pid; setsid orphan >/dev/null 2>&1 & until [ -e go ]; \
         do sleep 0.02; done";
    let id = env.launch_run(["--via", "remote", "--exec", "sh", "-c", script]);
    wait_until("the orphan is running", || env.has_file("ready"));
    let supervisor_pid = env.get_supervisor_pid(&id);

    // Suspend the supervisor, so that it cannot clean up, as if it were on another host.
    send_signal(supervisor_pid, Signal::STOP);
    env.write_file("go", "");
    wait_until("the orphan has received SIGTERM", || env.has_file("got-term"));

    let processes = env.list_processes();
    let mut pending_pids = vec![env.read_file("root-pid").trim().parse().unwrap()];
    while let Some(pid) = pending_pids.pop() {
        pending_pids.extend(
            processes.iter().filter(|child| child.parent_pid == pid).map(|child| child.pid),
        );
        env.run_shell(format!("kill -s KILL {pid}"));
    }

    send_signal(supervisor_pid, Signal::KILL);
    env.wait_for_no_processes();
}
