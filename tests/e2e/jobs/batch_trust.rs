//! The paths and restrictions that a `--batch` line may change only under `--trust`.

use super::*;

/// Previews a batch of one line that has a task and `field`.
fn preview_line(env: &TestEnvironment, flags: &[&str], field: &str) -> CommandOutput {
    env.build_command("sa-launch", [&["--batch", "--dry-run", "--json"], flags].concat())
        .with_stdin(format!(r#"{{"task": "t", {field}}}"#))
        .run_to_exit()
}

fn assert_line_requires_trust(env: &TestEnvironment, flags: &[&str], field: &str, cause: &str) {
    preview_line(env, flags, field)
        .assert_exit_code(2)
        .assert_error_line("--trust")
        .assert_stderr_contains(cause);
    preview_line(env, &[flags, &["--trust"]].concat(), field).assert_success();
}

/// Creates `inside/file` in the working directory, `../outside/file` beside it, and symlinks to both.
fn create_directory_tree() -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    env.run_shell(
        "mkdir inside ../outside && echo a > inside/file && echo b > ../outside/file && echo c > top \
         && ln -s inside inside-link && ln -s ../outside outside-link && ln -s ../outside/file file-link",
    )
    .assert_success();
    env
}

#[test]
fn batch_line_requires_trust_for_path_outside_working_directory() {
    let env = create_directory_tree();
    for field in [
        r#""cwd": "/""#,
        r#""cwd": "..""#,
        r#""cwd": "inside/../../outside""#,
        r#""cwd": "outside-link""#,
        r#""input": "../outside/file""#,
        r#""input": "file-link""#,
        r#""input": ["inside/file", "outside-link/file"]"#,
    ] {
        assert_line_requires_trust(&env, &[], field, "outside the working directory");
    }
}

#[test]
fn batch_line_accepts_path_inside_working_directory_or_named_by_command_line() {
    let env = create_directory_tree();
    let absolute_field = format!(r#""cwd": {}"#, json!(env.resolve_path("inside")));
    for field in
        [r#""cwd": ".""#, r#""cwd": "inside-link""#, r#""input": "inside/../top""#, &absolute_field]
    {
        preview_line(&env, &[], field).assert_success();
    }

    let field = r#""input": ["../outside/file", "top"]"#;
    preview_line(&env, &["-i", "../outside/file"], field).assert_success();
}

#[test]
fn cwd_flag_sets_the_directory_that_confines_batch_lines() {
    let env = create_directory_tree();
    preview_line(&env, &["-C", "../outside"], r#""input": "../outside/file""#).assert_success();
    for field in [r#""cwd": ".""#, r#""cwd": null"#, r#""input": "top""#] {
        assert_line_requires_trust(&env, &["-C", "inside"], field, "outside the working directory");
    }
}

#[test]
fn batch_line_requires_trust_to_remove_schema_or_time_limit() {
    let env = TestEnvironment::with_native_runner();
    for (flag, field) in [
        (r#"--schema={"type": "array"}"#, r#""schema": null"#),
        (r#"--schema={"type": "array"}"#, r#""schema": []"#),
        ("--timeout=1m", r#""timeout": null"#),
        ("--timeout=1m", r#""timeout": 0"#),
        ("--idle-timeout=1m", r#""idle_timeout": false"#),
        ("--ask-timeout=1m", r#""ask-timeout": "0s""#),
    ] {
        assert_line_requires_trust(&env, &[flag], field, "removes the command line's");
    }
}

#[test]
fn batch_line_replaces_schema_and_raises_time_limit_without_trust() {
    let env = TestEnvironment::with_native_runner();
    let flags = ["--timeout=1m", r#"--schema={"type": "array"}"#];
    let preview = preview_line(&env, &flags, r#""timeout": "2h", "schema": {"type": "object"}"#)
        .assert_success()
        .parse_json();
    assert_eq!(preview["timeout"], "2h");
    assert_eq!(preview["schema"], json!({"type": "object"}));
}

#[test]
fn batch_line_requires_trust_for_schema_or_fork_file_outside_working_directory() {
    let env = create_directory_tree();
    env.run_shell(
        r#"sa-launch -w -n source hello && echo '{"type": "array"}' | tee inside/schema > ../outside/schema &&
        cp "$SA_HOME"/runs/*/conversation.jsonl inside/session && cp inside/session ../outside/session"#,
    )
    .assert_success();

    for (name, file_name) in [("schema", "schema"), ("fork", "session")] {
        for directory in ["../outside", "outside-link"] {
            let field = format!(r#""{name}": "{directory}/{file_name}""#);
            assert_line_requires_trust(&env, &[], &field, "outside the working directory");
            let flag = format!("--{name}={directory}/{file_name}");
            preview_line(&env, &[&flag], &field).assert_success();
        }
        preview_line(&env, &[], &format!(r#""{name}": "inside/{file_name}""#)).assert_success();
    }
    preview_line(&env, &[], r#""fork": "source""#).assert_success();
}
