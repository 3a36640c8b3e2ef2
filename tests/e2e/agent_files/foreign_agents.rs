//! The agent files of GitHub Copilot, Codex, Gemini CLI and OpenCode.

use super::*;

fn format_codex_file(settings: &str) -> String {
    format!("developer_instructions = \"\"\"\nThe prompt.\n\"\"\"\n{settings}\n")
}

/// Writes an agent file with `settings`, in the format that the extension of `path` implies.
fn write_agent(env: &TestEnvironment, path: &str, settings: &str) {
    let format_file = if path.ends_with(".toml") { format_codex_file } else { format_agent_file };
    env.write_file(path, format_file(settings));
}

/// Launches `agent`, and returns the tools in its model request, separated by spaces.
#[track_caller]
fn list_offered_tools(env: &TestEnvironment, agent: &str, flags: &str) -> String {
    env.run_shell(format!("sa-launch -w -a {agent} {flags} hello")).assert_success();
    let request = env.get_model_server().get_last_request();
    assert!(request.get_system_prompt().contains("The prompt."));
    request.get_tool_names().join(" ")
}

#[test]
fn agents_are_found_in_directories_of_each_program() {
    let env = TestEnvironment::with_native_runner();
    for (path, name) in [
        (".github/agents/a.agent.md", "a"),
        (".gemini/agents/b.md", "b"),
        (".opencode/agent/c.md", "c"),
        (".opencode/agents/d.md", "d"),
        (".codex/agents/e.toml", "e"),
        ("~/.copilot/agents/f.agent.md", "f"),
        ("~/.gemini/agents/g.md", "g"),
        ("~/.config/opencode/agents/h.md", "h"),
        ("~/.codex/agents/i.toml", "i"),
    ] {
        let separator = if path.ends_with(".toml") { " =" } else { ":" };
        write_agent(&env, path, &format!("description{separator} 'Reviews.'"));
        assert_eq!(list_offered_tools(&env, name, ""), "find grep ls read", "{path}");
    }
    run_sa_agents(&env, "check").assert_success().assert_stderr_contains("9 checked");

    env.write_file("Cargo.toml", "[workspace]\n");
    run_sa_agents(&env, "check .codex/agents").assert_success().assert_stderr_contains("1 checked");
}

#[test]
fn variables_relocate_user_directories() {
    let mut env = TestEnvironment::new();
    env.set_variable("CODEX_HOME", env.resolve_path("~/one"));
    env.set_variable("CLAUDE_CONFIG_DIR", env.resolve_path("~/two"));
    write_agent(&env, "~/one/agents/file.toml", "name = 'first'");
    write_agent(&env, "~/two/agents/second.md", "name: second");
    for name in ["first", "file", "second"] {
        assert_eq!(show_agent(&env, name)["origin"], "user");
    }
}

#[test]
fn tool_names_are_translated() {
    let env = TestEnvironment::with_native_runner();
    for (path, settings, expected_tools) in [
        ("a.agent.md", "tools: ['read/readFile', 'edit/editFiles', 'todo']", "edit read write"),
        ("a.agent.md", "tools: ['search', 'execute/runInTerminal']", "bash find grep ls read"),
        // These are narrower than bash and write, or belong to an MCP server.
        ("a.agent.md", "tools: [read, execute/runTests, edit/createFile, db/execute]", "ls read"),
        ("a.agent.md", "tools: ['*']", "bash edit find grep ls read write"),
        ("a.agent.md", "tools: []", ""),
        ("gemini.md", "tools:\n  - read_file\n  - glob\n  - replace", "edit find read"),
        ("opencode.md", "mode: subagent\npermission: {bash: allow}", "bash find grep ls read"),
        (
            "opencode.md",
            "mode: all\npermission: {'*': deny, glob: allow, read: allow}",
            "find read",
        ),
        ("codex.toml", "sandbox_mode = 'danger-full-access'", "bash edit find grep ls read write"),
    ] {
        write_agent(&env, path, settings);
        assert_eq!(list_offered_tools(&env, path, ""), expected_tools, "{settings}");
    }

    write_agent(&env, "a.agent.md", "tools: ['read', 'github/*']");
    run_sa_agents(&env, "check a.agent.md")
        .assert_stdout_contains("no equivalent of the tools github/*");
    write_agent(&env, "a.agent.md", "tools: ['github/*']");
    env.run_shell("sa-launch -w -a a.agent.md hello").assert_exit_code(2);
}

#[test]
fn restriction_applies_despite_write_flag() {
    let env = TestEnvironment::with_native_runner();
    for (path, settings, expected_tools) in [
        ("it.toml", "sandbox_mode = 'read-only'", "find grep ls read"),
        ("it.toml", "approval_policy = 'untrusted'", "find grep ls read"),
        ("it.toml", "[features]\nshell_tool = false", "edit find grep ls read write"),
        ("it.md", "mode: all\npermission: {write: allow, edit: deny}", "bash find grep ls read"),
        ("it.md", "mode: subagent\ntools: {write: false}", "bash find grep ls read"),
        (
            "it.md",
            "mode: subagent\npermission:\n  edit: deny\n  bash:\n    '*': allow\n    'git push': ask",
            "find grep ls read",
        ),
    ] {
        write_agent(&env, path, settings);
        assert_eq!(list_offered_tools(&env, path, "--write"), expected_tools, "{settings}");
    }
}

#[test]
fn unenforceable_or_invalid_file_is_rejected() {
    let env = TestEnvironment::with_native_runner();
    for (path, settings, expected_error) in [
        ("it.toml", "default_permissions = 'strict'", "line 4: default_permissions"),
        ("it.toml", "[shell_environment_policy]\ninherit = 'none'", "sa cannot enforce"),
        ("it.toml", "[sandbox_workspace_write]\nexclude_slash_tmp = true", "sa cannot enforce"),
        ("it.toml", "sandbox_mode = 'readonly'", "read-only, workspace-write"),
        ("it.toml", "sandbox_mode = read-only", "line 4: invalid TOML"),
        ("it.md", "kind: remote", "remote agent"),
        ("it.md", "mode: subagent\ndisable: true", "disabled"),
    ] {
        write_agent(&env, path, settings);
        env.run_command("sa-launch", ["-w", "-a", path, "hello"])
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    assert!(env.get_model_server().get_requests().is_empty());

    // An invalid file still overrides the agent of its name.
    env.write_file("~/.codex/agents/file.toml", "name = 'scout'\nsandbox_mode = read-only\n");
    env.run_shell("sa-launch -w -a scout hello")
        .assert_exit_code(2)
        .assert_error_line("invalid TOML");
}

test_each_runner!(workspace_write_requires_sandbox, [NativeOpenai, Codex], |env| {
    write_agent(env, "it.toml", "sandbox_mode = 'workspace-write'");
    if require_landlock() {
        env.run_shell("sa-launch -w -a it.toml '::sh touch sandboxed'").assert_success();
        assert!(env.has_file("sandboxed"));
    }

    let output = env.run_shell("sa-launch -w --no-sandbox -a it.toml '::sh touch made'");
    if env.get_runner() == Runner::Codex {
        assert!(env.has_file("made"), "{output}");
    } else {
        output.assert_exit_code(2).assert_error_line("may write only in a sandbox");
    }
});

#[test]
fn project_file_needs_trust_to_write_or_override() {
    for (path, settings, name, expected_reason) in [
        (".github/agents/it.agent.md", "tools: [execute]", "it", "uses bash"),
        (".github/agents/scout.agent.md", "name: Explorer", "scout", "replaces builtin:"),
        (".gemini/agents/it.md", "tools: [write_file]", "it", "uses write"),
        (".opencode/agents/it.md", "permission: {webfetch: allow}", "it", "uses web_fetch"),
        (".codex/agents/it.toml", "sandbox_mode = 'workspace-write'", "it", "uses bash"),
        (".codex/agents/it.toml", "name = 'worker'", "worker", "replaces builtin:"),
    ] {
        let env = TestEnvironment::new();
        write_agent(&env, path, settings);
        let agent = show_agent(&env, name);
        assert!(agent["untrusted"].to_string().contains(expected_reason), "{agent}");
        run_sa_agents(&env, "trust").assert_success();
        assert_eq!(show_agent(&env, name)["untrusted"], Value::Null, "{path}");
    }
}

#[test]
fn github_workflows_directory_is_not_searched() {
    let env = TestEnvironment::new();
    write_agent(&env, ".sa/agents/outer.md", "name: outer");
    env.write_file("library/.github/workflows/ci.js", "");
    run_sa_agents(&env, "-C library show outer").assert_success();

    write_agent(&env, "library/.github/agents/inner.md", "name: inner");
    run_sa_agents(&env, "-C library trust --dry-run").assert_stdout_excludes("ci.js");
}

test_each_runner!(model_of_other_vendor_is_skipped, [Pi, NativeOpenai, Claude, Codex], |env| {
    write_agent(env, "it.agent.md", "model: Gemini 3 Pro (Preview) (copilot)");
    env.run_shell("sa-launch -w -a it.agent.md hello")
        .assert_success()
        .assert_stderr_contains("skipping the model gemini-3-pro");
    let expected_model = env.get_runner().get_model_id(ModelSize::Small);
    assert_eq!(env.get_model_server().get_last_request().model, expected_model);
});

#[test]
fn first_available_model_is_used_unless_flag_names_one() {
    let env = TestEnvironment::with_native_runner();
    env.add_config(&format!("aliases.'gpt-9.1' = {:?}", env.get_large_model()));
    write_agent(&env, "it.agent.md", "model: ['Gemini 3 Pro', 'GPT-9.1 (copilot)']");
    let model_flag = format!("-m {}", env.get_small_model());
    for (flags, size) in [("", ModelSize::Large), (model_flag.as_str(), ModelSize::Small)] {
        list_offered_tools(&env, "it.agent.md", flags);
        let expected_model = env.get_runner().get_model_id(size);
        assert_eq!(env.get_model_server().get_last_request().model, expected_model);
    }
}

#[test]
fn model_cannot_launch_manual_agent() {
    let env = TestEnvironment::with_native_runner();
    for settings in ["disable-model-invocation: true", "infer: false"] {
        write_agent(&env, "~/.copilot/agents/it.agent.md", settings);
        list_offered_tools(&env, "it", "");

        env.run_command("sa-launch", ["-w", "--write", "::sh sa-launch -w -a it hello"])
            .assert_success();
        let tool_results = env.get_model_server().get_last_request().get_tool_results();
        assert!(tool_results[0].contains("disables invocation by a model"), "{tool_results:?}");
    }
}
