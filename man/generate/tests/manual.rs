//! Runs the generator on a scratch checkout, and checks its pages with mandoc.

use std::fs;

use sa_tests::{CommandOutput, TestEnvironment, get_repository_root};

fn run_generator(env: &TestEnvironment, args: &[&str]) -> CommandOutput {
    env.run_command(env!("CARGO_BIN_EXE_sa-manual"), [&["--root", "."], args].concat())
}

#[test]
fn check_reports_stale_and_orphaned_files() {
    let env = TestEnvironment::new();
    env.write_file("man/topic.5.md", "# topic(5): a topic\n\nOld.\n");
    run_generator(&env, &["--check"])
        .assert_exit_code(1)
        .assert_stderr_contains("man/man5/topic.5 is out of date");
    run_generator(&env, &[]).assert_success();
    run_generator(&env, &["--check"]).assert_success().assert_stderr_eq("");

    env.write_file("man/topic.5.md", "# topic(5): a topic\n\nNew.\n");
    run_generator(&env, &["--check"])
        .assert_exit_code(1)
        .assert_error_line("man/man5/topic.5 is out of date");
    run_generator(&env, &[]).assert_success();
    env.write_file("completions/fish/gone.fish", "");
    run_generator(&env, &["--check"])
        .assert_exit_code(1)
        .assert_error_line("gone.fish has no source");
    run_generator(&env, &[]).assert_success();
    assert!(!env.has_file("completions/fish/gone.fish"));

    env.write_file("man/topic.5.md", "No title.\n");
    run_generator(&env, &[]).assert_exit_code(2).assert_error_line("# topic(5): summary");
}

#[test]
fn pages_pass_mandoc_lint_and_print_text_literally() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["mandoc"]) {
        return;
    }
    let command = r#"sa-launch -w 'a\nb' "$x" `y` ~/z ^"#;
    let page = format!(
        "# topic(7): a topic\n\n.profile is *one* **`file`**, see [the store](sa-store.5.md).\n\n\
         ## Lists\n\n1. first\n   - inner\n2. second\n\n   more\n\n> quoted\n\n\
         ### Code\n\n```sh\n{command}\n\n. ./env\n```\n\n\
         | Key | A | B |\n|---|---|---|\n| `.git` | _ | {long} |\n| 5 | | `a\\|b` |\n\n\
         | Term | Meaning |\n|---|---|\n| one | {long} |\n",
        long = "many words ".repeat(10)
    );
    env.write_file("man/topic.7.md", page);
    for entry in fs::read_dir(get_repository_root().join("man")).unwrap().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "md") {
            fs::copy(entry.path(), env.resolve_path("man").join(entry.file_name())).unwrap();
        }
    }
    run_generator(&env, &[]).assert_success();
    env.run_shell("mandoc -Tlint -Wwarning man/man?/*").assert_success().assert_stdout_eq("");
    env.run_shell(r"mandoc -Tascii man/man7/topic.7 | sed 's/.\x08//g'")
        .assert_stdout_contains(command)
        .assert_stdout_contains(".profile is one file, see the store (sa-store(5)).")
        .assert_stdout_contains(" . ./env")
        .assert_stdout_contains(" a|b");
}
