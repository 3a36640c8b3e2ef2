//! The exact bytes of every stored type and variant in format 1. Never change an expected value.

use sa_model::Budget;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::tests::fixture::*;
use crate::*;

/// Asserts that `value` serializes to `expected_json`, and that this survives a read and rewrite.
#[track_caller]
fn assert_stored_as<T: Serialize + DeserializeOwned>(value: T, expected_json: &str) {
    assert_eq!(serde_json::to_string(&value).unwrap(), expected_json);
    let parsed: T = serde_json::from_str(expected_json).unwrap();
    assert_eq!(serde_json::to_string(&parsed).unwrap(), expected_json);
}

/// Asserts that `variants` are stored and displayed as the space-separated `expected_names`.
#[track_caller]
fn assert_variant_names<T: Serialize + ToString>(variants: &[T], expected_names: &str) {
    let expected_names: Vec<&str> = expected_names.split(' ').collect();
    assert_eq!(json!(variants), json!(expected_names));
    assert_eq!(variants.iter().map(T::to_string).collect::<Vec<_>>(), expected_names);
}

#[test]
fn unit_variants_keep_stored_and_displayed_names() {
    {
        use RunState::*;
        let states = [Queued, Running, Asking, Completed, Failed, Stopped];
        assert_variant_names(&states, "queued running asking completed failed stopped");
    }
    {
        use RunKind::*;
        assert_variant_names(
            &[Agent, External, Command, Workflow],
            "agent external command workflow",
        );
    }
    {
        use FailureReason::*;
        assert_variant_names(
            &[Launch, Auth, Quota, Model, Exit, Empty, Length, Timeout, Idle],
            "launch auth quota model exit empty length timeout idle",
        );
        assert_variant_names(
            &[Turns, Budget, Schema, Gate, Worktree, Output, Dependency, Provider, Lost],
            "turns budget schema gate worktree output dependency provider lost",
        );
    }
    {
        use LogEntryKind::*;
        let kinds = [User, Assistant, ToolCall, ToolResult, ToolError, Stderr, Diagnostic];
        assert_variant_names(&kinds, "user assistant call result error stderr note");
    }
    {
        use DeliveryState::*;
        assert_variant_names(
            &[Queued, Delivered, Missed, Unknown],
            "queued delivered missed unknown",
        );
    }
    assert_variant_names(&[MessageTiming::Steer, MessageTiming::FollowUp], "steer follow_up");
    let levels = [NoticeLevel::Info, NoticeLevel::Warning, NoticeLevel::Error];
    assert_variant_names(&levels, "info warning error");
}

#[test]
fn activity_is_stored_as_string() {
    assert_stored_as(Activity::Gate, r#""gate""#);
    assert_stored_as(Activity::Description("read a.rs".into()), r#""read a.rs""#);
    assert_eq!(serde_json::from_str::<Activity>(r#""gate""#).unwrap(), Activity::Gate);
}

#[test]
fn grant_is_stored_as_null_or_sorted_array() {
    assert_stored_as(Grant::Unrestricted, "null");
    assert_stored_as(Grant::Restricted(ToolSet::default()), "[]");
    assert_stored_as(Grant::Restricted(ToolSet::from_iter(["b", "a"])), r#"["a","b"]"#);
}

#[test]
fn record_omits_unset_fields() {
    assert_stored_as(
        build_minimal_record(),
        concat!(
            r#"{"format":1,"id":"r123456789","attempt":1,"state":"queued","kind":"command","#,
            r#""runner":"exec","cwd":"/cwd","created_at":"2001-02-03T04:05:00.000000Z"}"#,
        ),
    );
}

#[test]
fn record_keeps_key_names_and_order() {
    let record = Record {
        started_at: Some(get_timestamp(1)),
        ended_at: Some(get_timestamp(2)),
        failure: Some(Failure::new(FailureReason::Exit, "message")),
        exit_code: Some(3),
        name: Some("name".into()),
        tags: vec!["tag".into()],
        title: "title".into(),
        item: Some("item".into()),
        agent: Some("agent".into()),
        agent_path: Some("/agent.md".into()),
        model: Some("model".into()),
        parent_id: "p123456789".parse().ok(),
        usage: USAGE,
        task_checksum: FileChecksum::from_content(b"a"),
        output_checksum: FileChecksum::from_content(b"abc"),
        has_json_output: true,
        key: DIGEST.parse().ok(),
        pool_id: "p123456789abcdefghjkmnpq".parse().ok(),
        batch_id: "b123456789".parse().ok(),
        pid: Some(4),
        session_id: Some("session".into()),
        turn_count: 5,
        wrapped_up: true,
        context_tokens: Some(6),
        activity: Some(Activity::Gate),
        phase: Some("phase".into()),
        question: Some(PendingQuestion {
            id: "m123456789".parse().unwrap(),
            text: "text".into(),
            is_handled_by_hook: true,
        }),
        denied_tools: vec!["bash".into()],
        worktree: Some(Box::new(WorktreeRecord {
            repository: "/git".into(),
            base: "base".into(),
            git_ref: Some("refs/sa/r".into()),
            omitted_paths: Vec::new(),
            path: None,
            patch_checksum: Some(FileChecksum::default()),
            patch_stats: None,
        })),
        job: Some(Box::new(JobRecord {
            provider: "slurm".into(),
            id: None,
            prompt_digest: DIGEST.parse().unwrap(),
            has_ended: false,
        })),
        ..build_minimal_record()
    };
    assert_stored_as(
        record,
        concat!(
            r#"{"format":1,"id":"r123456789","attempt":1,"state":"queued","kind":"command","#,
            r#""runner":"exec","cwd":"/cwd","created_at":"2001-02-03T04:05:00.000000Z","#,
            r#""started_at":"2001-02-03T04:05:01.000000Z","ended_at":"2001-02-03T04:05:02.000000Z","#,
            r#""failure":{"reason":"exit","error":"message"},"exit_code":3,"name":"name","#,
            r#""tags":["tag"],"title":"title","item":"item","agent":"agent","agent_path":"/agent.md","#,
            r#""model":"model","parent":"p123456789","#,
            r#""usage":{"input":1,"output":2,"cache_read":3,"cache_write":4,"cost":0.5},"#,
            r#""task":{"bytes":1,"crc32":3904355907},"output":{"bytes":3,"crc32":891568578},"#,
            r#""has_value":true,"key":"d123456789abcdefghjkmnpq","pool":"p123456789abcdefghjkmnpq","#,
            r#""batch":"b123456789","pid":4,"session":"session","turns":5,"wrapped_up":true,"#,
            r#""context_tokens":6,"activity":"gate","phase":"phase","#,
            r#""question":{"id":"m123456789","text":"text","is_with_hook":true},"denied":["bash"],"#,
            r#""worktree":{"repository":"/git","base":"base","ref":"refs/sa/r","path":null,"#,
            r#""patch":{"bytes":0,"crc32":0}},"#,
            r#""job":{"provider":"slurm","id":null,"digest":"d123456789abcdefghjkmnpq","has_ended":false}}"#,
        ),
    );
}

#[test]
fn request_keeps_key_names_and_order() {
    assert_stored_as(
        build_full_request(),
        concat!(
            r#"{"work":{"agent":{"runner":"pi","program":"/pi","model":"m","fallbacks":["f"],"#,
            r#""thinking":"low","system":"system","append_system":"appended","project_context":true,"#,
            r#""skills":["/skill"],"extensions":["/extension"],"extra_dirs":["/extra"],"#,
            r#""fork":"source","ephemeral":false}},"grant":["bash","read"],"#,
            r#""ancestors":["a123456789"],"depth_left":2,"after":["b123456789"],"#,
            r#""holes":[{"argument":1,"offset":2}],"limits":{"timeout":{"secs":1,"nanos":500000000},"#,
            r#""idle_timeout":{"secs":2,"nanos":0},"ask_timeout":{"secs":3,"nanos":0},"max_turns":4,"#,
            r#""budget":{"cost":1.0,"tokens":5}},"launcher":{"command":["ssh"],"shell":true},"#,
            r#""worktree":{"repository":"/git","subdirectory":"sub","base":"base","setup":"make"},"#,
            r#""schema":{"type":"object","enum":[]},"gate":{"command":"test","retries":6},"#,
            r#""output":{"path":"/out","dated":"2001-02-03T04:05:00.000000Z"},"#,
            r#""hooks":{"on_start":"start","on_end":"end","on_ask":"ask"},"intercom":true}"#,
        ),
    );
}

#[test]
fn request_stores_unset_fields_as_null() {
    let request = Request {
        work: Work::Command { argv: vec!["cat".into()] },
        grant: Grant::Unrestricted,
        ancestor_ids: Vec::new(),
        remaining_depth: 0,
        dependency_ids: Vec::new(),
        placeholders: vec![PlaceholderOffset { argument_index: None, offset: 0 }],
        refreshed_inputs: Vec::new(),
        limits: Limits::default(),
        launcher: None,
        worktree: None,
        schema: None,
        gate: None,
        output: None,
        hooks: Hooks::default(),
        intercom: false,
        sandbox: None,
    };
    assert_stored_as(
        request,
        concat!(
            r#"{"work":{"command":{"argv":["cat"]}},"grant":null,"ancestors":[],"depth_left":0,"#,
            r#""after":[],"holes":[{"argument":null,"offset":0}],"limits":{"timeout":null,"#,
            r#""idle_timeout":null,"ask_timeout":null,"max_turns":null,"#,
            r#""budget":{"cost":null,"tokens":null}},"launcher":null,"worktree":null,"schema":null,"#,
            r#""gate":null,"output":null,"hooks":{"on_start":null,"on_end":null,"on_ask":null},"#,
            r#""intercom":false}"#,
        ),
    );
}

#[test]
fn job_work_keeps_key_names_and_order() {
    assert_stored_as(
        Work::Job {
            provider: "slurm".into(),
            program: "/p".into(),
            options: json!({"z": 1, "a": 2}),
        },
        r#"{"job":{"provider":"slurm","program":"/p","options":{"z":1,"a":2}}}"#,
    );
}

#[test]
fn inbox_entries_keep_types_and_keys() {
    use InboxEntry::*;

    let id: MessageId = "m123456789".parse().unwrap();
    let sent_at = get_timestamp(0);
    let timing = MessageTiming::FollowUp;
    let cases = [
        (
            Message(InboxMessage { id, attempt: 1, sent_at, timing, text: "t".into() }),
            r#"{"message":{"id":"m123456789","attempt":1,"at":"2001-02-03T04:05:00.000000Z","timing":"follow_up","text":"t"}}"#,
        ),
        (Forwarded(id), r#"{"handed":"m123456789"}"#),
        (Delivered(id), r#"{"delivered":"m123456789"}"#),
        (Missed(id), r#"{"missed":"m123456789"}"#),
        (
            Question { id, attempt: 1, text: "t".into() },
            r#"{"question":{"id":"m123456789","attempt":1,"text":"t"}}"#,
        ),
        (
            Reply { question_id: id, text: None },
            r#"{"reply":{"question":"m123456789","text":null}}"#,
        ),
        (DescendantAsking(get_run_id()), r#"{"asking":"r123456789"}"#),
        (QuestionShown(id), r#"{"shown":"m123456789"}"#),
        (
            Notice { attempt: 1, level: NoticeLevel::Info, text: "t".into() },
            r#"{"notice":{"attempt":1,"level":"info","text":"t"}}"#,
        ),
        (Phase { attempt: 1, title: "t".into() }, r#"{"phase":{"attempt":1,"title":"t"}}"#),
        (
            Mail { sender_id: get_run_id(), sent_at, text: "t".into() },
            r#"{"mail":{"from":"r123456789","at":"2001-02-03T04:05:00.000000Z","text":"t"}}"#,
        ),
        (MailRead(2), r#"{"mail_read":2}"#),
        (
            ParentNotified { ended_attempt: Some(1), usage: USAGE },
            &format!(r#"{{"told":{{"end":1,"usage":{USAGE_JSON}}}}}"#),
        ),
        (NotificationSuppressed(1), r#"{"hushed":1}"#),
    ];

    assert_eq!(cases.len(), <InboxEntry as strum::VariantNames>::VARIANTS.len());
    for (entry, expected_json) in cases {
        assert_stored_as(entry, expected_json);
        assert!(!InboxEntry::has_unknown_type(expected_json.as_bytes()), "{expected_json}");
    }
}

#[test]
fn log_entry_omits_unset_tool() {
    let entry = LogEntry {
        timestamp: get_timestamp(0),
        attempt: 1,
        kind: LogEntryKind::ToolCall,
        tool: Some("ls".into()),
        text: "t".into(),
    };
    let prefix = r#"{"at":"2001-02-03T04:05:00.000000Z","attempt":1,"kind":"call""#;
    assert_stored_as(entry.clone(), &format!(r#"{prefix},"tool":"ls","text":"t"}}"#));
    assert_stored_as(LogEntry { tool: None, ..entry }, &format!(r#"{prefix},"text":"t"}}"#));
}

#[test]
fn journal_entries_keep_types_and_keys() {
    let call = CompletedCall {
        call_digest: DIGEST.parse().unwrap(),
        run_id: get_run_id(),
        answer: "a".into(),
        has_json_output: false,
        usage: USAGE,
    };
    assert_stored_as(
        JournalEntry::CallCompleted(call),
        &format!(
            r#"{{"answered":{{"call":"{DIGEST}","run":"r123456789","answer":"a","has_value":false,"usage":{USAGE_JSON}}}}}"#
        ),
    );
    assert_stored_as(
        JournalEntry::ScriptFailed { attempt: 1, failure: Failure::new(FailureReason::Exit, "m") },
        r#"{"failed":{"attempt":1,"failure":{"reason":"exit","error":"m"}}}"#,
    );
}

#[test]
fn descendant_log_keeps_entry_types() {
    let test_store = TestStore::new();
    let run = test_store.create_run();
    run.get_descendants().register_descendants(&[get_run_id()], None).unwrap();
    run.get_descendants().record_usage(USAGE).unwrap();
    assert_eq!(
        test_store.read_file("runs/r123456789/family.jsonl"),
        format!("{{\"joined\":[\"r123456789\"]}}\n{{\"spent\":{USAGE_JSON}}}\n"),
    );
}

#[test]
fn pool_state_keeps_key_names_and_order() {
    let test_store = TestStore::new();
    let pool = test_store.store.get_pool(DIGEST.parse().unwrap());
    let get_attempt_id = |attempt| AttemptId { run_id: get_run_id(), attempt };
    pool.set_limits(Some(2), Budget { cost: Some(1.0), tokens: None }).unwrap();
    QueueTicket::new(&pool, get_attempt_id(1), 1).try_admit(get_attempt_id(1), |_| None).unwrap();
    pool.record_usage(USAGE).unwrap();
    pool.enqueue_attempt(get_attempt_id(2)).unwrap();
    let failure = crate::AccountFailure {
        account_id: "a".repeat(24).parse().unwrap(),
        failure: Failure::new(FailureReason::Auth, "m"),
        min_wait_time: None,
        rejection: None,
    };
    pool.report_failure(&failure).unwrap();
    pool.enqueue_attempt(get_attempt_id(3)).unwrap();

    assert_eq!(
        test_store.read_last_line(format!("pools/{DIGEST}")),
        concat!(
            r#"{"size":2,"budget":{"cost":1.0,"tokens":null},"#,
            r#""spent":{"input":1,"output":2,"cache_read":3,"cache_write":4,"cost":0.5},"#,
            r#""waiting":[{"seat":{"run":"r123456789","attempt":2},"#,
            r#""failures":[{"account":"aaaaaaaaaaaaaaaaaaaaaaaa","reason":"auth","error":"m"}]},"#,
            r#"{"seat":{"run":"r123456789","attempt":3}}],"running":[{"run":"r123456789","attempt":1}]}"#,
        ),
    );
}

#[test]
fn new_store_has_format_file_and_index_header() {
    let test_store = TestStore::new();
    test_store.create_run();
    assert_eq!(test_store.read_file("format.json"), "{\"format\":1}\n");
    assert_eq!(test_store.read_file("index.jsonl"), "{\"index\":1}\n");
}

#[test]
fn label_lease_and_batch_files_list_run_ids() {
    let test_store = TestStore::new();
    let store = &test_store.store;

    store.get_labels().add_run(DIGEST.parse().unwrap(), get_run_id()).unwrap();
    assert_eq!(test_store.read_file(format!("labels/{DIGEST}")), "\"r123456789\"\n");

    let _lease = store.get_gc().acquire_lease(&[get_run_id()]);
    let lease_entry = store.get_root().join("claims").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(test_store.read_file(lease_entry.path()), "[\"r123456789\"]\n");

    let (mut batch_lock, _receiver) = store.create_batch("b123456789".parse().unwrap()).unwrap();
    batch_lock.record_dequeued(&[get_run_id()]);
    assert_eq!(test_store.read_file("batches/b123456789/departed.jsonl"), "\"r123456789\"\n");
}

#[test]
fn digests_keep_their_values() {
    assert_eq!(Digest::from_parts(&[b"name", b"nightly"]).as_str(), "e8bk0ahc7cdj3y00g7t70emt");
    assert_eq!(PoolId::from_name(None, "p").as_str(), "gn7yty3e87es7p6x8260hgjg");
    assert_eq!(PoolId::from_name(Some(get_run_id()), "p").as_str(), "bfvkfajd3pjzch2r8jw78n4q");
}
