//! What a name or a tag selects, before and after `sa-gc`.

use super::*;

fn list_selected_ids(env: &TestEnvironment, selector: &str, text: &str) -> Vec<String> {
    env.run_command("sa-status", ["--all", "-q", selector, text]).assert_success().get_lines()
}

#[test]
fn selector_matches_equal_label_instead_of_glob() {
    let env = TestEnvironment::new();
    let glob_id = env.launch_run(["-n", "app/i.tsx", "-t", "ci: l", "--exec", "true"]);
    assert_eq!(list_selected_ids(&env, "--name", "app/[id].tsx"), [glob_id.as_str()]);
    assert_eq!(list_selected_ids(&env, "--tag", "ci: [linux]"), [glob_id.as_str()]);

    let literal_id =
        env.launch_run(["-n", "app/[id].tsx", "-t", "ci: [linux]", "--exec", "sleep", "600"]);
    assert_eq!(list_selected_ids(&env, "--name", "app/[id].tsx"), [literal_id.as_str()]);
    assert_eq!(list_selected_ids(&env, "--name", "app/*").len(), 2);

    env.run_shell("sa-steer --stop --allow-empty --tag 'ci: [linux]'").assert_success();
    assert_eq!(env.read_record(&literal_id)["state"], "stopped");
}

#[test]
fn equal_label_of_ended_run_prevents_stop_of_glob_match() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -t '[ab]' --exec true").assert_success();
    let live_id = env.launch_run(["-t", "a", "--exec", "sleep", "600"]);
    env.wait_for_state(&live_id, "running");

    env.run_shell("sa-steer --stop --allow-empty --state running --tag '[ab]'").assert_success();
    assert_eq!(env.read_record(&live_id)["state"], "running");
}

#[test]
fn invalid_glob_is_rejected_unless_label_equals_it() {
    let env = TestEnvironment::new();
    env.run_shell("sa-wait --tag 'a['").assert_exit_code(2);
    env.run_shell("sa-launch -t 'a[' --exec echo found").assert_success();
    env.run_shell("sa-wait --tag 'a['").assert_success().assert_stdout_eq("found\n");
}

#[test]
fn gc_keeps_ended_runs_and_dependencies_of_live_batch() {
    let env = TestEnvironment::new();
    env.install_script("step", "[ $1 != fail ] && until [ -e ~/go ]; do sleep 0.02; done");
    env.run_shell(
        r"set -e
        sa-launch -w -n plan --exec true
        sa-launch -w -n unrelated --pool shared --exec true
        printf 'fail\nblock\n' |
            sa-launch --each -n {} -t batch --pool shared --after plan --exec step {}",
    )
    .assert_success();
    env.wait_for_state("fail", "failed");

    let deleted = env.run_shell("sa-gc --older-than 0 --json").assert_success().parse_json();
    assert_eq!(deleted["name"], "unrelated");

    env.write_file("~/go", "");
    env.run_shell("sa-wait --tag batch").assert_exit_code(1);
    env.wait_for_no_processes();
    run_gc(&env, "--older-than 0");
    assert_remaining_runs(&env, &[]);
}

#[test]
fn name_is_unknown_after_its_newest_run_is_deleted() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n nightly --exec echo old && sa-gc --pin nightly")
        .assert_success();
    env.run_shell("sa-launch -w -n nightly --exec false").assert_exit_code(1);

    for _ in 0..2 {
        run_gc(&env, "--older-than 0");
        env.run_shell("sa-wait nightly").assert_exit_code(2).assert_error_line("'nightly'");
    }

    env.run_shell("sa-launch -n nightly --exec echo new").assert_success();
    env.run_shell("sa-wait nightly").assert_success().assert_stdout_eq("new\n");
}
