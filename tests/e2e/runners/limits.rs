//! Timeouts, turn limits, budgets and fallback models.

use super::*;

test_each_runner!(idle_timeout_applies_only_when_there_is_no_output, |env| {
    // A tool call and a streaming reply both exceed the timeout. Only the stalled reply may fail.
    let launch_agent = |task: &str| env.launch_run(["--write", "--idle-timeout", "8s", task]);
    let active_ids =
        [launch_agent("::sh sleep 9"), launch_agent(&"::say . ::sleep 500 ".repeat(18))];
    let record =
        assert_run_fails(env, &["--idle-timeout", "8s", "::read a ::say so far ::hang"], "idle");
    env.run_command("sa-wait", &active_ids).assert_success();
    env.run_command("sa-status", [get_run_id(&record)])
        .assert_success()
        .assert_stdout_contains("so far");
    assert!(
        read_run_log(env, get_run_id(&record)).contains("assistant  so far"),
        "{}",
        format_run_details(env, &record)
    );
    env.wait_for_no_processes();
});

test_each_runner!(timeout_fails_active_agent, |env| {
    assert_run_fails(env, &["--timeout", "3s", "::sleep 500 ::repeat"], "timeout");
    env.wait_for_no_processes();
});

test_each_runner!(max_turns_requests_final_answer_and_then_fails, |env| {
    let task = "::sleep 400 ::repeat ::then ::say in short";
    assert_eq!(
        assert_run_completes(env, &["--max-turns", "2", task], "in short")["wrapped_up"],
        true
    );
    let record = assert_run_fails(env, &["--max-turns", "2", "::sleep 100 ::repeat"], "turns");
    assert!((5..=6).contains(&record["turns"].as_u64().unwrap()), "{record}");
});

test_each_runner!(budget_is_enforced_between_replies_of_one_turn, |env| {
    env.write_file("a.txt", "alpha");
    // The third reply is blocked, so only a budget check after the second can end the run. The first is too
    // small to cause a request to wrap up.
    let task =
        "::usage 100 20 ::read a.txt ::usage 1700 20 ::read a.txt ::usage 0 0 ::barrier never";
    let record = assert_run_fails(env, &["--max-tokens", "1500", task], "budget");
    assert_eq!(record["usage"]["input"], 1800);

    // The usage of the first attempt counts exactly once.
    let task =
        "::usage 100 20 ::read a.txt ::usage 9700 20 ::read a.txt ::usage 0 0 ::barrier never";
    let args = ["--resume", get_run_id(&record), "--max-tokens", "0", "--max-cost", "0.005", task];
    if env.get_runner() == Runner::Codex {
        env.run_command("sa-launch", args).assert_exit_code(2).assert_error_line("cost limit");
    } else {
        let usage = &assert_run_fails(env, &args, "budget")["usage"];
        assert!((usage["cost"].as_f64().unwrap() - 0.012).abs() < 1e-9, "{usage}");
    }
});

test_each_runner!(budget_includes_usage_of_child_runs, |env| {
    let parent_id = env.launch_run(["--max-tokens", "1000", "::barrier never"]);
    env.get_model_server().wait_for_barrier("never");
    let child =
        env.build_command("sa-launch", ["-w", "--json", "::usage 600 0 ::sleep 100 ::repeat"]);
    let child =
        child.with_variable("SA_RUN_ID", &parent_id).run_to_exit().assert_exit_code(1).parse_json();
    env.run_command("sa-wait", [&parent_id]).assert_exit_code(1).assert_stderr_contains("(budget)");
    assert!(child["usage"]["input"].as_u64() >= Some(1200), "{child}");
    assert_eq!(env.read_record(&parent_id)["usage"]["input"], 0);
    env.wait_for_no_processes();
});

test_each_runner!(fallback_skips_unavailable_model, |env| {
    let unknown_model = get_unknown_model(env);
    let large_model = env.get_large_model();
    let task = "first ::only small ::http 500 after=0 ::say carried on ::repeat";
    let args = ["--fallback", &unknown_model, "--fallback", &large_model, task];
    assert_eq!(assert_run_completes(env, &args, "carried on")["model"], large_model);
    assert_eq!(count_in_user_messages(env, "first"), 1);
});

test_each_runner!(fallback_model_continues_conversation, |env| {
    env.write_file("a.txt", "alpha");
    let quota_error = "::only small ::http 429 after=0 insufficient_quota";
    let task = format!("first ::read a.txt {quota_error} ::then ::say carried on");
    let record =
        assert_run_completes(env, &["--fallback", &env.get_large_model(), &task], "carried on");
    assert_eq!(record["model"], env.get_large_model());
    assert_eq!(record["usage"]["input"], 200);
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.model, env.get_runner().get_model_id(ModelSize::Large));
    assert!(request.get_tool_results()[0].contains("alpha"));
    assert!(count_in_user_messages(env, "first") == 1);
});

// Codex is excluded because its sandbox denies its shell access to the store.
test_each_runner!(nested_launch_reports_depth_limit_to_agent, [Pi, Claude], |env| {
    env.write_file("task", "::sh sa-launch -w --write < task");
    env.run_shell("sa-launch -w --write < task")
        .assert_success()
        .assert_stdout_contains("complete the task without a subagent");
    assert_eq!(env.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines().len(), 3);
});

test_each_runner!(limits_apply_when_provider_reports_no_tokens, [Pi, Claude, Codex], |env| {
    let task = "::usage 0 0 ::sleep 100 ::repeat";
    assert_run_fails(env, &["--max-turns", "1", task], "turns");
    assert_run_fails(env, &["--max-tokens", "100", task], "budget");
    if env.get_runner() == Runner::Pi {
        assert_run_fails(env, &["--max-cost", "0.0001", task], "budget");
    }
});

test_each_runner!(truncated_tool_call_counts_as_turn, [Pi, Claude], |env| {
    assert_run_fails(env, &["--max-turns", "1", "::length ::sleep 100 ::repeat"], "turns");
});
