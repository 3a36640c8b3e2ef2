//! Agent files in every dialect: parsing, discovery and trust, and the `sa-agents` tool.

mod discovery;
mod doctor;
mod foreign_agents;
mod launching;
mod other_dialects;
mod parsing;
mod restrictions;
mod runner_checks;
mod trust;

use sa_tests::*;

const READ_ONLY_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
const ALL_TOOLS: [&str; 7] = ["read", "grep", "find", "ls", "bash", "edit", "write"];

/// Returns the text of an agent file whose frontmatter is `frontmatter`.
fn format_agent_file(frontmatter: &str) -> String {
    format!("---\n{frontmatter}\n---\nThe prompt.\n")
}

/// Runs `sa-agents` with `arguments`, split at spaces.
#[track_caller]
fn run_sa_agents(env: &TestEnvironment, arguments: &str) -> CommandOutput {
    env.run_command("sa-agents", arguments.split(' '))
}

/// Returns the JSON definition of the agent that `spec`, a name or a path, resolves to.
#[track_caller]
fn show_agent(env: &TestEnvironment, spec: &str) -> Value {
    env.run_command("sa-agents", ["show", "--json", spec]).assert_success().parse_json()
}

/// Writes an agent file whose frontmatter is `frontmatter`, and returns its JSON definition.
#[track_caller]
fn parse_frontmatter(env: &TestEnvironment, frontmatter: &str) -> Value {
    env.write_file("it.md", format_agent_file(frontmatter));
    show_agent(env, "it.md")
}

/// Asserts that an agent file whose frontmatter is `frontmatter` is rejected with `expected_error`.
#[track_caller]
fn assert_frontmatter_rejected(env: &TestEnvironment, frontmatter: &str, expected_error: &str) {
    env.write_file("it.md", format_agent_file(frontmatter));
    let output = run_sa_agents(env, "show it.md")
        .assert_satisfies(|output| output.exit_code == 2, &format!("exit 2 for {frontmatter:?}"));
    output.assert_error_line(expected_error).assert_stderr_contains("it.md");
}

#[test]
fn worker_is_only_built_in_agent_with_write_tools() {
    let env = TestEnvironment::new();
    let expected_names = "delegate\noracle\nplanner\nresearcher\nreviewer\nscout\nworker\n";
    run_sa_agents(&env, "list -q").assert_success().assert_stdout_eq(expected_names);

    for agent in run_sa_agents(&env, "list --json").assert_success().parse_json_lines() {
        let expected = match agent["name"].as_str().unwrap() {
            "worker" => json!(ALL_TOOLS),
            "researcher" => {
                json!(["read", "grep", "find", "ls", "bash_readonly", "web_search", "web_fetch"])
            }
            "delegate" => json!(READ_ONLY_TOOLS),
            _ => json!(["read", "grep", "find", "ls", "bash_readonly"]),
        };
        assert_eq!(agent["tools"], expected, "{agent}");
    }
    assert_eq!(show_agent(&env, "advisor")["name"], "oracle");
    assert_eq!(show_agent(&env, "researcher")["required_tools"], json!(["web_search"]));
    assert!(!env.get_store_directory().exists());
}

#[test]
fn eject_copies_built_in_agent_and_never_overwrites() {
    let env = TestEnvironment::new();
    for name in run_sa_agents(&env, "list -q").get_lines() {
        let mut expected = show_agent(&env, &name);
        expected["path"] =
            run_sa_agents(&env, &format!("eject {name}")).assert_success().get_single_line().into();
        expected["origin"] = "user".into();
        assert_eq!(show_agent(&env, &name), expected);
    }

    run_sa_agents(&env, "check")
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_contains("7 checked");

    let user_file =
        env.write_file("~/.config/sa/agents/oracle.md", "My notes, with no frontmatter yet.");
    run_sa_agents(&env, "eject advisor")
        .assert_exit_code(2)
        .assert_error_line("oracle.md already exists");
    assert_eq!(env.read_file(user_file), "My notes, with no frontmatter yet.");

    run_sa_agents(&env, "eject nobody").assert_exit_code(2).assert_error_line("not built in");
}

#[test]
fn new_creates_valid_agent_file() {
    let env = TestEnvironment::new();
    let path = run_sa_agents(&env, "new helper").assert_success().get_single_line();
    assert_eq!(path, env.resolve_path("~/.config/sa/agents/helper.md").to_str().unwrap());
    assert_eq!(show_agent(&env, "helper")["tools"], json!(READ_ONLY_TOOLS));

    run_sa_agents(&env, "new Helper").assert_exit_code(2).assert_error_line("already exists");
    run_sa_agents(&env, "new ../escape")
        .assert_exit_code(2)
        .assert_error_line("invalid agent name");

    env.init_repository();
    env.write_file("src/deep/keep", "");
    run_sa_agents(&env, "-C src/deep new --project --write fixer").assert_success();
    assert!(env.has_file(".sa/agents/fixer.md"));

    let fixer = show_agent(&env, "fixer");
    assert_eq!(fixer["tools"], json!(ALL_TOOLS));
    assert_eq!(fixer["untrusted"], Value::Null);
}

#[test]
fn control_characters_from_agent_file_are_escaped() {
    let env = TestEnvironment::new();
    let text = "---\nname: a\x1b[2Jb\ndescription: \x1b]0;x\x07\nskills: \x1bc\n---\n\x1b[8m\n";
    env.write_file(".sa/agents/it.md", text);

    for arguments in ["list", "list -q", "show .sa/agents/it.md", "check", "trust --dry-run"] {
        run_sa_agents(&env, arguments)
            .assert_success()
            .assert_stdout_contains("\\u{1b}")
            .assert_stdout_excludes("\x1b");
    }
}
