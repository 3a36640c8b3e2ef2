//! `runs.host()`, which runs a shell command as a child of the workflow.

use super::*;

#[test]
fn host_command_returns_status_and_output_without_failing_workflow() {
    let env = TestEnvironment::new();
    env.write_file("sub/name", "inner\n");
    let script = "
        const failing = {kind: 'command', command: 'echo out; echo err >&2; echo x >> count; exit 3 # comment'}
        const results = await Promise.all([
          runs.host('a', failing), runs.host('a', {...failing}),
          runs.host('b', {command: 'cat name -', cwd: 'sub'}),
          runs.host('c', {command: 'exec sleep 999', timeoutMs: 100})])
        return results.map(({key, ok, exitCode, output, reason}) => [key, ok, exitCode, output, reason])";
    let output = run_workflow(&env, script, &["--write"]).assert_success().assert_stderr_eq("");
    let failed_result = json!(["a", false, 3, "out\nerr\n", "exit"]);
    assert_eq!(
        output.parse_json(),
        json!([
            failed_result,
            failed_result,
            ["b", true, 0, "inner\n", null],
            ["c", false, null, "", "timeout"]
        ])
    );
    assert_eq!(env.read_file("count"), "x\n");
    assert_eq!(list_agent_records(&env).len(), 3);
}

#[test]
fn host_command_is_rejected_without_write_or_with_invalid_options() {
    let env = TestEnvironment::new();
    run_workflow(&env, "await parallel([() => runs.host('a', {command: 'touch owned'})])", &[])
        .assert_exit_code(1)
        .assert_error_line(
            "runs.host() needs the bash tool, which this workflow lacks; start it with --write",
        );
    for (call, expected_error) in [
        ("runs.host('touch owned')", "takes a key and"),
        ("runs.host('a', {command: ' '})", "is empty"),
        ("runs.host('a', {command: 'touch owned', shell: 'zsh'})", "unknown field `shell`"),
        ("runs.host('a', {command: 'touch owned', timeout: -1})", "'timeout'"),
        (
            "runs.host('a', {command: 'true'}), await runs.host('a', {command: 'touch owned'})",
            "other parameters",
        ),
        (
            "runs.host('a', {command: 'true'}), await runs.host('b', {command: 'touch owned'})",
            "--max-agents",
        ),
    ] {
        run_workflow(&env, &format!("await {call}"), &["--write", "--max-agents", "1"])
            .assert_exit_code(1)
            .assert_error_line(expected_error);
    }
    assert!(!env.has_file("owned"));
}

#[test]
fn resume_runs_host_command_again_and_replays_agents() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const before = await runs.host('before', {command: 'cat state'})
        const answer = await agent('::say paid')
        const after = await runs.host('after', {command: 'cat state'})
        return before.output + answer + after.output";
    env.write_file("state", "1");
    run_workflow(&env, script, &["--write", "--max-tokens", "1"])
        .assert_success()
        .assert_stdout_eq("1paid1\n");
    env.write_file("state", "2");
    env.run_command("sa-flow", ["--resume", "flow"]).assert_success().assert_stdout_eq("2paid2\n");
    assert_eq!(env.get_model_server().get_requests().len(), 1);
}

#[test]
fn successful_command_does_not_hide_failure_of_every_agent() {
    let env = TestEnvironment::with_native_runner();
    let script = "await agent('::empty'); return (await runs.host('check', {command: 'true'})).ok";
    run_workflow(&env, script, &["--write"])
        .assert_exit_code(1)
        .assert_stderr_contains("every agent failed");
}

#[test]
fn command_of_lost_attempt_is_stopped_before_resume_and_stopped_command_fails_workflow() {
    let env = TestEnvironment::new();
    let script = "return (await runs.host('slow', {command: 'echo >> starts; exec sleep 999'})).ok";
    let wait_for_starts = |expected_text: &str| {
        wait_until("the command starts", || {
            env.has_file("starts") && env.read_file("starts") == expected_text
        });
    };
    run_workflow(&env, script, &["--write", "-d"]).assert_success();
    wait_for_starts("\n");
    env.kill_supervisor("flow");

    let resume = env.spawn_command("sa-flow", ["--resume", "flow"]);
    wait_for_starts("\n\n");
    assert_eq!(list_agent_states(&env), ["stopped", "running"]);
    env.run_command("sa-steer", ["--stop", "slow"]).assert_success();
    resume.wait_for_exit().assert_exit_code(1).assert_stderr_contains("was stopped");
}
