//! The options `-o`, `--timeout` and `--key` of sa-flow.

use sa_tests::*;

/// The second call is unanswered until the barrier `held` opens.
const SCRIPT: &str = "return await agent('::say one') + await agent('::barrier held ::say two')";

fn create_checkout(script: &str) -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    env.write_file("flow.js", script);
    env.write_file("source", "text");
    env.init_repository();
    env
}

fn count_requests(env: &TestEnvironment, text: &str) -> usize {
    env.get_model_server()
        .get_requests()
        .iter()
        .filter(|request| request.contains_text(text))
        .count()
}

/// Starts a workflow with `arguments`, and cancels it during its second call.
fn interrupt_workflow(env: &TestEnvironment, arguments: &str) {
    let workflow = env.spawn_command("sa-flow", arguments.split(' '));
    env.get_model_server().wait_for_barrier("held");
    workflow.send_signal(Signal::TERM);
    workflow.wait_for_exit().assert_exit_code(143);
    env.get_model_server().open_barrier("held");
}

#[test]
fn timeout_fails_workflow_and_leaves_output_unwritten() {
    let env = create_checkout(SCRIPT);
    env.run_shell("sa-flow flow.js -n job --timeout 0.3 -o out")
        .assert_exit_code(1)
        .assert_stderr_contains("(timeout)");
    env.wait_for_no_processes();
    assert!(!env.has_file("out"));

    env.get_model_server().open_barrier("held");
    env.run_shell("sa-flow --resume job --timeout 0").assert_success().assert_stdout_eq("");
    assert_eq!(env.read_file("out"), "onetwo\n");
}

#[test]
fn key_resumes_unfinished_workflow_and_then_reuses_it() {
    let env = create_checkout(SCRIPT);
    interrupt_workflow(&env, "flow.js --key k -n job -o out");

    env.run_shell("sa-flow flow.js --key k -n job -o out -j 2 --max-cost 9 -t retry")
        .assert_success()
        .assert_stderr_contains("--key: resuming run");
    assert_eq!(env.read_file("out"), "onetwo\n");
    let record = env.read_record("job");
    assert_eq!([&record["attempt"], &record["tags"]], [&json!(2), &json!(["retry"])]);

    env.run_shell("rm out; sa-flow flow.js --key k")
        .assert_success()
        .assert_stdout_eq("onetwo\n")
        .assert_stderr_contains("--key: reusing run");
    assert_eq!([count_requests(&env, "::say one"), count_requests(&env, "::say two")], [1, 2]);
}

#[test]
fn key_starts_new_workflow_when_files_or_arguments_changed() {
    for (change, options) in [("echo changed > source", ""), ("true", "--args other")] {
        let env = create_checkout(SCRIPT);
        interrupt_workflow(&env, "flow.js --key k");
        env.run_shell(format!("{change}; sa-flow flow.js --key k {options}"))
            .assert_success()
            .assert_stderr_excludes("resuming");
        assert_eq!(count_requests(&env, "::say one"), 2);
    }
}

#[test]
fn key_resumes_writing_workflow_only_while_changes_are_its_own() {
    let script = "await agent('::write edited text ::say one', {tools: ['write']}); return agent('::barrier held ::say two')";
    for (change, is_resumed) in
        [("true", true), ("rm edited", true), ("echo changed > source", false)]
    {
        let env = create_checkout(script);
        interrupt_workflow(&env, "flow.js --key k --write");
        let output =
            env.run_shell(format!("{change}; sa-flow flow.js --key k --write")).assert_success();
        assert_eq!(output.stderr.contains("resuming"), is_resumed, "{change}");
        assert_eq!(env.read_file("edited"), "text");
    }
}

#[test]
fn workflow_resumed_with_other_arguments_loses_its_key() {
    let env = create_checkout("return args");
    env.run_shell("sa-flow flow.js --key k -n job --args first").assert_success();
    env.run_shell("sa-flow --resume job --args second").assert_stdout_eq("second\n");
    env.run_shell("sa-flow flow.js --key k --args first").assert_stdout_eq("first\n");
}
