//! Each predefined provider, against a server that rejects what the real one is documented to reject.

use super::*;

const API_KEY: &str = "key-for-tests";
const LONG_CALL_ID: &str = "call_0123456789abcdef0123456789abcdef0123456789abcdef";

struct ProviderCase {
    name: &'static str,
    key_variable: &'static str,
    base_url_variable: &'static str,
    path: &'static str,
    /// The id that the server gives to a tool call.
    call_id: &'static str,
    /// Returns the error message for a request that the provider rejects.
    find_violation: fn(&ReceivedRequest) -> Option<&'static str>,
}

const CHAT_PROVIDERS: [ProviderCase; 7] = [
    ProviderCase {
        name: "openrouter",
        key_variable: "OPENROUTER_API_KEY",
        base_url_variable: "OPENROUTER_BASE_URL",
        path: "/api/v1/chat/completions",
        call_id: LONG_CALL_ID,
        find_violation: require_output_limit,
    },
    ProviderCase {
        name: "groq",
        key_variable: "GROQ_API_KEY",
        base_url_variable: "GROQ_BASE_URL",
        path: "/openai/v1/chat/completions",
        call_id: "call_1",
        find_violation: |request| {
            let has_reasoning =
                list_replies(request).any(|reply| reply["reasoning_content"].is_string());
            require_output_limit(request).or(has_reasoning.then_some("unsupported property"))
        },
    },
    ProviderCase {
        name: "deepseek",
        key_variable: "DEEPSEEK_API_KEY",
        base_url_variable: "DEEPSEEK_BASE_URL",
        path: "/chat/completions",
        call_id: "call_1",
        find_violation: |request| {
            let lacks_reasoning =
                |reply: &Value| reply["reasoning_content"].as_str().is_none_or(str::is_empty);
            list_replies(request).any(lacks_reasoning).then_some("reasoning must be passed back")
        },
    },
    ProviderCase {
        name: "gemini",
        key_variable: "GEMINI_API_KEY",
        base_url_variable: "GEMINI_BASE_URL",
        path: "/v1beta/openai/chat/completions",
        call_id: "",
        find_violation: |request| {
            let is_unsigned =
                |call: &Value| call["extra_content"]["google"]["thought_signature"].is_null();
            list_calls(request).any(is_unsigned).then_some("a call has no thought signature")
        },
    },
    ProviderCase {
        name: "mistral",
        key_variable: "MISTRAL_API_KEY",
        base_url_variable: "MISTRAL_BASE_URL",
        path: "/v1/chat/completions",
        call_id: "abc123XYZ",
        find_violation: |request| {
            if request.body.get("stream_options").is_some() {
                return Some("extra inputs are not permitted");
            }
            let is_valid = |id: &str| id.len() == 9 && id.chars().all(char::is_alphanumeric);
            let has_invalid_id =
                list_calls(request).any(|call| !is_valid(call["id"].as_str().unwrap()));
            has_invalid_id.then_some("an id must have 9 letters and digits")
        },
    },
    ProviderCase {
        name: "xai",
        key_variable: "XAI_API_KEY",
        base_url_variable: "XAI_BASE_URL",
        path: "/v1/chat/completions",
        call_id: "call_1",
        find_violation: |_| None,
    },
    ProviderCase {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        base_url_variable: "OPENAI_BASE_URL",
        path: "/chat/completions",
        call_id: "call_1",
        find_violation: |request| {
            let has_long_id =
                list_calls(request).any(|call| call["id"].as_str().unwrap().len() > 40);
            has_long_id.then_some("an id has more than 40 characters")
        },
    },
];

fn list_replies(request: &ReceivedRequest) -> impl Iterator<Item = &Value> {
    get_messages(request).iter().filter(|message| message["role"] == "assistant")
}

fn list_calls(request: &ReceivedRequest) -> impl Iterator<Item = &Value> {
    list_replies(request).filter_map(|reply| reply["tool_calls"].as_array()).flatten()
}

fn require_output_limit(request: &ReceivedRequest) -> Option<&'static str> {
    let limit = request.body["max_tokens"].as_u64().unwrap_or(0);
    (!(8192..=32_768).contains(&limit)).then_some("the output limit is absent or unreasonable")
}

/// Calls `read` after a user message, and answers with its result. The error messages avoid the phrases
/// that make sa change a request, so the first request must already be correct.
fn serve_chat_request(case: &ProviderCase, request: &ReceivedRequest) -> HandlerResponse {
    if request.target != case.path {
        return build_error_response(404, &request.target);
    }
    if request.headers.get("authorization") != Some(&format!("Bearer {API_KEY}")) {
        return build_error_response(401, "invalid key");
    }
    if let Some(violation) = (case.find_violation)(request) {
        return build_error_response(400, violation);
    }
    let results = get_messages(request).iter().filter_map(|message| message.get("tool_call_id"));
    if !results.eq(list_calls(request).map(|call| &call["id"])) {
        return build_error_response(400, "a result does not match its call");
    }

    let last_message = get_messages(request).last().unwrap();
    if last_message["role"] == "tool" {
        return build_chat_answer(last_message["content"].as_str().unwrap().trim());
    }
    let function = json!({"name": "read", "arguments": r#"{"path": "notes"}"#});
    let mut call = json!({"id": case.call_id, "function": function});
    if case.name == "gemini" {
        call["extra_content"] = json!({"google": {"thought_signature": "signature"}});
    }
    build_chat_reply(json!({"reasoning_content": "", "tool_calls": [call]}), "tool_calls")
}

#[track_caller]
fn assert_file_is_read(env: &TestEnvironment, args: &[&str]) {
    let record = run_to_record(env, args);
    assert!(record["result"].as_str().is_some_and(|text| text.contains("tiger")), "{record}");
}

#[test]
fn chat_provider_completes_tool_call_and_continues_conversation_of_another() {
    let mut env = create_native_environment();
    env.write_file("notes", "tiger");
    for case in &CHAT_PROVIDERS {
        let server =
            HandlerServer::start_with_handler(move |request| serve_chat_request(case, request));
        env.set_variable(case.base_url_variable, server.get_url());
        env.set_variable(case.key_variable, API_KEY);

        let model = format!("{}/model", case.name);
        assert_file_is_read(&env, &["-m", &model, "-n", case.name, "Read"]);
        assert_file_is_read(&env, &["--fork", CHAT_PROVIDERS[0].name, "-m", &model, "Again"]);
        assert_eq!(server.get_requests().len(), 4, "{model}");
        env.unset_variable(case.key_variable);
    }
}

#[test]
fn anthropic_completes_tool_call_with_summarized_thinking() {
    let server = HandlerServer::start_with_handler(|request| {
        let last_block = &get_messages(request).last().unwrap()["content"][0];
        if last_block["type"] == "tool_result" {
            return build_messages_reply(
                json!({"type": "text", "text": last_block["content"]}),
                "end_turn",
            );
        }
        let call =
            json!({"type": "tool_use", "id": "a", "name": "read", "input": {"path": "notes"}});
        build_messages_reply(call, "tool_use")
    });
    let mut env = create_native_environment();
    env.write_file("notes", "tiger");
    env.set_variable("ANTHROPIC_BASE_URL", server.get_url());
    env.set_variable("ANTHROPIC_API_KEY", API_KEY);

    assert_file_is_read(&env, &["-m", "sonnet", "Read"]);
    let request = &server.get_requests()[1];
    assert_eq!(request.target, "/v1/messages");
    assert_eq!(request.headers["x-api-key"], API_KEY);
    assert!(request.body["model"].as_str().unwrap().starts_with("claude-sonnet-"));
    assert_eq!(request.body["max_tokens"], 64_000);
    assert_eq!(request.body["thinking"], json!({"type": "adaptive", "display": "summarized"}));
}

#[test]
fn openai_proxy_that_rejects_chat_gets_responses_with_unchanged_items() {
    let items = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}),
        json!({
            "type": "function_call", "id": "fc_1", "status": "completed", "call_id": "a",
            "name": "read", "arguments": r#"{"path": "notes"}"#,
        }),
    ];
    let reply_items = items.clone();
    let server = HandlerServer::start_with_handler(move |request| {
        let Some(input) = request.body["input"].as_array() else {
            let message = "Function tools with reasoning_effort are not supported for gpt-6.2-sol in \
                /v1/chat/completions. Please use /v1/responses instead.";
            return build_error_response(400, message);
        };
        match input.last().unwrap()["output"].as_str() {
            Some(output) => build_responses_answer(output),
            None => build_responses_reply(&reply_items),
        }
    });
    let mut env = create_native_environment();
    env.write_file("notes", "tiger");
    env.set_variable("OPENAI_BASE_URL", server.get_url());

    assert_file_is_read(&env, &["-m", "gpt-6.2-sol", "Read"]);
    let [_, _, request] = &server.get_requests()[..] else { panic!("expected three requests") };
    assert_eq!(request.target, "/responses");
    assert_eq!(request.body.get("instructions"), None);
    assert_eq!(request.body["reasoning"], json!({"summary": "auto"}));
    assert_eq!(request.body["input"][0]["role"], "developer");
    assert_eq!(request.body["input"].as_array().unwrap()[2..4], items);
}

#[test]
fn signed_reasoning_of_claude_is_not_sent_after_fork() {
    let server = HandlerServer::start_with_handler(|request| {
        if get_messages(request).len() > 2 {
            return build_chat_answer("done");
        }
        let detail =
            json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "signature": "s"});
        let call = json!({"id": "a", "function": {"name": "ls", "arguments": "{}"}});
        build_chat_reply(json!({"reasoning_details": [detail], "tool_calls": [call]}), "tool_calls")
    });
    let env = create_server_environment(&server, "openai");
    assert_answer(&env, &["-n", "source", "task"], "done");
    assert_answer(&env, &["--fork", "source", "more"], "done");

    let has_signature = |request: &ReceivedRequest| request.body.to_string().contains("claude-v1");
    assert_eq!(
        Vec::from_iter(server.get_requests().iter().map(has_signature)),
        [false, true, false]
    );
}
