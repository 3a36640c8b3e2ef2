//! Each restriction in an agent file is enforced, replaced by a narrower grant, or rejected. An
//! error never widens a grant.

use super::*;

#[test]
fn deny_syntax_of_each_dialect_removes_tools() {
    let env = TestEnvironment::new();
    let hook_frontmatter = "hooks:\n  PreToolUse:\n    - matcher: \"Bash|Write\"\n      hooks:\n        \
                - type: command\n          command: ./guard.sh";

    for deny_frontmatter in [
        "disallowedTools: Bash, Write",
        "disallowed_tools: [bash, write]",
        "excludeTools:\n- bash\n- write",
        "excludeTools: bash\ndisallowedTools: Write",
        "disallowedTools: Bash(rm:*), Write(/etc/**)",
        "permission:\n  bash: deny\n  write: ask\n  edit: allow",
        "permission: {bash: {'git *': allow, '*': deny}, write: deny}",
        "permissions:\n  deny: [Bash, Write]\n  allow: [Edit]",
        "permission: {bash: deny, edit: deny}",
        "permission: {'*': ask, Read: allow, bash: {'ls *': allow, '*': ask}}",
        "permissionMode: plan",
        "readonly: true",
        hook_frontmatter,
    ] {
        let agent = parse_frontmatter(
            &env,
            &format!("{deny_frontmatter}\ntools: Read, Bash, Bash(ls:*), Write"),
        );
        assert_eq!(agent["tools"], json!(["read"]), "{deny_frontmatter}");
        // `--write` must not add the tools in `denied_tools`.
        let denied_tools = agent["denied_tools"].as_array().unwrap();
        assert!(
            denied_tools.contains(&json!("bash")) && denied_tools.contains(&json!("write")),
            "{deny_frontmatter}"
        );
    }
}

#[test]
fn ambiguous_restriction_narrows_grant() {
    let env = TestEnvironment::new();
    for (frontmatter, expected_tools) in [
        ("disallowedTools: Grep, Glob", json!(["read", "ls"])),
        ("disallowedTools: *", json!([])),
        ("tools: mcp__a__x, mcp__ab__x\ndisallowedTools: mcp__a", json!(["mcp__ab__x"])),
        ("tools: ls, mcp__a\ndisallowedTools: mcp__a__drop", json!(["ls"])),
        ("tools: ls, mcp__a-b\ndisallowedTools: mcp__a_b__drop", json!(["ls"])),
        ("tools: ls, mcp:a/x\ndisallowedTools: mcp__*", json!(["ls"])),
        ("tools: read, bash\ntools: read, write", json!(["read"])),
        ("tools: all except bash", json!(["all except bash"])),
        ("tools:\n  bash: false\n  grep: false", json!(["read", "find", "ls"])),
        ("tools: ls, a_x, b\npermission: {'*': deny, ls: allow, a_*: allow}", json!(["ls", "a_x"])),
        ("permission: {ls: allow, '*': deny, glob: allow}", json!(["find"])),
        ("permission: {'*': deny, ls: allow}\ndisallowedTools: '*'", json!([])),
        ("tools: ls, mcp__a\npermission: {'*': deny, ls: allow, mcp__a__x: allow}", json!(["ls"])),
        ("tools: edit, write\npermission: {edit: deny, write: allow}", json!(["write"])),
        ("permissionMode: bypassPermissions\npermission: {bash: allow}", json!(READ_ONLY_TOOLS)),
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)["tools"], expected_tools, "{frontmatter}");
    }

    for frontmatter in [
        "allowedAgents: scout",
        "allowedAgents:",
        "allowNestedSubagents: false",
        "disallowedTools: Task",
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)["max_depth"], 0, "{frontmatter}");
    }
}

#[test]
fn unenforceable_restriction_is_rejected() {
    let env = TestEnvironment::new();
    for (frontmatter, expected_error) in [
        ("toolBudget: {\"soft\": 5, \"hard\": 9}", "line 2: toolBudget: sa cannot enforce"),
        ("toolTimeoutMs: 5000", "use timeoutMs"),
        ("machine: big", "use launcher"),
        ("acceptance:\n  verify: [{command: make test}]", "--gate"),
        ("hooks:\n  PreToolUse:\n    - hooks: [{command: ./guard.sh}]", "PreToolUse hook"),
        ("hooks:\n  PreToolUse:\n    - matcher: mcp__.*", "PreToolUse hook"),
        ("tools: read\nrunner: {type: external-cli, command: x}", "cannot enforce a tool list"),
        ("runner: {type: external-cli, command: x, adapter: y}", "`adapter` is not supported"),
        ("runner: {type: external-job, provider: ../x}", "a provider's name"),
        ("tools: bash\nexcludeTools: bash", "also denied"),
        ("enabled: false", "is disabled"),
    ] {
        assert_frontmatter_rejected(&env, frontmatter, expected_error);
    }

    let ignorable_frontmatter = "toolBudget: {soft: 5}\nhooks:\n  PostToolUse: [{matcher: Edit}]";
    assert_eq!(
        parse_frontmatter(&env, ignorable_frontmatter)["ignored"],
        json!(["toolBudget", "hooks"])
    );
}

#[test]
fn malformed_restriction_is_rejected() {
    let env = TestEnvironment::new();
    for (frontmatter, expected_error) in [
        ("tools: all\ndisalowedTools: Bash", "write `disallowedTools`"),
        ("tools: all\nblocked_tools: Bash", "write `disallowedTools`"),
        ("tool: none", "write `tools`"),
        ("tools: all\ndisallowedTools: Bash; Write", "is not a tool name"),
        ("tools: all\ndisallowedTools: [Bash, Write", "is not a tool name"),
        ("tools: all\ndisallowedTools: Edit(a, Bash", "is not a tool name"),
        ("tools: all, -bash", "is not a tool name"),
        ("tools: all\ndescription: Text\n  disallowedTools: Bash", "is parsed as part of"),
        ("tools: all\ncolor: red\ndisallowedTools = Bash", "is parsed as part of"),
        ("description: Text\n\u{200b}disallowedTools: Grep", "is parsed as part of"),
        ("tools: all\ndisallowedTools Bash", "line 3: expected `key: value`"),
        ("description: Text\nmore text\nTools: Bash", "is parsed as part of"),
        ("description: \"Text\ntools: Bash\nand: more\"", "spans other keys"),
        // The frontmatter is not closed, and the prompt contains a restriction.
        ("tools: Read\n\nNever use Edit, Bash, or Write.", "close the frontmatter above it"),
        ("permission: deny", "expected a map"),
        ("permission:\n  bash: deny\n  bash: allow", "expected a map"),
        ("permissionMode: readonly", "such as plan"),
        ("maxTurns: ten", "a non-negative integer"),
        ("timeout: 30", "with its unit"),
        ("isolation: container", "worktree or off"),
    ] {
        assert_frontmatter_rejected(&env, frontmatter, expected_error);
    }
}
