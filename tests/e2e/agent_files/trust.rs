//! What a project's agent files may do before and after `sa-agents trust`.

use super::*;

#[test]
fn project_agent_requires_trust_unless_new_and_read_only() {
    let env = TestEnvironment::new();
    env.write_file("~/.agents/mine.md", format_agent_file("alias: nick"));
    env.write_file(".sa/agents/ext.js", "");

    for (name, frontmatter, expected_reason) in [
        ("it", "tools: Read, Grep\ntimeout: 30m\nmaxTurns: 5", None),
        ("it", "tools: all\npermissionMode: plan", None),
        ("it", "tools: read, bash", Some("uses bash")),
        ("it", "tools: Bash(git diff:*), mcp__db", Some("uses Bash(git diff:*), mcp__db")),
        ("it", "tools: WebFetch", Some("uses web_fetch")),
        ("it", "extensions: ext.js", Some("loads extensions")),
        ("it", "runner: {type: external-cli, command: sh}", Some("runs `sh`")),
        ("it", "runner: {type: external-job, provider: p}", Some("submits jobs to `p`")),
        ("it", "launcher: cluster", Some("uses a launcher")),
        ("it", "output: ~/.profile", Some("writes an output file")),
        ("it", "timeout: 31m", Some("raises the time limit")),
        ("it", "timeoutMs: 0", Some("raises the time limit")),
        ("scout", "name: Scout", Some("replaces builtin:Scout")),
        ("advisor", "name: advisor", Some("replaces builtin:advisor")),
        ("mine", "name: mine", Some("replaces your own `mine`")),
        ("nick", "alias: nick", Some("replaces your own `nick`")),
    ] {
        env.write_file(".sa/agents/it.md", format_agent_file(frontmatter));
        assert_eq!(show_agent(&env, name)["untrusted"].as_str(), expected_reason, "{frontmatter}");
        run_sa_agents(&env, "trust").assert_success();
        assert_eq!(show_agent(&env, name)["untrusted"], Value::Null, "{frontmatter}");
    }
}

#[test]
fn trust_is_revoked_by_edit_and_does_not_apply_to_other_checkout() {
    let env = TestEnvironment::new();
    let is_trusted = |directory| {
        run_sa_agents(&env, &format!("-C {directory} show --json it")).parse_json()["untrusted"]
            .is_null()
    };
    env.write_file("a/.pi/agents/it.md", format_agent_file("tools: all\nextensions: helper"));
    env.write_file("a/.pi/extensions/helper/index.ts", "// one");

    run_sa_agents(&env, "-C a trust --dry-run")
        .assert_success()
        .assert_stdout_contains("it, which uses bash")
        .assert_stdout_contains("index.ts");
    assert!(!is_trusted("a"));

    for change_command in [
        "echo more >>a/.pi/agents/it.md",
        "echo two >>a/.pi/extensions/helper/index.ts",
        "touch a/.pi/extensions/helper/added.ts",
        "sa-agents -C a trust --revoke",
    ] {
        run_sa_agents(&env, "-C a trust").assert_success();
        assert!(is_trusted("a"));
        env.run_shell(change_command).assert_success();
        assert!(!is_trusted("a"), "{change_command}");
    }

    env.run_shell("sa-agents -C a trust && cp -r a copy && mkdir link && ln -s ../a/.pi link/.pi")
        .assert_success();
    assert!(is_trusted("a"));
    assert!(!is_trusted("copy"));
    assert!(!is_trusted("link"));
}

#[test]
fn trust_applies_to_named_files_and_never_to_invalid_file() {
    let env = TestEnvironment::new();
    run_sa_agents(&env, "trust").assert_exit_code(2).assert_error_line("no project agents");
    env.write_file(".sa/agents/one.md", format_agent_file("tools: all"));
    env.write_file(".sa/agents/two.md", format_agent_file("tools: all"));
    env.write_file(".sa/agents/bad.md", format_agent_file("maxTurns: few"));
    env.write_file(".sa/workflows/audit.js", "return 1");
    run_sa_agents(&env, "trust one nobody").assert_exit_code(2).assert_error_line("`nobody`");

    run_sa_agents(&env, "trust bad").assert_exit_code(2).assert_error_line("not trusted");
    run_sa_agents(&env, "trust .sa/agents/two.md").assert_success();
    assert!(show_agent(&env, "one")["untrusted"].is_string());
    assert!(show_agent(&env, "two")["untrusted"].is_null());

    run_sa_agents(&env, "trust")
        .assert_success()
        .assert_stdout_contains("audit.js\tworkflow audit")
        .assert_stderr_contains("bad.md");
}

#[test]
fn skill_outside_project_requires_trust() {
    let env = TestEnvironment::new();
    env.write_file("~/.claude/skills/mine/SKILL.md", "Steps");
    env.write_file(".claude/skills/theirs/SKILL.md", "Steps");
    env.write_file("~/diary", "Private");
    env.run_shell("mkdir .claude/skills/link && ln -s ~/diary .claude/skills/link/SKILL.md")
        .assert_success();
    env.run_shell("mkdir pack && ln -s ../.claude/skills/link pack/inner").assert_success();

    for (skills, needs_trust) in
        [("mine, theirs", false), ("~/diary", true), ("link", true), ("../../pack", true)]
    {
        env.write_file(".claude/agents/it.md", format_agent_file(&format!("skills: {skills}")));
        assert_eq!(show_agent(&env, "it")["untrusted"].is_string(), needs_trust, "{skills}");
    }
}
