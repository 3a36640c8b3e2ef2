//! Each model API: requests, usage, interrupted streams and retries.

use super::*;

test_each_api!(reply_is_streamed_with_usage_and_cost, |env| {
    let events =
        run_single_prompt(env, &[], "::think hm ::split é日🦀 ::say ! ::usage 1000 200 3000");
    assert_eq!(events.assert_stop_reason("stop"), "é日🦀!");
    let deltas =
        events.find_all("message_update").into_iter().map(|event| &event["assistantMessageEvent"]);
    let texts = deltas.filter(|delta| delta["type"] == "text_delta").map(|delta| &delta["delta"]);
    assert_eq!(Vec::from_iter(texts), ["é日🦀", "!"]);
    let usage = &events.find_last("message_end")["message"]["usage"];
    assert_eq!([&usage["input"], &usage["output"], &usage["cacheRead"]], [1000, 200, 3000]);
    assert!((usage["cost"]["total"].as_f64().unwrap() - 0.0023).abs() < 1e-12, "{usage}");
    assert!(
        env.get_model_server()
            .get_last_request()
            .get_auth_header()
            .unwrap()
            .ends_with(Runner::API_KEY)
    );
});

test_each_api!(tool_calls_of_one_reply_run_in_order, |env| {
    let events = run_single_prompt(
        env,
        &ALL_TOOLS,
        "::write a.txt one ::also ::sh cat a.txt ::tool ls ::result",
    );
    assert_eq!(events.assert_stop_reason("stop"), "a.txt\n");
    assert_eq!(
        env.get_model_server().get_requests()[1].get_tool_results(),
        ["Wrote 3 bytes to a.txt", "one"]
    );
});

test_each_api!(connection_is_reused_between_requests, |env| {
    run_single_prompt(env, &[], "::tool ls ::tool ls ::tool ls ::say done");
    let requests = env.get_model_server().get_requests();
    assert!(requests.windows(2).any(|pair| pair[0].connection_index == pair[1].connection_index));
});

test_each_api!(interrupted_stream_is_retried_and_never_becomes_answer, |env| {
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    for fault in ["::disconnect", "::disconnect clean", "::malformed", "::http 500"] {
        let recovered_events = agent.run_prompt(&format!("::say a ::times 2 {fault} ::say b"));
        assert_eq!(recovered_events.assert_stop_reason("stop"), "ab");
        assert_eq!(recovered_events.find_all("auto_retry_start").len(), 2);
        let failed_events = agent.run_prompt(&format!("::say a {fault} ::say b"));
        failed_events.assert_stop_reason("error");
        assert_eq!(failed_events.find_all("auto_retry_start").len(), 3, "{fault}");
    }
    assert_eq!(env.get_model_server().get_last_request().get_assistant_texts(), ["ab"; 4]);
});

test_each_api!(only_transient_errors_are_retried, |env| {
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    for (http_error, expected_retry_count) in [
        ("401", 0),
        ("404", 0),
        ("307", 0),
        ("429 insufficient_quota", 0),
        ("429 after=86400", 0),
        ("503", 3),
        ("429 after=0", 8),
        ("529", 8),
    ] {
        let events = agent.run_prompt(&format!("::http {http_error}"));
        assert!(
            events.assert_stop_reason("error").starts_with(&format!("{}: ", &http_error[..3])),
            "{events:?}"
        );
        assert_eq!(events.find_all("auto_retry_start").len(), expected_retry_count, "{http_error}");
    }
    let redacted_error = agent
        .run_prompt(&format!("::http 401 Bad key {}", Runner::API_KEY))
        .assert_stop_reason("error");
    assert_eq!(redacted_error, "401: Bad key [key] (authentication_error)");
});

test_each_api!(tool_call_is_not_run_when_reply_is_truncated, |env| {
    run_single_prompt(env, &ALL_TOOLS, "::length ::write a.txt half").assert_stop_reason("length");
    assert!(!env.has_file("a.txt"));
});

test_each_api!(rejected_thinking_level_is_dropped_with_warning, |env| {
    let mut agent = NativeAgent::start_with_flags(env, &["--thinking", "high"]);
    assert_eq!(
        agent
            .run_prompt("::times 1 ::http 400 No thinking here ::say fine")
            .assert_stop_reason("stop"),
        "fine"
    );
    agent.process.wait_for_exit().assert_stderr_contains("rejected --thinking high");
    let requests_reasoning = |body: &Value| {
        ["reasoning_effort", "reasoning", "thinking"].iter().any(|key| body.get(key).is_some())
    };
    assert_eq!(
        Vec::from_iter(
            env.get_model_server()
                .get_requests()
                .iter()
                .map(|request| requests_reasoning(&request.body))
        ),
        [true, false]
    );
});

test_each_api!(roles_alternate_when_server_requires_it, |env| {
    const ALTERNATION_ERROR: &str = "::http 500 Conversation roles must alternate";
    env.get_model_server().add_rule("never", ALTERNATION_ERROR);
    env.get_model_server().add_rule("two", &format!("::times 1 {ALTERNATION_ERROR} ::say done"));
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    agent.run_prompt("::tool ls ::empty");
    agent.run_prompt("one ::http 401");
    assert_eq!(agent.run_prompt("two").assert_stop_reason("stop"), "done");
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.get_user_texts(), ["::tool ls ::empty", "one ::http 401\n\ntwo"]);
    assert_eq!(request.get_assistant_texts(), ["[Paused for your next message.]"]);
    assert_contains(
        &agent
            .run_prompt(&format!("::say {}", request.get_assistant_texts()[0]))
            .assert_stop_reason("error"),
        "repeated",
    );
    assert!(agent.run_prompt("never").find_all("auto_retry_start").is_empty());
});

#[test]
fn anthropic_request_has_cache_breakpoints_and_previous_thinking() {
    let env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    let flags = ["--model", "anthropic/claude-opus-5", "--thinking", "high"];
    let events =
        run_single_prompt(&env, &flags, "::think hm ::tool ls ::tool ls ::tool ls ::say done");
    assert_eq!(
        events.find_all("message_update")[0]["assistantMessageEvent"]["type"],
        "thinking_delta"
    );
    let body = &env.get_model_server().get_last_request().body;
    assert_eq!([&body["thinking"]["type"], &body["output_config"]["effort"]], ["adaptive", "high"]);
    assert_eq!(body["messages"][1]["content"][0]["thinking"], "hm");
    assert!(body["messages"][6]["content"][0]["cache_control"].is_object());
    assert_eq!(
        body.to_string().matches("cache_control").count(),
        3,
        "the API allows at most four cache breakpoints"
    );
}

#[test]
fn local_server_needs_no_key_and_bypasses_proxy() {
    let mut env = TestEnvironment::with_native_runner();
    for name in ["OPENAI_API_KEY", "NO_PROXY", "no_proxy"] {
        env.unset_variable(name);
    }
    assert_eq!(
        run_single_prompt(&env, &["--model", "openai/maker/model"], "::say hi")
            .assert_stop_reason("stop"),
        "hi"
    );
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.model.as_str(), "maker/model");
    assert_eq!(request.get_auth_header(), None);
    assert!(env.get_model_server().get_blocked_requests().is_empty());
}

#[test]
fn remote_host_is_reached_through_proxy() {
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("OPENAI_BASE_URL", "https://me:secret@model.invalid/v1");
    let error = run_single_prompt(&env, &[], "hello").assert_stop_reason("error");
    assert!(error.starts_with("connection error: model.invalid"), "{error}");
    assert!(!error.contains("secret"), "{error}");
    assert_eq!(env.get_model_server().get_blocked_requests()[0], "CONNECT model.invalid:443");
}

#[test]
fn rate_limit_retries_do_not_consume_other_retries() {
    let env = TestEnvironment::with_native_runner();
    let events =
        run_single_prompt(&env, &[], "::times 4 ::http 429 ::times 3 ::http 500 ::say fine");
    assert_eq!(events.assert_stop_reason("stop"), "fine");
    assert_eq!(events.find_all("auto_retry_start").len(), 7);
}

#[test]
fn openrouter_request_enables_caching_only_for_claude() {
    let env = TestEnvironment::with_native_runner();
    let url = env.get_model_server().get_url();
    env.add_config(&format!("providers.openrouter = {{ api = 'openai', base_url = '{url}/v1' }}"));
    for (model, expected_cache_control) in [
        ("openrouter/anthropic/claude-sonnet-5", json!({"type": "ephemeral"})),
        ("openrouter/qwen/qwen3", Value::Null),
        ("openai/anthropic/claude-sonnet-5", Value::Null),
    ] {
        run_single_prompt(&env, &["--model", model], "hello").assert_stop_reason("stop");
        assert_eq!(
            env.get_model_server().get_last_request().body["cache_control"],
            expected_cache_control,
            "{model}"
        );
    }
}

#[test]
fn tool_call_is_not_run_when_output_reaches_token_limit() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("providers.openai.models.short.max_output = 64");
    let flags = ["--model", "openai/short", "--tools", "write"];
    run_single_prompt(&env, &flags, "::usage 10 64 ::write a.txt half")
        .assert_stop_reason("length");
    assert!(!env.has_file("a.txt"));
    run_single_prompt(&env, &flags, "::usage 10 64 ::say half").assert_stop_reason("length");
}

#[test]
fn budget_applies_when_server_reports_no_input_tokens() {
    let env = TestEnvironment::with_native_runner();
    let task = "::usage 0 1 ::tool ls ::usage 0 1 ::say done";
    env.run_command("sa-launch", ["-w", "--max-tokens", "100", task])
        .assert_exit_code(1)
        .assert_error_line("(budget)");
}

#[test]
fn complete_reply_is_accepted_when_stream_never_closes() {
    let env = TestEnvironment::with_native_runner();
    let events = run_single_prompt(&env, &[], "::usage 7 3 ::say whole ::stall");
    assert_eq!(events.assert_stop_reason("stop"), "whole");
    assert_eq!(events.find_last("message_end")["message"]["usage"]["input"], 7);
}

#[test]
fn unnamed_tool_call_is_not_reported_as_denied() {
    let env = TestEnvironment::with_native_runner();
    env.run_command("sa-launch", ["-w", "::tool ::result"])
        .assert_success()
        .assert_stdout_contains("not found")
        .assert_stderr_eq("");
}
