//! Questions from a run to its parent, its waiters or an `--on-ask` hook.

use super::*;

fn format_ask_call(question: &str) -> String {
    format_tool_call("ask_parent", json!({"question": question}))
}

test_each_runner!(
    child_sends_notice_asks_question_and_receives_reply,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        let script =
            format_tool_call("notify_parent", json!({"message": "halfway", "level": "warning"}))
                + &format_ask_call("Which\nport?");
        let output = env
            .run_command("sa-launch", ["-w", "--intercom", "-n", "child", &script])
            .assert_exit_code(3);
        let run_id = env.read_record("child")["id"].as_str().unwrap().to_owned();
        output
            .assert_stdout_eq(&format!("{run_id}\tWhich port?\n"))
            .assert_stderr_contains("warning: halfway");
        env.run_command("sa-steer", ["--reply", "child", "port 8080"]).assert_success();
        env.run_command("sa-wait", ["child"]).assert_success().assert_stdout_contains("port 8080");
    }
);

test_each_runner!(intercom_does_not_start_user_mcp_servers, [Pi], |env| {
    let server =
        json!({"command": "touch", "args": [env.resolve_path("started")], "exposure": "direct"});
    env.write_file(
        "~/.pi/agent/mcp.json",
        json!({"mcpServers": {"sa": server, "other": server}}).to_string(),
    );
    env.run_command("sa-launch", ["-w", "--on-ask", "echo yes", &format_ask_call("Go on?")])
        .assert_success()
        .assert_stdout_eq("result: yes\n");
    assert!(!env.has_file("started"));
});

// Claude Code reads its timeouts from variables, so short values simulate a long wait.
test_each_runner!(question_survives_client_tool_timeouts, [Claude], |env| {
    for variable_name in [
        "MCP_TOOL_TIMEOUT",
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT",
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS",
    ] {
        env.set_variable(variable_name, "1000");
    }
    env.run_command(
        "sa-launch",
        ["-w", "--on-ask", "sleep 4; echo slowly", &format_ask_call("Go on?")],
    )
    .assert_success()
    .assert_stdout_contains("slowly");
});

#[test]
fn on_ask_hook_replies_unless_it_fails_or_times_out() {
    let env = TestEnvironment::with_native_runner();
    let run_asking_agent = |options: &[&str]| {
        env.run_command("sa-launch", [options, &["-w", &format_ask_call("which?")]].concat())
            .assert_success()
    };
    run_asking_agent(&["--on-ask", "tr a-z A-Z"]).assert_stdout_eq("result: WHICH?\n");
    run_asking_agent(&["--on-ask", "echo wrong; false"]).assert_stdout_contains("no answer");
    run_asking_agent(&["--on-ask", "yes"]).assert_stdout_contains("no answer");
    run_asking_agent(&["--on-ask", "sleep 999", "--ask-timeout", "100ms"])
        .assert_stdout_contains("no answer");
    env.wait_for_no_processes();
}

#[test]
fn timeout_pauses_while_question_is_pending() {
    let env = TestEnvironment::new();
    let script = "sa-steer --ask first; sa-steer --ask second";
    let run_id =
        env.launch_run(["--timeout", "3s", "--ask-timeout", "0", "--exec", "sh", "-c", script]);
    env.run_command("sa-wait", [&run_id])
        .assert_exit_code(3)
        .assert_stdout_eq(&format!("{run_id}\tfirst\n"))
        .assert_stderr_contains(&format!("sa-steer --reply {run_id}"));
    // Wait for a longer timeout of another run, so that the 3 s of this run have elapsed.
    env.run_command("sa-launch", ["-w", "--timeout", "3.5s", "--exec", "sleep", "999"])
        .assert_exit_code(1);
    env.run_command("sa-steer", ["--reply", &run_id, "one"]).assert_success();
    assert_eq!(
        env.run_command("sa-wait", ["--json", &run_id]).assert_exit_code(3).parse_json()["question"],
        "second"
    );
    env.run_command("sa-steer", ["--reply", &run_id, "two"]).assert_success();
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("one\ntwo\n");
    env.run_command("sa-steer", ["--reply", &run_id, "three"])
        .assert_exit_code(1)
        .assert_error_line("not asking");
}

#[test]
fn descendant_question_reaches_waiter_of_ancestor() {
    let env = TestEnvironment::new();
    let script = "sa-launch -n child --exec sa-steer --ask deep; exec sleep 999";
    let ancestor_id = env.launch_run(["--exec", "sh", "-c", script]);
    env.run_command("sa-wait", [&ancestor_id])
        .assert_exit_code(3)
        .assert_stdout_contains("\tdeep\n");
    env.run_command("sa-steer", ["--reply", "child", "found"]).assert_success();
    env.run_command("sa-wait", ["child"]).assert_success().assert_stdout_eq("found\n");
    env.run_command("sa-wait", ["--timeout", "0", &ancestor_id]).assert_exit_code(124);
}

#[test]
fn dependency_question_reaches_waiter_of_dependent_run() {
    let env = TestEnvironment::new();
    let dependency = IdleRun::launch_with(&env, &[]);
    env.launch_run(["-n", "second", "--after", &dependency.id, "--exec", "true"]);
    let waiter =
        env.spawn_command("sa-launch", ["-w", "-n", "last", "--after", "second", "--exec", "true"]);
    let dependent_ids = env
        .run_shell("seq 3 | sa-launch --each --after second --exec true")
        .assert_success()
        .get_lines();
    let _asker = dependency.build_steer_command(&["--ask", "Which?"]).spawn_background();
    let question = format!("{}\tWhich?\n", dependency.id);
    let output = waiter.wait_for_exit().assert_exit_code(3).assert_stdout_eq(&question);
    output.assert_stderr_contains(&format!(
        "sa-wait {} again",
        env.read_record("last")["id"].as_str().unwrap()
    ));
    env.run_command("sa-wait", &dependent_ids).assert_exit_code(3).assert_stdout_eq(&question);
}

#[test]
fn reply_loop_from_manual_answers_dependency_question() {
    let env = TestEnvironment::new();
    let manual = env.read_file(get_repository_root().join("man/sa-delegation.7.md"));
    let reply_loop = manual[manual.find("until out=").unwrap()..].split("```").next().unwrap();
    let dependency_id = env.launch_run(["--exec", "sa-steer", "--ask", "Which?"]);
    let run_id = env.launch_run(["--after", &dependency_id, "--exec", "echo", "{previous}"]);
    env.run_shell(format!("id={run_id}; {reply_loop} echo $out"))
        .assert_success()
        .assert_stdout_eq("Keep the old API\n");
}

#[test]
fn wait_fails_when_target_depends_on_calling_run() {
    let env = TestEnvironment::new();
    let dependency = IdleRun::launch_with(&env, &[]);
    let dependent_id = env.launch_run(["--after", &dependency.id, "--exec", "true"]);
    let wait_in_dependency = |args: &[&str]| {
        env.build_command("sa-wait", args).with_variable("SA_RUN_ID", &dependency.id).run_to_exit()
    };
    wait_in_dependency(&[&dependent_id]).assert_exit_code(2).assert_error_line("would never end");
    wait_in_dependency(&["--timeout", "0", &dependent_id]).assert_exit_code(124);
}

#[test]
fn question_is_withdrawn_when_asker_is_terminated() {
    let env = TestEnvironment::new();
    let idle_run = IdleRun::launch_with(&env, &[]);
    for signal in [Signal::TERM, Signal::KILL] {
        let asker = idle_run.build_steer_command(&["--ask", "anyone?"]).spawn_background();
        env.wait_for_state(&idle_run.id, "asking");
        asker.send_signal(signal);
        asker.wait_for_exit().assert_exit_code(128 + signal.as_raw());
        env.wait_for_state(&idle_run.id, "running");
    }
}

#[test]
fn only_gate_can_ask_after_command_exits() {
    let env = TestEnvironment::new();
    let script = "(sa-steer --ask early; echo $? > early) &
        (until [ -e judging ]; do sleep 0.02; done; sa-steer --ask late; echo $? > late) &
        until sa-status --json $SA_RUN_ID | grep -q asking; do sleep 0.02; done";
    let gate =
        "touch judging; until [ -s early -a -s late ]; do sleep 0.02; done; sa-steer --ask own";
    let run_id = env.launch_run(["--gate", gate, "--exec", "sh", "-c", script]);
    wait_until("the gate asks", || env.read_record(&run_id)["question"] == "own");
    assert_eq!([env.read_file("early"), env.read_file("late")], ["1\n", "1\n"]);
    env.run_command("sa-steer", ["--reply", &run_id, "yes"]).assert_success();
    env.run_command("sa-wait", [&run_id]).assert_success();
    env.wait_for_no_processes();
}

#[test]
fn asking_agent_queues_message_and_stops_cleanly() {
    let env = TestEnvironment::with_native_runner();
    let run_id = env.launch_run(["--intercom", &format_ask_call("anyone?")]);
    env.wait_for_state(&run_id, "asking");
    env.run_command("sa-steer", [&run_id, "me"])
        .assert_success()
        .assert_stdout_eq("queued\n")
        .assert_stderr_contains("sa-steer --reply");
    env.run_command("sa-steer", ["--stop", &run_id]).assert_success();
    assert_eq!(env.read_record(&run_id)["state"], "stopped");
    env.wait_for_no_processes();
}
