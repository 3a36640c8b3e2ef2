//! `--patch`.

use std::fs;

use super::*;

#[test]
fn patch_is_printed_verbatim_after_capture() {
    let env = TestEnvironment::new();
    env.init_repository();
    let edit_command = r"printf 'caf\351\r\n\033' >latin1; printf '\0\1\2' >binary";
    let run_id = env.launch_run([
        "--worktree",
        "--exec",
        "sh",
        "-c",
        &format!(
            "{edit_command}; cd {}; {WAIT_FOR_GO_FILE}",
            env.get_working_directory().display()
        ),
    ]);
    run_status(&env, &["--patch", &run_id])
        .assert_exit_code(2)
        .assert_error_line("not captured yet");
    env.write_file("go", "");
    env.run_shell(format!("sa-wait {run_id} && sa-status --patch {run_id} | git apply"))
        .assert_success();
    assert_eq!(fs::read(env.resolve_path("latin1")).unwrap(), b"caf\xe9\r\n\x1b");
    assert_eq!(fs::read(env.resolve_path("binary")).unwrap(), b"\0\x01\x02");
    run_status(&env, &[&run_id])
        .assert_success()
        .assert_stdout_contains(&format!("saved as refs/sa/{run_id}"));

    let unchanged_id = launch_and_wait(&env, &["--worktree", "--exec", "true"]);
    run_status(&env, &["--patch", &unchanged_id])
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_eq("");
    run_status(&env, &["--patch", &run_id, &unchanged_id])
        .assert_exit_code(2)
        .assert_error_line("one run");
}

#[test]
fn patch_warns_when_it_changes_files_outside_current_directory() {
    let env = TestEnvironment::new();
    env.write_file("sub/file", "");
    env.init_repository();
    let inside_id = launch_and_wait(&env, &["--worktree", "--exec", "touch", "sub/new"]);
    let outside_id = launch_and_wait(&env, &["--worktree", "--exec", "touch", "sub/new", "top"]);
    env.run_shell(format!("cd sub && sa-status --patch {inside_id}"))
        .assert_success()
        .assert_stderr_eq("");
    env.run_shell(format!("cd sub && sa-status --patch {outside_id}"))
        .assert_success()
        .assert_stderr_contains("root of the checkout");
    run_status(&env, &["--patch", &outside_id]).assert_success().assert_stderr_eq("");
}

#[test]
fn patch_fails_when_run_has_no_worktree() {
    let env = TestEnvironment::new();
    let run_id = launch_and_wait(&env, &["--exec", "true"]);
    run_status(&env, &["--patch", &run_id]).assert_exit_code(2).assert_error_line("--worktree");
}
