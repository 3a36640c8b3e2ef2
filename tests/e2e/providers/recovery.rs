//! Responses after which the built-in agent changes a request, repeats it, or must not repeat it.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Starts a server that sends `build_response()` first, and then the answer "done".
fn start_failing_once(build_response: fn() -> HandlerResponse) -> HandlerServer {
    let request_count = AtomicUsize::new(0);
    HandlerServer::start_with_handler(move |_| {
        match request_count.fetch_add(1, Ordering::Relaxed) {
            0 => build_response(),
            _ => build_chat_answer("done"),
        }
    })
}

fn list_field_values(server: &HandlerServer, pointer: &str) -> Value {
    let requests = server.get_requests();
    requests.iter().map(|request| request.body.pointer(pointer).cloned()).collect()
}

#[test]
fn failed_generation_is_requested_again() {
    let responses: [fn() -> HandlerResponse; 4] = [
        || {
            let error = json!({"message": "Failed to call a function", "code": "tool_use_failed"});
            HandlerResponse::Error { status: 400, body: json!({"error": error}) }
        },
        || build_chat_reply(json!({}), "function_call_filter: MALFORMED_FUNCTION_CALL"),
        || build_chat_reply(json!({"content": "par"}), "insufficient_system_resource"),
        || build_chat_reply(json!({"reasoning_content": "hm"}), "stop"),
    ];
    for build_response in responses {
        let server = start_failing_once(build_response);
        assert_answer(&create_server_environment(&server, "openai"), &["task"], "done");
    }
}

#[test]
fn generation_that_keeps_failing_is_billed_only_four_times() {
    let server = HandlerServer::start_with_handler(|_| {
        build_chat_reply(json!({"reasoning_content": "hm"}), "stop")
    });
    let env = create_server_environment(&server, "openai");
    assert_failure(&env, &["task"], "provider", "reasoning but no answer");
    assert_eq!(server.get_requests().len(), 4);
}

#[test]
fn rejected_thinking_level_is_replaced_by_nearest() {
    for (level, expected) in
        [("off", json!(["none", "minimal", "low"])), ("max", json!(["max", "xhigh", "high"]))]
    {
        let server = HandlerServer::start_with_handler(|request| {
            match request.body["reasoning_effort"].as_str() {
                Some("low" | "medium" | "high") | None => build_chat_answer("done"),
                Some(_) => build_error_response(400, "Unsupported value for 'reasoning_effort'"),
            }
        });
        let env = create_server_environment(&server, "openai");
        assert_answer(&env, &["--thinking", level, "task"], "done");
        assert_eq!(list_field_values(&server, "/reasoning_effort"), expected);
    }
}

#[test]
fn default_output_limit_is_lowered_but_configured_one_is_not() {
    let server = HandlerServer::start_with_handler(|request| {
        if request.body["max_tokens"] == 32_000 {
            return build_error_response(
                400,
                "The maximum context length is 32768; 32000 are output",
            );
        }
        if request.body["max_tokens"].as_u64() > Some(10_000) {
            return build_error_response(
                402,
                "This request requires more credits, or fewer max_tokens",
            );
        }
        build_chat_answer("done")
    });
    let mut env = create_native_environment();
    env.set_variable("OPENROUTER_BASE_URL", server.get_url());
    env.add_config("providers.openrouter.models.fixed.max_output = 20000");

    assert_answer(&env, &["-m", "openrouter/model", "task"], "done");
    assert_failure(&env, &["-m", "openrouter/fixed", "task"], "quota", "more credits");
    assert_eq!(list_field_values(&server, "/max_tokens"), json!([32_000, 16_000, 8000, 20_000]));
}

#[test]
fn unknown_server_gets_quirks_that_its_errors_name() {
    let server = HandlerServer::start_with_handler(|request| {
        if request.body.get("stream_options").is_some() {
            return build_error_response(422, "Extra inputs are not permitted: stream_options");
        }
        if request.body.get("max_tokens").is_some() {
            return build_error_response(
                400,
                "Use 'max_completion_tokens' instead of 'max_tokens'",
            );
        }
        match get_messages(request).get(2) {
            None => {
                let call = json!({"id": "a", "function": {"name": "ls", "arguments": "{}"}});
                build_chat_reply(json!({"tool_calls": [call]}), "tool_calls")
            }
            Some(reply) if reply["reasoning_content"].is_string() => build_chat_answer("done"),
            Some(_) => {
                build_error_response(400, "reasoning_content in the thinking mode is missing")
            }
        }
    });
    let env = create_server_environment(&server, "openai");
    env.add_config("providers.test.models.model.max_output = 100");
    assert_answer(&env, &["task"], "done");
}

#[test]
fn reasoning_summary_is_omitted_after_rejection() {
    let server = HandlerServer::start_with_handler(|request| {
        if request.body["reasoning"]["summary"].is_string() {
            let message = "Your organization must be verified to generate reasoning summaries";
            return build_error_response(400, message);
        }
        build_responses_answer("done")
    });
    assert_answer(
        &create_server_environment(&server, "responses"),
        &["--thinking", "low", "task"],
        "done",
    );
    assert_eq!(list_field_values(&server, "/reasoning/effort"), json!(["low", "low"]));
}

#[test]
fn permanent_error_is_requested_once_and_explained() {
    let assert_error = |api, build_response, expected_reason, expected_text| {
        let server = start_failing_once(build_response);
        assert_failure(
            &create_server_environment(&server, api),
            &["task"],
            expected_reason,
            expected_text,
        );
        assert_eq!(server.get_requests().len(), 1, "{expected_text}");
    };

    let build_policy_error: fn() -> HandlerResponse = || {
        let error = json!({"code": "cyber_policy", "message": "Flagged"});
        HandlerResponse::Events(vec![
            json!({"type": "response.failed", "response": {"error": error}}),
        ])
    };
    assert_error("responses", build_policy_error, "provider", "Flagged (cyber_policy)");
    let build_refusal = || {
        let delta = json!({"stop_reason": "refusal", "stop_details": {"explanation": "Not this"}});
        HandlerResponse::Events(vec![json!({"type": "message_delta", "delta": delta})])
    };
    assert_error("anthropic", build_refusal, "provider", "the model refused: Not this");
    let build_header_error = || build_error_response(400, "anthropic-workspace-id is required");
    assert_error("anthropic", build_header_error, "provider", "providers.test.extra_headers");
    let build_array_error = || HandlerResponse::Error {
        status: 400,
        body: json!([{"error": {"message": "Bad field"}}]),
    };
    assert_error("openai", build_array_error, "provider", "400: Bad field");
    assert_error(
        "openai",
        || build_chat_reply(json!({}), "model_length"),
        "length",
        "context window",
    );
    let build_overflow = || build_error_response(400, "Your request exceeded model token limit");
    assert_error("openai", build_overflow, "length", "token limit");
    assert_error("openai", || build_chat_reply(json!({}), "length"), "length", "max_output");
}

#[test]
fn usage_is_read_from_choice_with_cached_tokens() {
    let server = HandlerServer::start_with_handler(|_| {
        let usage = json!({"prompt_tokens": 50, "completion_tokens": 7, "cached_tokens": 30});
        let choice = json!({"delta": {"content": "done"}, "finish_reason": "stop", "usage": usage});
        HandlerResponse::Events(vec![json!({"choices": [choice]})])
    });
    let usage =
        &assert_answer(&create_server_environment(&server, "openai"), &["task"], "done")["usage"];
    assert_eq!([&usage["input"], &usage["cache_read"], &usage["output"]], [20, 30, 7]);
}
