//! How the failures of agents and unawaited calls determine a workflow's outcome.

use super::*;

#[test]
fn workflow_fails_when_all_agents_fail() {
    let env = TestEnvironment::with_native_runner();
    let script = "await parallel(Array(30).fill(() => agent('::http 401'))); return 'all clear'";
    run_workflow(&env, script, &["-j", "1"])
        .assert_exit_code(1)
        .assert_stdout_eq("")
        .assert_stderr_contains("every agent failed");
    assert_eq!(env.read_record("flow")["reason"], "auth");
    assert_eq!(env.get_model_server().get_requests().len(), 1);

    run_workflow(&env, "return (await agent('::http 401')).length", &[])
        .assert_exit_code(1)
        .assert_stderr_contains("TypeError");
    assert_eq!(env.read_record("flow")["reason"], "auth");
}

#[test]
fn workflow_stops_its_agents_when_it_ends_early() {
    let env = TestEnvironment::with_native_runner();
    let script = "await parallel([1, 2, 3].map(n => () => agent(`::barrier held ::say ${n}`)))";
    let workflow = spawn_workflow(&env, script, &["-j", "2"]);
    env.get_model_server().wait_for_arrivals("held", 2);
    workflow.send_signal(Signal::TERM);
    workflow.wait_for_exit();
    assert_eq!(env.read_record("flow")["state"], "stopped");
    assert_eq!(list_agent_states(&env), ["stopped"; 3]);

    let script = "await Promise.all([agent('::hang'), agent('hi').then(() => null.x)])";
    run_workflow(&env, script, &[]).assert_exit_code(1).assert_error_line("TypeError");
    assert_eq!(list_agent_states(&env), ["stopped", "completed"]);
    env.wait_for_no_processes();
}

#[test]
fn workflow_fails_when_script_catches_every_rejected_call() {
    let env = TestEnvironment::with_native_runner();
    for call in ["agent('hi', { agentType: 'nobody' })", "agent(undefined)", "runs.run('a', {})"] {
        let output =
            run_workflow(&env, &format!("await {call}.catch(() => null); return 'clear'"), &[]);
        output.assert_exit_code(1).assert_error_line("every agent failed");
    }
    let script = "return (await Promise.allSettled([agent('a'), agent('b')])).length";
    run_workflow(&env, script, &["--max-agents", "1"])
        .assert_success()
        .assert_stderr_contains("1 of 2 agents failed");
}

#[test]
fn unawaited_call_is_allowed_only_before_race_or_rejection() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const failing = runs.run('a', { task: '::empty ::repeat' })
        try { await Promise.all([failing, agent('::hang')]) } catch { return agent('::say instead') }";
    run_workflow(&env, script, &[]).assert_success().assert_stdout_eq("instead\n");
    let script = "
        const loser = agent('::say step').then(() => agent('::hang'))
        await Promise.race([loser, 'at once'])
        await agent('::say after')
        return 'won'";
    run_workflow(&env, script, &["-j", "1"]).assert_success().assert_stdout_eq("won\n");

    for first_statement in
        ["await Promise.race([agent('a')])", "try { await Promise.reject(1) } catch {}"]
    {
        let script =
            format!("{first_statement}\n;[1].forEach(async () => await agent('b'))\nreturn 'done'");
        run_workflow(&env, &script, &[])
            .assert_exit_code(1)
            .assert_error_line("flow.js:2: the script ended without awaiting");
    }
}

#[test]
fn workflow_fails_when_script_error_nulls_every_item() {
    let env = TestEnvironment::with_native_runner();
    for (script, expected_error) in [
        ("await parallel([1, 2].map(n => () => agent(args.files[n])))", "TypeError"),
        ("await pipeline([1, 2], () => agent('hi'), () => agent(promt))", "ReferenceError"),
    ] {
        run_workflow(&env, &format!("{script}; return []"), &[])
            .assert_exit_code(1)
            .assert_stdout_eq("")
            .assert_stderr_contains(expected_error);
    }
    let script = "return pipeline([1], () => agent('::say prose'), text => JSON.parse(text))";
    run_workflow(&env, script, &[]).assert_success().assert_stdout_eq("[null]\n");
}
