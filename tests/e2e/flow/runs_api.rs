//! The `runs` dialect of the script API, which identifies calls by key.

use super::*;

#[test]
fn runs_run_reuses_run_with_same_key() {
    let env = TestEnvironment::with_native_runner();
    let script = r#"
        const same = { agent: 'scout', task: '::say [1]', outputSchema: { type: 'array' }, context: 'fresh' }
        const [first, again] = [await runs.run('a', same), await runs.run('a', { ...same })]
        await state.set('seen', first.structuredOutput)
        emit({ at: 'half' })
        console.warn('careful')
        const status = await runs.status(first.runId)
        return [first.ok, first.output, await state.get('seen'), first.runId === again.runId, status.state]"#;
    let output =
        run_workflow(&env, script, &[]).assert_success().assert_stderr_contains(r#"{"at":"half"}"#);
    assert_eq!(
        output.assert_stderr_contains("warning: careful").parse_json(),
        json!([true, "[1]", [1], true, "completed"])
    );
    assert_eq!(env.get_model_server().get_requests().len(), 1);

    let script = "await runs.run('a', { task: 'x' }); await runs.run('a', { task: 'y' })";
    run_workflow(&env, script, &[]).assert_exit_code(1).assert_error_line("other parameters");
}

#[test]
fn runs_run_throws_on_failure_while_runs_all_returns_status() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const all = await runs.all([
          { key: 'a', task: '::say one', output: 'one.md' },
          { key: 'b', task: 'two', gate: 'false' }])
        log(all.map(run => [run.key, run.ok, run.reason]))
        await runs.run('c', { task: '::http 400' })";
    let output = run_workflow(&env, script, &["--write"])
        .assert_exit_code(1)
        .assert_stderr_contains("flow.js:6: Error:");
    output.assert_stderr_contains(r#"[["a",true,null],["b",false,"gate"]]"#);
    assert_eq!(env.read_file("one.md"), "one\n");
}

#[test]
fn promise_race_stops_loser_and_replays_same_winner() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const pending = [runs.run('slow', { task: '::hang' }), runs.run('fast', { task: 'hi' })]
        return (await Promise.race(pending)).key";
    run_workflow(&env, script, &[])
        .assert_success()
        .assert_stdout_eq("fast\n")
        .assert_stderr_contains("left running");
    env.run_command("sa-flow", ["--resume", "flow"]).assert_success().assert_stdout_eq("fast\n");
    assert_eq!(list_agent_states(&env), ["stopped", "completed"]);
}

#[test]
fn runs_steer_returns_receipt_and_is_not_resent_on_resume() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const busy = runs.run('busy', { task: '::barrier busy ::say first' })
        const waiting = runs.run('waiting', { task: 'hi' })
        const queued = await runs.steer('waiting', 'later')
        log(queued.state)
        await runs.steer('busy', '::say second')
        const { output } = await busy
        await waiting
        return [output, (await runs.steer('busy', 'too late')).state]";
    let workflow = spawn_workflow(&env, script, &["-j", "1"]);
    workflow.wait_for_stderr("info: queued");
    wait_until("the steer is saved", || env.read_record("busy")["messages"].is_array());
    env.get_model_server().open_barrier("busy");
    assert_eq!(workflow.wait_for_exit().assert_success().parse_json(), json!(["second", "missed"]));

    let output = env
        .run_command("sa-flow", ["--resume", "flow"])
        .assert_success()
        .assert_stderr_contains("info: delivered");
    assert_eq!(output.parse_json(), json!(["second", "missed"]));
    let busy_record = env.read_record("busy");
    assert_eq!(busy_record["attempt"], 1);
    assert_eq!(busy_record["messages"].as_array().unwrap().len(), 1);
}

#[test]
fn runs_status_reports_state_changes_when_polled() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const pending = runs.run('a', { task: '::barrier held' })
        const { runId } = await runs.status('a')
        while ((await runs.status('a')).state !== 'running');
        log('seen running')
        while ((await runs.status('a')).state !== 'completed');
        return runId === (await pending).runId";
    let workflow = spawn_workflow(&env, script, &[]);
    workflow.wait_for_stderr("seen running");
    env.get_model_server().open_barrier("held");
    workflow.wait_for_exit().assert_success().assert_stdout_eq("true\n");
}

#[test]
fn workflow_fails_when_run_or_steer_is_not_awaited() {
    let env = TestEnvironment::with_native_runner();
    let script = "runs.run('a', { task: 'x' })\nawait runs.run('b', { task: 'y' })";
    run_workflow(&env, script, &[])
        .assert_exit_code(1)
        .assert_error_line("flow.js:1: the script ended without awaiting");
    let script = "await runs.run('a', { task: 'x' })\nruns.steer('a', 'more')";
    run_workflow(&env, script, &[])
        .assert_exit_code(1)
        .assert_error_line("flow.js:2: the script ended without awaiting");
}
