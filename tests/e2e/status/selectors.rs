//! The selector flags, and the lines of stdin that name runs.

use std::time::Duration;

use sa_store::{Failure, FailureReason, RunState};

use super::*;

/// Asserts that `selectors`, a shell fragment, matches exactly the runs with `expected_names`, oldest first.
#[track_caller]
fn assert_selected(env: &TestEnvironment, selectors: &str, expected_names: &[&str]) {
    let records =
        env.run_shell(format!("sa-status --json {selectors}")).assert_success().parse_json_lines();
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["name"])),
        expected_names,
        "{selectors}"
    );
}

fn add_named_run(env: &TestEnvironment, name: &str, edit: impl Fn(&mut sa_store::Record)) {
    store_fixture::add_finished_runs_with(
        &env.get_store_directory(),
        1,
        Duration::ZERO,
        |record, _| {
            record.name = Some(name.into());
            edit(record);
        },
    );
}

#[test]
fn selectors_match_tags_agent_and_reason() {
    let env = TestEnvironment::new();
    add_named_run(&env, "release", |record| record.tags = vec!["ci".into(), "release-1".into()]);
    add_named_run(&env, "literal", |record| record.tags = vec!["release*".into()]);
    add_named_run(&env, "quota", |record| {
        record.agent = Some("reviewer".into());
        record.state = RunState::Failed;
        record.failure = Some(Failure::new(FailureReason::Quota, "429"));
    });

    // A tag that equals the glob does not disable it.
    assert_selected(&env, "--exclude-tag 'release*'", &["quota"]);
    assert_selected(&env, "--exclude-tag other --exclude-tag ci", &["literal", "quota"]);
    assert_selected(&env, "--agent 'rev*'", &["quota"]);
    assert_selected(&env, "--agent rev", &[]);
    assert_selected(&env, "--reason auth,quota", &["quota"]);
    assert_selected(&env, "--reason auth", &[]);
}

#[test]
fn selectors_match_pool_and_directory() {
    let env = TestEnvironment::new();
    env.run_shell(
        "set -e; mkdir -p app/src apple; ln -s app link; ln -s . here
        sa-launch -w -n app -C app/src --pool builds --exec true
        sa-launch -w -n apple -C apple -j 2 --exec true
        sa-launch -w -n top --exec true
        rmdir apple",
    )
    .assert_success();

    assert_selected(&env, "--pool builds", &["app"]);
    assert_selected(&env, "--pool default", &["apple"]);
    assert_selected(&env, "--cwd link/", &["app"]);
    assert_selected(&env, "--cwd here/apple", &["apple"]);
    assert_selected(&env, "--cwd app/..", &["app", "apple", "top"]);
}

#[test]
fn since_and_until_accept_dates_in_local_time() {
    let mut env = TestEnvironment::new();
    for (name, time) in [("first", "2020-03-01T14:59:59Z"), ("second", "2020-03-01T15:00:00Z")] {
        add_named_run(&env, name, |record| record.started_at = time.parse().ok());
    }
    add_named_run(&env, "recent", |_| ());
    env.set_variable("TZ", "JST-9");

    assert_selected(&env, "--until 2020-03-02", &["first"]);
    assert_selected(&env, "--since 2020-03-02 --until yesterday", &["second"]);
    assert_selected(&env, "--since '2020-03-01 23:59' --until 2020-03-01T15:00Z", &["first"]);
    assert_selected(&env, "--since 2020-03-01T10:00:00-05:00 --until 1d", &["second"]);
    assert_selected(&env, "--since 20200302 --until 20200303", &["second"]);
    assert_selected(&env, "--since 3600", &["recent"]);
    assert_selected(&env, "--since 1900-01-01 --until 9000-01-01", &["first", "second", "recent"]);
}

#[test]
fn grep_searches_command_tasks_and_answers_of_all_attempts() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("large", "x\n".repeat(200_000) + "last line\r\n");
    env.write_file("binary", b"\xff\0 after NUL");
    let padding = "x".repeat(100);
    env.run_shell(format!(
        r"set -e
        sa-launch -w -n agent 'find the Deadlock ::say one\ntwo'
        sa-launch -w --resume agent '::say three'
        sa-launch -w -n large -t only-in-record --exec cat large
        sa-launch -w -n binary --exec cat binary
        sa-launch -w -n long --exec true {padding} final-argument"
    ))
    .assert_success();

    for pattern in ["'(?i)deadlock'", "'^two$'", "'^three$'"] {
        assert_selected(&env, &format!("--grep {pattern}"), &["agent"]);
    }
    assert_selected(&env, "--grep '^last line$'", &["large"]);
    assert_selected(&env, "--grep 'after NUL'", &["binary"]);
    assert_selected(&env, "--grep '^cat '", &["large", "binary"]);
    assert_selected(&env, "--grep final-argument large long", &["long"]);
    assert_selected(&env, r"--grep 'deadlock|only-in-record|one\stwo'", &[]);
}

#[test]
fn every_tool_applies_selectors_and_reads_listing_lines() {
    let env = TestEnvironment::new();
    launch_and_wait(&env, &["-n", "two words", "--exec", "echo", "needle"]);
    let live_ids = ["600", "601"].map(|seconds| env.launch_run(["--exec", "sleep", seconds]));

    env.run_shell("sa-wait --grep needle").assert_success().assert_stdout_eq("needle\n");
    env.run_shell("sa-status --grep needle | sa-wait")
        .assert_success()
        .assert_stdout_eq("needle\n");
    env.run_shell(r"printf '  two words\tcompleted\n' | sa-wait").assert_stdout_eq("needle\n");
    assert_eq!(
        env.run_shell("sa-steer --stop --json --grep 601").assert_success().parse_json()["id"],
        live_ids[1]
    );
    assert_eq!(
        env.run_shell("sa-gc --older-than 0 --dry-run --grep sleep").get_single_line(),
        live_ids[1]
    );
}

#[test]
fn invalid_selector_exits_before_any_run_is_stopped_or_deleted() {
    let env = TestEnvironment::new();
    launch_and_wait(&env, &["--exec", "true"]);
    env.launch_run(["--exec", "sleep", "600"]);

    for (selector, expected_error) in [
        ("--since 2027-02-30", "expected a duration such as 2h, a date"),
        ("--until 30", "such as 30d"),
        ("--since 1h --until 2h", "--since is later than --until"),
        ("--grep 'a('", "unclosed group"),
        ("--reason qouta", "expected one of launch, auth, quota"),
        ("--exclude-tag 'a['", "glob"),
        ("--exclude-tag \"$UNSET\"", "the pattern is empty"),
        ("--grep \"$UNSET\"", "the pattern is empty"),
    ] {
        for command in
            ["sa-status", "sa-status --watch", "sa-wait", "sa-steer --stop", "sa-gc --older-than 0"]
        {
            env.run_shell(format!("{command} {selector}"))
                .assert_exit_code(2)
                .assert_error_line(expected_error);
        }
    }
    assert_eq!(env.run_shell("sa-status -q --state completed,queued,running").get_lines().len(), 2);
}

#[test]
fn exclude_tag_excludes_each_element_of_comma_separated_list() {
    let env = TestEnvironment::new();
    for tag in ["keep", "release-1", "a,b", "other"] {
        add_named_run(&env, tag, |record| record.tags = vec![tag.into()]);
    }

    assert_selected(&env, "--exclude-tag 'keep, release*'", &["a,b", "other"]);
    assert_selected(&env, "--exclude-tag 'keep,{release,x}-?' --exclude-tag a,b", &["other"]);
}
