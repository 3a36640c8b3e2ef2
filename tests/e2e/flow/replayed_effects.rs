//! A resumed workflow replays a call only while the call's edits are present.

use super::*;

const FIX_CALL: &str = "agent('::sh echo fixed >> code ::say Fixed', \
                        { agent: 'worker', gate: 'grep -q fixed code', output: 'report.md' })";

/// Runs a workflow that executes `calls` and then fails, in a checkout with the file `code`.
fn run_failing_workflow(calls: &str) -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    env.write_file("code", "broken\n");
    env.init_repository();
    run_workflow(&env, &format!("{calls}\nthrow new Error('stop')"), &["--write"])
        .assert_exit_code(1);

    env.write_file("flow.js", format!("{calls}\nreturn 'done'"));
    env
}

/// Resumes the workflow after `command`, and returns the number of agents that it has had.
#[track_caller]
fn resume_after(env: &TestEnvironment, command: &str) -> usize {
    env.run_shell(format!("{command} && sa-flow --resume flow flow.js")).assert_success();
    list_agent_records(env).len()
}

#[test]
fn resume_repeats_call_whose_edit_was_reverted() {
    let env = run_failing_workflow(&format!("await {FIX_CALL}"));
    env.run_shell("git reset -q --hard && rm report.md && sa-flow --resume flow flow.js")
        .assert_success()
        .assert_stderr_contains("is not replayed; changed: code");

    assert_eq!(env.read_file("code"), "broken\nfixed\n");
    assert_eq!(env.read_file("report.md"), "Fixed\n");
    assert_eq!(resume_after(&env, "true"), 2);
}

#[test]
fn resume_restores_output_and_replays_committed_edit() {
    let env = run_failing_workflow(&format!("await {FIX_CALL}"));
    assert_eq!(resume_after(&env, "git commit -qm fix code && rm report.md"), 1);
    assert_eq!(env.read_file("report.md"), "Fixed\n");
}

#[test]
fn resume_repeats_edited_call_only_if_it_has_gate() {
    let env = run_failing_workflow(&format!(
        "await agent('::sh echo draft > notes', {{ agent: 'worker' }}); await {FIX_CALL}"
    ));
    assert_eq!(resume_after(&env, "echo manual >> notes"), 2);
    assert_eq!(resume_after(&env, "echo overwritten > code"), 3);
    assert_eq!(env.read_file("notes"), "draft\nmanual\n");
}

#[test]
fn resume_replays_call_whose_edit_later_call_replaced() {
    let env = run_failing_workflow(
        "await agent('::sh echo 1 > code; touch scratch', { agent: 'worker', gate: 'true' })
         await agent('::sh echo 2 > code; rm scratch', { agent: 'worker' })",
    );
    assert_eq!(resume_after(&env, "true"), 2);
    assert_eq!(resume_after(&env, "git reset -q --hard"), 4);
    assert_eq!(env.read_file("code"), "2\n");
}

#[test]
fn resume_repeats_only_calls_that_follow_repeated_call() {
    let env = run_failing_workflow(&format!(
        "await agent('::say plan'); await {FIX_CALL}; await agent('::say review')"
    ));
    assert_eq!(resume_after(&env, "git reset -q --hard"), 5);
    assert_eq!(count_requests_containing(&env, "::say plan"), 1);
    assert_eq!(count_requests_containing(&env, "::say review"), 2);
}
