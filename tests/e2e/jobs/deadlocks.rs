//! Rejecting a wait that would deadlock.

use super::*;

#[test]
fn wait_for_self_or_ancestor_is_rejected() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w --exec sh -c 'sa-wait $SA_RUN_ID'")
        .assert_exit_code(1)
        .assert_stderr_contains("would never end");

    env.run_shell(
        "sa-launch -w -n top --exec sa-launch -w --exec sa-launch --after top --exec true",
    )
    .assert_exit_code(1)
    .assert_stderr_contains("would never end");
}

#[test]
fn launch_is_rejected_when_it_waits_for_caller_via_dependency_or_key() {
    let env = TestEnvironment::new().with_block_command();
    env.run_shell("sa-launch -w -n ended --exec true").assert_success();
    let caller_id = env.launch_run(["--key", "k", "--exec", "block", "a"]);
    env.launch_run(["-n", "blocked", "--after", &caller_id, "--exec", "true"]);
    let launch_as_caller =
        |options: &str| env.run_shell(format!("SA_RUN_ID={caller_id} sa-launch {options}"));

    for options in
        ["--after blocked --exec true", "--resume ended --after blocked", "--key k --exec block a"]
    {
        launch_as_caller(&format!("-w {options}"))
            .assert_exit_code(2)
            .assert_error_line("would never end");
    }

    let later_id =
        launch_as_caller("--after blocked --exec true").assert_success().get_single_line();
    env.unblock_command("a");
    env.run_command("sa-wait", [&later_id]).assert_success();
}

#[test]
fn wait_is_rejected_when_caller_or_ancestor_blocks_target() {
    let env = TestEnvironment::new().with_block_command();
    env.run_shell("sa-launch -w -n ended --pool p -j 1 --exec true").assert_success();
    let top_id = env.launch_run(["--pool", "p", "--exec", "block", "a"]);
    env.wait_for_start("a");
    let run_as =
        |run_id: &str, command: &str| env.run_shell(format!("SA_RUN_ID={run_id} {command}"));
    let child_id = run_as(&top_id, "sa-launch --exec block b").assert_success().get_single_line();
    env.launch_run(["-n", "behind", "--pool", "p", "--exec", "true"]);
    env.launch_run(["-n", "later", "--after", "behind", "--exec", "true"]);
    env.launch_run(["-n", "blocked", "--after", &top_id, "--exec", "true"]);

    for caller_id in [&top_id, &child_id] {
        for command in [
            "sa-wait behind",
            "sa-wait later",
            "sa-wait blocked",
            "sa-launch -w --after behind --exec true",
            "sa-launch -w --resume ended",
        ] {
            run_as(caller_id, command).assert_exit_code(2).assert_error_line("would never end");
        }
    }

    run_as(&top_id, "sa-wait --timeout 0 behind").assert_exit_code(124);
    run_as(&top_id, "sa-launch -w -j 2 --resume ended").assert_success();
    env.unblock_command("all");
}
