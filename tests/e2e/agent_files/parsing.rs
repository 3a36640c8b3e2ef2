//! Parsing agent files: syntax variants, encodings and dialects.

use super::*;

#[test]
fn unquoted_colon_is_parsed_and_invalid_file_affects_no_other() {
    let env = TestEnvironment::new();
    let frontmatter = "name: auditor\ndescription: Use when: a release is near\ntools: Read, Grep";
    env.write_file(".claude/agents/auditor.md", format_agent_file(frontmatter));
    env.write_file(".claude/agents/broken.md", "---\nname: broken\ntools: Read\n");
    let auditor = show_agent(&env, "auditor");
    assert_eq!(auditor["description"], "Use when: a release is near");
    assert_eq!(auditor["tools"], json!(["read", "grep"]));

    run_sa_agents(&env, "show broken")
        .assert_exit_code(2)
        .assert_error_line("broken.md: the frontmatter is not terminated");

    let reports = run_sa_agents(&env, "check --json")
        .assert_exit_code(2)
        .assert_stderr_contains("1 of 2")
        .parse_json_lines();
    let summarize_report = |report: &Value| {
        json!([report["name"], report["ok"], report["tools"], report["error"].is_string()])
    };
    assert_eq!(summarize_report(&reports[0]), json!(["auditor", true, ["read", "grep"], false]));
    assert_eq!(summarize_report(&reports[1]), json!(["broken", false, [], true]));
}

#[test]
fn tool_list_accepts_each_syntax() {
    let env = TestEnvironment::new();
    for tools in [
        " read, ls",
        " Read,LS,",
        " Read LS",
        "read, ls",
        " read, ls # the least it needs, not bash",
        " [read, ls]",
        " [\"Read\", 'LS'] # both",
        " [\n  read,\n  ls\n]",
        " \"read, ls\"",
        " \"read\", \"ls\"",
        "\n  - read\n  - ls",
        "\n- read\n# - bash\n\n- ls",
        "\n\t- read\n\t- ls",
        " read,\n  ls",
        " |\n  read\n  ls",
    ] {
        let agent = parse_frontmatter(&env, &format!("tools:{tools}\nmodel: m"));
        assert_eq!(
            json!([agent["tools"], agent["model"]]),
            json!([["read", "ls"], "m"]),
            "{tools}"
        );
    }

    for tools in ["*", "\"*\"", "all", "[*]", "\n  - *"] {
        assert_eq!(
            parse_frontmatter(&env, &format!("tools: {tools}"))["tools"],
            json!(ALL_TOOLS),
            "{tools}"
        );
    }

    for tools in ["", "\"\"", "[]", "none", "false", "# nothing yet"] {
        assert_eq!(
            parse_frontmatter(&env, &format!("tools: {tools}"))["tools"],
            json!([]),
            "{tools}"
        );
    }
    assert_eq!(parse_frontmatter(&env, "name: no-list")["tools"], json!(READ_ONLY_TOOLS));
}

#[test]
fn known_claude_code_tool_names_are_mapped_and_others_are_unchanged() {
    let env = TestEnvironment::new();
    let known_tools = "Read, Grep, Glob, LS, Bash, Edit, MultiEdit, Write, WebSearch, WebFetch";
    let expected = [&ALL_TOOLS[..], &["web_search", "web_fetch"]].concat();
    assert_eq!(parse_frontmatter(&env, &format!("tools: {known_tools}"))["tools"], json!(expected));

    let unknown_tools =
        ["Bash(git diff:*)", "Agent(a, Bash, b)", "mcp__db__query", "mcp:db/x", "kubectl"];

    for list in [unknown_tools.join(", "), format!("[{}]", unknown_tools.join(", "))] {
        assert_eq!(
            parse_frontmatter(&env, &format!("tools: {list}"))["tools"],
            json!(unknown_tools)
        );
    }
}

#[test]
fn description_may_span_lines_with_examples() {
    let env = TestEnvironment::new();
    let agent = parse_frontmatter(
        &env,
        "name: cleaner\ndescription: Tidies up. Examples:\n\n<example>\nContext: a mess\n\
         user: \"Clean it\"\nassistant: \"I'll do: this\"\nOutput: a list\n</example>\n\
         tools: Read\ncolor: red",
    );
    assert!(agent["description"].as_str().unwrap().ends_with("Output: a list </example>"));

    let other_fields = json!([agent["tools"], agent["output"], agent["ignored"]]);
    assert_eq!(other_fields, json!([["read"], null, ["color"]]));

    for (yaml_value, expected_description) in [
        (">\n  Folded over\n  two lines", "Folded over two lines"),
        ("|\n  ---\n  tools: bash", "---\ntools: bash"),
        ("\"Say \\\"hi\\\"\"", "Say \"hi\""),
        ("\"Quoted\" at first", "\"Quoted\" at first"),
        ("\"Never closed", "\"Never closed"),
        ("*Bold* about C# and #12", "*Bold* about C# and #12"),
    ] {
        let agent = parse_frontmatter(&env, &format!("description: {yaml_value}\ntools: ls"));
        assert_eq!(
            json!([agent["description"], agent["tools"]]),
            json!([expected_description, ["ls"]])
        );
    }
}

#[test]
fn encoding_whitespace_and_key_case_do_not_change_definition() {
    let env = TestEnvironment::new();
    let canonical_text = "---\nname: é\ndescription: >\n  Two\n  lines\ntools:\n  - Read\n  - Bash\n\
                 disallowedTools: Bash\nmaxTurns: 3\n---\nAbove\n\n---\ntools: Write\n";
    env.write_file("it.md", canonical_text);
    let expected = show_agent(&env, "it.md");
    assert_eq!(expected["tools"], json!(["read"]));
    assert_eq!(expected["prompt"], "Above\n\n---\ntools: Write");

    for variant in [
        canonical_text.replace('\n', "\r\n"),
        format!("\u{feff}{canonical_text}"),
        format!("\n\n{canonical_text}\n\n"),
        format!("<!-- A licence\nover two lines -->\n{canonical_text}"),
        canonical_text.replacen("---\n", "--- \t\n", 2),
        canonical_text.replacen("tools", "Tools", 1).replace("disallowedTools", "DISALLOWED_TOOLS"),
        canonical_text.replace("maxTurns: 3", "\n# a note\n\"max-turns\" : '3'"),
    ] {
        env.write_file("it.md", &variant);
        assert_eq!(show_agent(&env, "it.md"), expected, "{variant:?}");
    }
}

#[test]
fn three_dialects_produce_same_settings() {
    let env = TestEnvironment::new();
    let camel_case_frontmatter = "tools: read, bash, edit\nexcludeTools: edit\nmodel: sonnet:high\n\
                 turnBudget: {\"maxTurns\": 9, \"graceTurns\": 1}\nasync: true";
    let snake_case_frontmatter = "tools: [read, bash, edit]\ndisallowed_tools: [edit]\nmodel: sonnet\n\
                 thinking: high\nmax_turns: 9\nrun_in_background: true";
    let claude_frontmatter = "tools: Read, Bash, Edit\ndisallowedTools: Edit\nmodel: sonnet # quick\n\
                  effort: high\nmaxTurns: 9\nbackground: true";

    for frontmatter in [camel_case_frontmatter, snake_case_frontmatter, claude_frontmatter] {
        let agent = parse_frontmatter(&env, frontmatter);
        let settings = ["tools", "model", "thinking", "max_turns"].map(|key| &agent[key]);
        assert_eq!(
            json!(settings),
            json!([["read", "bash"], "sonnet", "high", 9]),
            "{frontmatter}"
        );
        assert_eq!(agent["ignored"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn each_setting_is_parsed() {
    let env = TestEnvironment::new();
    let cli_runner =
        json!({"type": "external-cli", "command": "llm", "args": ["-n", "1.10", "a, b"]});
    let job_runner = json!({"type": "external-job", "provider": "slurm", "options": {"gpus": 2}});

    for (frontmatter, key, expected) in [
        ("description: d", "name", json!("it")),
        ("name: 1.10", "name", json!("1.10")),
        ("name: a\nname: b", "name", json!("b")),
        ("model: inherit", "model", json!(null)),
        ("model: qwen3:8b", "model", json!("qwen3:8b")),
        ("fallbackModels: a/b, c", "fallbacks", json!(["a/b", "c"])),
        ("thinking: false", "thinking", json!("off")),
        ("name: a", "prompt_mode", json!("replace")),
        ("systemPromptMode: append", "prompt_mode", json!("append")),
        ("prompt_mode: Append", "prompt_mode", json!("append")),
        ("name: a", "project_context", json!(true)),
        ("inheritProjectContext: false", "project_context", json!(false)),
        ("defaultContext: fork", "default_context", json!("fork")),
        ("inherit_context: yes", "default_context", json!("fork")),
        ("timeoutMs: 90000", "timeout", json!("1m 30s")),
        ("timeout: 0", "timeout", json!("0s")),
        ("timeout: 1m\ntimeoutMs: 0\ntimeout: 2m", "timeout", json!("1m")),
        ("max_turns: 0", "max_turns", json!(null)),
        ("maxSubagentDepth: 2", "max_depth", json!(1)),
        ("allowed_subagents: all", "max_depth", json!(null)),
        ("isolation: worktree", "isolation", json!("worktree")),
        ("isolation: off", "isolation", json!("forbidden")),
        ("output: notes/plan.md", "output", json!("notes/plan.md")),
        ("outputSchema: {\"maximum\":3}", "schema", json!({"maximum": 3})),
        ("outputSchema:\n  required: [a]", "schema", json!({"required": ["a"]})),
        ("launcher: cluster", "launcher", json!("cluster")),
        ("runner: codex", "runner", json!("codex")),
        ("runner:\n  type: pi", "runner", json!("pi")),
        (
            "runner: {type: external-cli, command: llm, args: [-n, 1.10, 'a, b']}",
            "runner",
            cli_runner,
        ),
        (
            "runner:\n  type: external-job\n  provider: slurm\n  options: {gpus: 2}",
            "runner",
            job_runner,
        ),
        ("metadata:\n  tools: bash\nversion: 2", "ignored", json!(["metadata", "version"])),
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)[key], expected, "{frontmatter}");
    }
    assert!(
        parse_frontmatter(&env, "defaultReads: plan.md")["prompt"]
            .as_str()
            .unwrap()
            .ends_with("plan.md")
    );
}

#[test]
fn skills_and_extensions_resolve_to_paths() {
    let env = TestEnvironment::new();
    let skills =
        ["~/.claude/skills/sql", "more/style"].map(|directory| env.resolve_path(directory));

    for directory in &skills {
        env.write_file(directory.join("SKILL.md"), "A skill.");
    }

    let agent = parse_frontmatter(&env, "skills: sql, style, absent\nskillPath: ./more");
    assert_eq!(agent["skills"], json!(skills));
    assert!(agent["warnings"][0].as_str().unwrap().contains("`absent`"));

    let local_extension = env.write_file("own.ts", "");
    let installed_extension = env.write_file("~/.pi/agent/extensions/web.js", "");

    for (frontmatter, key, expected) in [
        ("name: a", "skills", json!(null)),
        ("skills: false", "skills", json!([])),
        ("inheritSkills: false\nskills: sql", "skills", json!([skills[0]])),
        ("extensions: ./own.ts, web", "extensions", json!([local_extension, installed_extension])),
        (
            "extensions: own.ts, web\nexclude_extensions: own",
            "extensions",
            json!([installed_extension]),
        ),
        ("tools: read, ./own.ts", "extensions", json!([local_extension])),
        ("extensions: web\nisolated: true", "extensions", json!([])),
        ("extensions: false", "extensions", json!([])),
        ("extensions:", "extensions", json!([])),
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)[key], expected, "{frontmatter}");
    }

    assert_frontmatter_rejected(&env, "extensions: ./guard.ts", "`./guard.ts` was not found");

    // A path relative to the project root resolves for project agents, but not for user agents.
    let guard_path = env.write_file(".pi/extensions/guard.ts", "");

    env.write_file(
        ".pi/agents/theirs.md",
        format_agent_file("extensions: .pi/extensions/guard.ts"),
    );
    env.write_file("~/.agents/mine.md", format_agent_file("extensions: .pi/extensions/guard.ts"));
    assert_eq!(show_agent(&env, "theirs")["extensions"], json!([guard_path]));

    run_sa_agents(&env, "show mine").assert_exit_code(2).assert_error_line("was not found");
}

#[test]
fn file_without_frontmatter_is_read_only_agent_when_named_by_path() {
    let env = TestEnvironment::new();
    env.write_file("~/.agents/plain.md", "Be brief.\n");
    let agent = show_agent(&env, env.resolve_path("~/.agents/plain.md").to_str().unwrap());
    assert_eq!(json!([agent["prompt"], agent["tools"]]), json!(["Be brief.", READ_ONLY_TOOLS]));

    run_sa_agents(&env, "show plain").assert_exit_code(2).assert_error_line("unknown agent");
    env.run_shell("true | sa-agents show /dev/stdin")
        .assert_exit_code(2)
        .assert_error_line("is empty");

    env.run_command("sa-agents", ["check".into(), env.resolve_path("~/.agents")])
        .assert_exit_code(2)
        .assert_error_line("no agent file");
}

#[test]
fn unreadable_file_reports_cause() {
    let env = TestEnvironment::new();
    let utf16 = "\u{feff}---\nname: it\n---\n".encode_utf16().flat_map(u16::to_le_bytes);
    let deeply_nested = format_agent_file(&format!("outputSchema: {}", "[".repeat(100_000)));

    for (content, expected_error) in [
        (utf16.collect(), "save it as UTF-8"),
        (format_agent_file(&"#".repeat(2 << 20)).into_bytes(), "larger than the limit"),
        (deeply_nested.into_bytes(), "line 2: outputSchema: expected a map"),
        (b"name: it\ntools: none\n---\nText".into(), "must start with `---`"),
        (b"---\rname: it\rtools: none\r---\rText".into(), "must start with `---`"),
    ] {
        env.write_file("~/.agents/it.md", content);
        run_sa_agents(&env, "show it").assert_exit_code(2).assert_error_line(expected_error);
    }
}
