//! Input reaches a run completely, or the launch is rejected.

use super::*;

fn run_bash(env: &TestEnvironment, script: &str) -> CommandOutput {
    env.run_command("bash", ["-c", script])
}

#[test]
fn launch_rejects_stdin_text_that_it_would_ignore() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("a", "text");
    env.write_file("b", "text");
    for script in [
        "echo diff | sa-launch -w 'Review this'",
        "(sleep 0.3; echo diff) | sa-launch 'Review this'",
        "echo diff | timeout 60 sa-launch -w 'Review this'",
        "sa-launch -w -i a b <<< Compare",
        "sa-launch -w -i a Review < b; exit",
        "echo text | sa-launch -w --exec cat",
    ] {
        run_bash(&env, script).assert_exit_code(2).assert_error_line("--stdin");
    }

    env.write_file("flow.js", "return 1");
    run_bash(&env, "echo diff | sa-flow flow.js").assert_exit_code(2).assert_error_line("--args");
    assert_eq!(env.count_runs(), 0);
}

#[test]
fn launch_leaves_stdin_of_read_loop_unread() {
    let env = TestEnvironment::new();
    env.write_file("list", "a\nb\nc\n");
    let loop_script = r#"while read -r item; do
        answer=$(timeout 60 sa-launch -w --exec echo "$item") && sa-launch -w --exec echo "$answer"
    done"#;
    for shell in ["sh", "bash"] {
        for script in [format!("cat list | {loop_script}"), format!("{loop_script} < list")] {
            env.run_command(shell, ["-c", &script])
                .assert_success()
                .assert_stdout_eq("a\nb\nc\n")
                .assert_stderr_eq("");
        }
    }
}

#[test]
fn launch_accepts_stdin_that_is_idle_blank_or_read() {
    let env = TestEnvironment::new();
    let launch = env
        .build_command("sa-launch", ["-w", "--exec", "echo", "done"])
        .with_open_stdin()
        .spawn_background();
    launch.wait_for_stdout("done");
    launch.wait_for_exit().assert_success().assert_stderr_eq("");

    run_bash(&env, "sa-launch -w --exec echo done < <(exec sleep 999 2>&-); exit")
        .assert_success()
        .assert_stdout_eq("done\n")
        .assert_stderr_contains("is idle");

    env.write_file("file", "done\n");
    for script in [
        "echo | sa-launch -w --exec echo done",
        "echo done | sa-launch -w -i /dev/stdin --exec cat",
        "sa-launch -w -i /dev/stdin --exec cat < file; exit",
        "sa-launch -w --gate 'exec sa-launch -w --exec true' --exec echo done",
    ] {
        run_bash(&env, script).assert_success().assert_stdout_eq("done\n");
    }
}

#[test]
fn input_stream_is_read_once_for_all_runs() {
    let env = TestEnvironment::new();
    for script in [
        "seq 3 | sa-launch -w --each -i <(echo diff) --exec cat",
        "mkfifo fifo; echo diff > fifo & seq 3 | sa-launch -w --each -i fifo --exec cat",
        "yes {} | head -3 | sa-launch -w --batch -i <(echo diff) --exec cat",
    ] {
        run_bash(&env, script).assert_success().assert_stdout_eq("diff\ndiff\ndiff\n");
    }
}

#[test]
fn empty_input_file_requires_allow_empty() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("empty", "\n");
    for script in ["sa-launch -w -i empty Review", "sa-launch -w -i <(false) --exec cat"] {
        run_bash(&env, script)
            .assert_exit_code(2)
            .assert_error_line("is empty; pass --allow-empty");
    }
    env.run_shell("seq 2 | sa-launch -w --each -i empty {}").assert_exit_code(2);
    env.run_shell("echo empty | sa-launch -w --each -i {} Review")
        .assert_success()
        .assert_stderr_eq("sa-launch: -i empty is empty\n");
    env.run_shell("sa-launch -w --allow-empty -i empty Review")
        .assert_success()
        .assert_stdout_contains("<file path=\"empty\">");
}

#[test]
fn previous_placeholder_without_after_causes_one_warning() {
    let env = TestEnvironment::with_native_runner();
    let warning = "sa-launch: {previous} is not replaced, because the run has no --after\n";
    for script in
        ["sa-launch -w 'Check {previous}'", "seq 2 | sa-launch -w --each --exec echo {} {previous}"]
    {
        env.run_shell(script)
            .assert_success()
            .assert_stdout_contains("{previous}")
            .assert_stderr_eq(warning);
    }
    env.run_shell("echo '{previous}' | sa-launch -w --stdin Check")
        .assert_success()
        .assert_stderr_eq("");
}

#[test]
fn batch_line_cannot_depend_on_later_line() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n plan --exec echo old").assert_success();
    let run_batch = |lines: &str| {
        env.build_command("sa-launch", ["-w", "--batch", "--exec", "echo", "{previous}"])
            .with_stdin(lines)
            .run_to_exit()
    };

    run_batch("{\"after\": \"plan\"}\n{\"name\": \"plan\"}")
        .assert_exit_code(2)
        .assert_stderr_contains("line 2: an earlier line names 'plan' in \"after\"");
    assert_eq!(env.count_runs(), 1);
    run_batch(r#"{"name": "plan", "after": "plan"}"#).assert_success().assert_stdout_eq("old\n");
}

#[test]
fn input_file_has_content_that_dependency_wrote() {
    let env = TestEnvironment::with_native_runner().with_block_command();
    env.write_file("plan.md", "old plan");
    env.write_file("notes.md", "");
    env.write_file("removed.md", "kept");
    let script =
        "block writer; printf 'the new plan' > plan.md; echo notes > notes.md; rm removed.md";
    let writer_id = env.launch_run(["--exec", "sh", "-c", script]);

    let options = ["--after", &writer_id, "-i", "plan.md", "-i", "removed.md", "-i", "notes.md"];
    let agent_id = env.launch_run(options.iter().chain(&["Use {previous}"]));
    let command_id = env.launch_run(options.iter().chain(&["--exec", "cat"]));
    env.unblock_command("writer");

    env.run_command("sa-wait", [&agent_id]).assert_success().assert_stdout_contains(
        "<file path=\"plan.md\">\nthe new plan\n</file>\n\n<file path=\"removed.md\">\nkept\n</file>\n\n\
         <file path=\"notes.md\">\nnotes\n</file>",
    );
    let expected = "the new plan\nkept\nnotes\n";
    env.run_command("sa-wait", [&command_id]).assert_success().assert_stdout_eq(expected);
    env.run_command("sa-launch", ["-w", "--resume", &command_id])
        .assert_success()
        .assert_stdout_eq(expected);
}

#[test]
fn run_fails_when_input_file_is_empty_after_dependency() {
    let env = TestEnvironment::new().with_block_command();
    env.write_file("plan.md", "old plan");
    let writer_id = env.launch_run(["--exec", "sh", "-c", "block writer; : > plan.md"]);
    let reader_id = env.launch_run(["--after", &writer_id, "-i", "plan.md", "--exec", "cat"]);
    env.unblock_command("writer");

    env.run_command("sa-wait", [&reader_id]).assert_exit_code(1).assert_stderr_contains("is empty");
    assert_eq!(env.read_record(&reader_id)["reason"], "dependency");
}
