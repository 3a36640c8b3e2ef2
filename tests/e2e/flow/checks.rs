//! Call options that request a check or a limit: each is enforced or rejected.

use super::*;

#[test]
fn acceptance_commands_run_as_gate() {
    let env = TestEnvironment::with_native_runner();
    let format_script = |second_command: &str| {
        format!(
            "const verify = [{{ id: 'a', command: 'touch first # comment' }}, '{second_command}']
            return agent('::say done', {{ gate: 'touch gate', acceptance: {{ level: 'verified', verify }} }})"
        )
    };

    run_workflow(&env, &format_script("false"), &["--write"]).assert_exit_code(1);
    assert_eq!(env.read_record("flow")["reason"], "gate");
    run_workflow(&env, &format_script("rm first gate"), &["--write"])
        .assert_success()
        .assert_stdout_eq("done\n")
        .assert_stderr_eq("");
    run_workflow(&env, &format_script("true"), &[])
        .assert_exit_code(1)
        .assert_error_line("--write");
}

#[test]
fn unenforceable_option_is_rejected_before_any_request() {
    let env = TestEnvironment::with_native_runner();
    for (option, expected_error) in [
        ("toolBudget: { hard: 3 }", "'toolBudget' is not supported"),
        ("resume: 'abc'", "'resume' is not supported"),
        ("acceptance: 'reviewed'", "level 'reviewed'"),
        ("acceptance: 'verified'", "requires 'acceptance.verify'"),
        ("acceptance: { criteria: ['small'] }", "'acceptance.criteria'"),
        ("acceptance: { verify: [{ id: 'a' }] }", "needs a 'command'"),
        ("acceptance: { verify: [{ command: 'true', cwd: 'sub' }] }", "'cwd'"),
        ("isolation: 'remote'", "isolation"),
    ] {
        let script = format!("return runs.run('a', {{ task: 'hi', {option} }})");
        run_workflow(&env, &script, &["--write"])
            .assert_exit_code(1)
            .assert_error_line(expected_error);
    }
    assert!(env.get_model_server().get_requests().is_empty());
}

#[test]
fn options_that_request_nothing_are_accepted() {
    let env = TestEnvironment::with_native_runner();
    let script =
        "return agent('::say done', { isolation: 'none', acceptance: 'none', resume: null })";
    run_workflow(&env, script, &[])
        .assert_success()
        .assert_stdout_eq("done\n")
        .assert_stderr_eq("");
    assert!(list_agent_records(&env)[0]["worktree"].is_null());
}
