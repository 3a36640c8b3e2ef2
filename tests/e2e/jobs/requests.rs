//! The JSON requests through which other tools call sa-launch.

use super::*;

fn send_request(env: &TestEnvironment, request: Value, stdin: &str) -> CommandOutput {
    env.build_command("sa-launch", ["--json-diagnostics", "--request", "--json", "--wait"])
        .with_stdin(format!("{request}\n{stdin}"))
        .run_to_exit()
}

#[test]
fn request_passes_remaining_stdin_to_the_task() {
    let env = TestEnvironment::new();
    let request = json!({"action": {"single": {"options": {"task": "-", "exec": ["cat"]}}}});
    let record = send_request(&env, request, "one\ntwo").assert_success().parse_json();
    assert_eq!(record["result"], "one\ntwo");
}

#[test]
fn rejected_batch_request_starts_nothing_and_reports_structured_error() {
    let env = TestEnvironment::with_native_runner();
    let runs = json!([{"task": "a"}, {"task": "b", "gate": "true"}]);
    let action = json!({"batch": {"runs": runs, "is_delegated": true}});
    let output = send_request(&env, json!({"action": action, "caller_tools": ["read"]}), "")
        .assert_exit_code(2);

    let diagnostic: Value = serde_json::from_str(&output.stderr).unwrap();
    assert_eq!(diagnostic["error"]["location"], json!({"item": 2}));
    assert_eq!(diagnostic["error"]["detail"]["missing_tool"]["tool"], "bash");
    assert_eq!(env.count_runs(), 0);
}
