//! The grants, concurrency limits and budgets of a workflow's agents.

use super::*;

#[test]
fn agents_are_read_only_unless_workflow_has_write() {
    let env = TestEnvironment::with_native_runner();
    let script = "return agent('::write made.txt yes ::say done')";
    run_workflow(&env, "return agent('hi')", &[]).assert_success();
    assert_eq!(
        env.get_model_server().get_last_request().get_tool_names(),
        ["find", "grep", "ls", "read"]
    );
    env.run_command("sa-flow", ["--resume", "flow", "--write"])
        .assert_exit_code(2)
        .assert_error_line("never widens");
    run_workflow(&env, script, &["--write", "--within", "read"])
        .assert_exit_code(2)
        .assert_error_line("--write");
    run_workflow(&env, script, &["--write"]).assert_success();
    assert!(env.has_file("made.txt"));
    env.run_command("sa-flow", ["--resume", "flow", "--write"])
        .assert_success()
        .assert_stdout_eq("done\n");

    let script = "return agent('::write a yes ::sh touch b ::say done', { agentType: 'scout' })";
    run_workflow(&env, script, &["--write"]).assert_success();
    assert!(!env.has_file("a") && !env.has_file("b"));
}

#[test]
fn rejected_call_fails_workflow_instead_of_returning_null() {
    let env = TestEnvironment::with_native_runner();
    for (call, expected_error) in [
        ("parallel([() => agent('x', { agentType: 'worker' })])", "start it with --write"),
        ("pipeline([1], () => agent('x', { tools: ['Bash'] }))", "start it with --write"),
        ("runs.all([{ key: 'a', task: 'x', gate: 'true' }])", "start it with --write"),
        ("runs.run('a', { task: 'x', output: 'out' })", "start it with --write"),
        ("parallel([() => agent('x', { schema: { type: 7 } })])", "JSON Schema"),
    ] {
        let output = run_workflow(&env, &format!("\nreturn {call}"), &[]).assert_exit_code(1);
        output.assert_error_line(expected_error).assert_stderr_contains("flow.js:2: ");
    }
    assert_eq!(env.get_model_server().get_requests().len(), 0);
}

#[test]
fn workflow_defaults_to_8_concurrent_and_200_total_agents() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel(Array(args).fill(() => agent('::barrier all')))";
    let workflow = spawn_workflow(&env, script, &["--args", "10"]);
    env.get_model_server().wait_for_arrivals("all", 8);
    assert_eq!(list_agent_states(&env).iter().filter(|&state| state == "queued").count(), 2);
    env.get_model_server().open_barrier("all");
    workflow.wait_for_exit().assert_success();

    run_workflow(&env, script, &["--args", "201"])
        .assert_exit_code(1)
        .assert_error_line("limit of 200 calls; increase --max-agents");
    assert_eq!(env.get_model_server().get_requests().len(), 10);
}

#[test]
fn budget_object_reports_usage_in_both_dialects() {
    let env = TestEnvironment::with_native_runner();
    let script = "await agent('::usage 100 20')
        const b = budget
        return [b.total, b.spent(), String(b.remaining()), b.maxTokens, b.spentTokens(), String(b.remainingTokens()),
                b.maxCost, b.spentCost() > 0, b.remainingCost() < 5, b.exceeded()]";
    let unlimited_budget =
        json!([null, 20, "Infinity", null, 120, "Infinity", null, true, false, false]);
    assert_eq!(run_workflow(&env, script, &[]).assert_success().parse_json(), unlimited_budget);
    let limited_budget = run_workflow(&env, script, &["--max-tokens", "1000", "--max-cost", "5"])
        .assert_success()
        .parse_json();
    assert_eq!(limited_budget, json!([1000, 20, "880", 1000, 120, "880", 5, true, true, false]));
}

#[test]
fn new_calls_throw_and_running_agents_finish_when_budget_is_exceeded() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const slow = agent('::barrier slow ::say slow')
        await agent('::barrier first')
        await agent('refused').catch(error => log(error.name, budget.exceeded()))
        await agent('::say more')
        return slow";
    let workflow = spawn_workflow(&env, script, &["--max-tokens", "100"]);
    env.get_model_server().wait_for_barrier("slow");
    env.get_model_server().open_barrier("first");
    workflow.wait_for_stderr("BudgetExceededError true");
    env.get_model_server().open_barrier("slow");
    workflow
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("flow.js:5: BudgetExceededError");
    assert_eq!(env.read_record("flow")["reason"], "budget");
    assert_eq!(list_agent_states(&env), ["completed"; 2]);

    env.run_command("sa-flow", ["--resume", "flow"]).assert_exit_code(1);
    env.run_command("sa-flow", ["--resume", "flow", "--max-tokens", "0"])
        .assert_success()
        .assert_stdout_eq("slow\n");
    assert_eq!(count_requests_containing(&env, "::say slow"), 1);
}

#[test]
fn queued_agents_do_not_start_when_budget_is_exceeded() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel(Array(4).fill(() => agent('::say ok')))";
    let output = run_workflow(&env, script, &["-j", "1", "--max-tokens", "200"]).assert_success();
    assert_eq!(
        output.assert_stderr_contains("2 of 4 agents failed").parse_json(),
        json!(["ok", "ok", null, null])
    );
}

#[test]
fn looping_agent_fails_when_far_over_workflow_budget() {
    let env = TestEnvironment::with_native_runner();
    run_workflow(&env, "return agent('::usage 60000 0 ::repeat')", &["--max-tokens", "100"])
        .assert_exit_code(1);
    assert_eq!(env.read_record("flow")["reason"], "budget");
    assert!(env.get_model_server().get_requests().len() <= 3);
}
