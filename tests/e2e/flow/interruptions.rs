//! Workflows whose agents end for a reason that is unrelated to their tasks.

use super::*;

#[test]
fn workflow_fails_and_resumes_when_agent_fails_authentication() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const answers = [await agent('::say first'), await agent('::times 1 ::http 401 ::say second')]
        log(`received ${JSON.stringify(answers)}`)
        return answers";
    run_workflow(&env, script, &[])
        .assert_exit_code(1)
        .assert_stdout_eq("")
        .assert_stderr_contains(r#"received ["first",null]"#)
        .assert_stderr_contains("1 of 2 agents were interrupted; sa-flow --resume");
    assert_eq!(env.read_record("flow")["reason"], "auth");

    env.run_command("sa-flow", ["--resume", "flow"])
        .assert_success()
        .assert_stdout_eq("[\"first\",\"second\"]\n");
    assert_eq!(count_requests_containing(&env, "::say first"), 1);
}

#[test]
fn workflow_fails_when_agent_is_stopped_or_lost() {
    let env = TestEnvironment::with_native_runner();
    for expected_reason in ["dependency", "lost"] {
        let script = format!(
            "await agent('hi'); return [await agent('::barrier {expected_reason}', {{ label: 'blocked' }})]"
        );
        let workflow = spawn_workflow(&env, &script, &[]);
        env.get_model_server().wait_for_barrier(expected_reason);
        if expected_reason == "lost" {
            env.kill_supervisor("blocked");
        } else {
            env.run_command("sa-steer", ["--stop", "blocked"]).assert_success();
        }

        workflow.wait_for_exit().assert_exit_code(1).assert_stderr_contains("were interrupted");
        assert_eq!(env.read_record("flow")["reason"], expected_reason);
    }
}

#[test]
fn workflow_completes_when_script_retries_interrupted_call() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const task = '::only large ::http 401 ::say done'
        const [first] = await runs.all([{ key: 'first', task, model: args }])
        return [first.reason, (await runs.run('retry', { task })).output]";
    run_workflow(&env, script, &["--args", &env.get_large_model()])
        .assert_success()
        .assert_stdout_eq("[\"auth\",\"done\"]\n");
}

#[test]
fn workflow_completes_when_agent_fails_its_own_task() {
    let env = TestEnvironment::with_native_runner();
    let script = "return [await agent('::say done'), await agent('::say no', { gate: 'false' })]";
    run_workflow(&env, script, &["--write"]).assert_success().assert_stdout_eq("[\"done\",null]\n");
}
