//! Runs that launch child runs: lifetimes, limits and grants.

use super::*;

#[test]
fn children_outlive_parent_only_when_parent_completes() {
    let env = TestEnvironment::new().with_block_command();
    let parent = env
        .run_shell("sa-launch -w --json --exec sa-launch -n child --exec block a")
        .assert_success()
        .parse_json();
    env.run_shell(
        "sa-launch -w --exec sh -c 'sa-launch -w --exec sa-launch -n grandchild --exec \
         block b; false'",
    )
    .assert_exit_code(1);
    assert_eq!(env.read_record("grandchild")["state"], "stopped");

    env.unblock_command("a");
    let child = env
        .run_shell(format!("sa-wait --json --parent {}", parent["id"]))
        .assert_success()
        .parse_json();
    assert_eq!(child["parent"], parent["id"]);
}

#[test]
fn nested_launch_fails_at_maximum_depth() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("task", "::sh sa-launch -w --write < task");
    env.run_shell("sa-launch -w --write < task")
        .assert_success()
        .assert_stdout_contains("complete the task without a subagent");
    assert_eq!(env.count_runs(), 3);
}

#[test]
fn launch_fails_when_agent_has_200_descendants() {
    let env = TestEnvironment::with_native_runner();
    env.install_script(
        "launch-descendants",
        "seq 199 | sa-launch -w --each --exec true && \
         sa-launch -w --exec sa-launch --exec true",
    );

    env.run_shell("sa-launch -w --write '::sh launch-descendants'")
        .assert_success()
        .assert_stdout_contains("limit of 200 descendant runs");
    assert_eq!(env.count_runs(), 201);
}

#[test]
fn child_launch_is_rejected_when_it_exceeds_parent_grant() {
    let env = TestEnvironment::with_native_runner();
    // A sandbox would hide the writer.
    let reader = env.launch_run(["--no-sandbox", "::barrier g"]);
    let writer = env.launch_run(["--write", "::barrier g"]);
    let run_as_reader = |command: &str| env.run_shell(format!("SA_RUN_ID={reader} {command}"));

    for flags in [
        "--exec true",
        "--write",
        "-a worker",
        "--tools edit",
        "--gate true",
        "--on-end true",
        "--trust",
        "-o out",
    ] {
        run_as_reader(&format!("sa-launch task {flags}"))
            .assert_exit_code(2)
            .assert_error_line("was not given");
    }

    run_as_reader(&format!("sa-steer {writer} hello"))
        .assert_exit_code(2)
        .assert_error_line("was not given");

    run_as_reader("sa-launch -w -a reviewer task").assert_success();
}

#[test]
fn token_limit_includes_usage_of_descendants() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("task", "::usage 400 0 ::repeat");
    let parent = env
        .run_shell(
            "sa-launch -w --json --write --max-tokens 1000 '::sh sa-launch -w < task \
             ::barrier never'",
        )
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(parent["reason"], "budget");
    assert!(
        parent["usage"]["input"].as_u64() < Some(1000),
        "the parent's usage includes the child's"
    );
    env.wait_for_no_processes();
}

#[test]
fn cost_limit_applies_to_children_after_parent_completes() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell(
        "sa-launch -w --max-cost 0.01 --exec sa-launch -n child '::barrier g ::usage \
         9000 0 ::repeat'",
    )
    .assert_success();
    env.get_model_server().open_barrier("g");
    env.run_shell("sa-wait child").assert_exit_code(1).assert_error_line("budget of ancestor run");
}
