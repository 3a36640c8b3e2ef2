//! Ollama, whose chat completions silently truncate a long prompt. `make ollama-check` runs the real server.

use super::*;

const CONTEXT_TOKENS: usize = 4096;

fn count_tokens(request: &ReceivedRequest) -> usize {
    request.body["messages"].to_string().len() / 4
}

fn serve_chat_completion(request: &ReceivedRequest, fingerprint: &str) -> HandlerResponse {
    let usage = json!({"prompt_tokens": count_tokens(request).min(CONTEXT_TOKENS)});
    let choice = json!({"delta": {"content": "guess"}, "finish_reason": "stop"});
    let chunk = json!({"system_fingerprint": fingerprint, "choices": [choice], "usage": usage});
    HandlerResponse::Events(vec![chunk])
}

fn serve_ollama_request(request: &ReceivedRequest) -> HandlerResponse {
    if request.target != "/api/chat" {
        return serve_chat_completion(request, "fp_ollama");
    }
    let context_tokens =
        request.body["options"]["num_ctx"].as_u64().unwrap_or(CONTEXT_TOKENS as u64);
    if count_tokens(request) as u64 > context_tokens && request.body["truncate"] == false {
        let body = json!({"error": "the input length exceeds the context length"});
        return HandlerResponse::Error { status: 400, body };
    }

    let last_message = get_messages(request).last().unwrap();
    let message = if last_message["tool_name"] == "ls" {
        json!({"content": last_message["content"].as_str().unwrap().trim()})
    } else {
        json!({"thinking": "hm", "tool_calls": [{"function": {"name": "ls", "arguments": {}}}]})
    };
    HandlerResponse::JsonLines(vec![
        json!({"message": message, "done": false}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 50, "eval_count": 5}),
    ])
}

fn create_ollama_environment(server: &HandlerServer) -> TestEnvironment {
    let mut env = create_server_environment(server, "openai");
    env.set_variable("OLLAMA_HOST", format!("127.0.0.1:{}", server.get_port()));
    env.write_file("long", "word ".repeat(8000));
    env
}

#[test]
fn ollama_completes_tool_call_and_fails_on_long_prompt_under_any_name() {
    let server = HandlerServer::start_with_handler(serve_ollama_request);
    let env = create_ollama_environment(&server);
    for model in ["ollama/model", "test/model"] {
        assert_answer(&env, &["-m", model, "List"], "long");
        assert_failure(
            &env,
            &["-m", model, "-i", "long", "List"],
            "length",
            "set a larger `context`",
        );
    }

    env.add_config("providers.ollama.models.large.context = 32768");
    let record = assert_answer(&env, &["-m", "ollama/large", "-i", "long", "List"], "long");
    assert_eq!([&record["usage"]["input"], &record["usage"]["output"]], [100, 10]);
}

#[test]
fn truncation_is_detected_from_usage_when_only_chat_completions_are_served() {
    for (model, fingerprint) in
        [("ollama/model", ""), ("test/model", "fp_ollama"), ("test/model", "")]
    {
        let server =
            HandlerServer::start_with_handler(move |request| match request.target.as_str() {
                "/v1/chat/completions" => serve_chat_completion(request, fingerprint),
                _ => build_error_response(404, "page not found"),
            });
        let env = create_ollama_environment(&server);
        env.write_file("medium", "word ".repeat(2000));
        assert_answer(&env, &["-m", model, "-i", "medium", "task"], "guess");
        assert_failure(
            &env,
            &["-m", model, "-i", "long", "task"],
            "length",
            "truncated the prompt to 4096",
        );
    }
}
