//! The restrictions in a file for OpenCode, Gemini CLI, Codex or another program are enforced or rejected.

use super::*;

test_each_runner!(step_limit_stops_agent, |env| {
    for frontmatter in ["steps: 2", "maxSteps: 2"] {
        env.write_file("it.md", format_agent_file(frontmatter));
        env.run_command("sa-launch", ["-w", "-a", "it.md", "::repeat"])
            .assert_exit_code(1)
            .assert_stderr_contains("limit of 2 turns");
    }
});

#[test]
fn steps_that_are_not_a_count_are_ignored() {
    let env = TestEnvironment::new();
    for frontmatter in [
        "steps:\n  - Read the code\n  - Report",
        "steps: read, then report",
        "description: Reviews code.\n  Steps: read, then report",
        "step: 1",
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)["max_turns"], Value::Null, "{frontmatter}");
    }
    assert_frontmatter_rejected(&env, "steps: two", "a non-negative integer");
    assert_frontmatter_rejected(&env, "description: Text\n  steps: 2", "is parsed as part of");
}

#[test]
fn timeout_uses_unit_in_key() {
    let env = TestEnvironment::new();
    let expected = parse_frontmatter(&env, "timeout: 10m");
    assert_ne!(parse_frontmatter(&env, "timeout: 11m"), expected);
    for frontmatter in [
        "timeout_mins: 10",
        "timeoutMinutes: 10",
        "timeout_secs: 600",
        "timeout_seconds: 600",
        "timeoutMs: 600000",
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter), expected, "{frontmatter}");
    }

    // Advice to use a key with another unit would change the meaning of the number.
    for frontmatter in ["timeout_min: 10", "timeout_s: 10", "timeout_hrs: 1"] {
        assert_frontmatter_rejected(&env, frontmatter, "write `timeout`");
    }
}

#[test]
fn unenforceable_restriction_of_other_dialect_is_rejected() {
    let env = TestEnvironment::new();
    for frontmatter in [
        "permission:\n  external_directory: deny",
        "permission:\n  external_directory: ask",
        "permission: {external_directory: {'~/notes/*': allow, '*': deny}}",
        "permission.external_directory: deny",
        "permissions: {deny: [network]}",
        "sandbox_mode: read-only",
        "approvalMode: plan",
        "max_iterations: 3",
        "request_limit: 3",
        "allowedPaths: [src]",
        "allow_network: false",
        "runConfig: {max_turns: 3}",
    ] {
        assert_frontmatter_rejected(&env, frontmatter, "sa cannot enforce");
    }
}

#[test]
fn key_of_other_dialect_that_restricts_nothing_is_accepted() {
    let env = TestEnvironment::new();
    for frontmatter in [
        "permission: {external_directory: allow}",
        "mode: subagent\ntemperature: 0.1\nkind: local",
        "sandbox: false\nallow_network: true\nmax_iterations:",
        "delimiter: x\nmaximize: clarity\nmetadata: {max_age: 3}",
    ] {
        assert_eq!(parse_frontmatter(&env, frontmatter)["tools"], json!(READ_ONLY_TOOLS));
    }
}

#[test]
fn tool_is_denied_by_its_name_in_other_dialect() {
    let env = TestEnvironment::new();
    let frontmatter = "tools: all\nexcludeTools: [run_shell_command, write_file, replace]\n\
        permission: {list: deny, skill: deny}";
    let agent = parse_frontmatter(&env, frontmatter);
    assert_eq!(agent["tools"], json!(["read", "grep", "find"]));
    assert_eq!(agent["skills"], json!([]));
}

#[test]
fn agent_file_in_config_format_is_rejected_before_launch() {
    let env = TestEnvironment::with_native_runner();
    for (path, text, format) in [
        ("reviewer.toml", "sandbox_mode = 'read-only'\n", "TOML"),
        ("./reviewer", "sandbox_mode = 'read-only'\n", "TOML"),
        ("reviewer.md", "+++\nsandbox_mode = 'read-only'\n+++\nReview.\n", "TOML"),
        ("./reviewer.txt", r#"{"tools": ["read"]}"#, "JSON"),
        ("./reviewer.yaml", "agent:\n  tools: [read]\n", "YAML"),
    ] {
        env.write_file(path, text);
        let expected_error = format!("the file is {format}");
        env.run_command("sa-launch", ["-w", "-a", path, "--write", "::write made x"])
            .assert_exit_code(2)
            .assert_error_line(&expected_error);
        env.run_command("sa-agents", ["check", path])
            .assert_exit_code(2)
            .assert_stdout_contains(&expected_error);
    }
    assert!(env.get_model_server().get_requests().is_empty());
}

#[test]
fn prompt_that_mentions_config_format_is_accepted() {
    let env = TestEnvironment::new();
    for prompt in ["Check that\nsandbox_mode = \"read-only\"", "# Role = reviewer", "[Reviewer]"] {
        env.write_file("it.md", prompt);
        assert_eq!(show_agent(&env, "it.md")["prompt"], prompt);
    }
}
