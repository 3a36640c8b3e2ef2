//! `--resume` without a message, and `--resume -`.

use super::*;

test_each_runner!(failed_agent_receives_its_failure_and_continues, |env| {
    let task = "::say first ::then ::say second";
    env.run_command("sa-launch", ["-w", "-n", "job", "--gate", "cat fixed", task])
        .assert_exit_code(1);
    env.write_file("fixed", "");
    env.run_shell("echo job | sa-launch -w --resume -")
        .assert_success()
        .assert_stdout_eq("second\n");
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("Your previous attempt failed (gate): the gate exited"));
});

#[test]
fn list_resumes_each_run_according_to_its_state() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(
        "batch",
        r#"{"name": "done", "task": "::say kept"}
        {"name": "plan", "task": "::times 1 ::http 400 ::say plan"}
        {"name": "next", "after": "plan", "task": "Follow the {previous}", "output": "next.md"}"#,
    );
    env.run_shell("sa-launch --batch --trust < batch | tee ids | sa-wait").assert_exit_code(1);
    env.get_model_server().add_rule("previous attempt failed", "::say new plan");

    env.run_shell("cat ids ids | sa-launch -w --resume -")
        .assert_success()
        .assert_stdout_eq("kept\nnew plan\n")
        .assert_stderr_eq("sa-launch: --resume: skipping 1 live or completed run\n");
    assert_eq!(env.read_file("next.md"), "echo: Follow the new plan\n");
    assert_eq!(
        ["done", "plan", "next"].map(|name| env.read_record(name)["attempt"].clone()),
        [1, 2, 2]
    );

    env.run_shell("sa-launch --resume - < ids")
        .assert_success()
        .assert_stdout_eq(&env.read_file("ids"));
}

#[test]
fn resumed_commands_share_dispatcher_and_keep_pool_size() {
    let env = TestEnvironment::new().with_block_command();
    spawn_each(&env, "-j 1 -t job --exec block {}", "a b c d e f").wait_for_exit().assert_success();
    env.wait_for_start("a");
    env.run_shell("sa-steer --stop --tag job").assert_success();
    env.wait_for_no_processes();

    env.run_shell("sa-status --json --tag job | sa-launch --resume - > ids").assert_success();
    wait_until("one command has started again", || env.get_started_names().len() == 2);
    let states = get_states_by_item(&env);
    assert_eq!(states.iter().filter(|state| *state == "queued").count(), 5);
    // One supervisor, the dispatcher and its standby.
    assert_eq!(
        env.list_processes().iter().filter(|process| process.name == "sa-supervisor").count(),
        3
    );

    env.unblock_command("all");
    env.run_shell("sa-wait < ids | sort").assert_stdout_eq("a\nb\nc\nd\ne\nf\n");
}

#[test]
fn message_reaches_started_and_unstarted_agents_of_list() {
    let env = TestEnvironment::with_native_runner();
    let blocker_id = env.launch_run(["--exec", "sleep", "999"]);
    env.run_shell("sa-launch -w -n started First").assert_success();
    env.launch_run(["-n", "unstarted", "--after", &blocker_id, "Second"]);
    env.run_shell("sa-steer --stop unstarted").assert_success();

    env.run_shell("sa-launch --resume unstarted Summarize")
        .assert_exit_code(2)
        .assert_error_line("without a message");
    env.run_shell(
        "printf 'started\\nunstarted\\n' | sa-launch -w --resume - --after started Summarize",
    )
    .assert_exit_code(2)
    .assert_error_line("cannot name itself");

    env.run_shell("sa-launch -w -n other --exec true").assert_success();
    env.run_shell(
        "printf 'started\\nunstarted\\n' | sa-launch -w --resume - --after other Summarize",
    )
    .assert_success()
    .assert_stdout_contains("Summarize\necho: Second\n\nSummarize\n");
}

#[test]
fn invalid_list_resumes_no_run() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n failed --exec false").assert_exit_code(1);
    env.launch_run(["-n", "live", "--exec", "sleep", "999"]);

    for (command, expected_error) in [
        ("printf 'failed\\nnobody\\n' | sa-launch --resume -", "line 2"),
        ("printf 'failed\\nlive\\n' | sa-launch --resume - input", "still live"),
        ("echo failed | sa-launch --resume - -", "cannot hold the message"),
        ("true | sa-launch --resume -", "--allow-empty"),
    ] {
        env.run_shell(command).assert_exit_code(2).assert_error_line(expected_error);
    }
    env.run_shell("true | sa-launch -w --resume - --allow-empty")
        .assert_success()
        .assert_stdout_eq("");
    assert_eq!(env.read_record("failed")["attempt"], 1);
}

#[test]
fn agent_that_continued_without_message_keeps_its_key() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server().add_rule("previous attempt failed", "::say recovered");
    let launch = "sa-launch -w -n job --key k '::http 400'";
    env.run_shell(launch).assert_exit_code(1);
    env.run_shell("sa-launch -w --resume job").assert_success();
    env.run_shell(launch).assert_success().assert_stdout_eq("recovered\n");
}
