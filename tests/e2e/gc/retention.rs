//! Passes over named runs, without an age limit, with a summary, and with their output on a full disk.

use super::*;

#[test]
fn named_runs_restrict_pass_and_keep_their_protections() {
    let env = TestEnvironment::new();
    let [named_id, unnamed_id, pinned_id, recent_id] =
        [40, 40, 40, 1].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, &format!("--pin {pinned_id}"));
    run_gc(&env, "--allow-empty -");
    run_gc(&env, &format!("{unnamed_id} --tag other"));
    run_gc(&env, &format!("{named_id} {named_id} {pinned_id} {recent_id}"));
    assert_remaining_runs(&env, &[&unnamed_id, &pinned_id, &recent_id]);
}

#[test]
fn older_than_never_deletes_only_for_size() {
    let env = TestEnvironment::new();
    let [older_id, newer_id] = [9000, 8000].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, "--older-than never");
    assert_remaining_runs(&env, &[&older_id, &newer_id]);

    let du_output = env.run_shell(format!(r#"du -sB1 "$SA_HOME/runs/{older_id}" | cut -f 1"#));
    let byte_count: u64 = du_output.get_single_line().parse().unwrap();
    let output = env.run_shell(format!("sa-gc --json --older-than never --max-size {byte_count}B"));
    assert_eq!(output.assert_success().assert_stderr_eq("").parse_json()["bytes"], byte_count);
    assert_remaining_runs(&env, &[&newer_id]);
}

#[test]
fn excluded_tag_protects_run_whose_index_line_lacks_it() {
    let env = TestEnvironment::new();
    let release_id = add_run_with(&env, 41 * DAY, |record, _| record.tags = vec!["release".into()]);
    // Only the last hundred runs are listed from their own records.
    store_fixture::add_finished_runs(&env.get_store_directory(), 100, 40 * DAY);
    env.run_shell(r#"sed -i s/release/other/ "$SA_HOME/index.jsonl""#).assert_success();
    run_gc(&env, "--exclude-tag release");
    assert_remaining_runs(&env, &[&release_id]);
}

#[test]
fn verbose_prints_one_summary_with_reasons() {
    let env = TestEnvironment::new();
    let [pinned_id, ..] = [70, 60, 50, 40, 1].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, &format!("--pin {pinned_id}"));
    env.launch_run(["--exec", "sleep", "600"]);
    let read_summary = |command: &str| {
        let stderr = env.run_shell(command).assert_success().stderr;
        regex::Regex::new(r"[1-9][0-9.]* KiB").unwrap().replace(&stderr, "SIZE").into_owned()
    };

    assert_eq!(
        read_summary(r#"flock "$SA_HOME/runs" sa-gc -v"#),
        "sa-gc: deleted nothing: another pass holds the lock\n"
    );
    assert_eq!(
        read_summary("sa-gc -v --dry-run"),
        "sa-gc: would delete 3 runs and free SIZE; kept 3: 1 live, 1 too recent, 1 pinned\n"
    );
    assert_eq!(
        read_summary("sa-gc -v --keep 2 --limit 1"),
        "sa-gc: deleted 1 run, freed SIZE; kept 5: 1 live, 1 too recent, 1 within --keep, 1 pinned, 1 left for the next pass\n"
    );
    assert_eq!(
        read_summary(&format!("sa-gc -v --force {pinned_id}")),
        "sa-gc: deleted 1 run, freed SIZE\n"
    );
}

/// Runs `script` with a copy of the store on a full file system, `disk`. Returns `None` if that is impossible.
fn run_on_full_disk(env: &TestEnvironment, script: &str) -> Option<CommandOutput> {
    if env.run_shell("mkdir disk && unshare -rm mount -t tmpfs none disk").exit_code != 0 {
        skip_test("a mount namespace");
        return None;
    }
    let script = format!(
        r#"mount -t tmpfs -o size=2m none disk && cp -a "$SA_HOME" disk/store || exit
        export SA_HOME=disk/store
        cat /dev/zero > disk/blocks 2> /dev/null
        {script}"#
    );
    Some(env.run_command("unshare", ["-rm", "sh", "-c", &script]))
}

#[test]
fn json_onto_full_disk_of_store_has_whole_record_of_every_deleted_run() {
    let env = TestEnvironment::new();
    let run_ids = store_fixture::add_finished_runs(&env.get_store_directory(), 40, 40 * DAY);
    let script = "sa-gc --json >> disk/log && cat disk/log && ls disk/store/runs";
    let Some(output) = run_on_full_disk(&env, script) else { return };

    let records = output.assert_success().parse_json_lines();
    assert_eq!(json!(Vec::from_iter(records.iter().map(|record| &record["id"]))), json!(run_ids));
}

#[test]
fn json_onto_disk_that_stays_full_deletes_no_record() {
    let env = TestEnvironment::new();
    let run_ids = store_fixture::add_finished_runs(&env.get_store_directory(), 5, 40 * DAY);
    // With a second link to each file, a deletion frees no space.
    let script = "cp -al disk/store disk/backup; sa-gc --json >> disk/log; echo $? >&2
        cat disk/log; sa-gc --json";
    let Some(output) = run_on_full_disk(&env, script) else { return };

    let records = output
        .assert_stderr_contains("No space left")
        .assert_stderr_contains("\n125\n")
        .parse_json_lines();
    assert_eq!(json!(Vec::from_iter(records.iter().map(|record| &record["id"]))), json!(run_ids));
}
