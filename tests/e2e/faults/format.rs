//! Compatibility with store format 1, which every later release must read completely.
//! `tests/fixtures/make-store` generated the fixture.

use super::*;

/// The name, runner, outcome and `sa-wait` output of each run, in launch order.
const FIXTURE_RUNS: [(&str, &str, &str, &[u8]); 22] = [
    ("command", "exec", "completed", b"bytes \xff\n"),
    ("failed", "exec", "exit", b"half\n"),
    ("dependent", "exec", "dependency", b""),
    ("chained", "exec", "completed", b"12\n"),
    ("timed-out", "exec", "timeout", b""),
    ("stopped", "exec", "stopped", b""),
    ("resumed", "exec", "completed", b"second"),
    ("item", "exec", "completed", b"one\n"),
    ("parent", "exec", "completed", b"below\n"),
    ("child", "exec", "completed", b"below\n"),
    ("asker", "exec", "completed", b"blue\n"),
    ("agent", "native", "completed", b"Steered.\n"),
    ("value", "native", "completed", b"{\"ok\":true}\n"),
    ("refused", "native", "auth", b""),
    ("workflow", "workflow", "completed", b"[\"Step.\"]\n"),
    ("step", "native", "completed", b"Step.\n"),
    ("external", "external-cli", "completed", b"Echo this.\n"),
    ("job", "external-job", "completed", b"From afar.\n"),
    ("worktree", "exec", "completed", b""),
    ("running", "exec", "lost", b""),
    ("queued", "exec", "lost", b""),
    ("batched", "exec", "lost", b""),
];

fn unpack_fixture() -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    let archive = get_repository_root().join("tests/fixtures/format-1.tar.gz");
    env.build_command("tar", ["-xzf".as_ref(), archive.as_os_str()])
        .with_directory("..")
        .run_to_exit()
        .assert_success();
    env
}

fn list_run_names(env: &TestEnvironment, command: &str) -> Vec<String> {
    let records = env.run_shell(command).assert_success().assert_stderr_eq("").parse_json_lines();
    records.iter().map(|record| record["name"].as_str().unwrap().into()).collect()
}

#[test]
fn format_1_runs_can_be_listed_shown_and_awaited() {
    let env = unpack_fixture();
    for list_command in
        ["sa-status --all --json", r#"rm "$SA_HOME/index.jsonl"; sa-status --all --json"#]
    {
        assert_eq!(list_run_names(&env, list_command), FIXTURE_RUNS.map(|(name, ..)| name));
    }

    for (name, runner, expected_outcome, expected_answer) in FIXTURE_RUNS {
        let record = env.read_record(name);
        assert_eq!(record["runner"].as_str().unwrap(), runner);
        assert_eq!(get_outcome(&record), expected_outcome);
        let output = env
            .run_command("sa-wait", [name])
            .assert_exit_code(i32::from(expected_outcome != "completed"));
        assert_eq!(output.stdout_bytes, expected_answer, "{output}");
        env.run_shell(format!("sa-status {name} && sa-status --log {name}"))
            .assert_success()
            .assert_stderr_eq("");
    }
}

#[test]
fn format_1_fields_and_logs_have_their_original_values() {
    let env = unpack_fixture();
    for (name, pointer, expected_value) in [
        ("command", "/tags", json!(["nightly"])),
        ("command", "/cwd", json!("/example/home/project")),
        ("failed", "/exit_code", json!(3)),
        ("failed", "/error", json!("sh exited with 3: broke")),
        ("resumed", "/attempt", json!(2)),
        ("item", "/item", json!("one")),
        ("child", "/parent", env.read_record("parent")["id"].clone()),
        ("agent", "/model", json!("openai/test-small")),
        ("agent", "/turns", json!(3)),
        ("agent", "/messages/0/text", json!("::say Steered.")),
        ("agent", "/messages/0/state", json!("delivered")),
        ("value", "/value", json!({"ok": true})),
        ("job", "/job", json!({"provider": "mock", "id": "j1"})),
    ] {
        assert_eq!(
            env.read_record(name).pointer(pointer),
            Some(&expected_value),
            "{pointer} of {name}"
        );
    }

    for (status_options, expected_text) in [
        ("--log agent", "read: {\"path\":\"notes.txt\"}"),
        ("--log agent", "Some notes."),
        ("--log failed", "broke"),
        ("--log asker", "asking: Which colour?"),
        ("--log workflow", "phase: Ask"),
        ("--log running", "begun"),
        ("--prompt resumed", "second"),
        ("--patch worktree", "@@ -1 +1,2 @@\n Some notes.\n+More.\n"),
        ("--usage --json", r#""input":500,"output":100"#),
    ] {
        env.run_shell(format!("sa-status {status_options}"))
            .assert_success()
            .assert_stdout_contains(expected_text);
    }
    assert_eq!(list_run_names(&env, "sa-status --json --parent workflow"), ["step"]);
}

#[test]
fn gc_deletes_all_format_1_runs_except_pinned_run() {
    let env = unpack_fixture();
    let mut deletable_names = list_run_names(&env, "sa-gc --older-than 0 --dry-run --json");
    let mut unpinned_names = FIXTURE_RUNS.map(|(name, ..)| name)[1..].to_vec();
    deletable_names.sort();
    unpinned_names.sort();
    assert_eq!(deletable_names, unpinned_names);
    assert_eq!(list_run_names(&env, "sa-gc --older-than 0 && sa-status --all --json"), ["command"]);
}

#[test]
fn format_1_commands_agents_and_workflows_can_be_resumed() {
    let env = unpack_fixture();
    // Rewrite the absolute paths in the fixture, because a resume needs the run's directory and the
    // tools.
    let rewrite_directories =
        r#"sed -i "s|/example/home/project|$PWD|g; s|/example/store|$SA_HOME|g""#;
    let tools_substitution =
        format!("-e 's|/usr/bin/sa-|{}/sa-|g'", get_tools_directory().display());
    env.run_shell(format!(r#"{rewrite_directories} "$SA_HOME"/runs/*/re*.json*"#)).assert_success();
    env.run_shell(format!(r#"sed -i {tools_substitution} "$SA_HOME"/runs/*/request.json"#))
        .assert_success();

    for (resume_command, expected_answer) in [
        ("sa-launch -w --resume resumed", "second"),
        ("sa-launch -w --resume chained", "12\n"),
        ("sa-launch -w --resume batched", "two\n"),
        ("sa-flow --resume workflow", "[\"Step.\"]\n"),
        ("sa-launch -w --resume agent '::say More.'", "More.\n"),
    ] {
        env.run_shell(resume_command).assert_success().assert_stdout_eq(expected_answer);
    }

    let requests = env.get_model_server().get_requests();
    assert_eq!(requests.len(), 1, "the workflow's step was not replayed from its journal");
    assert_eq!(requests[0].get_assistant_texts(), ["Read it.", "Steered."]);
}
