//! The `external-cli` runner.

use super::*;

fn create_cli_environment(script: &str) -> TestEnvironment {
    let env = TestEnvironment::with_native_runner();
    env.install_script("tool", script);
    define_remote_agent(&env, r#"{type: external-cli, command: tool, args: ["a b", "$HOME"]}"#);
    env
}

#[test]
fn external_cli_receives_prompt_on_stdin_and_returns_stdout() {
    let env = create_cli_environment(r#"printf '[%s]' "$@"; cat"#);
    let first_id = env.launch_run(["--exec", "printf", "earlier"]);
    let id = env.launch_run(["-a", "remote", "--after", &first_id, "check {previous}"]);
    env.run_command("sa-wait", [&id])
        .assert_success()
        .assert_stdout_eq("[a b][$HOME]Be brief.\n\ncheck earlier\n");
    assert_eq!(env.read_record(&id)["runner"], "external-cli");

    env.run_command("sa-launch", ["-w", "--resume", &id])
        .assert_success()
        .assert_stdout_contains("Be brief.\n\ncheck earlier\n");
}

#[test]
fn external_cli_fails_on_bad_exit_empty_answer_failed_check_or_timeout() {
    let schema_flags = ["--schema", r#"{"type": "object"}"#];
    for (script, flags, reason, expected_error) in [
        ("echo half; echo broke >&2; exit 4", &[][..], "exit", "exited with 4: broke"),
        ("echo", &[], "empty", "without an answer"),
        ("echo 12", &schema_flags, "schema", "does not match --schema"),
        ("echo 12", &["--gate", "grep 13"], "gate", "the gate"),
        ("sleep 999", &["--timeout", "200ms"], "timeout", "still running after"),
    ] {
        let env = create_cli_environment(script);
        let id = env.launch_run([&["-a", "remote", "hello"], flags].concat());
        assert_run_fails(&env, &id, reason, expected_error);
        env.run_command("sa-wait", [&id]).assert_stdout_eq("");
        env.wait_for_no_processes();
    }
}

#[test]
fn external_cli_fails_when_answer_exceeds_size_limit() {
    let env = create_cli_environment("cat /dev/zero");
    env.run_shell("sa-launch -w -a remote hello")
        .assert_exit_code(1)
        .assert_error_line("(length): the answer exceeds 256 MiB");
}

#[test]
fn external_cli_rejects_unsupported_options_and_messages() {
    let env = create_cli_environment("echo fine");
    let id = env.launch_run(["-a", "remote", "hello"]);
    env.run_command("sa-wait", [&id]).assert_success();

    for flags in ["--tools read", "-m other", "--max-cost 1", "--max-turns 2", "--intercom"] {
        env.run_shell(format!("sa-launch -a remote {flags} hello"))
            .assert_exit_code(2)
            .assert_error_line("does not apply");
    }

    env.run_shell(format!("sa-launch --resume {id} --max-tokens 9"))
        .assert_exit_code(2)
        .assert_error_line("does not apply");

    env.run_shell("sa-launch -w --pool p --total-tokens 9 --exec true").assert_success();
    env.run_shell("sa-launch -a remote --pool p hello")
        .assert_exit_code(2)
        .assert_error_line("does not apply");

    env.run_shell(format!("sa-launch --resume {id} more"))
        .assert_exit_code(2)
        .assert_error_line("own prompt only");

    env.run_command("sa-steer", [&id, "more"])
        .assert_exit_code(1)
        .assert_error_line("takes no messages");

    define_remote_agent(&env, "{type: external-cli, command: missing-program}");
    env.run_shell("sa-launch -a remote hello")
        .assert_exit_code(2)
        .assert_error_line("missing-program, which is not installed");
}
