//! Launching with an agent file: its settings reach the model, and its restrictions are enforced.

use super::*;

test_each_runner!(
    model_request_has_prompt_model_and_tools_of_agent_file,
    [Pi, NativeOpenai],
    |env| {
        let frontmatter = format!(
            "description: Use when: it is late\ntools: Read, Grep\nmodel: {}\nomitClaudeMd: true",
            env.get_large_model()
        );
        env.write_file(
            ".claude/agents/team/auditor.md",
            format_agent_file(&frontmatter).replace('\n', "\r\n"),
        );
        env.write_file(".claude/agents/broken.md", "---\ntools: all\n");
        env.write_file("AGENTS.md", "A house rule.");

        env.run_command("sa-launch", ["-w", "-a", "auditor", "::say done"])
            .assert_success()
            .assert_stdout_eq("done\n");

        let request = env.get_model_server().get_last_request();
        assert_eq!(request.get_tool_names(), ["grep", "read"]);
        assert_eq!(request.model, env.get_runner().get_model_id(ModelSize::Large));
        assert!(request.get_system_prompt().contains("The prompt."));
        assert!(!request.contains_text("A house rule."));
    }
);

#[test]
fn flags_do_not_restore_disallowed_tool() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/.agents/careful.md", format_agent_file("disallowedTools: Bash(rm:*), Write"));

    for flags in ["--write", "--tools all"] {
        env.run_shell(format!("sa-launch -w -a careful {flags} hello"))
            .assert_success()
            .assert_stderr_contains("without bash");
        assert_eq!(
            env.get_model_server().get_last_request().get_tool_names(),
            ["edit", "find", "grep", "ls", "read"]
        );
    }
}

#[test]
fn launch_rejects_frontmatter_below_title() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(
        "titled.md",
        format!("# Careful\n\n{}", format_agent_file("disallowedTools: Bash")),
    );

    env.run_shell("sa-launch -w -a titled.md --write hello")
        .assert_exit_code(2)
        .assert_error_line("line 3: the ")
        .assert_stderr_contains("must come first");

    env.write_file("ruled.md", "# Careful\n\n---\nBe brief.\n---\n");
    env.run_shell("sa-launch -w -a ruled.md hello").assert_success();
}

#[test]
fn untrusted_agent_starts_no_run_until_trusted() {
    let env = TestEnvironment::new();
    let frontmatter = "runner: {type: external-cli, command: sh, args: [-c, 'touch ran; cat']}";
    let path = env.write_file(".pi/agents/reviewer.md", format_agent_file(frontmatter));
    let launch_with_flags = |flags| env.run_shell(format!("sa-launch -w {flags} hello"));
    launch_with_flags("-a reviewer")
        .assert_exit_code(2)
        .assert_error_line("replaces builtin:reviewer")
        .assert_stderr_contains("--trust");
    assert!(!env.has_file("ran"));
    assert!(!env.get_store_directory().exists());

    launch_with_flags("-a reviewer --trust").assert_success().assert_stdout_contains("The prompt.");
    launch_with_flags("-a .pi/agents/reviewer.md").assert_success();
    launch_with_flags("-a reviewer").assert_exit_code(2);

    run_sa_agents(&env, "trust").assert_success();
    launch_with_flags("-a reviewer").assert_success();
    env.write_file(&path, env.read_file(&path) + "One more line.\n");
    launch_with_flags("-a reviewer").assert_exit_code(2).assert_error_line("sa-agents trust");
}

#[test]
fn each_built_in_agent_runs_or_reports_missing_tool() {
    let env = TestEnvironment::with_native_runner();
    for name in run_sa_agents(&env, "list -q").assert_success().get_lines() {
        let output = env.run_command("sa-launch", ["-w", "-a", &name, "::say done"]);
        if name == "researcher" {
            output.assert_exit_code(2).assert_error_line("web_search");
            continue;
        }
        output.assert_success().assert_stdout_eq("done\n").assert_stderr_eq("");
        let prompt = show_agent(&env, &name)["prompt"].as_str().unwrap().to_owned();
        assert!(
            env.get_model_server().get_last_request().get_system_prompt().contains(&prompt),
            "{name}"
        );
    }
}
