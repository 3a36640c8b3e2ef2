//! The project's instruction files and skills reach every runner, and no file outside the checkout does.

use std::os::unix::fs::symlink;

use super::*;

fn write_skill(env: &TestEnvironment, directory: &str, name: &str, description: &str) {
    let text = format!("---\nname: {name}\ndescription: {description}\n---\nSteps of {name}.\n");
    env.write_file(format!("{directory}/{name}/SKILL.md"), text);
}

#[track_caller]
fn assert_last_request(env: &TestEnvironment, included: &[&str], excluded: &[&str]) {
    let request = env.get_model_server().get_last_request();
    for text in included {
        assert!(request.contains_text(text), "the request lacks {text:?}");
    }
    for text in excluded {
        assert!(!request.contains_text(text), "the request contains {text:?}");
    }
}

test_each_runner!(instructions_and_skills_reach_model_unless_disabled, |env| {
    env.write_file("AGENTS.md", "root-rule");
    env.write_file("package/AGENTS.md", "replaced-rule");
    env.write_file("package/AGENTS.override.md", "override-rule");
    write_skill(env, ".agents/skills", "root-skill", "Lints");
    write_skill(env, "package/.agents/skills/group", "grouped-skill", "Tests");
    write_skill(env, "~/.agents/skills", "user-skill", "Formats");
    env.init_repository();
    let project_texts = ["root-rule", "override-rule", "root-skill", "grouped-skill"];

    assert_run_completes(env, &["-C", "package", "hello"], "echo: hello");
    assert_last_request(env, &project_texts, &["replaced-rule", "Steps of"]);
    assert_last_request(env, &["user-skill"], &[]);

    assert_run_completes(env, &["-C", "package", "--no-project-context", "hello"], "echo: hello");
    assert_last_request(env, &["user-skill"], &project_texts);
});

test_each_runner!(links_and_imports_do_not_leave_checkout, |env| {
    let private_path = env.write_file("~/private", "private-text");
    write_skill(env, "~/outside", "linked-skill", "private-description");
    write_skill(env, ".agents/skills", "own-skill", "Lints");
    let outside_skill = env.resolve_path("~/outside/linked-skill");
    symlink(outside_skill, env.resolve_path(".agents/skills/linked-skill")).unwrap();
    let imports = format!("@~/private @{} @.git/config", private_path.display());
    env.write_file("AGENTS.md", format!("root-rule {imports}"));
    env.write_file("package/file", "");
    symlink(private_path, env.resolve_path("package/AGENTS.md")).unwrap();
    env.init_repository();

    assert_run_completes(env, &["-C", "package", "hello"], "echo: hello");

    let private_texts = ["private-text", "linked-skill", "repositoryformatversion"];
    assert_last_request(env, &["root-rule", "own-skill"], &private_texts);
});

test_each_runner!(
    imports_rules_and_nested_files_load_when_they_apply,
    [NativeOpenai, Claude],
    |env| {
        env.write_file("CLAUDE.md", "See @docs/style.md, but not `@docs/other.md`.");
        env.write_file("docs/style.md", "imported-rule @../CLAUDE.md");
        env.write_file("docs/other.md", "quoted-rule");
        env.write_file(".claude/CLAUDE.md", "hidden-directory-rule");
        env.write_file(".claude/rules/team/all.md", "general-rule");
        env.write_file(".claude/rules/python.md", "---\npaths:\n  - \"**/*.py\"\n---\npython-rule");
        env.write_file(".claude/rules/rust.md", "---\npaths: \"**/*.rs\"\n---\nrust-rule");
        env.write_file("package/AGENTS.md", "nested-rule");
        env.write_file("package/main.py", "pass");
        env.init_repository();

        assert_run_completes(env, &["::read package/main.py ::say done"], "done");

        let first_request = &env.get_model_server().get_requests()[0];
        assert!(!first_request.contains_text("nested-rule"));
        assert!(!first_request.contains_text("python-rule"));
        let loaded_rules = [
            "imported-rule",
            "hidden-directory-rule",
            "general-rule",
            "python-rule",
            "nested-rule",
        ];
        assert_last_request(env, &loaded_rules, &["quoted-rule", "rust-rule"]);
    }
);

test_each_runner!(agent_reads_listed_skill_of_user, [NativeOpenai, Claude, Pi], |env| {
    let description = "界".repeat(1024);
    write_skill(env, "~/.agents/skills", "user-skill", &description);
    let skill_path = env.resolve_path("~/.agents/skills/user-skill/SKILL.md");

    assert_run_completes(env, &[&format!("::read {} ::say done", skill_path.display())], "done");

    assert_last_request(env, &[&description, "Steps of user-skill."], &[]);
});

#[test]
fn user_agent_finds_named_skill_in_project_without_agent_files() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/.config/sa/agents/linter.md", "---\nskills: lint\n---\nLint.\n");
    write_skill(&env, ".claude/skills", "lint", "project-lint");

    assert_run_completes(&env, &["-a", "linter", "hello"], "echo: hello");

    assert_last_request(&env, &["project-lint"], &[]);
}

#[test]
fn latin1_instructions_and_rules_with_path_lists_are_loaded() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("AGENTS.md", b"caf\xe9 latin1-rule **@docs/style.md#naming**");
    env.write_file("docs/style.md", "imported-rule");
    for (name, paths) in [
        ("list", "lib/*.rs, src/**/*.{py,pyi}"),
        ("recursive", "lib/*.rs,**/main.py"),
        ("directory", "src/"),
        ("unrelated", "lib/*.py, sr"),
    ] {
        let text = format!("---\npaths: {paths}\n---\n{name}-rule");
        env.write_file(format!(".claude/rules/{name}.md"), text);
    }
    env.write_file("src/main.py", "pass");

    assert_run_completes(&env, &["::read src/main.py ::say done"], "done");

    let rules = ["latin1-rule", "imported-rule", "list-rule", "recursive-rule", "directory-rule"];
    assert_last_request(&env, &rules, &["unrelated-rule"]);
}
