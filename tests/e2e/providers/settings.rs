//! `extra_headers`, `extra_body`, the variables of the official SDKs, and bare model names.

use super::*;

#[test]
fn extra_headers_and_body_are_sent_and_header_is_redacted() {
    const TOKEN: &str = "gateway-token-0123456789";
    let server = HandlerServer::start_with_handler(|request| {
        build_error_response(400, &format!("bad {}", request.headers["x-gateway"]))
    });
    let env = create_server_environment(&server, "openai");
    env.add_config(&format!(
        "providers.test.extra_headers = {{ X-Gateway = '{TOKEN}', User-Agent = 'mine' }}\n\
         providers.test.extra_body = {{ temperature = 0.5, stream_options.extra = true }}"
    ));

    assert_failure(&env, &["task"], "provider", "bad [key]");
    let request = &server.get_requests()[0];
    assert_eq!([&request.headers["x-gateway"], &request.headers["user-agent"]], [TOKEN, "mine"]);
    assert_eq!(request.body["temperature"], 0.5);
    assert_eq!(request.body["stream_options"], json!({"include_usage": true, "extra": true}));
}

#[test]
fn invalid_extra_setting_is_rejected_without_its_value() {
    for (setting, expected) in [
        (r#"extra_headers.a = "secret\r\nb: c""#, "the header a has a control character"),
        (r#"extra_headers."a secret" = "b""#, "the name of a header"),
        ("extra_body.messages = 'secret'", "extra_body cannot set `messages`"),
    ] {
        let env = create_native_environment();
        env.add_config(&format!("providers.groq.{setting}"));
        let output = env.run_command("sa-launch", ["-m", "mock/echo", "task"]);
        output.assert_exit_code(2).assert_error_line(expected).assert_stderr_excludes("secret");
    }
}

#[test]
fn anthropic_token_and_custom_headers_are_sent() {
    let mut env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    env.unset_variable("ANTHROPIC_API_KEY");
    env.set_variable("ANTHROPIC_AUTH_TOKEN", "token");
    env.set_variable("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Workspace-Id: w1\nX-Other: a:b");

    assert_answer(&env, &["::say done"], "done");
    let headers = &env.get_model_server().get_last_request().headers;
    let values = ["authorization", "anthropic-workspace-id", "x-other"].map(|name| &headers[name]);
    assert_eq!(values, ["Bearer token", "w1", "a:b"]);
    assert_eq!(headers.get("x-api-key"), None);
}

#[test]
fn bare_name_resolves_to_configured_model_or_names_missing_key() {
    let env = TestEnvironment::with_native_runner();
    let record = assert_answer(&env, &["-m", "test-large", "::say done"], "done");
    assert_eq!(record["model"], "openai/test-large");

    let url = env.get_model_server().get_url();
    env.add_config(&format!(
        "providers.other = {{ api = 'openai', base_url = '{url}', models.test-large = {{}} }}"
    ));
    for (model, expected) in [
        ("test-large", "pass -m openai/test-large or other/test-large"),
        ("opus", "set ANTHROPIC_API_KEY or OPENROUTER_API_KEY"),
    ] {
        env.run_command("sa-launch", ["-m", model, "task"])
            .assert_exit_code(2)
            .assert_error_line(expected);
    }
}

#[test]
fn credential_in_header_variable_is_hidden_from_shell() {
    const TOKEN: &str = "header-token-0123456789";
    let mut env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    env.set_variable("ANTHROPIC_CUSTOM_HEADERS", format!("Authorization: Bearer {TOKEN}"));

    assert_answer(&env, &["--write", "::sh env ::say done"], "done");
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("PATH=") && !request.contains_text(TOKEN));
}

#[test]
fn private_gateway_with_key_in_header_is_not_free() {
    let server = HandlerServer::start_with_handler(|_| build_chat_answer("done"));
    let env = create_server_environment(&server, "openai");
    assert_answer(&env, &["--max-cost", "1", "task"], "done");

    env.add_config("providers.test.extra_headers.X-LiteLLM-API-Key = 'secret'");
    let output = env.run_command("sa-launch", ["--max-cost", "1", "task"]);
    output.assert_exit_code(2).assert_error_line("no prices for test/model");
}
