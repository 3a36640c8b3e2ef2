//! A minimal MCP client that writes JSON-RPC lines directly.

use sa_tests::*;

pub struct McpClient {
    pub server: BackgroundCommand,
    last_request_id: u64,
    /// The `_meta` of each request that has none.
    pub metadata: Value,
}

impl McpClient {
    /// Connects to an sa-mcp process that was started with an open stdin.
    pub fn new(server: BackgroundCommand) -> Self {
        Self { server, last_request_id: 0, metadata: json!({}) }
    }

    pub fn start_server(env: &TestEnvironment, options: &[&str]) -> Self {
        Self::new(env.build_command("sa-mcp", options).with_open_stdin().spawn_background())
    }

    /// Returns every complete message received so far.
    pub fn get_messages(&self) -> Vec<Value> {
        parse_complete_lines(&self.server)
    }

    /// Sends a request and returns its id.
    pub fn send_request(&mut self, method: &str, mut params: Value) -> u64 {
        if let Some(members) = params.as_object_mut() {
            members.entry("_meta").or_insert_with(|| self.metadata.clone());
        }
        self.last_request_id += 1;
        let request_id = self.last_request_id;
        self.server.send_line(
            json!({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}),
        );
        request_id
    }

    #[track_caller]
    pub fn wait_for_response(&self, request_id: u64) -> Value {
        let find_response =
            || self.get_messages().into_iter().find(|message| message["id"] == request_id);
        wait_until(&format!("request {request_id} has a response"), || find_response().is_some());
        find_response().unwrap()
    }

    /// Sends a request and waits for its response.
    #[track_caller]
    pub fn call_method(&mut self, method: &str, params: Value) -> Value {
        let request_id = self.send_request(method, params);
        self.wait_for_response(request_id)
    }

    /// Starts a tool call, and returns its request id once a progress notification shows that it is waiting.
    #[track_caller]
    pub fn start_tool_call(&mut self, name: &str, arguments: Value) -> u64 {
        let token = format!("token-{}", self.last_request_id);
        let params =
            json!({"name": name, "arguments": arguments, "_meta": {"progressToken": token}});
        let request_id = self.send_request("tools/call", params);
        self.server.wait_for_stdout(&token);
        request_id
    }

    /// Waits for a tool call that must succeed, and returns its text.
    #[track_caller]
    pub fn wait_for_tool_result(&self, request_id: u64) -> String {
        let response = self.wait_for_response(request_id);
        assert_eq!(response["result"]["isError"], false, "{response}");
        get_result_text(&response)
    }

    /// Calls a tool that must succeed, and returns its text.
    #[track_caller]
    pub fn call_tool(&mut self, name: &str, arguments: Value) -> String {
        let request_id =
            self.send_request("tools/call", json!({"name": name, "arguments": arguments}));
        self.wait_for_tool_result(request_id)
    }

    /// Calls a tool that must fail, and returns its error text.
    #[track_caller]
    pub fn call_failing_tool(&mut self, name: &str, arguments: Value) -> String {
        let response =
            self.call_method("tools/call", json!({"name": name, "arguments": arguments}));
        assert_eq!(response["result"]["isError"], true, "{response}");
        get_result_text(&response)
    }
}

fn get_result_text(response: &Value) -> String {
    response["result"]["content"][0]["text"].as_str().unwrap().into()
}

/// Parses the newline-terminated lines that `process` has written to stdout so far.
pub fn parse_complete_lines(process: &BackgroundCommand) -> Vec<Value> {
    let stdout = process.get_stdout();
    let complete_lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    complete_lines
        .map(|line| serde_json::from_str(line).expect("stdout contains only JSON"))
        .collect()
}
