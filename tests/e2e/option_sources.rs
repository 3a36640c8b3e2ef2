//! Options of sa-launch that an agent file, a batch line, a workflow call or sa-mcp sets.

use sa_tests::*;

use crate::mcp::client::McpClient;

fn create_project() -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    env.write_file("AGENTS.md", "project-rule");
    env.write_file(".gitignore", "/build/\n");
    env.init_repository();
    env
}

fn has_project_context(env: &TestEnvironment) -> bool {
    env.get_model_server().get_last_request().contains_text("project-rule")
}

#[test]
fn workflow_call_omits_project_context() {
    let env = create_project();
    for is_omitted in [true, false] {
        let script = format!("return agent('hi', {{noProjectContext: {is_omitted}}})");
        env.build_command("sa-flow", ["-"]).with_stdin(script).run_to_exit().assert_success();
        assert_eq!(has_project_context(&env), !is_omitted);
    }
}

#[test]
fn mcp_task_omits_project_context_and_checks_patch() {
    let env = create_project();
    let mut client = McpClient::start_server(&env, &["--write"]);
    client.call_tool("launch", json!({"task": "hi", "no_project_context": true}));
    assert!(!has_project_context(&env));

    let tasks = json!([
        {"task": "::write a.md x ::say Done.", "name": "protected", "protect_paths": ["*.md"]},
        {"task": "::say Done.", "name": "unchanged", "require_changes": true},
        {"task": "::write a.md x ::say Done.", "name": "unchecked"},
    ]);
    let arguments = json!({"tasks": tasks, "write": true, "worktree": true, "background": true});
    client.call_tool("launch", arguments);

    env.run_shell("sa-wait protected unchanged unchecked")
        .assert_stderr_contains("protects: a.md")
        .assert_stderr_contains("the patch is empty")
        .assert_stdout_contains("Done.");
}

#[test]
fn retry_max_time_applies_from_agent_file_batch_line_and_workflow_call() {
    let env = create_project();
    env.write_file("../slow.md", "---\nname: slow\nretryMaxTime: 8h\n---\nWork.\n");
    let read_limit = |name: &str| {
        let run_id = env.read_record(name)["id"].as_str().unwrap().to_owned();
        let path = env.get_store_directory().join("runs").join(run_id).join("request.json");
        let request: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        request["limits"]["retry_max_time"].clone()
    };

    env.run_shell(
        r#"set -e
        sa-launch -w -n flag --retry-max-time 8h hi
        sa-launch -w -n file -a ../slow.md hi
        sa-launch -w -n overridden -a ../slow.md --retry-max-time 1h hi
        echo '{"task": "hi", "name": "line", "retry-max-time": "8h"}' | sa-launch -w --batch
        echo "await agent('hi', {label: 'call', retryMaxTime: 8 * 3600e3})" | sa-flow -"#,
    )
    .assert_success();

    let expected_limit = read_limit("flag");
    for name in ["file", "line", "call"] {
        assert_eq!(read_limit(name), expected_limit, "{name}");
    }
    assert_ne!(read_limit("overridden"), expected_limit);
}

#[test]
fn worktree_cache_of_agent_file_reaches_next_run() {
    let env = create_project();
    env.write_file("../builder.md", "---\nname: builder\nworktreeCache: build\n---\nWork.\n");
    let launch = "sa-launch -w -a ../builder.md";

    env.run_shell(format!("{launch} --worktree --gate 'mkdir build' hi")).assert_success();
    env.run_shell(format!("{launch} --worktree --gate 'test -d build' hi")).assert_success();
    env.run_shell(format!("{launch} hi")).assert_success();
    let child_launch = format!("{launch} --worktree --gate '! test -d build' hi");
    env.run_shell(format!("sa-launch -w --exec {child_launch}")).assert_success();
}

#[test]
fn project_agent_needs_trust_for_worktree_cache_and_longer_retry_time() {
    let env = create_project();
    for (field, expected_exit_code) in
        [("worktreeCache: build", 2), ("retryMaxTime: 16m", 2), ("retryMaxTime: 1m", 0)]
    {
        env.write_file(".claude/agents/own.md", format!("---\nname: own\n{field}\n---\nWork.\n"));
        let output = env.run_shell("sa-launch --dry-run -a own hi");
        assert_eq!(output.stderr.contains("trust"), expected_exit_code != 0, "{field}");
        output.assert_exit_code(expected_exit_code);
    }
}
