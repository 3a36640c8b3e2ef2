//! The store layout that sa-store(5) documents.

use std::time::Duration;

use sa_tests::*;

#[test]
fn shell_reader_from_manual_reports_each_state() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["jq", "flock"]) {
        return;
    }

    let manual_page = env.read_file(get_repository_root().join("man/sa-store.5.md"));
    let reader_script =
        manual_page.split("```").find_map(|block| block.strip_prefix("sh\n")).unwrap();
    let read_state = |id: &str| {
        env.run_shell(format!("{reader_script}\nstate {id}"))
            .assert_success()
            .assert_stderr_eq("")
            .get_single_line()
    };

    let launch_command = "sa-launch --each -j 1 --exec sleep {}";
    let ids = env
        .run_shell(format!(r"printf '0\n999\n999\n' | {launch_command}"))
        .assert_success()
        .get_lines();
    let supervisor_pid = env.get_supervisor_pid(&ids[1]);
    assert_eq!([0, 1, 2].map(|index| read_state(&ids[index])), ["completed", "running", "queued"]);

    send_signal(supervisor_pid, Signal::KILL);
    env.run_shell(format!(r#"flock -s "$SA_HOME/runs/{}/record.jsonl" true"#, ids[1]))
        .assert_success();
    env.run_shell(format!(r#"printf '{{"truncated' >> "$SA_HOME/runs/{}/record.jsonl""#, ids[1]))
        .assert_success();
    assert_eq!(read_state(&ids[1]), "lost");
}

/// Adds enough runs for the index to be read by several threads, and returns the first 200 ids,
/// oldest first. The first run is resumed, and its second attempt fails.
fn create_large_store(env: &TestEnvironment) -> Vec<String> {
    let add_runs = |count| {
        store_fixture::add_finished_runs_with(
            &env.get_store_directory(),
            count,
            Duration::ZERO,
            |record, request| {
                record.tags = vec!["long".repeat(400)];
                request.work = sa_store::Work::Command { argv: vec!["false".into()] };
            },
        )
    };
    let ids = Vec::from_iter(add_runs(200).iter().map(ToString::to_string));
    env.run_command("sa-launch", ["-w", "--resume", &ids[0]]).assert_exit_code(1);
    env.wait_for_no_processes();
    // The newest 100 runs are read from their directories, so add more to test the index.
    add_runs(110);
    assert!(env.get_store_directory().join("index.jsonl").metadata().unwrap().len() > 256 << 10);
    ids
}

/// Runs `corrupt_command` in the store. Then asserts that `sa-status --all` matches the records
/// that `sa-status` reads by id, without the index.
#[track_caller]
fn assert_listing_matches_directories(env: &TestEnvironment, corrupt_command: &str) {
    env.run_shell(format!(r#"cd "$SA_HOME" && {corrupt_command}"#)).assert_success();
    let list_fields = |script: &str| {
        let records =
            env.run_shell(script).assert_success().assert_stderr_eq("").parse_json_lines();
        let keys = ["created_at", "id", "attempt", "state", "ended_at"];
        Vec::from_iter(records.iter().map(|record| keys.map(|key| record[key].to_string())))
    };
    let mut expected_rows = list_fields(r#"ls "$SA_HOME/runs" | sa-status --json -"#);
    expected_rows.sort();
    for ordinal in ["first", "second"] {
        assert!(
            list_fields("sa-status --all --json") == expected_rows,
            "the {ordinal} listing after: {corrupt_command}"
        );
    }
    let failed_rows = expected_rows.iter().filter(|[.., state, _]| state == r#""failed""#);
    assert_eq!(
        env.run_shell("sa-status -q --state failed").assert_success().get_lines().len(),
        failed_rows.count()
    );
}

#[test]
fn listing_matches_run_directories_when_index_is_outdated() {
    let env = TestEnvironment::new();
    let [resumed_id, deleted_id, unindexed_id, ..] = &create_large_store(&env)[..] else {
        unreachable!()
    };

    for corrupt_command in [
        format!("rm -r runs/{deleted_id}"),
        // A slow supervisor can append the line of attempt 1 after that of attempt 2.
        format!(
            "sed -n 2p index.jsonl | grep {resumed_id} > line && sed -i '205r line' index.jsonl"
        ),
        format!("sed -i /{unindexed_id}/d index.jsonl"),
    ] {
        assert_listing_matches_directories(&env, &corrupt_command);
    }
    assert!(env.read_file(env.get_store_directory().join("index.jsonl")).contains(unindexed_id));
}

#[test]
fn corrupt_index_does_not_restore_earlier_attempt() {
    let env = TestEnvironment::new();
    create_large_store(&env);
    env.run_shell(r#"cd "$SA_HOME" && grep -v '"attempt":2' index.jsonl > stale"#).assert_success();

    for corrupt_command in [
        r#"printf '{"format":1,' >> index.jsonl"#,
        r#"printf '{"format":1,' >> index.jsonl && sa-launch -w --exec true"#,
        "rm -r live",
        "truncate -s 100M index.jsonl && echo >> index.jsonl && timeout 20 sa-status --all",
    ] {
        assert_listing_matches_directories(
            &env,
            &format!("cp stale index.jsonl && {corrupt_command}"),
        );
    }
}
