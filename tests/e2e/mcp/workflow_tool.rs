//! The `workflow` tool.

use super::*;

/// Returns the run id in the first line of a tool result.
fn parse_run_id(text: &str) -> &str {
    text.split_whitespace().nth(1).unwrap()
}

#[test]
fn workflow_runs_inline_script_or_named_workflow() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(
        "~/.config/sa/workflows/greet.js",
        "// Greets.\nreturn await agent('::say hello ' + (args.who ?? args))",
    );
    env.write_file("greet", "A file of the same name is not in the way.");
    let mut client = McpClient::start_server(&env, &[]);
    assert_contains_all(&client.call_tool("workflow", json!({})), &["agent(", "greet"]);
    for args in [json!({"who": "you"}), json!(r#"{"who": "you"}"#), json!("you")] {
        let result = client.call_tool("workflow", json!({"name": "greet", "args": args}));
        assert_contains_all(&result, &["hello you", "Usage: 100 tokens in"]);
    }
    let script = "return (await parallel([1, 2].map(n => () => agent('::say n' + n)))).join('+')";
    client.call_tool("workflow", json!({"script": script, "background": true}));
    assert_contains_all(&client.call_tool("wait", json!({})), &["n1+n2", "Usage: 200 tokens in"]);
    assert_contains_all(
        &client.call_failing_tool("workflow", json!({"script": "return ("})),
        &["SyntaxError"],
    );
    let oversized_arguments = json!({"name": "greet", "args": "x".repeat(200_000)});
    assert_contains_all(
        &client.call_failing_tool("workflow", oversized_arguments),
        &["--args is too long"],
    );
}

#[test]
fn resume_with_fixed_script_replays_calls_and_keeps_grant() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let format_script =
        |return_value| format!("const first = await agent('::say one')\nreturn {return_value}");
    let error = client.call_failing_tool("workflow", json!({"script": format_script("frist")}));
    assert_contains_all(&error, &["stdin:2", "frist", "Usage: 100 tokens in"]);
    let mut resume_arguments =
        json!({"resume": parse_run_id(&error), "script": format_script("agent('x', {cwd: '..'})")});
    assert_contains_all(
        &client.call_failing_tool("workflow", resume_arguments.clone()),
        &["needs the bash"],
    );
    resume_arguments["script"] = format_script("first + await agent('::say two')").into();
    assert_contains_all(
        &client.call_tool("workflow", resume_arguments),
        &["onetwo", "Usage: 100 tokens in"],
    );
    assert_contains_all(
        &client.call_tool("workflow", json!({"resume": parse_run_id(&error)})),
        &["onetwo"],
    );
    assert_eq!(env.get_model_server().get_requests().len(), 2);
}

#[test]
fn workflow_agents_write_only_when_server_and_call_allow_it() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--write"]);
    let mut arguments = json!({"script": "return agent('::write new.txt hi')"});
    client.call_tool("workflow", arguments.clone());
    assert!(!env.has_file("new.txt"));
    arguments["write"] = true.into();
    client.call_tool("workflow", arguments);
    assert_eq!(env.read_file("new.txt"), "hi");
}

#[test]
fn stopping_workflow_stops_its_agents() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-wait", "200ms"]);
    let script = "return agent('::barrier busy', {label: 'inner'})";
    let result = client.call_tool("workflow", json!({"script": script}));
    env.get_model_server().wait_for_barrier("busy");
    assert_contains_all(
        &client.call_tool("stop", json!({"runs": [parse_run_id(&result)]})),
        &["was stopped"],
    );
    assert_eq!(env.read_record("inner")["state"], "stopped");
}

#[test]
fn background_workflow_notifies_parent_once_and_its_agents_do_not() {
    let env = TestEnvironment::with_native_runner();
    let script = "return (await parallel(args.map(task => () => agent(task)))).join('+')";
    let args = r#"["::barrier child ::say a", "::say b"]"#;
    let workflow_call =
        format_tool_call("workflow", json!({"script": script, "args": args, "background": true}));
    let parent_id =
        env.launch_run(["--tools", "read,subagent", &(workflow_call + "::barrier end")]);
    env.get_model_server().wait_for_barrier("end");
    env.get_model_server().open_barrier("child");
    parents::wait_for_child_notifications(&env);
    let reports = parents::list_parent_reports(&env, &parent_id);
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_contains_all(&reports[0], &["a+b", "Usage: 200 tokens in"]);
}
