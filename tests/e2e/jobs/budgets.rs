//! Token and cost limits of pools and parent runs, and provider quota failures.

use super::*;

#[test]
fn queued_runs_fail_without_starting_when_pool_budget_is_exceeded() {
    let env = TestEnvironment::with_native_runner();
    let records = env
        .run_shell("seq 5 | sa-launch -w --json --each -j 1 --pool p --total-tokens 200 'item {}'")
        .assert_exit_code(1)
        .parse_json_lines();
    assert_eq!(get_reasons(&records), ["-", "-", "budget", "budget", "budget"]);
    assert_eq!(env.get_model_server().get_requests().len(), 2);

    env.run_shell("sa-launch -w --pool p more")
        .assert_exit_code(1)
        .assert_error_line("raise the limit");

    let first_id = records[0]["id"].as_str().unwrap();
    env.run_command("sa-steer", [first_id, "more"])
        .assert_exit_code(1)
        .assert_error_line("exceeds the limit");

    env.run_command("sa-wait", [first_id]).assert_success().assert_stdout_contains("item 1");
    env.run_command("sa-launch", ["-w", "--resume", first_id, "--total-tokens", "999", "more"])
        .assert_success();
    env.run_shell("sa-launch -w --pool p --total-tokens 0 more").assert_success();

    let records = env
        .run_shell("seq 3 | sa-launch -w --json --each -j 1 --total-cost 0.0001 'item {}'")
        .assert_exit_code(1)
        .parse_json_lines();
    assert_eq!(get_reasons(&records), ["-", "budget", "budget"]);
}

#[test]
fn rejected_resume_preserves_child_answer_when_parent_budget_is_exceeded() {
    let env = TestEnvironment::with_native_runner();
    let launch_children_script = "sa-launch -w -n first one; sa-launch -w two";
    env.run_command(
        "sa-launch",
        ["-w", "--max-tokens", "200", "--exec", "sh", "-c", launch_children_script],
    )
    .assert_exit_code(1);

    env.run_shell("sa-launch --resume first more")
        .assert_exit_code(2)
        .assert_error_line("exceeds the limit");

    env.run_shell("sa-wait first && sa-launch -w --fork first more").assert_success();
}

#[test]
fn quota_failure_fails_queued_runs_but_not_later_launches() {
    let env = TestEnvironment::with_native_runner();
    let ids = env
        .run_shell(
            "sa-launch -j 1 '::barrier g ::http 429 insufficient_quota'; sa-launch two; \
             sa-launch three",
        )
        .assert_success()
        .get_lines();
    env.get_model_server().open_barrier("g");

    let records = env
        .run_command("sa-wait", ["--json", &ids[0], &ids[1], &ids[2]])
        .assert_exit_code(1)
        .parse_json_lines();
    assert_eq!(get_reasons(&records), ["quota"; 3]);
    assert_eq!(env.get_model_server().get_requests().len(), 1);

    env.run_shell("sa-launch four | sa-wait").assert_success();
}

#[test]
fn unpriced_model_is_rejected_in_pool_with_cost_limit() {
    let env = TestEnvironment::with_native_runner();
    let assert_rejected = |script: &str| {
        env.run_shell(script).assert_exit_code(2).assert_error_line("no prices for openai/free")
    };
    env.run_shell("sa-launch -w -n first --pool p --total-cost 1 hello").assert_success();
    assert_rejected("sa-launch --pool p -m openai/free hello");
    assert_rejected("sa-launch --pool p --fallback openai/free hello");
    assert_rejected("sa-launch --resume first -m openai/free more");
    assert_rejected("SA_RUN_ID=$(sa-status -q first) sa-launch -m openai/free hello");
    env.run_shell("SA_RUN_ID=$(sa-status -q first) sa-launch -w -n child hello").assert_success();
    assert_rejected("sa-launch --resume child -m openai/free more");
    let batch_lines = r#"{"task": "a", "total-cost": 1}\n{"task": "b", "model": "openai/free"}"#;
    assert_rejected(&format!("printf '{batch_lines}' | sa-launch --batch"));
    env.run_shell("sa-launch -w --pool p --total-cost 0 -m openai/free hello").assert_success();
}

#[test]
fn pool_limit_from_earlier_batch_line_applies_to_later_lines() {
    let env = TestEnvironment::with_native_runner();
    let batch_lines = r#"{"task": "a", "total-tokens": 1}\n{"task": "b"}"#;
    let output = env
        .run_shell(format!("printf '{batch_lines}' | sa-launch -w --json --batch -j 1"))
        .assert_exit_code(1);
    assert_eq!(get_reasons(&output.parse_json_lines()), ["-", "budget"]);
}
