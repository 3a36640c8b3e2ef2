//! Dependencies between runs: `--after` and `{previous}`.

use super::*;

#[test]
fn dependent_run_occupies_no_slot_and_receives_answers() {
    let env = TestEnvironment::new().with_block_command();
    env.run_shell(
        "sa-launch --pool other -n one --exec block a; \
         sa-launch -n two --exec echo '{previous} {} $(id)'",
    )
    .assert_success();

    let dependent_id = env.launch_run([
        "-j",
        "1",
        "--after",
        "one",
        "--after",
        "two",
        "<{previous}>",
        "--exec",
        "cat",
    ]);
    env.run_shell("sa-launch -w -j 1 --after two --exec printf '[%s]' {previous}")
        .assert_success()
        .assert_stdout_eq("[{previous} {} $(id)]");
    assert_eq!(env.read_record(&dependent_id)["state"], "queued");

    env.unblock_command("a");
    env.run_command("sa-wait", [&dependent_id])
        .assert_success()
        .assert_stdout_eq("<## one\n\na\n\n## two\n\n{previous} {} $(id)\n>");

    env.run_shell("echo {previous} | sa-launch -w --each --after one '{} {previous}' --exec cat")
        .assert_success()
        .assert_stdout_eq("{previous} a\n");
}

#[test]
fn dependent_runs_fail_without_starting_when_dependency_fails() {
    let env = TestEnvironment::new().with_block_command();
    let output = env.run_shell(
        "slow=$(sa-launch --exec block a); bad=$(sa-launch --exec false)
         next=$(sa-launch --after $slow --after $bad --exec touch ran)
         sa-wait --json $next $(seq 2 | sa-launch --each --after $next --exec touch ran)",
    );
    assert_eq!(get_reasons(&output.assert_exit_code(1).parse_json_lines()), ["dependency"; 3]);
    assert!(!env.has_file("ran"));
}

#[test]
fn unstarted_command_resumes_only_after_dependency_succeeds() {
    let env = TestEnvironment::new();
    env.run_shell(
        "sa-launch -n check --exec test -e fixed; \
         sa-launch -w -n deploy --after check --exec echo done",
    )
    .assert_exit_code(1);

    env.run_shell("sa-launch -w --resume deploy")
        .assert_exit_code(1)
        .assert_error_line("(dependency)");

    env.run_shell("touch fixed; sa-launch -w --resume check && sa-launch -w --resume deploy")
        .assert_success()
        .assert_stdout_eq("done\n");
}

#[test]
fn resumed_command_receives_previous_answer() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -n a --exec echo one; sa-launch -n b --exec echo two")
        .assert_success();

    env.run_shell("sa-launch -w -n job --after a --exec echo {previous}")
        .assert_success()
        .assert_stdout_eq("one\n");

    env.run_shell("sa-launch -w --resume job 'new input'")
        .assert_success()
        .assert_stdout_eq("one\n");

    env.run_shell("sa-launch -w --resume job --after b").assert_success().assert_stdout_eq("two\n");
}

#[test]
fn agent_fails_when_task_is_only_blank_previous_answer() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("sa-launch -w --after $(sa-launch --exec echo) {previous}")
        .assert_exit_code(1)
        .assert_error_line("(dependency)");
}
