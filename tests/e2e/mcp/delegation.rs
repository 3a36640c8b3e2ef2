//! Agent labels, script files, the causes of rejections, and calls on chains and on busy worktrees.

use std::fs::File;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn undefined_agent_is_label_only_with_instructions() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let arguments = json!({"agent": "security-auditor", "instructions": "Audit.", "task": "hi"});
    assert_contains_all(
        &client.call_tool("launch", arguments),
        &["(security-auditor) has completed"],
    );
    assert!(env.get_model_server().get_last_request().get_system_prompt().contains("Audit."));

    let arguments =
        json!({"agent": "scuot", "instructions": "i", "chain": true, "tasks": ["::say a", "b"]});
    assert_contains_all(
        &client.call_tool("launch", arguments),
        &["echo: b", "did you mean scout?"],
    );
    client.call_tool(
        "launch",
        json!({"agent": "scout", "instructions": "i", "task": "hi", "name": "real"}),
    );
    assert_eq!(env.read_record("real")["agent"], "scout");

    env.write_file(
        ".sa/agents/local.md",
        "---\nname: local\ndescription: d\ntools: bash\n---\nWork.\n",
    );
    for (agent, instructions, expected_error) in [
        ("security-auditor", "", "unknown agent"),
        ("builtin:auditor", "i", "unknown agent"),
        ("auditor.md", "i", "not a path"),
        ("local", "i", "not trusted"),
    ] {
        let arguments = json!({"agent": agent, "instructions": instructions, "task": "hi"});
        assert_contains_all(&client.call_failing_tool("launch", arguments), &[expected_error]);
    }
}

#[test]
fn script_path_runs_file_inside_server_directory_only() {
    let env = TestEnvironment::new();
    let inside_path = env.write_file("-flows/main", "return workflow('./nested.js')");
    env.write_file("-flows/nested.js", "return 'nested result'");
    let outside_path = env.write_file("../work-outside/flow.js", "return 1");
    symlink(&outside_path, env.resolve_path("link.js")).unwrap();
    let mut client = McpClient::start_server(&env, &["--write"]);

    for path in [
        json!("../work-outside/flow.js"),
        json!(outside_path),
        json!("link.js"),
        json!("-flows"),
        json!("missing.js"),
    ] {
        let error = client.call_failing_tool("workflow", json!({"script_path": path}));
        assert_contains_all(&error, &["script_path"]);
    }
    let error =
        client.call_failing_tool("workflow", json!({"script_path": inside_path, "name": "review"}));
    assert_contains_all(&error, &["only one of"]);
    assert_eq!(count_runs(&env), 0);

    for path in [json!("-flows/main"), json!(inside_path)] {
        assert_contains_all(
            &client.call_tool("workflow", json!({"script_path": path})),
            &["nested result"],
        );
    }
}

#[test]
fn rejection_names_write_flag_only_when_server_lacks_it() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    for (tool, arguments) in [
        ("launch", json!({"task": "hi", "agent": "worker"})),
        ("launch", json!({"task": "hi", "cwd": ".."})),
        ("workflow", json!({"script": "return 1", "write": true})),
    ] {
        assert_contains_all(
            &client.call_failing_tool(tool, arguments),
            &["sa-mcp was started without --write"],
        );
    }
    let script = "return runs.host('list', {command: 'touch owned'})";
    let error = client.call_failing_tool("workflow", json!({"script": script}));
    assert_contains_all(&error, &["runs.host() needs the bash tool", "sa-mcp --write"]);
    assert!(!env.has_file("owned"));

    let server = env
        .build_command("sa-mcp", [""; 0])
        .with_variable("SA_RUN_ID", env.launch_run(["::hang"]))
        .with_open_stdin()
        .spawn_background();
    let error =
        McpClient::new(server).call_failing_tool("launch", json!({"task": "hi", "write": true}));
    assert_contains_all(&error, &["the calling agent was not given"]);
}

#[test]
fn reinstall_keeps_options_unless_new_ones_are_given() {
    let env = TestEnvironment::new();
    for (options, expected_options) in [
        ("--write", r#","--write""#),
        ("", r#","--write""#),
        ("--max-cost 2.5", r#","--max-cost=2.5""#),
        ("--write", r#","--write","--max-cost=2.5""#),
        ("", r#","--write","--max-cost=2.5""#),
        ("--max-cost 0", ""),
    ] {
        let path = env
            .run_shell(format!("sa-mcp --install-pi {options}"))
            .assert_success()
            .get_single_line();
        assert_contains_all(
            &env.read_file(path),
            &[&format!(r#""--max-wait=0"{expected_options}];"#)],
        );
    }
}

#[test]
fn wait_for_intermediate_chain_steps_returns_their_answers() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    client
        .call_tool("launch", json!({"chain": true, "tasks": ["::say one", "::say two\n", "last"]}));
    let result = client.call_tool("wait", json!({"runs": ["step-1", "step-2"]}));
    assert_contains_all(&result, &["\n\none", "\n\ntwo"]);
}

#[test]
fn later_page_of_corrupt_answer_is_not_returned() {
    let env = TestEnvironment::new();
    let run_id = crate::support::launch_and_wait(&env, &["--exec", "echo", "abcdef"]);
    let mut client = McpClient::start_server(&env, &[]);
    let page_arguments = json!({"runs": [run_id], "offset": 3});
    assert_contains_all(&client.call_tool("wait", page_arguments.clone()), &["def"]);

    crate::support::overwrite_run_file(&env, &run_id, "output.1", "abcXXX\n");
    for arguments in [json!({"runs": [run_id]}), page_arguments] {
        assert_contains_all(&client.call_tool("wait", arguments), &["cannot be read"]);
    }
}

#[test]
fn steer_and_wait_do_not_block_silently_while_worktree_is_captured() {
    let env = TestEnvironment::with_native_runner();
    env.init_repository();
    let mut client = McpClient::start_server(&env, &["--write", "--max-wait", "0"]);
    client.metadata = json!({"threadId": "a"});
    let task = "::barrier busy ::say first";
    client.call_tool(
        "launch",
        json!({"task": task, "name": "child", "worktree": true, "background": true}),
    );
    env.get_model_server().wait_for_barrier("busy");

    // The supervisor holds this lock during a capture.
    let run_id = env.read_record("child")["id"].as_str().unwrap().to_owned();
    let inbox_path = env.get_store_directory().join("runs").join(&run_id).join("inbox.jsonl");
    let inbox = File::options().create(true).append(true).open(inbox_path).unwrap();
    inbox.lock().unwrap();

    let steer_arguments = json!({"run": run_id, "message": "::say second"});
    let mut limited_client = McpClient::start_server(&env, &["--write", "--max-wait", "100ms"]);
    let error = limited_client.call_failing_tool("steer", steer_arguments.clone());
    assert_contains_all(&error, &["capturing its worktree", "not sent"]);
    assert_contains_all(
        &client.call_tool("wait", json!({"timeout_seconds": 0})),
        &["is still running"],
    );

    let request_id = client.start_tool_call("steer", steer_arguments);
    client.server.wait_for_stdout("which is capturing its worktree");
    inbox.unlock().unwrap();
    assert_contains_all(&client.wait_for_tool_result(request_id), &["queued"]);
}

test_each_runner!(child_inherits_parent_model_unless_call_or_agent_file_names_one, [Pi], |env| {
    assert!(env.add_runner(Runner::NativeOpenai));
    let agent_file = "---\nname: small\ndescription: d\nmodel: openai/test-small\n---\nWork.\n";
    env.write_file("~/.config/sa/agents/small.md", agent_file);
    let mut client = McpClient::start_server(env, &[]);
    client.metadata = json!({"sa/model": "test/test-large"});

    let tasks = json!([
        {"task": "hi", "name": "by-call", "model": "openai/test-small"},
        {"task": "hi", "name": "by-file", "agent": "small"},
        {"task": "hi", "name": "by-runner", "runner": "native"},
    ]);
    client.call_tool("launch", json!({"tasks": tasks}));
    for name in ["by-call", "by-file", "by-runner"] {
        assert_eq!(env.read_record(name)["model"], "openai/test-small", "{name}");
    }
    client.call_tool("workflow", json!({"script": "return agent('hi', {label: 'inner'})"}));
    assert_eq!(env.read_record("inner")["model"], "test/test-large");

    client.metadata = json!({"sa/model": "extension/private"});
    let error = client.call_failing_tool("launch", json!({"task": "hi"}));
    assert_contains_all(&error, &["the parent's model", "pi_extensions"]);
});

test_each_runner!(researcher_error_names_extension_with_web_tools, [Pi], |env| {
    env.run_command("sa-launch", ["-a", "researcher", "hi"])
        .assert_exit_code(2)
        .assert_error_line("pi-web-access");
});
