//! Reading and rewriting files that a newer sa wrote, or that are corrupt.

use std::assert_matches;
use std::fs;

use sa_model::Budget;
use serde_json::{Value, json};

use crate::tests::fixture::*;
use crate::*;

const RECORD_PATH: &str = "runs/r123456789/record.jsonl";
const REQUEST_PATH: &str = "runs/r123456789/request.json";
const BUDGET: Budget = Budget { cost: Some(9.0), tokens: Some(100) };

/// Creates a failed run with an unknown reason and unknown keys. Returns the run and its record.
fn create_newer_run(test_store: &TestStore) -> (Run, Value) {
    let run = test_store.create_run();
    let mut document = json!(build_minimal_record());
    document["state"] = json!("failed");
    document["failure"] = json!({"reason": "future", "error": "m", "detail": 1});
    document["worktree"] = json!({"repository": "/", "base": "b", "ref": null, "path": null, "patch": null, "extra": 2});
    document["future"] = json!({"list": [3]});
    test_store.append_line(RECORD_PATH, &document);
    (run, document)
}

fn read_last_document(test_store: &TestStore, path: &str) -> Value {
    serde_json::from_str(&test_store.read_last_line(path)).unwrap()
}

/// Creates a pool with a size, a budget and usage. Returns the pool and the path of its file.
fn create_limited_pool(test_store: &TestStore) -> (Pool, String) {
    let pool = test_store.store.get_pool(DIGEST.parse().unwrap());
    pool.set_limits(Some(3), BUDGET).unwrap();
    pool.record_usage(USAGE).unwrap();
    (pool, format!("pools/{DIGEST}"))
}

#[test]
fn unknown_reason_is_readable_and_displayed_unchanged() {
    let test_store = TestStore::new();
    let (run, _) = create_newer_run(&test_store);
    assert_eq!(run.read_record().unwrap().get_failure_reason().unwrap().to_string(), "future");
}

#[test]
fn unknown_reason_and_keys_survive_rewrite_and_reach_index() {
    let test_store = TestStore::new();
    let (run, mut expected) = create_newer_run(&test_store);

    let mut lock = RunLock::lock_finished_run(&run).unwrap();
    lock.record.turn_count = 7;
    lock.save_record().unwrap();
    lock.release_lock(|| ());

    expected["turns"] = json!(7);
    assert_eq!(read_last_document(&test_store, RECORD_PATH), expected);
    assert_eq!(read_last_document(&test_store, "index.jsonl"), expected);
}

#[test]
fn index_rebuild_keeps_unknown_keys() {
    let test_store = TestStore::new();
    let (_, expected) = create_newer_run(&test_store);
    fs::remove_file(test_store.store.get_root().join("index.jsonl")).unwrap();

    let listing =
        test_store.store.get_index().filter_map_records(|record| Some(record.id)).unwrap();
    assert_eq!(listing.records, [get_run_id()]);
    assert_eq!(read_last_document(&test_store, "index.jsonl"), expected);
}

#[test]
fn next_attempt_keeps_unknown_keys_except_those_of_previous_failure() {
    let test_store = TestStore::new();
    let (run, previous) = create_newer_run(&test_store);

    let mut lock = RunLock::lock_finished_run(&run).unwrap();
    lock.record.queue_next_attempt();
    lock.record.mark_ended(RunState::Failed, Some(Failure::new(FailureReason::Exit, "m")));
    lock.save_record().unwrap();

    let actual = read_last_document(&test_store, RECORD_PATH);
    assert_eq!(actual["future"], previous["future"]);
    assert_eq!(actual["worktree"], previous["worktree"]);
    assert_eq!(actual["failure"], json!({"reason": "exit", "error": "m"}));
}

#[test]
fn unknown_state_is_corrupt_unless_format_is_newer() {
    let test_store = TestStore::new();
    let (run, mut document) = create_newer_run(&test_store);

    document["state"] = json!("paused");
    test_store.append_line(RECORD_PATH, &document);
    assert_matches!(run.read_record(), Err(StoreError::Corrupt { .. }));

    document["format"] = json!(2);
    test_store.append_line(RECORD_PATH, &document);
    assert_matches!(run.read_record(), Err(StoreError::NewerFormat { format: 2, .. }));
}

#[test]
fn request_with_unknown_key_at_any_depth_is_readable_but_never_replaced() {
    let test_store = TestStore::new();
    let run = test_store.create_run();
    let request = run.read_request_strictly().unwrap();

    let cases = [
        ("", "future"),
        ("/work/agent", "work.future"),
        ("/holes/0", "holes.0.future"),
        ("/limits/budget", "limits.budget.future"),
        ("/launcher", "launcher.future"),
        ("/worktree", "worktree.future"),
        ("/gate", "gate.future"),
        ("/output", "output.future"),
        ("/hooks", "hooks.future"),
    ];
    for (pointer, expected_key) in cases {
        let mut document = json!(request);
        document.pointer_mut(pointer).unwrap()["future"] = Value::Null;
        fs::write(test_store.store.get_root().join(REQUEST_PATH), document.to_string()).unwrap();

        run.read_request().unwrap();
        assert_matches!(
            run.read_request_strictly(),
            Err(StoreError::UnknownRequestKeys { keys, .. }) if keys == [expected_key]
        );
        let mut lock = RunLock::lock_finished_run(&run).unwrap();
        assert_matches!(
            lock.begin_attempt(&request, b""),
            Err(StoreError::UnknownRequestKeys { .. })
        );
        assert_eq!(read_last_document(&test_store, REQUEST_PATH), document);
    }
}

#[test]
fn pool_keeps_account_when_last_line_does_not_parse() {
    let corrupt_lines = [
        "garbage",
        "{}",
        r#"{"size":"three","budget":7,"spent":null,"waiting":[],"running":[]}"#,
        &format!(
            r#"{{"sizx":3,"budget":{},"spent":{USAGE_JSON},"waiting":[],"running":[]}}"#,
            json!(BUDGET)
        ),
    ];
    let expected = PoolAccount { size: Some(3), budget: BUDGET, total_usage: USAGE };
    for corrupt_line in corrupt_lines {
        let test_store = TestStore::new();
        let (pool, path) = create_limited_pool(&test_store);
        test_store.append_line(&path, corrupt_line);
        assert_eq!(pool.read_account().unwrap(), expected, "{corrupt_line}");

        pool.enqueue_attempt(AttemptId { run_id: get_run_id(), attempt: 1 }).unwrap();
        assert_eq!(read_last_document(&test_store, &path)["budget"], json!(BUDGET));
        assert_eq!(pool.read_account().unwrap(), expected, "{corrupt_line}");
    }
}

#[test]
fn pool_takes_limits_from_last_line_when_only_its_queue_does_not_parse() {
    let test_store = TestStore::new();
    let (pool, path) = create_limited_pool(&test_store);
    test_store
        .append_line(&path, r#"{"size":5,"budget":{"tokens":1},"spent":{},"waiting":"future"}"#);

    let account = pool.read_account().unwrap();
    assert_eq!(account.size, Some(5));
    assert_eq!(account.budget, Budget { cost: None, tokens: Some(1) });
}

#[test]
fn pool_update_keeps_unknown_reason_and_keys() {
    let test_store = TestStore::new();
    let (pool, path) = create_limited_pool(&test_store);
    let mut document = read_last_document(&test_store, &path);
    document["future"] = json!(1);
    document["budget"]["future"] = json!(2);
    document["waiting"] = json!([
        {
            "seat": {"run": get_run_id(), "attempt": 1},
            "failures": [{"account": "a".repeat(24), "reason": "future", "error": "m"}],
        }
    ]);
    test_store.append_line(&path, &document);

    pool.set_limits(Some(4), Budget::default()).unwrap();
    document["size"] = json!(4);
    assert_eq!(read_last_document(&test_store, &path), document);
}

#[test]
fn inbox_reader_skips_unknown_type_and_reports_corrupt_entry() {
    let test_store = TestStore::new();
    let run = test_store.create_run();
    for line in [r#"{"future":{"a":1}}"#, r#"{"hushed":1}"#, r#"{"hushed":"one"}"#, "garbage"] {
        test_store.append_line("runs/r123456789/inbox.jsonl", line);
    }

    let results = run.get_inbox().create_reader().read_new_results().unwrap();
    assert_matches!(results[..], [Ok(InboxEntry::NotificationSuppressed(1)), Err(_), Err(_)]);
}

#[test]
fn log_reader_skips_unknown_kind_and_reports_corrupt_entry() {
    let test_store = TestStore::new();
    let run = test_store.create_run();
    run.get_log().create_writer(1).append_entry(LogEntryKind::User, None, "text");
    for line in [r#"{"kind":"future"}"#, r#"{"kind":"user"}"#] {
        test_store.append_line("runs/r123456789/log.jsonl", line);
    }

    let results = run.get_log().create_reader().read_new_results().unwrap();
    assert_matches!(results[..], [Ok(LogEntry { kind: LogEntryKind::User, .. }), Err(_)]);
}
