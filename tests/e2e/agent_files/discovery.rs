//! Resolving an agent name to a file.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn higher_precedence_directory_replaces_whole_definition() {
    let env = TestEnvironment::new();
    let user_directories =
        ["~/.claude/agents", "~/.agents", "~/.pi/agent/agents", "~/.config/sa/agents"];
    let project_directories = [".claude/agents", ".agents", ".pi/agents", ".sa/agents"];

    for directory in user_directories.into_iter().chain(project_directories) {
        let path = env
            .write_file(format!("{directory}/oracle.md"), format_agent_file("description: Mine"));
        let agent = show_agent(&env, "oracle");
        assert_eq!(json!([agent["path"], agent["thinking"]]), json!([path, null]));
        assert_eq!(show_agent(&env, "advisor")["path"], json!(path));
    }
    assert_eq!(show_agent(&env, "builtin:oracle")["thinking"], "high");
}

#[test]
fn project_root_is_nearest_ancestor_excluding_home() {
    let env = TestEnvironment::new();
    env.write_file(".claude/agents/outer.md", format_agent_file("name: outer"));
    env.write_file("a/.pi/agents/inner.md", format_agent_file("name: inner"));
    env.write_file("a/b/keep", "");
    env.write_file("c/keep", "");

    run_sa_agents(&env, "-C a/b list -q")
        .assert_success()
        .assert_stdout_contains("inner")
        .assert_stdout_excludes("outer");

    run_sa_agents(&env, "-C c list -q")
        .assert_success()
        .assert_stdout_contains("outer")
        .assert_stdout_excludes("inner");

    env.write_file("~/.claude/agents/mine.md", format_agent_file("tools: all"));
    env.write_file("~/notes/keep", "");

    let agent = env
        .build_command("sa-agents", ["show", "--json", "mine"])
        .with_directory(env.resolve_path("~/notes"))
        .run_to_exit()
        .parse_json();
    assert_eq!(json!([agent["origin"], agent["untrusted"]]), json!(["user", null]));
}

#[test]
fn discovery_recurses_and_skips_non_agent_files() {
    let env = TestEnvironment::new();
    env.write_file(
        "~/.agents/team/web/01-front.MD",
        format_agent_file("name: Front End v2.1\nalias: fe"),
    );
    env.write_file("~/.agents/team/lint.md", format_agent_file("name: lint\npackage: acme"));
    env.write_file("~/.agents/team/README.md", "# The team\n\n---\nname: not-one\n---\n");
    env.write_file("~/.agents/team/notes.md", format_agent_file("title: Notes"));

    for ignored_path in
        ["skills/a/guide.md", "x.chain.md", "node_modules/p/a.md", ".git/a.md", "._a.md"]
    {
        env.write_file(format!("~/.agents/{ignored_path}"), format_agent_file("name: not-one"));
    }

    symlink(".", env.resolve_path("~/.agents/team/loop")).unwrap();
    symlink("team", env.resolve_path("~/.agents/again")).unwrap();
    env.run_shell("mkfifo ~/.agents/pipe.md").assert_success();

    assert_eq!(run_sa_agents(&env, "list -q").assert_success().get_lines().len(), 7 + 2);

    for (spec, name) in [("front end V2.1", "Front End v2.1"), ("FE", "Front End v2.1")] {
        assert_eq!(show_agent(&env, spec)["name"], name);
    }
    assert_eq!(show_agent(&env, "lint")["name"], "acme.lint");

    run_sa_agents(&env, "check").assert_success();
    run_sa_agents(&env, "show 01-front")
        .assert_exit_code(2)
        .assert_error_line("did you mean `Front End v2.1`");

    run_sa_agents(&env, "show reveiwer")
        .assert_exit_code(2)
        .assert_error_line("did you mean `reviewer`");
}

#[test]
fn invalid_file_shadows_lower_precedence_agent() {
    let env = TestEnvironment::new();
    env.write_file("~/.agents/strict.md", format_agent_file("name: worker\nmaxTurns: few"));
    symlink("gone", env.resolve_path("~/.agents/scout.md")).unwrap();

    run_sa_agents(&env, "show worker")
        .assert_exit_code(2)
        .assert_error_line("strict.md: line 3: maxTurns");

    run_sa_agents(&env, "show scout")
        .assert_exit_code(2)
        .assert_error_line("scout.md: No such file");

    run_sa_agents(&env, "show builtin:worker").assert_success();
    run_sa_agents(&env, "list")
        .assert_success()
        .assert_stdout_contains("worker      user     invalid")
        .assert_stdout_contains("planner");
}

#[test]
fn misplaced_frontmatter_shadows_name_but_example_does_not() {
    let env = TestEnvironment::new();
    let format_with_preamble = |preamble: &str, frontmatter: &str| {
        format!("{preamble}\n\n{}", format_agent_file(frontmatter))
    };
    env.write_file(
        "~/.agents/worker.md",
        format_with_preamble("# Careful", "disallowedTools: Bash"),
    );

    env.write_file(
        "~/.agents/01-look.md",
        format_with_preamble("# Scout", "name: scout\nmodel: small"),
    );

    env.write_file(
        "~/.agents/oracle.md",
        format_with_preamble("Here it is:\n```markdown", "name: oracle"),
    );

    for name in ["worker", "scout", "oracle"] {
        run_sa_agents(&env, &format!("show {name}"))
            .assert_exit_code(2)
            .assert_error_line("the frontmatter must come first");
    }

    env.write_file(
        "~/.agents/usage.md",
        format_with_preamble("# Usage\nFor example:", "name: planner\ntools: all"),
    );

    env.write_file(
        "~/.agents/minutes.md",
        format_with_preamble("# Minutes", "Name: Ann\nDescription: a visit"),
    );
    env.write_file("~/.agents/README.md", format_with_preamble("# Ours", "name: planner"));
    assert_eq!(show_agent(&env, "planner")["origin"], "builtin");

    run_sa_agents(&env, "check")
        .assert_exit_code(2)
        .assert_stderr_contains("3 of 3 agent files invalid");

    let valid_path = env.write_file("~/.agents/02-look.md", format_agent_file("name: Scout"));
    assert_eq!(show_agent(&env, "scout")["path"], valid_path.to_str().unwrap());
}

#[test]
fn duplicate_name_in_one_directory_reports_both_files() {
    let env = TestEnvironment::new();
    env.write_file(".sa/agents/a/one.md", format_agent_file("name: twin"));
    env.write_file(".sa/agents/b/two.md", format_agent_file("name: Twin"));
    env.write_file(".sa/agents/other.md", format_agent_file("name: other"));

    run_sa_agents(&env, "show twin")
        .assert_exit_code(2)
        .assert_error_line("a/one.md and ")
        .assert_stderr_contains("b/two.md");

    let reports = run_sa_agents(&env, "check --json .sa").assert_exit_code(2).parse_json_lines();
    assert_eq!(
        reports.iter().map(|report| &report["ok"]).collect::<Vec<_>>(),
        [false, false, true]
    );

    run_sa_agents(&env, "show .sa/agents/a/one.md").assert_success();
}

#[test]
fn discovery_finds_1000_files() {
    let env = TestEnvironment::new();
    for index in 0..1000 {
        env.write_file(
            format!("~/.agents/{}/{index}.md", index % 7),
            format_agent_file(&format!("name: z{index:03}\nmodel: m{index}")),
        );
    }

    let agents = run_sa_agents(&env, "list --json").assert_success().parse_json_lines();
    assert_eq!(agents.len(), 1007);

    for (index, agent) in agents[7..].iter().enumerate() {
        assert_eq!(
            json!([agent["name"], agent["model"]]),
            json!([format!("z{index:03}"), format!("m{index}")])
        );
    }
}

#[test]
fn empty_agent_directory_does_not_define_project_root() {
    let env = TestEnvironment::new();
    env.write_file(".claude/agents/ours.md", format_agent_file("description: Ours"));
    env.run_shell("mkdir -p src/.agents").assert_success();
    run_sa_agents(&env, "-C src show ours").assert_success();
}
