//! `sa-wait`: run selection, output order, timeouts and output errors.

use super::*;

#[test]
fn wait_prints_successful_answers_when_one_run_fails() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("tasks", "::say 1\n::say 2\n::say partial ::length\n::say 4\n::say 5\n");
    let ids = env.run_shell("sa-launch --each {} < tasks").assert_success().get_lines();

    for _ in 0..2 {
        let output = env
            .run_command("sa-wait", &ids)
            .assert_exit_code(1)
            .assert_stdout_eq("1\n2\n4\n5\n")
            .assert_stderr_contains(&ids[2]);
        assert_eq!(output.stderr.lines().count(), 1);
    }
}

#[test]
fn wait_prints_answers_in_argument_or_completion_order() {
    let env = TestEnvironment::new().with_block_command();
    let [first_id, second_id] = ["a", "b"].map(|name| env.launch_run(["--exec", "block", name]));
    let [ordered_wait, unordered_wait, any_wait] = ["--", "--unordered", "--any"]
        .map(|flag| env.spawn_command("sa-wait", [flag, &first_id, &second_id]));
    env.unblock_command("b");
    any_wait.wait_for_exit().assert_success().assert_stdout_eq("b\n");

    unordered_wait.wait_for_stdout("b\n");
    env.unblock_command("a");
    unordered_wait.wait_for_exit().assert_success().assert_stdout_eq("b\na\n");

    ordered_wait.wait_for_exit().assert_success().assert_stdout_eq("a\nb\n");
    env.run_command("sa-wait", ["-q", &first_id]).assert_success().assert_stdout_eq("");
}

#[test]
fn wait_timeout_or_signal_does_not_stop_runs() {
    let env = TestEnvironment::new().with_block_command();
    let blocked_id = env.launch_run(["--exec", "block", "a"]);
    let failed_id = env.launch_run(["--exec", "false"]);
    env.run_command("sa-wait", [&failed_id]).assert_exit_code(1);

    env.run_command("sa-wait", ["--timeout", "0", &blocked_id])
        .assert_exit_code(124)
        .assert_error_line("timed out");

    env.run_command("sa-wait", ["--timeout", "50ms", &blocked_id, &failed_id])
        .assert_exit_code(124)
        .assert_stdout_eq("");

    env.run_shell(format!("timeout 0.1 sa-wait {blocked_id}")).assert_exit_code(124);
    env.unblock_command("a");
    env.run_command("sa-wait", [&blocked_id]).assert_success();

    env.run_command("sa-wait", ["--timeout", "0", &blocked_id])
        .assert_success()
        .assert_stdout_eq("a\n");
}

#[test]
fn wait_selects_runs_from_stdin_or_selectors_and_rejects_empty_selection() {
    let env = TestEnvironment::new();
    let id = env.launch_run(["-t", "ci-1", "-n", "a b", "--exec", "echo", "a"]);
    env.run_shell("sa-launch --json -t ci-2 --exec echo b | sa-wait")
        .assert_success()
        .assert_stdout_eq("b\n");

    env.build_command("sa-wait", ["-"])
        .with_stdin(format!("\u{feff}{id}\r\n\r\na b\r\n"))
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("a\na\n");

    env.run_shell("sa-wait --tag 'ci-*' --since 1h").assert_success().assert_stdout_eq("a\nb\n");
    env.run_shell("sa-wait --tag 'ci-*' --name 'a*' --state completed")
        .assert_success()
        .assert_stdout_eq("a\n");

    env.run_shell("sa-launch --bad 2>/dev/null | sa-wait")
        .assert_exit_code(2)
        .assert_error_line("--allow-empty");

    env.run_shell("sa-wait --tag other").assert_exit_code(2).assert_error_line("--allow-empty");
    env.run_shell("sa-wait --tag other --allow-empty").assert_success();
}

#[test]
fn broken_pipe_prints_no_error_and_preserves_failure_exit_code() {
    let env = TestEnvironment::new();
    let large_output_id = env.launch_run(["--exec", "seq", "1000000"]);
    let failed_id = env.launch_run(["--exec", "false"]);
    env.run_shell(format!("{{ sa-wait {large_output_id}; echo $? >&2; }} | head -1"))
        .assert_stdout_eq("1\n")
        .assert_stderr_eq("0\n");

    env.run_shell(format!("{{ sa-wait --json {large_output_id}; echo $? >&2; }} | head -c1"))
        .assert_stderr_eq("0\n");
    env.run_shell(format!(
        "{{ sa-wait {large_output_id} {failed_id}; echo exit $? >&2; }} | head -1"
    ))
    .assert_stderr_contains("exit 1");

    env.run_shell(format!("sa-wait {large_output_id} > /dev/full"))
        .assert_exit_code(125)
        .assert_error_line(&format!("sa-wait {large_output_id}"));
}

#[test]
fn broken_pipe_exits_124_while_runs_are_unfinished() {
    let env = TestEnvironment::new().with_block_command();
    let large_output_id = env.launch_run(["--exec", "seq", "1000000"]);
    let blocked_id = env.launch_run(["--exec", "block", "a"]);

    for (order_flag, expected_stderr) in [("--unordered", "124\n"), ("--any", "0\n")] {
        env.run_shell(format!(
            "{{ sa-wait {order_flag} {large_output_id} {blocked_id}; echo $? >&2; }} | head -1"
        ))
        .assert_stderr_eq(expected_stderr);
    }

    env.unblock_command("a");
}

#[test]
fn truncated_answer_is_reported_and_other_answers_are_printed() {
    let env = TestEnvironment::new();
    let [truncated_id, valid_id] =
        ["cut", "whole"].map(|text| env.launch_run(["--exec", "echo", text]));
    env.run_command("sa-wait", [&truncated_id]).assert_success();
    env.write_file(env.get_store_directory().join(format!("runs/{truncated_id}/output.1")), "cu");

    env.run_command("sa-wait", [&truncated_id, &valid_id])
        .assert_exit_code(125)
        .assert_stdout_eq("whole\n")
        .assert_stderr_contains("corrupt");
}

#[test]
fn terminal_output_shows_progress_and_escapes_control_characters() {
    let env = TestEnvironment::new().with_block_command();
    if !env.require_programs(&["script"]) {
        return;
    }

    let ids = [
        env.launch_run(["--exec", "printf", r"\033]0;title\007"]),
        env.launch_run(["--exec", "block", "a"]),
    ];
    let terminal = env
        .build_command("script", ["-qec", &format!("sa-wait {}", ids.join(" ")), "/dev/null"])
        .with_variable("TERM", "xterm")
        .with_open_stdin()
        .spawn_background();
    terminal.wait_for_stdout("1/2 done");
    env.unblock_command("a");

    terminal
        .wait_for_exit()
        .assert_success()
        .assert_stdout_contains("title")
        .assert_stdout_excludes("\x1b]");
}

#[test]
fn steer_exits_1_on_rejected_message_despite_broken_pipe() {
    let env = TestEnvironment::with_native_runner();
    let agent_id = env.launch_run(["-t", "both", "::hang"]);
    env.launch_run(["-t", "both", "--exec", "true"]);
    // `yes` exits only after the read end of the pipe is closed.
    env.run_shell("{ yes; sa-steer --tag both hello; echo exit $? >&2; } | true")
        .assert_stderr_contains("exit 1");
    env.run_command("sa-steer", ["--stop", &agent_id]).assert_success();
}
