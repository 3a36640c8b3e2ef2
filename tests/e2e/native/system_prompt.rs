//! The system prompt: its parts, context files and skills.

use std::os::unix::fs::symlink;

use super::*;

fn capture_system_prompt(env: &TestEnvironment, flags: &[&str]) -> String {
    run_single_prompt(env, flags, "hello");
    env.get_model_server().get_last_request().get_system_prompt()
}

#[test]
fn system_prompt_concatenates_parts_in_order() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("AGENTS.md", "\u{feff}TOP\r\n");
    symlink("AGENTS.md", env.resolve_path("CLAUDE.md")).unwrap();
    env.write_file("sub/CLAUDE.md", "SUB");
    symlink(env.write_file("~/private", "PRIVATE"), env.resolve_path("sub/AGENTS.md")).unwrap();
    env.init_repository();
    env.write_file("sub/base", "BASE");
    env.write_file("sub/more", "MORE");
    let flags = ["--system-prompt", "base", "--append-system-prompt", "more"];
    let mut agent =
        NativeAgent::from_command(build_agent_command(&env, &flags).with_directory("sub"));
    agent.run_prompt("hello");
    agent.process.wait_for_exit().assert_success().assert_stderr_contains("outside the project");

    let prompt = env.get_model_server().get_last_request().get_system_prompt();
    let is_marker = |word: &&str| word.bytes().all(|byte| byte.is_ascii_uppercase());
    assert_eq!(
        Vec::from_iter(prompt.split_whitespace().filter(is_marker)),
        ["BASE", "MORE", "TOP", "SUB"]
    );
    assert!(prompt.starts_with("BASE"));
    assert!(!capture_system_prompt(&env, &["--no-context-files"]).contains("TOP"));
}

#[test]
fn skills_are_listed_and_readable_but_not_writable() {
    let env = TestEnvironment::with_native_runner();
    let format_skill = |name| {
        format!("---\r\nname: {name}\r\ndescription: >\r\n  For\r\n  {name}\r\n---\r\nSTEPS")
    };
    let user_skill_path = env.write_file("~/.agents/skills/tea/SKILL.md", format_skill("tea"));
    env.write_file(".claude/skills/cake/SKILL.md", format_skill("cake"));
    env.write_file(
        ".claude/skills/hidden/SKILL.md",
        "---\ndescription: hidden\ndisable-model-invocation: true\n---",
    );
    symlink(
        env.write_file("~/other/SKILL.md", format_skill("other")).parent().unwrap(),
        env.resolve_path(".claude/skills/link"),
    )
    .unwrap();

    let prompt = capture_system_prompt(&env, &[]);
    assert!(prompt.contains("For tea"), "{prompt}");
    assert!(prompt.contains("For cake"), "{prompt}");
    assert!(
        !["STEPS", "- hidden", "For other"].iter().any(|text| prompt.contains(text)),
        "{prompt}"
    );
    let restricted_prompt =
        capture_system_prompt(&env, &["--no-skills", "--skill", ".claude/skills/cake"]);
    assert!(restricted_prompt.contains("For cake"), "{restricted_prompt}");
    assert!(!restricted_prompt.contains("For tea"), "{restricted_prompt}");
    assert_contains(
        &capture_system_prompt(&env, &["--tools", "", "--skill", ".claude/skills/cake"]),
        "STEPS",
    );

    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    assert_contains(&agent.call_tool("read", json!({"path": user_skill_path})).unwrap(), "STEPS");
    assert_contains(
        &agent.call_tool("write", json!({"path": user_skill_path, "content": ""})).unwrap_err(),
        "outside",
    );
}
