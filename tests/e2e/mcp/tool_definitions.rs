//! The result of `tools/list`, which is billed in every request to the parent's model.

use super::*;

/// Each is a fifth more than the size in 0.1.0.
const MAX_DEFAULT_DEFINITION_BYTES: usize = 5228 * 6 / 5;
const MAX_FULL_DEFINITION_BYTES: usize = 7011 * 6 / 5;

fn list_tools(client: &mut McpClient) -> Value {
    client.call_method("tools/list", json!({}))["result"]["tools"].take()
}

/// Starts a server that offers every tool and every argument.
fn start_full_server(env: &TestEnvironment) -> McpClient {
    let run_id = env.launch_run(["--intercom", "--write", "::hang"]);
    let server = env
        .build_command("sa-mcp", ["--write"])
        .with_variable("SA_RUN_ID", run_id)
        .with_variable("PI_SESSION_FILE", "session.jsonl")
        .with_open_stdin()
        .spawn_background();
    McpClient::new(server)
}

#[test]
fn tool_definitions_stay_within_size_limits() {
    let env = TestEnvironment::with_native_runner();

    let default_bytes = list_tools(&mut McpClient::start_server(&env, &[])).to_string().len();
    assert!(default_bytes <= MAX_DEFAULT_DEFINITION_BYTES, "{default_bytes}");

    let all_tools = list_tools(&mut start_full_server(&env));
    assert_eq!(all_tools.as_array().unwrap().len(), 12);
    let full_bytes = all_tools.to_string().len();
    assert!(full_bytes <= MAX_FULL_DEFINITION_BYTES, "{full_bytes}");
}

#[test]
fn launch_schema_offers_write_worktree_and_fork_only_when_usable() {
    let env = TestEnvironment::with_native_runner();
    let default_schema = &list_tools(&mut McpClient::start_server(&env, &[]))[0]["inputSchema"];
    let full_schema = &list_tools(&mut start_full_server(&env))[0]["inputSchema"];

    for argument in ["write", "worktree", "require_changes", "fork"] {
        assert_eq!(default_schema["properties"].get(argument), None, "{argument}");
        assert_eq!(full_schema["properties"][argument]["type"], "boolean", "{argument}");
    }
    assert_eq!(default_schema["required"], json!([]));
}
