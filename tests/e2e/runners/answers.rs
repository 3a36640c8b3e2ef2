//! Which replies count as an answer, what the agent is told, and tool call loops.

use super::*;

const SAFE_SCHEMA: &str = r#"{"type":"object","required":["safe"]}"#;
const CALL_MARKUP: &str = r#"<tool_call>{"name":"write","arguments":{"path":"a"}}</tool_call>"#;
const CALL_JSON: &str = r#"{"name": "write", "arguments": {"path": "a"}}"#;

fn count_requests(env: &TestEnvironment) -> usize {
    env.get_model_server().get_requests().len()
}

test_each_runner!(leading_reasoning_is_not_part_of_answer, |env| {
    let task = r"::say <think>draft</think>\n\nThe <think> tag";
    assert_run_completes(env, &["--gate", "! grep draft", task], "The <think> tag");
    assert_run_fails(env, &["::say <think>draft</think>"], "empty");
});

test_each_runner!(schema_value_is_never_a_draft, |env| {
    let draft = r#"```json\n{"safe": true}\n```\n"#;
    let expected = r#"{"safe":false}"#;
    let task = format!("::say <think>{draft}</think>{expected}");
    assert_run_completes(env, &["--schema", SAFE_SCHEMA, &task], expected);
    assert_eq!(count_requests(env), 1);

    let task = format!(r"::say First:\n{draft}No. {expected} ::then ::say {expected}");
    assert_run_completes(env, &["--schema", SAFE_SCHEMA, &task], expected);
});

#[test]
fn schema_checks_formats() {
    let env = TestEnvironment::new();
    let schema = r#"{"type":"string","format":"date-time"}"#;
    let create_args = |value| ["--schema", schema, "--exec", "echo", value];
    assert_run_fails(&env, &create_args(r#""yesterday""#), "schema");
    let timestamp = r#""2030-01-02T03:04:05Z""#;
    assert_run_completes(&env, &create_args(timestamp), timestamp);
}

test_each_runner!(tool_call_left_as_text_is_retried_and_then_fails, |env| {
    let record = assert_run_fails(env, &[&format!("::say {CALL_MARKUP} ::repeat")], "provider");
    assert!(record["error"].as_str().unwrap().contains("tool call as text"), "{record}");
    assert_eq!(count_requests(env), 3);

    let data = r#"{"name": "Ada", "arguments": {"for": 1}}"#;
    assert_run_completes(env, &[&format!("::say {CALL_JSON} ::then ::say {data}")], data);
});

#[test]
fn fallback_model_replaces_model_that_leaves_tool_calls_as_text() {
    let env = TestEnvironment::with_native_runner();
    let task = format!("::only small ::say {CALL_MARKUP} ::only large ::say done ::repeat");
    assert_run_completes(&env, &["--fallback", &env.get_large_model(), &task], "done");
}

test_each_runner!(task_failed_marker_fails_run_before_its_checks, |env| {
    let args = ["--schema", SAFE_SCHEMA, "--gate", "touch gate", "::say TASK_FAILED: no access"];
    assert_eq!(assert_run_fails(env, &args, "task_failed")["error"], "no access");
    assert_eq!(count_requests(env), 1);
    assert!(!env.has_file("gate"));
});

#[test]
fn answer_rules_apply_to_external_agent_but_not_to_command() {
    let env = TestEnvironment::new();
    env.write_file("echo.md", "---\nrunner: {type: external-cli, command: cat}\n---\n");
    assert_run_completes(&env, &["-a", "./echo.md", "<think>draft</think>final"], "final");
    for (reply, reason) in [
        ("<think>draft</think>", "empty"),
        ("TASK_FAILED: no access", "task_failed"),
        (CALL_JSON, "provider"),
    ] {
        assert_run_fails(&env, &["-a", "./echo.md", reply], reason);
        assert_run_completes(&env, &["--exec", "printf", "%s", reply], reply);
    }
}

test_each_runner!(system_prompt_names_gate_worktree_and_failure_marker, |env| {
    env.init_repository();
    env.run_shell("seq 2 | sa-launch -w --each --worktree --gate 'test -d .' '::say {}'")
        .assert_success();

    let mut instructions = Vec::new();
    for request in env.get_model_server().get_requests() {
        let prompt = request.get_system_prompt();
        let (_, text) = prompt.split_once("private git worktree").expect(&prompt);
        instructions.push(text.split_once("`TASK_FAILED:`").expect(&prompt).0.to_owned());
    }
    assert!(instructions[0].contains("`test -d .`"), "{instructions:?}");
    assert_eq!(instructions[0], instructions[1]);
});

test_each_runner!(run_instructions_do_not_replace_those_of_user, [Pi, Codex], |env| {
    env.write_file("~/.pi/agent/APPEND_SYSTEM.md", "Prefer tabs.");
    if env.get_runner() == Runner::Codex {
        let config = env.read_file("~/.codex/config.toml");
        let setting = "developer_instructions = 'Prefer tabs.'";
        env.write_file("~/.codex/config.toml", format!("{setting}\n{config}"));
    }

    assert_run_completes(env, &["::say done"], "done");
    let prompt = env.get_model_server().get_last_request().get_system_prompt();
    assert!(prompt.contains("Prefer tabs.") && prompt.contains("TASK_FAILED:"), "{prompt}");
    assert!(!prompt.contains("private git worktree") && !prompt.contains("this check must pass"));
});

test_each_runner!(repeated_tool_call_is_warned_once_and_then_fails_as_loop, |env| {
    assert_run_fails(env, &["::repeat ::read missing.txt"], "loop");
    assert!(count_requests(env) <= 25, "{}", count_requests(env));
    assert_eq!(count_in_user_messages(env, "the same tool calls"), 1);
});

#[test]
fn polling_and_slow_progress_are_not_loops() {
    let env = TestEnvironment::with_native_runner();
    for command in ["sleep 0.01; echo pending", "echo >> count; expr $(wc -l < count) / 5"] {
        let task = format!("{}::say done", format!("::sh {command} ").repeat(30));
        assert_run_completes(&env, &["--write", &task], "done");
    }
}

test_each_runner!(answer_keeps_report_when_stop_hook_forces_another_reply, [Claude], |env| {
    let script = r#"grep -q '"stop_hook_active":true' || { echo save your notes >&2; exit 2; }"#;
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": script}]}]});
    env.write_file("~/.claude/settings.json", json!({"hooks": hooks}).to_string());

    let task = "Nothing to save. ::times 1 ::say The report.";
    assert_run_completes(env, &[task], "The report.\n\necho: Nothing to save.");
    let value = r#"{"safe":false}"#;
    assert_run_completes(
        env,
        &["--schema", SAFE_SCHEMA, &format!("::times 1 ::say {value}")],
        value,
    );
});

test_each_runner!(answer_keeps_findings_that_codex_sends_asynchronously, [Codex], |env| {
    let task = r#"::tool send_message_to_user_async {"message":"Findings."} ::say Sent above."#;
    assert_run_completes(env, &["-m", "gpt-6.3-astra", task], "Findings.\n\nSent above.");
    let body = env.get_model_server().get_last_request().body.to_string();
    assert!(!body.contains(r#""name":"request_user_input_async""#));
});

test_each_runner!(refusal_fails_run_or_selects_requested_fallback, [Claude], |env| {
    let model = "claude-fable-5";
    let task = format!("::only {model} ::times 1 ::refuse ::only large ::say done ::repeat");
    let record = assert_run_fails(env, &["-m", model, &task], "provider");
    assert_eq!(record["model"], model);
    assert!(env.get_model_server().get_requests().iter().all(|request| request.model == model));

    let large_model = env.get_large_model();
    let args = ["-m", model, "--fallback", &large_model, &format!("Again. {task}")];
    assert_eq!(assert_run_completes(env, &args, "done")["model"], large_model);
});

test_each_runner!(token_limit_counts_cached_tokens, |env| {
    let task = "::usage 100 20 5000 ::say done";
    let record = assert_run_fails(env, &["--max-tokens", "1000", task], "budget");
    assert_eq!(record["context_tokens"], 5120);
});

test_each_runner!(total_cost_fails_run_whose_model_has_no_prices, [Claude], |env| {
    let args = ["--pool", "p", "--total-cost", "5", "-m", "claude-unpriced", "::say done"];
    let record = assert_run_fails(env, &args, "budget");
    assert!(record["error"].as_str().unwrap().contains("no prices"), "{record}");
});
