//! The agent CLIs as MCP clients, configured with the commands in the manual.

use super::*;

/// Runs the line of sa-delegation(7) that starts with `prefix`.
pub fn run_manual_command(env: &TestEnvironment, prefix: &str) {
    let manual =
        std::fs::read_to_string(get_repository_root().join("man/sa-delegation.7.md")).unwrap();
    env.run_shell(
        manual
            .lines()
            .find(|line| line.starts_with(prefix))
            .expect("a line of the manual starts with the prefix"),
    )
    .assert_success();
}

/// Returns a script that launches a child, replies to its question and waits for its answer.
fn format_delegation_script() -> String {
    let child_task = format_tool_call("ask_parent", json!({"question": "Which port?"}));
    format_tool_call("launch", json!({"task": child_task, "name": "child", "intercom": true}))
        + &format_tool_call("reply", json!({"run": "child", "message": "8080"}))
        + &format_tool_call("wait", json!({}))
}

fn assert_child_completed(parent_output: CommandOutput) {
    parent_output
        .assert_success()
        .assert_stdout_contains("(child) has completed")
        .assert_stdout_contains("8080");
}

test_each_runner!(extension_enables_delegation, [Pi], |env| {
    run_manual_command(env, "sa-mcp --install-pi");
    assert_child_completed(env.run_command("pi", ["-p", &format_delegation_script()]));
});

test_each_runner!(extension_forwards_long_answer_with_unicode_line_separators, [Pi], |env| {
    run_manual_command(env, "sa-mcp --install-pi");
    let answer = "日\u{2028}本\u{2029}".repeat(1000) + "end";
    env.get_model_server().add_rule("Answer at length", &format!("::say {answer}"));
    let script = r#"::tool launch {"task": "Answer at\u0020length"}"#;
    env.run_command("pi", ["-p", script]).assert_success().assert_stdout_contains(&answer);
});

test_each_runner!(extension_installs_from_any_directory_and_overwrites_only_itself, [Pi], |env| {
    let install_directory = env.resolve_path("it's $& here");
    std::fs::create_dir(&install_directory).unwrap();
    let copy_tool = |tool: &str| {
        std::fs::copy(get_tools_directory().join(tool), install_directory.join(tool)).unwrap()
    };
    let install_extension = |options: &str| {
        env.run_shell(format!(
            "{}/sa-mcp --install-pi {options}",
            quote_for_shell(install_directory.to_str().unwrap())
        ))
    };
    copy_tool("sa-mcp");
    install_extension("").assert_exit_code(2).assert_error_line("sa-launch is missing");
    copy_tool("sa-launch");
    copy_tool("sa-sandbox");
    copy_tool("sa-steer");
    let extension_path = env.write_file("~/.pi/agent/extensions/sa.js", "// Mine.");
    install_extension("").assert_exit_code(2).assert_error_line("another extension");
    std::fs::remove_file(&extension_path).unwrap();
    install_extension("")
        .assert_success()
        .assert_stdout_eq(&format!("{}\n", extension_path.display()));
    install_extension("--write").assert_success();
    env.run_command(
        "pi",
        ["-p", &format_tool_call("launch", json!({"task": "::write new.txt hi", "write": true}))],
    )
    .assert_success();
    assert_eq!(env.read_file("new.txt"), "hi");

    std::fs::remove_dir_all(&install_directory).unwrap();
    env.run_command("pi", ["-p", "hi"])
        .assert_success()
        .assert_stderr_contains("does not exist; run sa-mcp --install-pi again");
});

test_each_runner!(stateless_revision_works_with_builtin_client, [Pi], |env| {
    let server = json!({"command": "sa-mcp", "exposure": "direct", "protocol": "2026-07-28"});
    env.write_file("~/.pi/agent/mcp.json", json!({"mcpServers": {"sa": server}}).to_string());
    assert_child_completed(env.run_command("pi", ["-p", &format_delegation_script()]));
});

test_each_runner!(mcp_add_enables_delegation_in_claude, [Claude], |env| {
    run_manual_command(env, "claude mcp add");
    // Claude Code offers a server's tools only after the model loads them with ToolSearch.
    let search_arguments = json!({"query": "select:mcp__sa__launch,mcp__sa__reply,mcp__sa__wait"});
    let script =
        format_tool_call("ToolSearch", search_arguments) + "::then " + &format_delegation_script();
    assert_child_completed(env.run_command("claude", ["-p", &script, "--allowedTools", "mcp__sa"]));
    assert_contains_all(
        &env.get_model_server().get_requests()[0].body.to_string(),
        &["delegate work to other coding agents"],
    );
});

pub fn add_codex_server(env: &TestEnvironment) {
    run_manual_command(env, "codex mcp add");
    // Codex forwards only the variables listed in `env_vars`, as the manual documents.
    let variable_names: Vec<&String> = env.get_variables().keys().collect();
    let settings =
        format!("env_vars = {variable_names:?}\ndefault_tools_approval_mode = 'approve'\n");
    env.write_file("~/.codex/config.toml", env.read_file("~/.codex/config.toml") + &settings);
}

test_each_runner!(mcp_add_enables_delegation_in_codex, [Codex], |env| {
    add_codex_server(env);
    assert_child_completed(
        env.run_command("codex", ["exec", "--skip-git-repo-check", &format_delegation_script()]),
    );
});
