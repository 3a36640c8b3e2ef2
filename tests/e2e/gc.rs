//! `sa-gc`: which runs it deletes, and the effect of each option.

mod external_files;
mod faults;
mod output_errors;
mod protected_runs;
mod retention;
mod selection;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use sa_store::{Record, Request, RunState};
use sa_tests::*;

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

fn add_run_with(
    env: &TestEnvironment,
    age: Duration,
    edit: impl FnMut(&mut Record, &mut Request),
) -> String {
    store_fixture::add_finished_runs_with(&env.get_store_directory(), 1, age, edit)[0].to_string()
}

/// Adds a run that completed `age` ago.
fn add_run(env: &TestEnvironment, age: Duration) -> String {
    add_run_with(env, age, |_, _| ())
}

fn get_run_directory(env: &TestEnvironment, id: &str) -> PathBuf {
    env.get_store_directory().join("runs").join(id)
}

/// Returns the sorted entry names of `directory` in the store.
fn list_store_directory(env: &TestEnvironment, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(env.get_store_directory().join(directory)).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_remaining_runs(env: &TestEnvironment, expected: &[&String]) {
    let mut expected = expected.to_vec();
    expected.sort();
    assert_eq!(Vec::from_iter(&list_store_directory(env, "runs")), expected);
}

/// Runs `sa-gc`, and asserts that it succeeds without output.
#[track_caller]
fn run_gc(env: &TestEnvironment, arguments: &str) {
    env.run_command("sa-gc", arguments.split_whitespace())
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_eq("");
}

/// Sets the modification time of every file in the store to 90 days ago.
fn backdate_store_files(env: &TestEnvironment) {
    env.run_shell(r#"find "$SA_HOME" -exec touch -h -d '90 days ago' {} +"#).assert_success();
}

#[test]
fn gc_deletes_runs_older_than_default_retention_and_all_references_to_them() {
    let env = TestEnvironment::new();
    let add_named_run = |name: &str, age_days| {
        add_run_with(&env, age_days * DAY, |record, _| record.name = Some(name.into()))
    };
    let old_id = add_named_run("nightly", 31);
    add_named_run("once", 31);
    let recent_id = add_named_run("nightly", 29);
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&recent_id]);
    env.run_shell(format!(r#"grep -r {old_id} "$SA_HOME"; find "$SA_HOME" -name '{old_id}*'"#))
        .assert_stdout_eq("");
    assert_eq!(env.run_shell(r#"find "$SA_HOME/labels" -type f"#).get_lines().len(), 1);

    env.run_command("sa-wait", ["nightly"])
        .assert_success()
        .assert_stdout_eq(store_fixture::ANSWER);

    env.run_command("sa-wait", ["once"]).assert_exit_code(2);

    run_gc(&env, "--older-than 4w");
    assert_remaining_runs(&env, &[]);
}

#[test]
fn age_is_measured_from_end_of_last_attempt() {
    let env = TestEnvironment::new();
    let id = add_run(&env, 90 * DAY);
    env.run_command("sa-launch", ["-w", "--resume", &id, "again"]).assert_success();
    backdate_store_files(&env);
    run_gc(&env, "--older-than 1h");
    assert_remaining_runs(&env, &[&id]);
}

#[test]
fn launch_deletes_no_old_run() {
    let env = TestEnvironment::new();
    let old_id = add_run(&env, 900 * DAY);
    backdate_store_files(&env);
    let new_id = env.launch_run(["--exec", "true"]);
    env.wait_for_no_processes();
    assert_remaining_runs(&env, &[&old_id, &new_id]);
}

#[test]
fn keep_protects_newest_runs_from_age_and_size_limits() {
    let env = TestEnvironment::new();
    let [second_newest_id, _, newest_id, _] =
        [50, 70, 40, 60].map(|age_days| add_run(&env, age_days * DAY));
    env.run_shell("sa-gc --keep 2 --max-size 0")
        .assert_success()
        .assert_stderr_contains("2 within --keep");
    assert_remaining_runs(&env, &[&newest_id, &second_newest_id]);
}

#[test]
fn keep_does_not_delete_recent_runs() {
    let env = TestEnvironment::new();
    let [newer_id, older_id] = [1, 2].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, "--keep 1");
    assert_remaining_runs(&env, &[&older_id, &newer_id]);
}

#[test]
fn max_size_deletes_oldest_runs_except_from_last_hour() {
    let env = TestEnvironment::new();
    let ids = [2 * DAY, 3 * DAY, DAY, HOUR / 2].map(|age| add_run(&env, age));

    for id in &ids {
        env.run_shell(format!(r#"head -c 1048576 /dev/urandom > "$SA_HOME/runs/{id}/log.jsonl""#))
            .assert_success();
    }

    run_gc(&env, "--max-size 3.5M");
    assert_remaining_runs(&env, &[&ids[0], &ids[2], &ids[3]]);
    env.run_shell("sa-gc --max-size 1k")
        .assert_success()
        .assert_stderr_contains("--max-size 1.0 KiB is not met");
    assert_remaining_runs(&env, &[&ids[3]]);
}

#[test]
fn selectors_restrict_deleted_runs() {
    let env = TestEnvironment::new();
    let add_tagged_run = |age_days, state| {
        add_run_with(&env, age_days * DAY, |record, _| {
            record.tags = vec!["ci-7".into()];
            record.state = state;
        })
    };
    add_tagged_run(60, RunState::Completed);
    let newest_tagged_id = add_tagged_run(50, RunState::Completed);
    let stopped_id = add_tagged_run(70, RunState::Stopped);
    let [older_id, newer_id] = [80, 40].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, "--tag ci-* --state completed --keep 1");
    run_gc(&env, "--tag nothing");
    assert_remaining_runs(&env, &[&newest_tagged_id, &stopped_id, &older_id, &newer_id]);
}

#[test]
fn limit_deletes_oldest_runs_and_next_pass_continues() {
    let env = TestEnvironment::new();
    let [pinned_id, _, _, newest_id] =
        [70, 60, 50, 40].map(|age_days| add_run(&env, age_days * DAY));
    run_gc(&env, &format!("--pin {pinned_id}"));
    run_gc(&env, "--limit 2");
    assert_remaining_runs(&env, &[&pinned_id, &newest_id]);
    run_gc(&env, "--limit 2");
    assert_remaining_runs(&env, &[&pinned_id]);
}

#[test]
fn max_time_ends_pass_and_next_pass_continues() {
    let env = TestEnvironment::new();
    store_fixture::add_finished_runs(&env.get_store_directory(), 300, 40 * DAY);
    run_gc(&env, "--max-time 1ns");
    assert!((1..300).contains(&list_store_directory(&env, "runs").len()));
    assert!(
        list_store_directory(&env, "trash").len() < 300 - list_store_directory(&env, "runs").len()
    );

    run_gc(&env, "--max-time 1h");
    assert_remaining_runs(&env, &[]);
    assert_eq!(list_store_directory(&env, "trash"), [""; 0]);
    assert_eq!(env.read_file(env.get_store_directory().join("index.jsonl")).lines().count(), 1);
}

#[test]
fn dry_run_lists_deletable_runs_without_modifying_store() {
    let env = TestEnvironment::new();
    let [newer_id, older_id, recent_id] = [40, 50, 1].map(|age_days| add_run(&env, age_days * DAY));
    add_run_with(&env, DAY, |record, _| {
        record.state = RunState::Running;
        record.ended_at = None;
    });
    let snapshot_store =
        || env.run_shell(r#"find "$SA_HOME" -printf '%p %s %T@\n' | sort"#).assert_success().stdout;
    let initial_snapshot = snapshot_store();
    env.run_command("sa-gc", ["--dry-run"])
        .assert_success()
        .assert_stdout_eq(&format!("{older_id}\n{newer_id}\n"))
        .assert_stderr_eq("");

    env.run_command("sa-gc", ["--dry-run", "--force", &recent_id])
        .assert_success()
        .assert_stdout_eq(&format!("{recent_id}\n"));
    assert_eq!(snapshot_store(), initial_snapshot);

    let planned_records =
        env.run_command("sa-gc", ["--dry-run", "--json"]).assert_success().parse_json_lines();
    assert_eq!(
        Vec::from_iter(planned_records.iter().map(|record| &record["id"])),
        [&*older_id, &*newer_id]
    );
    assert_eq!(
        env.run_command("sa-gc", ["--json"]).assert_success().parse_json_lines(),
        planned_records
    );
    assert_eq!(list_store_directory(&env, "runs").len(), 2);
}

#[test]
fn missing_store_is_reported_and_not_created() {
    let env = TestEnvironment::new();
    env.run_command("sa-gc", [""; 0])
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_contains("there is no store at");
    assert!(!env.get_store_directory().exists());
}

#[test]
fn invalid_arguments_delete_no_run() {
    let env = TestEnvironment::new();
    let id = add_run(&env, 40 * DAY);

    for (arguments, expected_error) in [
        ("--older-than soon", "expected a duration"),
        ("--older-than 30", "such as 30d"),
        ("--max-size 500", "such as 500M"),
        ("--max-size 5x", "expected a size"),
        ("--tag [", "glob"),
        (&format!("{id} nobody"), "nobody"),
        ("-", "is empty"),
        ("--force", "RUN"),
        ("--force -", "is empty"),
        (&format!("--force {id} nobody"), "nobody"),
        (&format!("--force {id} --keep 1"), "cannot be used with"),
        ("--pin", "RUN is missing"),
        ("--pin --tag nothing", "is empty"),
    ] {
        env.run_command("sa-gc", arguments.split(' '))
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    assert_remaining_runs(&env, &[&id]);
}
