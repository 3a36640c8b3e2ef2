//! `--halt`: which runs of a fan-out are stopped, and what `-w` then prints.

use super::*;

/// Installs `job ITEM`, which blocks, prints ITEM, and fails if ITEM ends in `-fail`.
fn create_environment() -> TestEnvironment {
    let env = TestEnvironment::new().with_block_command();
    env.install_script("job", r#"block "$1"; [ "${1%-fail}" = "$1" ]"#);
    env
}

#[test]
fn halt_starts_no_run_after_failure_limit() {
    for timing in ["now", "soon"] {
        let env = create_environment();
        env.unblock_command("all");
        spawn_each(
            &env,
            &format!("-w -j 1 --halt {timing},fail=2 --exec job {{}}"),
            "a-fail b c-fail d e",
        )
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_eq("a-fail\nb\nc-fail\n")
        .assert_stderr_contains("fail=2: 2 runs stopped")
        .assert_stderr_excludes("was stopped");
        assert_eq!(env.get_started_names(), ["a-fail", "b", "c-fail"]);
    }
}

#[test]
fn halt_now_stops_running_runs_without_waiter() {
    let env = create_environment();
    spawn_each(&env, "-j 2 --halt now,fail=1 --exec job {}", "a b-fail c")
        .wait_for_exit()
        .assert_success();
    env.wait_for_start("a");
    env.unblock_command("b-fail");
    env.wait_for_no_processes();
    assert_eq!(get_states_by_item(&env), ["stopped", "failed", "stopped"]);
}

#[test]
fn halt_soon_lets_running_runs_finish() {
    let env = create_environment();
    let launch = spawn_each(&env, "-w -j 2 -n {} --halt soon,success=1 --exec job {}", "a b c");
    env.wait_for_start("a");
    env.unblock_command("b");
    env.wait_for_state("c", "stopped");
    env.unblock_command("a");
    launch.wait_for_exit().assert_success().assert_stdout_eq("a\nb\n");
}

#[test]
fn halt_on_success_prints_only_those_answers_and_reuses_them_by_key() {
    let env = create_environment();
    let arguments = "-w -j 2 --key k --halt now,success=1 --exec job {}";
    env.unblock_command("b-fail");
    env.unblock_command("c");
    for _ in 0..2 {
        spawn_each(&env, arguments, "a b-fail c d")
            .wait_for_exit()
            .assert_success()
            .assert_stdout_eq("c\n");
    }
    assert_eq!(env.get_started_names().iter().filter(|name| *name != "a").count(), 2);
}

#[test]
fn halt_on_success_exits_1_if_too_few_runs_complete() {
    let env = create_environment();
    env.unblock_command("all");
    spawn_each(&env, "-w --halt now,success=2 --exec job {}", "a b-fail")
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_eq("a\n");
}

#[test]
fn halt_reaches_batch_lines_in_other_pools() {
    let env = create_environment();
    env.unblock_command("b");
    env.build_command("sa-launch", ["-w", "--batch", "--trust", "--halt", "now,success=1"])
        .with_stdin(
            "{\"exec\": [\"job\", \"a\"], \"pool\": \"other\"}\n{\"exec\": [\"job\", \"b\"]}",
        )
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("b\n");
}

#[test]
fn invalid_halt_value_starts_no_run() {
    let env = TestEnvironment::new();
    for value in
        ["now", "1", "later,fail=1", "now,done=1", "now,fail=0", "now,fail=20%", "now,fail=1,"]
    {
        spawn_each(&env, &format!("--halt {value} --exec true"), "a")
            .wait_for_exit()
            .assert_exit_code(2)
            .assert_error_line("as in now,fail=1");
    }
    env.run_shell("sa-launch --halt now,fail=1 --exec true")
        .assert_exit_code(2)
        .assert_error_line("--each");
    assert_eq!(env.count_runs(), 0);
}
