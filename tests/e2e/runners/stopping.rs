//! Resuming an agent after it was stopped or its supervisor was killed.

use super::*;

test_each_runner!(stop_terminates_all_processes_and_run_is_resumable, |env| {
    let term_ignoring_command =
        "setsid sh -c \"trap '' TERM; touch ready; exec sleep 999\" >/dev/null 2>&1 & sleep 998";
    let run_id = env.launch_run([
        "--write",
        &format!("first ::say starting ::sh {term_ignoring_command} ::hang"),
    ]);
    wait_until("the command runs", || env.has_file("ready"));
    wait_until("the record shows the call as its activity", || {
        !env.read_record(&run_id)["activity"].is_null()
    });
    let activity = env.read_record(&run_id)["activity"].as_str().unwrap().to_owned();
    assert!(activity.contains("setsid sh -c"), "{activity}");
    assert!(!activity.contains('{'), "{activity}");
    env.run_command("sa-steer", ["--follow-up", &run_id, "too late"]).assert_success();
    env.run_command("sa-steer", ["--stop", &run_id]).assert_success();
    let remaining_processes: Vec<_> = env
        .list_processes()
        .into_iter()
        .filter(|process| process.name != "sa-supervisor")
        .collect();
    assert!(remaining_processes.is_empty(), "{remaining_processes:#?}");
    env.run_command("sa-wait", [&run_id]).assert_exit_code(1).assert_stdout_eq("");
    assert_eq!(env.read_record(&run_id)["state"], "stopped");
    assert_eq!(list_receipt_states(env, &run_id), ["missed"]);
    env.run_command("sa-steer", [&run_id, "hello"])
        .assert_exit_code(1)
        .assert_error_line("--resume");

    assert_run_completes(env, &["--resume", &run_id, "::say resumed"], "resumed");
    assert_eq!(
        [count_in_user_messages(env, "first"), count_in_user_messages(env, "too late")],
        [1, 0]
    );
});

test_each_runner!(run_is_lost_and_resumable_when_supervisor_is_killed, |env| {
    env.write_file("a.txt", "alpha");
    let run_id = env.launch_run(["-j", "1", "first ::read a.txt ::barrier busy"]);
    let next_id = env.launch_run(["--exec", "echo", "next"]);
    env.get_model_server().wait_for_barrier("busy");
    wait_until("the first reply is counted", || env.read_record(&run_id)["usage"]["input"] == 100);
    let waiter = env.spawn_command("sa-wait", [&run_id]);
    let sender = env.spawn_command("sa-steer", ["-w", &run_id, "in doubt"]);
    let grep_command = "grep -rqi handed \"$SA_HOME\" --include='inbox*'";
    wait_until("the message is written to the agent", || {
        env.run_shell(grep_command).exit_code == 0
    });
    send_signal(env.get_supervisor_pid(&run_id), Signal::KILL);

    waiter.wait_for_exit().assert_exit_code(1).assert_stderr_contains("(lost)");
    sender.wait_for_exit().assert_exit_code(1).assert_stdout_eq("unknown\n");
    env.run_command("sa-wait", [&next_id]).assert_success().assert_stdout_eq("next\n");
    env.wait_for_no_processes();
    env.run_command("sa-steer", [&run_id, "hello"])
        .assert_exit_code(1)
        .assert_error_line("--resume");

    let record = assert_run_completes(env, &["--resume", &run_id, "::say resumed"], "resumed");
    assert_eq!(count_in_user_messages(env, "first"), 1);
    assert!(count_in_user_messages(env, "in doubt") <= 1);
    assert_eq!(list_receipt_states(env, &run_id), ["unknown"]);
    assert_eq!(record["usage"]["input"], 200);
});
