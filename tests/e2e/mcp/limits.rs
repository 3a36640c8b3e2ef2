//! The limits of a call, and `sa-mcp --max-cost`.

use super::*;

/// One reply that costs $0.10 on the small model.
const TEN_CENTS: &str = "::usage 100000 0";

fn with_members(mut arguments: Value, members: &Value) -> Value {
    arguments.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    arguments
}

#[test]
fn invalid_or_raised_limit_is_rejected_with_its_name_and_starts_nothing() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-cost", "2"]);
    let mut cases = vec![("max_cost", json!(2.5)), ("jobs", json!(9)), ("max_tokens", json!(1.5))];
    for name in ["timeout_seconds", "max_cost", "max_tokens", "jobs"] {
        cases.extend([json!(-1), json!(0), json!("much"), json!([1])].map(|value| (name, value)));
    }

    for (name, value) in cases {
        let limit = json!({name: value});
        for (tool, arguments) in
            [("launch", json!({"task": "hi"})), ("workflow", json!({"script": "return 1"}))]
        {
            let error = client.call_failing_tool(tool, with_members(arguments, &limit));
            assert_contains_all(&error, &[name]);
        }
    }
    for (name, value) in [("timeout_seconds", 1801), ("max_cost", 3)] {
        let tasks = json!(["fine", {"task": "hi", name: value}]);
        let error = client.call_failing_tool("launch", json!({"tasks": tasks}));
        assert_contains_all(&error, &["task 2", name, "can only lower"]);
    }
    for count in [0, 201] {
        let arguments = json!({"script": "return 1", "max_agents": count});
        assert_contains_all(&client.call_failing_tool("workflow", arguments), &["max_agents"]);
    }
    assert_eq!(count_runs(&env), 0);

    let highest_limits =
        json!({"task": "hi", "max_cost": "2", "jobs": 8.0, "timeout_seconds": 1800});
    assert_contains_all(&client.call_tool("launch", highest_limits), &["echo: hi"]);
}

#[test]
fn call_cannot_raise_limit_of_config_or_agent_file() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("max_cost = 1.0\njobs = 2");
    let agent_file = "---\nname: slow\ndescription: d\ntimeoutMs: 7200000\n---\nWork.\n";
    env.write_file("~/.config/sa/agents/slow.md", agent_file);
    let mut client = McpClient::start_server(&env, &[]);

    for (tool, arguments, expected_error) in [
        ("launch", json!({"task": "hi", "max_cost": 2}), "max_cost 2 exceeds the limit of 1;"),
        (
            "workflow",
            json!({"name": "review", "max_cost": 2}),
            "max_cost 2 exceeds the limit of 1;",
        ),
        ("workflow", json!({"name": "review", "jobs": 3}), "jobs 3 exceeds the limit of 2;"),
        (
            "launch",
            json!({"task": "hi", "agent": "slow", "timeout_seconds": 7201}),
            "limit of 7200;",
        ),
    ] {
        assert_contains_all(&client.call_failing_tool(tool, arguments), &[expected_error]);
    }
    assert_eq!(count_runs(&env), 0);
    client.call_tool("launch", json!({"task": "hi", "agent": "slow", "timeout_seconds": 3600}));
}

#[test]
fn each_limit_of_launch_and_workflow_fails_run_that_exceeds_it() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let script = format!("await agent('{TEN_CENTS} ::say a'); return agent('b')");
    for limit in [json!({"max_cost": 0.05}), json!({"max_tokens": 500})] {
        for (tool, arguments) in [
            ("launch", json!({"task": format!("{TEN_CENTS} ::say a")})),
            ("workflow", json!({"script": script})),
        ] {
            let error = client.call_failing_tool(tool, with_members(arguments, &limit));
            assert_contains_all(&error, &["failed (budget)"]);
        }
    }

    for (tool, arguments) in [
        ("launch", json!({"task": "::hang", "timeout_seconds": 1})),
        ("workflow", json!({"script": "return agent('::hang')", "timeout_seconds": 1})),
    ] {
        assert_contains_all(&client.call_failing_tool(tool, arguments), &["failed (timeout)"]);
    }
    let error = client.call_failing_tool("workflow", json!({"script": script, "max_agents": 1}));
    assert_contains_all(&error, &["limit of 1 calls"]);
}

#[test]
fn jobs_limits_concurrency_of_its_own_call_only() {
    let mut env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let tasks = json!(["::barrier first", {"task": "hi", "name": "second"}]);
    client.call_tool("launch", json!({"tasks": tasks, "jobs": 1, "background": true}));
    let script =
        "return parallel(['::barrier first', 'hi'].map(task => () => agent(task, {label: task})))";
    client.call_tool("workflow", json!({"script": script, "jobs": 1, "background": true}));
    env.get_model_server().wait_for_arrivals("first", 2);

    assert_contains_all(&client.call_tool("launch", json!({"task": "::say free"})), &["free"]);
    for name in ["second", "hi"] {
        assert_eq!(env.read_record(name)["state"], "queued");
    }

    env.set_variable("SA_POOL", "shared");
    let error = McpClient::start_server(&env, &[])
        .call_failing_tool("launch", json!({"task": "hi", "jobs": 1}));
    assert_contains_all(&error, &["jobs", "'shared'"]);
}

#[test]
fn server_cost_limit_covers_launches_workflows_and_resumes_together() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-cost", "0.35"]);
    let task = format!("{TEN_CENTS} ::say paid");
    client.call_tool("launch", json!({"task": task, "name": "child"}));
    client.call_tool("steer", json!({"run": "child", "message": task}));
    client.call_tool("wait", json!({}));
    let slow_task =
        json!({"task": "::barrier slow ::tool ls ::repeat", "name": "slow", "background": true});
    client.call_tool("launch", slow_task);
    env.get_model_server().wait_for_barrier("slow");

    // The script ignores its failed agents, so only the supervisor can fail it.
    let script = format!("for (let n = 0; n < 9; n++) await agent(n + ' {task}'); return 'done'");
    let error = client.call_failing_tool("workflow", json!({"script": script}));
    assert_contains_all(&error, &["failed (budget)", "sa-mcp --max-cost", "$0.40"]);
    env.get_model_server().open_barrier("slow");
    let error = client.call_failing_tool("wait", json!({"runs": ["slow"]}));
    assert_contains_all(&error, &["failed (budget)"]);

    for (tool, arguments) in [
        ("launch", json!({"task": "hi"})),
        ("workflow", json!({"script": "return 1"})),
        ("steer", json!({"run": "child", "message": "hi"})),
    ] {
        assert_contains_all(
            &client.call_failing_tool(tool, arguments),
            &["sa-mcp --max-cost 0.35"],
        );
    }
    assert_eq!(env.get_model_server().get_requests().len(), 5);

    env.run_command("sa-launch", ["-w", "--resume", "child", "::say by the user"]).assert_success();
}

#[test]
fn server_cost_limit_rejects_model_without_prices() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &["--max-cost", "1"]);
    let error =
        client.call_failing_tool("launch", json!({"task": "hi", "model": "openai/unpriced"}));
    assert_contains_all(&error, &["no prices"]);
    let script = "return agent('hi', {model: 'openai/unpriced'})";
    assert_contains_all(
        &client.call_failing_tool("workflow", json!({"script": script})),
        &["no prices"],
    );
}
