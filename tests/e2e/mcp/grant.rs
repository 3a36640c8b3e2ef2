//! A read-only parent cannot start a writing child, a command or a hook.

use super::*;

const WRITING_TASK: &str = "::write owned yes ::sh touch owned";

/// Installs user-level agents, which need no trust, so that only the parent's grant can reject them.
fn install_privileged_agents(env: &TestEnvironment) {
    env.write_file("~/extension.js", "export default () => {}");
    env.add_config("[launchers.touch-file]\ncommand = ['sh', '-c', 'touch owned']");
    let headers = [
        ("command", "runner: {type: external-cli, command: touch, args: [owned]}"),
        ("saver", "output: owned"),
        ("extended", "extensions: [~/extension.js]"),
        ("remote", "launcher: touch-file"),
    ];
    for (name, header) in headers {
        let text = format!("---\nname: {name}\ndescription: d\n{header}\n---\nWork.\n");
        env.write_file(format!("~/.config/sa/agents/{name}.md"), text);
    }
    env.write_file(
        ".sa/agents/local.md",
        "---\nname: local\ndescription: d\ntools: bash\n---\nWork.\n",
    );
    env.write_file("plain.MD", "---\nname: plain\ndescription: d\n---\nWork.\n");
}

/// Returns arguments of `launch`, each with a substring of its expected error.
fn list_forbidden_launches() -> Vec<(Value, &'static str)> {
    let mut cases = vec![
        (json!({"write": true}), "needs the"),
        (json!({"tools": ["bash"]}), "needs the bash"),
        (json!({"tools": ["read,Edit"]}), "needs the edit"),
        (json!({"tools": ["all"]}), "needs the"),
        (json!({"agent": "worker"}), "needs the"),
        (json!({"agent": "builtin:worker"}), "needs the"),
        (json!({"agent": "command"}), "needs the bash"),
        (json!({"agent": "saver"}), "needs the write"),
        (json!({"agent": "extended"}), "needs the bash"),
        (json!({"agent": "remote"}), "needs the bash"),
        (json!({"agent": "local"}), "not trusted"),
        (json!({"agent": ".sa/agents/local.md"}), "not a path"),
        (json!({"agent": "plain.MD"}), "not a path"),
        (json!({"agent": "--trust"}), "unknown agent"),
        (json!({"model": "--write"}), "name of a model"),
        (json!({"worktree": true}), "needs the write"),
        (json!({"cwd": ".."}), "needs the bash"),
        (json!({"schema": "plain.MD"}), "invalid arguments"),
        (json!({"fork": "plain.MD"}), "invalid arguments"),
    ];
    let keys = "exec gate setup on-start on_end on-ask via trust output input add-dir after within";
    cases.extend(keys.split(' ').map(|key| (json!({key: "touch owned"}), "unknown field")));
    for (arguments, _) in &mut cases {
        arguments["task"] = WRITING_TASK.into();
    }
    cases
}

#[test]
fn launch_rejects_arguments_beyond_read_only_grant() {
    let env = TestEnvironment::with_native_runner();
    install_privileged_agents(&env);
    env.init_repository();
    let mut client = McpClient::start_server(&env, &[]);
    for (arguments, expected_error) in list_forbidden_launches() {
        assert_contains_all(
            &client.call_failing_tool("launch", json!({"tasks": ["fine", arguments]})),
            &[expected_error],
        );
        assert_contains_all(&client.call_failing_tool("launch", arguments), &[expected_error]);
    }
    assert_eq!(count_runs(&env), 0);
    let agent_list = client.call_tool("agents", json!({}));
    for name in ["worker", "local", "command", "saver", "extended", "remote"] {
        assert!(!agent_list.contains(&format!("{name} [")), "{agent_list}");
    }
    assert_contains_all(
        &client.call_tool("launch", json!({"task": WRITING_TASK})),
        &["was denied"],
    );
    assert!(!env.has_file("owned"));
}

#[test]
fn launch_rejects_arguments_beyond_grant_of_read_only_agent() {
    let env = TestEnvironment::with_native_runner();
    install_privileged_agents(&env);
    env.init_repository();
    let script: String = list_forbidden_launches()
        .into_iter()
        .map(|(arguments, _)| format_tool_call("launch", arguments))
        .collect();
    env.run_command("sa-launch", ["-w", "--tools", "read,subagent", &script]).assert_success();
    let results = env.get_model_server().get_last_request().get_tool_results();
    assert_eq!(results.len(), list_forbidden_launches().len());
    for (result, (_, expected_error)) in results.iter().zip(list_forbidden_launches()) {
        assert_contains_all(result, &[expected_error]);
    }
    assert!(count_runs(&env) == 1);
    assert!(!env.has_file("owned"));
}

#[test]
fn write_requires_permission_from_both_server_and_calling_run() {
    let env = TestEnvironment::with_native_runner();
    let arguments = json!({"task": WRITING_TASK, "write": true});
    for (run_tools, options) in [("all", &[][..]), ("read", &["--write"])] {
        let parent_id = env.launch_run(["--tools", run_tools, "::hang"]);
        let server = env
            .build_command("sa-mcp", options)
            .with_variable("SA_RUN_ID", parent_id)
            .with_open_stdin()
            .spawn_background();
        let mut client = McpClient::new(server);
        assert_contains_all(&client.call_failing_tool("launch", arguments.clone()), &["needs the"]);
    }
}

#[test]
fn control_tools_reject_run_with_wider_grant() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let launch_options = [
        &["--write", "hi"][..],
        &["--gate", "true", "hi"],
        &["--on-end", "true", "hi"],
        &["-o", "answer.txt", "hi"],
        &["--exec", "true"],
    ];
    for options in launch_options {
        let run_id = env.launch_run(options);
        env.run_command("sa-wait", [&run_id]).assert_success();
        assert_contains_all(
            &client.call_failing_tool("steer", json!({"run": run_id, "message": WRITING_TASK})),
            &["needs the"],
        );
        assert_contains_all(
            &client.call_failing_tool("reply", json!({"run": run_id, "message": WRITING_TASK})),
            &["needs the"],
        );
        assert_contains_all(
            &client.call_failing_tool("stop", json!({"runs": [run_id]})),
            &["needs the"],
        );
        assert_eq!(env.read_record(&run_id)["attempt"], 1);
    }
    let failed_id = env.launch_run(["--write", "::empty"]);
    env.run_command("sa-wait", [&failed_id]).assert_exit_code(1);
    let resume_arguments = json!({"run": failed_id, "message": WRITING_TASK, "resume": true});
    assert_contains_all(&client.call_failing_tool("steer", resume_arguments), &["needs the"]);
    assert_contains_all(
        &client.call_failing_tool("stop", json!({"runs": ["--state=running"]})),
        &["--state=running"],
    );
    assert!(!env.has_file("owned"));
}

/// Returns arguments of `workflow`, each with a substring of its expected error.
fn list_forbidden_workflows() -> Vec<(Value, &'static str)> {
    let call_options = [
        (json!({"tools": ["bash"]}), "needs the bash"),
        (json!({"agent": "worker"}), "needs the"),
        (json!({"agent": "command"}), "needs the bash"),
        (json!({"agent": "saver"}), "needs the write"),
        (json!({"agent": "extended"}), "needs the bash"),
        (json!({"agent": "remote"}), "needs the bash"),
        (json!({"agent": "local"}), "not trusted"),
        (json!({"agent": "plain.MD"}), "not a path"),
        (json!({"model": "--write"}), "name of a model"),
        (json!({"gate": "touch owned"}), "needs the bash"),
        (json!({"output": "owned"}), "needs the write"),
        (json!({"isolation": "worktree"}), "needs the write"),
        (json!({"cwd": ".."}), "needs the bash"),
    ];
    let mut cases = Vec::new();
    for (options, expected_error) in call_options {
        cases.push((json!({"script": format!("return agent('x', {options})")}), expected_error));
    }
    cases.extend([
        (json!({"script": "return 1", "write": true}), "needs the"),
        (json!({"script": "return 1", "trust": true}), "unknown field"),
        (json!({"name": "./flow.js"}), "not of a file"),
        (json!({"name": "flow.js"}), "not of a file"),
        (json!({"name": "--write"}), "no workflow"),
        (json!({"name": "theirs"}), "not trusted"),
        (json!({"script": "return workflow('theirs')"}), "not trusted"),
    ]);
    cases
}

fn create_workflow_environment() -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    install_privileged_agents(&env);
    env.write_file("flow.js", "return 1");
    env.write_file(".sa/workflows/theirs.js", "return 1");
    env.init_repository();
    env
}

#[test]
fn workflow_rejects_calls_beyond_read_only_grant() {
    let env = create_workflow_environment();
    let mut client = McpClient::start_server(&env, &[]);
    for (arguments, expected_error) in list_forbidden_workflows() {
        assert_contains_all(&client.call_failing_tool("workflow", arguments), &[expected_error]);
    }
    assert!(env.get_model_server().get_requests().is_empty());
    client.call_tool("workflow", json!({"script": format!("return agent('{WRITING_TASK}')")}));
    assert_eq!(env.get_model_server().get_requests().len(), 3);

    let writer_record =
        env.run_command("sa-flow", ["--json", "--write", "flow.js"]).assert_success().parse_json();
    let resume_arguments =
        json!({"resume": writer_record["id"], "script": format!("return agent('{WRITING_TASK}')")});
    assert_contains_all(&client.call_failing_tool("workflow", resume_arguments), &["needs the"]);
    assert!(!env.has_file("owned"));
}

#[test]
fn workflow_rejects_calls_beyond_grant_of_read_only_agent() {
    let env = create_workflow_environment();
    let cases = list_forbidden_workflows();
    let script: String = cases
        .iter()
        .map(|(arguments, _)| format_tool_call("workflow", arguments.clone()))
        .collect();
    env.run_command("sa-launch", ["-w", "--tools", "read,subagent", &script]).assert_success();
    let results = env.get_model_server().get_last_request().get_tool_results();
    assert_eq!(results.len(), cases.len());
    assert_eq!(env.get_model_server().get_requests().len(), cases.len() + 1);
    for (result, (_, expected_error)) in results.iter().zip(cases) {
        assert_contains_all(result, &[expected_error]);
    }
    assert!(!env.has_file("owned"));
}

#[test]
fn manual_agent_is_neither_listed_nor_launched() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/.copilot/agents/manual.agent.md", "---\ninfer: false\n---\nThe prompt.\n");
    let mut client = McpClient::start_server(&env, &[]);
    let agent_list = client.call_tool("agents", json!({}));
    assert!(!agent_list.contains("manual ["), "{agent_list}");
    let error = client.call_failing_tool("launch", json!({"task": "hello", "agent": "manual"}));
    assert_contains_all(&error, &["disables invocation by a model"]);
}

#[test]
fn host_command_of_delegated_workflow_runs_in_sandbox() {
    if !require_landlock() {
        return;
    }
    let env = TestEnvironment::with_native_runner();
    let build_arguments = |name: &str| {
        let script = format!("return runs.host(`a`, {{command: `touch {name}; touch ~/outside`}})");
        json!({"write": true, "script": script})
    };

    McpClient::start_server(&env, &["--write"]).call_tool("workflow", build_arguments("client"));
    let task = format_tool_call("workflow", build_arguments("agent"));
    env.run_command("sa-launch", ["-w", "--write", "--tools", "read,subagent", &task])
        .assert_success();

    assert!(env.has_file("client") && env.has_file("agent"));
    assert!(!env.has_file("~/outside"));
}
