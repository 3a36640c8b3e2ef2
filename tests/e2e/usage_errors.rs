//! An error names the tool that the user ran, and only its documented options.

use sa_tests::*;

#[test]
fn mistyped_option_never_suggests_hidden_flag() {
    let env = TestEnvironment::new();
    for (command, hidden_flag) in [
        ("sa-launch --requests", "'--request'"),
        ("sa-launch --phrase", "'--phase'"),
        ("sa-flow --engines", "'--engine'"),
        ("sa-flow --delegate", "'--delegated'"),
        ("sa-flow", "--engine"),
    ] {
        env.run_shell(command).assert_exit_code(2).assert_stderr_excludes(hidden_flag);
    }
    env.run_shell("sa-launch --requme").assert_error_line("'--resume'");
    env.run_shell("sa-launch --worktre").assert_error_line("'--worktree'");
}

#[test]
fn workflow_failure_has_prefix_of_sa_flow() {
    let env = TestEnvironment::new();
    env.write_file("flow.js", "throw new Error('thrown')");
    for command in ["sa-flow flow.js", "sa-flow -n - flow.js"] {
        env.run_shell(command).assert_error_line("").assert_satisfies(
            |output| output.stderr.starts_with("sa-flow: "),
            "the prefix sa-flow",
        );
    }
}

#[test]
fn short_help_of_launch_fits_one_screen_and_long_help_has_all_options() {
    let env = TestEnvironment::new();

    let short_help =
        env.run_shell("sa-launch -h").assert_success().assert_stdout_contains("--each");
    assert!(short_help.get_lines().len() <= 40, "{}", short_help.stdout);
    short_help.assert_stdout_excludes("--ask-timeout");
    env.run_shell("sa-launch --help").assert_success().assert_stdout_contains("--ask-timeout");
}

#[test]
fn launch_names_sibling_tool_that_is_missing() {
    let env = TestEnvironment::with_native_runner();
    // A copy by this process could leave the file open for writing in a concurrent fork.
    let tools_directory = quote_for_shell(&get_tools_directory().to_string_lossy());
    env.run_shell(format!(
        "mkdir alone; for tool in sa-launch sa-flow; do cp {tools_directory}/$tool alone; done"
    ))
    .assert_success();

    env.run_shell("alone/sa-launch -w hello").assert_error_line("sa-native is missing");
    env.run_shell("rm alone/sa-launch; echo 'return 1' | alone/sa-flow -")
        .assert_error_line("sa-launch is missing; install the sa tools in one directory");
}

#[test]
fn missing_or_unquoted_operand_error_shows_example() {
    let env = TestEnvironment::new();
    for (command, expected_error) in [
        ("sa-launch -w", "TASK is missing; pass it as an argument or on stdin, as in: sa-launch"),
        ("echo a | sa-launch --each", "TASK is missing; pass it as an argument, as in: git"),
        ("sa-launch fix -w the bug", "quote it, as in: sa-launch 'fix the bug'"),
        ("sa-wait", "RUN is missing; name a run that sa-status lists, as in: sa-wait"),
        ("sa-steer", "RUN is missing; name a run that sa-status lists, as in: sa-steer"),
        ("sa-steer --stop", "as in: sa-steer --stop NAME"),
        ("sa-steer job fix the bug", "put it in quotes, as in: sa-steer"),
        ("sa-status --patch", "RUN is missing"),
        ("sa-gc --pin", "RUN is missing"),
    ] {
        env.run_shell(command)
            .assert_exit_code(2)
            .assert_error_line(expected_error)
            .assert_stderr_excludes("--allow-empty");
    }
}
