//! The `--on-start` and `--on-end` hooks.

use super::*;

#[test]
fn hooks_receive_record_and_do_not_affect_outcome() {
    let env = TestEnvironment::new();
    env.run_shell(
        "sa-launch -w --on-start 'cat > start; exit 3' --on-end 'cat > end; echo no >&2; \
         exit 4' --exec echo hi",
    )
    .assert_success()
    .assert_stdout_eq("hi\n")
    .assert_stderr_contains("--on-start exited with 3")
    .assert_stderr_contains("--on-end exited with 4: no");

    let start_record = env.run_shell("cat start").parse_json();
    let end_record = env.run_shell("cat end").parse_json();
    assert_eq!(start_record["state"], "running");
    assert_eq!(end_record["state"], "completed");
    assert_eq!(end_record["result"], "hi\n");

    env.run_shell("sa-launch -w --on-end true --exec false").assert_exit_code(1);
}

#[test]
fn end_hook_runs_for_stopped_and_unstarted_runs() {
    let env = TestEnvironment::new().with_block_command();
    let id = env.launch_run(["--on-end", "cat > stopped", "--exec", "block", "a"]);
    env.wait_for_start("a");
    env.run_command("sa-steer", ["--stop", &id]).assert_success();

    env.run_shell(format!(
        "echo x | sa-launch -w --each --after {id} --on-end 'cat > unstarted' --exec true"
    ))
    .assert_exit_code(1);
    env.wait_for_no_processes();
    assert_eq!(env.run_shell("cat stopped").parse_json()["state"], "stopped");
    assert_eq!(env.run_shell("cat unstarted").parse_json()["reason"], "dependency");
}

#[test]
fn end_hook_can_resume_its_run_and_occupies_no_slot() {
    let env = TestEnvironment::new().with_block_command();
    let retry_hook =
        r#"sa-wait -q "$SA_RUN_ID" || { touch fixed; sa-launch --resume "$SA_RUN_ID"; }"#;
    let id = env.launch_run(["--on-end", retry_hook, "--exec", "test", "-e", "fixed"]);
    assert_eq!(env.wait_for_state(&id, "completed")["attempt"], 2);
    env.launch_run(["-j", "1", "--on-end", "block hook", "--exec", "true"]);
    env.wait_for_start("hook");
    env.run_shell("sa-launch -w -j 1 --exec true").assert_success();
}
