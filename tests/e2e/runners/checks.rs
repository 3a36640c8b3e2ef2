//! Schema and gate failures, which are sent back to the agent in the same conversation.

use super::*;

const SCHEMA: &str = r#"{"type":"object","required":["line"],"additionalProperties":false,"properties":{"line":{"type":"integer"},"remark":{"type":"string"}}}"#;

test_each_runner!(agent_retries_after_schema_and_gate_failures, |env| {
    let task = r#"::say {"line":"one"} ::then ::say {"line":1} ::then ::say {"line":2}"#;
    let gate = "grep -q 2 || { echo wrong line; exit 1; }";
    let record =
        run_to_record(env, &["--schema", SCHEMA, "--gate", gate, "--gate-retries", "1", task]);
    assert_eq!(record["value"], json!({"line": 2}), "{}", format_run_details(env, &record));
    assert_eq!(record["usage"]["input"], 300);
    assert_eq!(record["attempt"], 1);
    let user_texts = env.get_model_server().get_last_request().get_user_texts();
    assert!(user_texts[1].contains("/line"), "{user_texts:?}");
    assert!(user_texts[2].contains("wrong line"), "{user_texts:?}");

    // The schema, its instruction and the gate also apply to the next attempt.
    assert_run_fails(
        env,
        &[
            "--resume",
            get_run_id(&record),
            "--gate-retries",
            "0",
            "--gate",
            gate,
            r#"::say {"line":3}"#,
        ],
        "gate",
    );
    let requests = env.get_model_server().get_requests();
    assert_eq!(requests.len(), 4);
    assert!(
        requests.iter().all(|request| request.get_system_prompt().matches(SCHEMA).count() == 1)
    );
});

test_each_runner!(schema_accepts_array_or_scalar_value, |env| {
    let array_schema = r#"{"type":"array","items":{"type":"string"}}"#;
    let fenced_task = r#"::say ```json\n[ "a", "b" ]\n```"#;
    assert_eq!(
        assert_run_completes(env, &["--schema", array_schema, fenced_task], r#"["a","b"]"#)["value"],
        json!(["a", "b"])
    );
    let task = "::say 0 ::then ::say false";
    assert_eq!(
        assert_run_completes(env, &["--schema", r#"{"type":"boolean"}"#, task], "false")["value"],
        false
    );
});

test_each_runner!(run_fails_after_two_schema_retries, |env| {
    assert_run_fails(env, &["--schema", SCHEMA, "::say prose ::repeat"], "schema");
    assert_eq!(env.get_model_server().get_requests().len(), 3);
});
