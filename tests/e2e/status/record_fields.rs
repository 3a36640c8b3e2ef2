//! The fields that the `--json` record of every tool has.

use std::time::Duration;

use super::*;

fn list_records(env: &TestEnvironment, selectors: &str) -> Vec<Value> {
    env.run_shell(format!("sa-status --json {selectors}")).assert_success().parse_json_lines()
}

#[test]
fn every_record_has_task_item_pool_output_and_pin() {
    let env = TestEnvironment::new();
    let launched =
        env.run_shell("echo a.rs | sa-launch --each --json --pool docs -o {}.md --exec echo {}");
    let launched = launched.assert_success().parse_json();
    let run_id = launched["id"].as_str().unwrap();
    let awaited = env.run_command("sa-wait", ["--json", run_id]).assert_success().parse_json();
    let pinned =
        env.run_command("sa-gc", ["--pin", "--json", run_id]).assert_success().parse_json();
    let listed = list_records(&env, "--all").remove(0);

    for (record, is_pinned) in
        [(&launched, false), (&awaited, false), (&pinned, true), (&listed, true)]
    {
        let fields =
            ["task_summary", "item", "pool", "output_path", "pinned"].map(|name| &record[name]);
        assert_eq!(
            json!(fields),
            json!(["echo a.rs", "a.rs", "docs", env.resolve_path("a.rs.md"), is_pinned])
        );
    }

    let resumed = env
        .run_command("sa-launch", ["-w", "--json", "--resume", run_id])
        .assert_success()
        .parse_json();
    assert_eq!(json!([resumed["pool"], resumed["output_path"]]), json!(["docs", null]));
    for (command, expected_pool) in
        [("sa-launch", json!("default")), ("echo a | sa-launch --each", Value::Null)]
    {
        let record =
            env.run_shell(format!("{command} --json --exec true")).assert_success().parse_json();
        assert_eq!(record.get("pool"), Some(&expected_pool));
    }
}

#[test]
fn listing_of_large_store_has_current_pins() {
    let env = TestEnvironment::new();
    let run_ids = store_fixture::add_finished_runs(&env.get_store_directory(), 500, Duration::ZERO);
    let list_pinned_ids = || {
        let records = list_records(&env, "--all");
        json!(Vec::from_iter(
            records.iter().filter(|record| record["pinned"] == true).map(|record| &record["id"])
        ))
    };

    env.run_shell(format!("sa-gc --pin {}", run_ids[0])).assert_success();
    assert_eq!(list_pinned_ids(), json!([run_ids[0]]));
    assert!(env.get_store_directory().join("pins/complete").exists());

    env.run_shell(format!("sa-gc --unpin {} && sa-gc --pin {}", run_ids[0], run_ids[1]))
        .assert_success();
    assert_eq!(list_pinned_ids(), json!([run_ids[1]]));
}

#[test]
fn queued_run_reports_dependencies_and_then_pool() {
    let env = TestEnvironment::new();
    env.launch_run(["-n", "first", "--exec", "sh", "-c", WAIT_FOR_GO_FILE]);
    env.launch_run(["-n", "slot", "--pool", "one", "-j", "1", "--exec", "sleep", "600"]);
    assert_eq!(env.wait_for_state("slot", "running").get("waiting_for"), None);
    env.run_shell(
        "sa-launch -n single --pool one --after first --exec true &&
        seq 2 | sa-launch --each --pool one --after first --exec true",
    )
    .assert_success();
    let list_conditions = || {
        json!(Vec::from_iter(
            list_records(&env, "--state queued").iter().map(|record| &record["waiting_for"])
        ))
    };
    assert_eq!(list_conditions(), json!(["dependencies", "dependencies", "dependencies"]));

    env.write_file("go", "");
    wait_until("the runs wait for the pool", || {
        list_conditions() == json!(["pool", "pool", "pool"])
    });
    run_status(&env, &["single"]).assert_stdout_contains("waiting for a slot in its pool");

    env.run_shell("sa-steer --stop slot && sa-wait --pool one --grep true").assert_success();
    assert!(list_records(&env, "--all").iter().all(|record| record.get("waiting_for").is_none()));
}

#[test]
fn worktree_counts_equal_those_of_git() {
    let env = TestEnvironment::new();
    env.write_file("edited", "-- a\nkept\n");
    env.write_file("retyped", "text\n");
    env.write_file("deleted", "1\n2\n3\n");
    env.init_repository();
    let script = r"printf '++ b\nkept\ndiff --git a/x b/x\n' > edited; ln -sf edited retyped; rm deleted
        printf '\0\1' > binary; head -c 50000 /dev/zero | tr '\0' + > long";
    let run_id = launch_and_wait(&env, &["--worktree", "--exec", "sh", "-c", script]);

    let worktree = &list_records(&env, "--all")[0]["worktree"];
    env.run_shell(format!("git diff --shortstat --no-renames HEAD refs/sa/{run_id}"))
        .assert_stdout_eq(&format!(
            " {} files changed, {} insertions(+), {} deletions(-)\n",
            worktree["files_changed"], worktree["insertions"], worktree["deletions"]
        ));
}
