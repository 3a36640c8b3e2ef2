//! Several conversations on one server, and one conversation on several servers.

use super::*;

const NO_RUN_LEFT: &str = "no run left";

fn start_thread_client(env: &TestEnvironment, thread_id: &str) -> McpClient {
    let mut client = McpClient::start_server(env, &[]);
    client.metadata = json!({"threadId": thread_id});
    client
}

fn build_background_launch(task: &str) -> Value {
    json!({"task": task, "name": "child", "background": true})
}

fn list_notifications(client: &McpClient, method: &str) -> Vec<String> {
    let messages = client.get_messages().into_iter().filter(|message| message["method"] == method);
    messages.map(|message| message["params"]["text"].as_str().unwrap().into()).collect()
}

fn enable_notifications(client: &mut McpClient) {
    let capabilities = json!({"experimental": {"sa/wake": {}}});
    client.call_method(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}),
    );
}

#[test]
fn each_thread_receives_only_its_own_results_also_after_restart() {
    let env = TestEnvironment::with_native_runner();
    let mut client = start_thread_client(&env, "a");
    let launch_result = client.call_tool("launch", build_background_launch("::say for a"));
    let first_id = launch_result.split_whitespace().nth(2).unwrap();
    client.metadata = json!({"threadId": "b"});
    assert_contains_all(&client.call_tool("wait", json!({})), &[NO_RUN_LEFT]);
    client.call_tool("launch", build_background_launch("::say for b"));
    assert_contains_all(&client.call_tool("wait", json!({"runs": [first_id]})), &["for a"]);
    client.server.kill_group();

    let mut client = McpClient::start_server(&env, &[]);
    assert_contains_all(&client.call_tool("wait", json!({})), &[NO_RUN_LEFT]);
    for thread_id in ["b", "a"] {
        client.metadata = json!({"threadId": thread_id});
        let answer = format!("for {thread_id}");
        let result = client.call_tool("wait", json!({}));
        assert_contains_all(&result, &[&answer, "Usage: 100 tokens in"]);
        assert_eq!(result.matches("has completed").count(), 1, "{result}");
        assert_contains_all(&client.call_tool("wait", json!({})), &[NO_RUN_LEFT]);
        assert_contains_all(&client.call_tool("wait", json!({"runs": ["child"]})), &[&answer]);
    }
}

#[test]
fn resumed_attempt_goes_to_thread_that_resumed_it_or_else_to_previous_one() {
    let env = TestEnvironment::with_native_runner();
    let mut first_client = start_thread_client(&env, "a");
    first_client.call_tool("launch", json!({"task": "::say one", "name": "child"}));
    assert_contains_all(&first_client.call_tool("wait", json!({})), &[NO_RUN_LEFT]);
    env.run_command("sa-steer", ["child", "::say two"]).assert_success();
    assert_contains_all(&first_client.call_tool("wait", json!({})), &["two"]);

    let mut second_client = start_thread_client(&env, "b");
    let run_id = &env.read_record("child")["id"];
    second_client.call_tool("steer", json!({"run": run_id, "message": "::say three"}));
    assert_contains_all(&first_client.call_tool("wait", json!({})), &[NO_RUN_LEFT]);
    assert_contains_all(&second_client.call_tool("wait", json!({})), &["three"]);
}

#[test]
fn result_is_not_lost_when_client_exits_during_wait() {
    let env = TestEnvironment::with_native_runner();
    let mut client = start_thread_client(&env, "a");
    client.call_tool("launch", build_background_launch("::say early"));
    client.call_tool("launch", json!({"task": "::barrier busy ::say late", "background": true}));
    env.wait_for_state("child", "completed");
    let metadata = json!({"threadId": "a", "progressToken": "waiting"});
    client.send_request("tools/call", json!({"name": "wait", "_meta": metadata}));
    client.server.wait_for_stdout("notifications/progress");
    client.server.wait_for_exit().assert_success();

    env.get_model_server().open_barrier("busy");
    let result = start_thread_client(&env, "a").call_tool("wait", json!({}));
    assert_contains_all(&result, &["early", "late"]);
}

#[test]
fn conversation_finds_new_runs_after_gc_deletes_its_earlier_ones() {
    let env = TestEnvironment::with_native_runner();
    let mut client = start_thread_client(&env, "a");
    for answer in ["first", "second", "third"] {
        client.call_tool("launch", build_background_launch(&format!("::say {answer}")));
        assert_contains_all(&client.call_tool("wait", json!({})), &[answer]);
        wait_until("the run is deleted", || {
            env.run_command("sa-gc", ["--older-than", "0"]).assert_success();
            count_runs(&env) == 0
        });
    }
}

#[test]
fn claude_session_id_identifies_conversation_of_claude_code_only() {
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("CLAUDE_CODE_SESSION_ID", "session");
    let start_client = |client_name: &str| {
        let mut client = McpClient::start_server(&env, &[]);
        let params = json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": client_name}});
        client.call_method("initialize", params);
        client
    };
    start_client("claude-code").call_tool("launch", build_background_launch("::say kept"));
    assert_contains_all(&start_client("other").call_tool("wait", json!({})), &[NO_RUN_LEFT]);
    assert_contains_all(&start_client("claude-code").call_tool("wait", json!({})), &["kept"]);
}

#[test]
fn children_that_end_together_send_one_notification_and_update_status_line() {
    let env = TestEnvironment::with_native_runner();
    let mut client = start_thread_client(&env, "a");
    enable_notifications(&mut client);
    let tasks =
        ["one", "two", "three"].map(|answer| format!("::tool ls ::barrier end ::say {answer}"));
    client.call_tool("launch", json!({"tasks": tasks, "background": true}));
    client.call_tool("launch", build_background_launch("::hang"));
    client.server.wait_for_stdout("/sa: 4 running, $0.0006");

    env.get_model_server().open_barrier("end");
    client.server.wait_for_stdout("notifications/sa/news");
    env.run_command("sa-steer", ["--stop", "child"]).assert_success();
    wait_until("the stop is reported", || {
        list_notifications(&client, "notifications/sa/news").len() >= 2
    });

    let reports = list_notifications(&client, "notifications/sa/news");
    assert_contains_all(&reports[0], &["\n\none", "\n\ntwo", "\n\nthree"]);
    assert_contains_all(&reports[1], &["(child) was stopped"]);
    assert_eq!(list_notifications(&client, "notifications/sa/status").pop().unwrap(), "");
}

/// `codex app-server`, whose threads share their MCP servers.
struct CodexServer {
    process: BackgroundCommand,
    last_request_id: u64,
}

impl CodexServer {
    fn start_server(env: &TestEnvironment) -> Self {
        let process =
            env.build_command("codex", ["app-server"]).with_open_stdin().spawn_background();
        let mut server = Self { process, last_request_id: 0 };
        server.call_method("initialize", json!({"clientInfo": {"name": "test", "version": "0"}}));
        server.process.send_line(json!({"method": "initialized"}));
        server
    }

    fn wait_for_message(&self, predicate: impl Fn(&Value) -> bool) -> Value {
        let find_message = || parse_complete_lines(&self.process).into_iter().find(&predicate);
        wait_until("Codex sends the message", || find_message().is_some());
        find_message().unwrap()
    }

    fn call_method(&mut self, method: &str, params: Value) -> Value {
        self.last_request_id += 1;
        let request_id = self.last_request_id;
        self.process.send_line(json!({"id": request_id, "method": method, "params": params}));
        let mut response = self.wait_for_message(|message| message["id"] == request_id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    /// Runs a turn that calls `tool`, and returns the turn's JSON.
    fn call_tool(&mut self, thread_id: &Value, tool: &str, arguments: Value) -> String {
        let input = json!([{"type": "text", "text": format_tool_call(tool, arguments)}]);
        let result = self.call_method("turn/start", json!({"threadId": thread_id, "input": input}));
        let completion = self.wait_for_message(|message| {
            message["method"] == "turn/completed"
                && message["params"]["turn"]["id"] == result["turn"]["id"]
        });
        completion["params"]["turn"].to_string()
    }
}

test_each_runner!(two_threads_on_one_server_each_receive_own_answer, [Codex], |env| {
    assert!(env.add_runner(Runner::NativeOpenai));
    agent_clis::add_codex_server(env);
    let mut codex = CodexServer::start_server(env);
    let mut start_thread = || {
        codex.call_method("thread/start", json!({"approvalPolicy": "never"}))["thread"]["id"].take()
    };
    let first_thread_id = start_thread();
    let second_thread_id = start_thread();

    codex.call_tool(&first_thread_id, "launch", build_background_launch("::say for first"));
    codex.call_tool(&second_thread_id, "launch", build_background_launch("::say for second"));
    let turn = codex.call_tool(&second_thread_id, "wait", json!({}));
    assert!(turn.contains("for second") && !turn.contains("for first"), "{turn}");
    let servers = env.list_processes().into_iter().filter(|process| process.name == "sa-mcp");
    assert_eq!(servers.count(), 1);
    codex.process.wait_for_exit().assert_success();

    let mut codex = CodexServer::start_server(env);
    codex.call_method("thread/resume", json!({"threadId": first_thread_id, "excludeTurns": true}));
    let turn = codex.call_tool(&first_thread_id, "wait", json!({}));
    assert!(turn.contains("for first") && !turn.contains("for second"), "{turn}");
});
