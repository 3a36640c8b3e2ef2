//! The `launch` tool.

use super::*;

#[test]
fn launch_passes_task_and_instructions_verbatim() {
    let env = TestEnvironment::with_native_runner();
    let task = "--exec touch owned; $(touch owned) {} {previous}\n\"quoted\"";
    let arguments = json!({
        "task": task, "instructions": "--trust Be brief.", "name": "--write", "tools": ["ls"],
        "model": env.get_large_model(), "agent": "", "tasks": [], "schema": {}, "cwd": null,
    });
    assert_contains_all(
        &McpClient::start_server(&env, &[]).call_tool("launch", arguments),
        &["(--write) has completed"],
    );
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.get_user_texts(), [task]);
    assert_eq!(request.get_tool_names(), ["ls"]);
    assert!(request.get_system_prompt().contains("--trust Be brief."));
    assert!(request.model == "test-large");
}

#[test]
fn launch_accepts_dash_as_task_and_zero_timeout_polls_once() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    assert_contains_all(&client.call_tool("launch", json!({"task": "-"})), &["echo: -"]);
    assert_eq!(env.get_model_server().get_last_request().get_user_texts(), ["-"]);
    client.call_tool("launch", json!({"task": "::barrier busy ::say late", "background": true}));
    assert_contains_all(&client.call_tool("wait", json!({"timeout_seconds": 0})), &["is still"]);
    env.get_model_server().open_barrier("busy");
    assert_contains_all(&client.call_tool("wait", json!({})), &["late"]);
}

#[test]
fn launch_runs_tasks_concurrently_and_isolates_failures() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let tasks = json!([
        {"task": "::barrier both ::say first", "agent": "scout"}, "::barrier both ::say second", "::http 401 no",
    ]);
    let request_id = client.start_tool_call("launch", json!({"tasks": tasks}));
    env.get_model_server().wait_for_arrivals("both", 2);
    env.get_model_server().open_barrier("both");
    let text = client.wait_for_tool_result(request_id);
    assert_contains_all(&text, &["failed (auth)"]);
    assert!(text.find("first").unwrap() < text.find("second").unwrap());
}

#[test]
fn launch_starts_nothing_when_one_task_is_invalid() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let tasks = json!([{"task": "fine"}, {"task": "fine", "agent": "scuot"}]);
    assert_contains_all(
        &client.call_failing_tool("launch", json!({"tasks": tasks})),
        &["task 2", "scout"],
    );
    let tasks_with_warnings =
        (0..31).map(|index| json!({"task": "fine", "tools": ["read", format!("unknown{index}")]}));
    let tasks: Value =
        tasks_with_warnings.chain([json!({"task": "fine", "agent": "scuot"})]).collect();
    assert_contains_all(
        &client.call_failing_tool("launch", json!({"tasks": tasks})),
        &["task 32", "scout"],
    );
    assert_contains_all(
        &client.call_failing_tool("launch", json!({"tasks": ["fine", " "]})),
        &["task 2", "empty"],
    );
    assert_contains_all(
        &client.call_failing_tool("launch", json!({"tasks": vec!["x"; 33]})),
        &["32 tasks"],
    );
    assert_contains_all(&client.call_failing_tool("launch", json!({})), &["either task or tasks"]);
    assert_eq!(count_runs(&env), 0);
}

#[test]
fn chain_passes_each_answer_on_and_returns_the_last() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let text = client.call_tool(
        "launch",
        json!({"chain": true, "tasks": ["::say seed", "<{previous}>", "then"]}),
    );
    assert!(text.ends_with("echo: then\n\nThe previous step's answer:\n\necho: <seed>"), "{text}");
    assert_eq!(text.matches("seed").count(), 1);
    assert_eq!(text.matches("Usage").count(), 3);

    let error =
        client.call_failing_tool("launch", json!({"chain": true, "tasks": ["::empty", "next"]}));
    assert_contains_all(&error, &["(step-1) failed (empty)", "(step-2) failed (dependency)"]);
}

#[test]
fn launches_of_one_parent_share_private_pool() {
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("SA_JOBS", "1");
    env.launch_run(["--exec", "sleep", "999"]);
    let mut client = McpClient::start_server(&env, &[]);
    client.call_tool("launch", json!({"task": "::barrier busy", "background": true}));
    env.get_model_server().wait_for_barrier("busy");
    client.call_tool("launch", json!({"task": "::say later", "name": "next", "background": true}));
    assert_contains_all(
        &McpClient::start_server(&env, &[]).call_tool("launch", json!({"task": "::say free"})),
        &["free"],
    );
    assert_eq!(env.read_record("next")["state"], "queued");
    env.get_model_server().open_barrier("busy");
    assert_contains_all(&client.call_tool("wait", json!({})), &["later"]);
}

#[test]
fn launch_with_write_runs_worker_in_worktree_and_validates_schema() {
    let env = TestEnvironment::with_native_runner();
    env.init_repository();
    let mut client = McpClient::start_server(&env, &["--write"]);
    assert_contains_all(&client.call_tool("agents", json!({})), &["scout [", "worker ["]);
    let task = r#"::write new.txt hi ::say {"n": "x"} ::then ::say {"n": 1}"#;
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let text = client.call_tool(
        "launch",
        json!({"task": task, "agent": "worker", "worktree": true, "schema": schema}),
    );
    assert!(text.ends_with(r#"{"n":1}"#), "{text}");
    assert!(!env.has_file("new.txt"), "{text}");
    env.run_shell(text.lines().find_map(|line| line.split_once("you run: ")).unwrap().1)
        .assert_success();
    assert_eq!(env.read_file("new.txt"), "hi");
}
