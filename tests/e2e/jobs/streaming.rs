//! When a wait prints each answer, what it prints when it is cancelled, and its progress line.

use super::*;

fn wait_for_states(env: &TestEnvironment, expected_states: &[&str]) {
    wait_until("the runs have the expected states", || get_states_by_item(env) == expected_states);
}

#[test]
fn answer_is_printed_once_earlier_answers_are() {
    let env = TestEnvironment::new().with_block_command();
    let launch = spawn_each(&env, "-w -t job --exec block {}", "a b c");
    env.wait_for_start("c");
    let wait = env.spawn_command("sa-wait", ["--tag", "job"]);

    env.unblock_command("c");
    env.unblock_command("a");
    wait_for_states(&env, &["completed", "running", "completed"]);
    for waiter in [&launch, &wait] {
        waiter.wait_for_stdout("a\n");
        assert_eq!(waiter.get_stdout(), "a\n");
    }

    env.unblock_command("b");
    for waiter in [launch, wait] {
        waiter.wait_for_exit().assert_success().assert_stdout_eq("a\nb\nc\n");
    }
}

#[test]
fn unordered_launch_prints_answers_in_completion_order() {
    let env = TestEnvironment::new().with_block_command();
    let launch = spawn_each(&env, "-w --unordered --exec block {}", "a b");
    env.unblock_command("b");
    launch.wait_for_stdout("b\n");
    env.unblock_command("a");
    launch.wait_for_exit().assert_success().assert_stdout_eq("b\na\n");

    env.run_shell("sa-launch --unordered --exec true")
        .assert_exit_code(2)
        .assert_error_line("--wait");
}

#[test]
fn question_is_only_output_when_runs_have_intercom() {
    let env = TestEnvironment::new().with_block_command();
    env.install_script("job", r#"block "$1"; [ "$1" = a ] || sa-steer --ask Why"#);
    let launch = spawn_each(&env, "-w --intercom -t job --exec job {}", "a b");
    env.unblock_command("a");
    wait_for_states(&env, &["completed", "running"]);
    env.run_shell("sa-wait --timeout 0 --tag job").assert_exit_code(124).assert_stdout_eq("");

    env.unblock_command("b");
    let output = launch.wait_for_exit().assert_exit_code(3);
    assert!(output.get_single_line().ends_with("\tWhy"));
}

#[test]
fn cancelled_wait_prints_answers_that_follow_live_run() {
    let env = TestEnvironment::new().with_block_command();
    let launch = spawn_each(&env, "-w -t job --exec block {}", "a b c");
    env.unblock_command("a");
    env.unblock_command("c");
    wait_for_states(&env, &["completed", "running", "completed"]);

    let wait = env.spawn_command("sa-wait", ["--tag", "job"]);
    wait.wait_for_stdout("a\n");
    wait.send_signal(Signal::TERM);
    wait.wait_for_exit().assert_exit_code(143).assert_stdout_eq("a\nc\n");
    assert_eq!(get_states_by_item(&env), ["completed", "running", "completed"]);

    launch.send_signal(Signal::TERM);
    launch.wait_for_exit().assert_exit_code(143).assert_stdout_eq("a\nc\n");
    assert_eq!(get_states_by_item(&env), ["completed", "stopped", "completed"]);
}

#[test]
fn signal_ends_wait_that_is_blocked_on_stdout() {
    let env = TestEnvironment::new().with_block_command();
    env.install_script("job", r#"if [ "$1" = a ]; then seq 100000; else block b; fi"#);
    env.run_shell("mkfifo pipe; printf 'a\\nb\\n' > items").assert_success();
    let reader = env.spawn_command("sh", ["-c", "exec < pipe; head -1; exec sleep 999"]);
    let script = "exec sa-launch -w --each --exec job {} < items > pipe";
    let launch = env.spawn_command("sh", ["-c", script]);
    reader.wait_for_stdout("1\n");

    launch.send_signal(Signal::TERM);
    launch.wait_for_exit().assert_exit_code(143);
    wait_for_states(&env, &["completed", "stopped"]);
}

#[test]
fn closed_stdout_stops_remaining_runs_of_launch() {
    let env = TestEnvironment::new().with_block_command();
    env.install_script("job", r#"if [ "$1" = a ]; then seq 100000; else block b; fi"#);
    env.run_shell(
        "{ printf 'a\\nb\\n' | sa-launch -w --each --exec job {}; echo $? >&2; } | head -1",
    )
    .assert_stdout_eq("1\n")
    .assert_stderr_eq("141\n");
    assert_eq!(get_states_by_item(&env), ["completed", "stopped"]);
}

#[test]
fn terminal_shows_id_activity_time_and_cost_of_single_run() {
    let env = TestEnvironment::with_native_runner().with_block_command();
    if !env.require_programs(&["script"]) {
        return;
    }
    let command =
        "sa-launch -w -n job --write --add-dir ../block-state '::sh block a ::say finished'";
    let terminal = env
        .build_command("script", ["-qec", command, "/dev/null"])
        .with_variable("TERM", "xterm")
        .with_open_stdin()
        .spawn_background();
    terminal.wait_for_stdout("block a");

    let output = terminal.get_stdout();
    let frame = output.split("\x1b[K").find(|frame| frame.contains("block a")).unwrap();
    let run_id = env.read_record("job")["id"].as_str().unwrap().to_owned();
    assert!(frame.contains(&format!("{run_id}: ")) && frame.contains("s, $0."), "{frame:?}");

    env.unblock_command("a");
    terminal.wait_for_exit().assert_success().assert_stdout_contains("\x1b[Kfinished");
}

#[test]
fn wait_continues_until_runs_end_when_stdout_is_full() {
    let env = TestEnvironment::new().with_block_command();
    let script = r"printf 'a\nb\n' | sa-launch --each -w --exec block {} > /dev/full 2> errors";
    let launch = env
        .spawn_command("sh", ["-c", &format!("{script}; echo $?; sa-status -q --state completed")]);
    env.wait_for_start("b");

    env.unblock_command("a");
    wait_until("the write has failed", || env.read_file("errors").contains("answers are kept"));
    env.unblock_command("b");

    let lines = launch.wait_for_exit().stdout;
    assert!(lines.starts_with("125\n") && lines.lines().count() == 3, "{lines}");
    assert_eq!(env.read_file("errors").lines().count(), 1);
}
