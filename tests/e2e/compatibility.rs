//! Store files that a newer sa wrote, as the Compatibility section of sa-store(5) specifies.

use std::path::{Path, PathBuf};

use sa_tests::*;
use serde_json::{Value, json};

fn get_run_file_path(env: &TestEnvironment, run_id: &str, file_name: &str) -> PathBuf {
    env.get_store_directory().join("runs").join(run_id).join(file_name)
}

fn read_last_document(env: &TestEnvironment, path: &Path) -> Value {
    serde_json::from_str(env.read_file(path).lines().last().unwrap()).unwrap()
}

fn append_line(env: &TestEnvironment, path: &Path, line: impl std::fmt::Display) {
    let content = std::fs::read_to_string(path).unwrap_or_default();
    env.write_file(path, format!("{content}{line}\n"));
}

/// Launches a run with `arguments`, and returns its id after its supervisor has exited.
fn create_ended_run(env: &TestEnvironment, arguments: &[&str]) -> String {
    let run_id = env.launch_run(arguments);
    env.wait_for_no_processes();
    run_id
}

/// Creates a failed run whose record has an unknown reason and an unknown key.
fn create_newer_run(env: &TestEnvironment) -> String {
    let run_id = create_ended_run(env, &["--exec", "test", "-e", "ready"]);
    let path = get_run_file_path(env, &run_id, "record.jsonl");
    let mut record = read_last_document(env, &path);
    record["failure"]["reason"] = json!("future_reason");
    record["future_key"] = json!({"values": [1]});
    append_line(env, &path, record);
    run_id
}

#[test]
fn tools_report_unknown_reason_as_ordinary_failure() {
    let env = TestEnvironment::new();
    let run_id = create_newer_run(&env);

    env.run_command("sa-wait", [&run_id]).assert_exit_code(1).assert_error_line("future_reason");
    let summary = env.run_command("sa-status", ["--all", "--json"]).assert_success().parse_json();
    assert_eq!(summary["reason"], "future_reason");
    let deleted = env.run_shell("sa-gc --older-than 0 --json").assert_success().parse_json();
    assert_eq!(deleted["reason"], "future_reason");
}

#[test]
fn resume_keeps_unknown_record_key_in_record_and_index() {
    let env = TestEnvironment::new();
    let run_id = create_newer_run(&env);

    env.write_file("ready", "");
    env.run_command("sa-launch", ["-w", "--resume", &run_id]).assert_success();
    env.wait_for_no_processes();

    let record_path = get_run_file_path(&env, &run_id, "record.jsonl");
    for path in [record_path, env.get_store_directory().join("index.jsonl")] {
        let record = read_last_document(&env, &path);
        assert_eq!(record["attempt"], 2);
        assert_eq!(record["future_key"], json!({"values": [1]}));
    }
}

#[test]
fn resume_rejects_request_with_unknown_key_and_changes_nothing() {
    let env = TestEnvironment::new();
    for (pointer, expected_key) in [("", "future_key"), ("/limits", "limits.future_key")] {
        let run_id = create_ended_run(&env, &["--exec", "false"]);
        let path = get_run_file_path(&env, &run_id, "request.json");
        let mut request = read_last_document(&env, &path);
        request.pointer_mut(pointer).unwrap()["future_key"] = json!(true);
        env.write_file(&path, request.to_string());

        for options in ["", "--dry-run"] {
            env.run_shell(format!("sa-launch {options} --resume {run_id}"))
                .assert_exit_code(2)
                .assert_error_line(&format!("unknown keys ({expected_key}); upgrade sa"));
        }
        assert_eq!(env.read_file(&path), request.to_string());
        assert_eq!(env.read_record(&run_id)["attempt"], 1);
    }
}

#[test]
fn pool_enforces_budget_when_last_line_does_not_parse() {
    let env = TestEnvironment::new();
    create_ended_run(&env, &["--pool", "limited", "-j", "3", "--exec", "true"]);
    let path = PathBuf::from(env.run_shell(r#"ls "$SA_HOME"/pools/*"#).get_single_line());
    let mut state = read_last_document(&env, &path);
    state["budget"]["tokens"] = json!(10);
    state["spent"]["input"] = json!(11);
    append_line(&env, &path, &state);

    state["waiting"] = json!("future_layout");
    for invalid_line in [state.to_string(), "garbage".into()] {
        append_line(&env, &path, invalid_line);
        let run_id = create_ended_run(&env, &["--pool", "limited", "--exec", "true"]);
        assert_eq!(env.read_record(&run_id)["reason"], "budget");
        assert_eq!(read_last_document(&env, &path)["size"], 3);
    }
}

#[test]
fn status_skips_unknown_inbox_and_log_entries() {
    let env = TestEnvironment::new();
    let run_id = create_ended_run(&env, &["--exec", "true"]);
    append_line(&env, &get_run_file_path(&env, &run_id, "inbox.jsonl"), json!({"future_type": 1}));
    append_line(&env, &get_run_file_path(&env, &run_id, "log.jsonl"), json!({"kind": "future"}));

    for options in ["--json", "--log"] {
        env.run_command("sa-status", [options, &run_id]).assert_success().assert_stderr_eq("");
    }
}
