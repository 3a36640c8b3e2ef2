//! The protocol: versions, error codes, cancellation, progress and end of input.

use super::*;

fn build_initialize_params(version: &str) -> Value {
    json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

#[test]
fn initialize_keeps_known_version_and_otherwise_returns_newest() {
    let env = TestEnvironment::new();
    let known_versions =
        ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"].map(|version| (version, version));
    for (requested_version, expected_version) in
        known_versions.into_iter().chain([("1999-01-01", "2025-11-25")])
    {
        let result = &McpClient::start_server(&env, &[])
            .call_method("initialize", build_initialize_params(requested_version))["result"];
        assert_eq!(result["protocolVersion"], expected_version);
        assert_eq!(result["capabilities"], json!({"tools": {}}));
    }
}

#[test]
fn stateless_revision_works_without_handshake() {
    let env = TestEnvironment::new();
    let mut client = McpClient::start_server(&env, &[]);
    let build_version_params =
        |version| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": version}});
    let build_full_params = |version| {
        let mut params = build_version_params(version);
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        params
    };
    assert_eq!(
        client.call_method("tools/list", build_version_params("2026-07-28"))["error"]["code"],
        -32602
    );
    assert_eq!(client.call_method("server/discover", json!({}))["error"]["code"], -32602);
    let discovery = client.call_method("server/discover", build_full_params("2026-07-28"));
    assert_eq!(discovery["result"]["supportedVersions"][0], "2026-07-28");
    let list_result = &client.call_method("tools/list", build_full_params("2026-07-28"))["result"];
    assert_eq!(list_result["resultType"], "complete");
    assert_eq!(list_result["cacheScope"], "private");
    let version_error = &client.call_method("tools/list", build_full_params("2999-01-01"))["error"];
    assert_eq!(version_error["code"], -32022);
    assert_eq!(version_error["data"]["requested"], "2999-01-01");
}

#[test]
fn invalid_requests_get_error_codes_and_server_continues() {
    let env = TestEnvironment::new();
    let format_request = |fields: &str| format!(r#"{{"jsonrpc":"2.0","id":"a",{fields}}}"#);
    let format_call =
        |params: &str| format_request(&format!(r#""method":"tools/call","params":{params}"#));
    let cases = [
        ("{".into(), json!(null), -32700),
        ("[]".into(), json!(null), -32600),
        ("7".into(), json!(null), -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.into(), json!(null), -32600),
        (format_request(r#""params":{}"#), json!("a"), -32600),
        (format_request(r#""method":7"#), json!("a"), -32600),
        (r#"{"id":"a","method":"ping"}"#.into(), json!("a"), -32600),
        (format_request(r#""method":"resources/list""#), json!("a"), -32601),
        (format_request(r#""method":"initialize""#), json!("a"), -32602),
        (format_call("[]"), json!("a"), -32602),
        (format_call(r#"{"name":"nothing"}"#), json!("a"), -32602),
        (format_call(r#"{"name":"ask_parent"}"#), json!("a"), -32602),
        (format_call(r#"{"name":"wait","arguments":3}"#), json!("a"), -32602),
        (format_call(r#"{"name":"launch","arguments":{"task":"\ud83d"}}"#), json!("a"), -32602),
    ];
    let mut client = McpClient::start_server(&env, &[]);
    for (response_count, (line, id, expected_code)) in (1..).zip(cases) {
        client.server.send_line(format!(
            "\r\n{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/odd\"}}\n{line}\r"
        ));
        wait_until("the line has a response", || client.get_messages().len() == response_count);
        let response = client.get_messages().pop().unwrap();
        assert_eq!(response["error"]["code"], expected_code, "{line}");
        let expected_id = if id.is_null() { None } else { Some(&id) };
        assert_eq!(response.get("id"), expected_id, "{line}");
    }
    assert_eq!(client.call_method("ping", json!({}))["result"], json!({}));
    assert_contains_all(
        &client.call_failing_tool("wait", json!({"runs": 3})),
        &["invalid arguments"],
    );
}

#[test]
fn batch_gets_one_response_array_for_its_requests() {
    let build_ping = |id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let batch = json!([build_ping(1), {"jsonrpc": "2.0", "method": "notifications/initialized"}, build_ping(2)]);
    let responses = TestEnvironment::new()
        .build_command("sa-mcp", [""; 0])
        .with_stdin(batch.to_string())
        .run_to_exit()
        .assert_success()
        .parse_json();
    let build_response = |id| json!({"jsonrpc": "2.0", "id": id, "result": {}});
    assert_eq!(responses, json!([build_response(1), build_response(2)]));
}

#[test]
fn cancelled_call_gets_no_response_and_child_keeps_running() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let request_id = client
        .start_tool_call("launch", json!({"task": "::barrier busy ::say late", "name": "child"}));
    let cancellation = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}});
    client.server.send_line(cancellation);
    env.get_model_server().wait_for_barrier("busy");
    assert_contains_all(&client.call_tool("status", json!({})), &["child", "running"]);
    env.get_model_server().open_barrier("busy");
    assert_contains_all(&client.call_tool("wait", json!({})), &["late", "Usage: 100 tokens in"]);
    let messages = client.server.wait_for_exit().assert_success().parse_json_lines();
    assert!(messages.iter().all(|message| message["id"] != request_id), "{messages:?}");
}

#[test]
fn server_ignores_unexpected_responses_cancellations_and_null_tokens() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-wait", "200ms"]);
    client.server.send_line(json!({"jsonrpc": "2.0", "id": 9, "result": {}}));
    for params in [json!({"requestId": 9}), json!({}), json!([])] {
        let method = "notifications/cancelled";
        client.server.send_line(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }
    let call = json!({"name": "launch", "arguments": {"task": "::hang"}, "_meta": {"progressToken": null}});
    let response = client.call_method("tools/call", call);
    assert_eq!(client.server.wait_for_exit().assert_success().parse_json_lines(), [response]);
}

#[test]
fn end_of_input_ends_wait_and_server_but_not_child() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-wait", "0"]);
    client.start_tool_call("launch", json!({"task": "::barrier busy ::say late", "name": "child"}));
    client.server.wait_for_exit().assert_success().assert_stdout_contains("work continues");
    env.get_model_server().open_barrier("busy");
    env.run_command("sa-wait", ["child"]).assert_success().assert_stdout_eq("late\n");
}

#[test]
fn wait_returns_after_max_wait_while_child_is_running() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-wait", "200ms"]);
    let text =
        client.call_tool("launch", json!({"task": "::barrier busy ::say late", "name": "child"}));
    assert_contains_all(&text, &["(child) is still", "wait for it again"]);
    assert_contains_all(
        &client.call_tool("wait", json!({"timeout_seconds": 9999})),
        &["(child) is still"],
    );
    env.get_model_server().open_barrier("busy");
    env.run_command("sa-wait", ["child"]).assert_success();
    assert_contains_all(&client.call_tool("wait", json!({})), &["late"]);
}

#[test]
fn server_works_with_official_sdk_client() {
    let env = TestEnvironment::with_native_runner();
    if !env.add_program("node") {
        return;
    }
    std::os::unix::fs::symlink(
        get_agents_directory().join("node_modules"),
        env.resolve_path("node_modules"),
    )
    .unwrap();
    env.write_file("drive.mjs", include_str!("sdk-client.mjs"));
    let mut client = env.spawn_command("node", ["drive.mjs"]);
    client.wait_for_stdout("outlasted its timeout");
    assert!(client.is_running(), "{}", client.get_stderr());
    env.get_model_server().open_barrier("busy");
    client.wait_for_exit().assert_success().assert_stdout_contains("all held");
}
