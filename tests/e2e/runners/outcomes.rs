//! The final state, model and usage in a run's record.

use super::*;

test_each_runner!(record_contains_answer_model_and_usage, |env| {
    env.write_file("build.log", "error: timeout\n401 Unauthorized\n");
    let task =
        "::say looking ::usage 1000 100 400 ::read build.log ::usage 2000 200 ::say recovered";
    let record = assert_run_completes(env, &[task], "recovered");
    assert!(
        env.get_model_server().get_last_request().get_tool_results()[0].contains("error: timeout")
    );
    assert_eq!(record["runner"], env.get_runner().get_name());
    assert_eq!(record["model"], env.get_small_model());
    assert_eq!(record["turns"], 2);
    assert_eq!(record["context_tokens"], 2200);
    let usage = &record["usage"];
    assert_eq!(["input", "output", "cache_read"].map(|kind| &usage[kind]), [3000, 300, 400]);
    match env.get_runner() {
        Runner::Codex => assert!(usage["cost"].is_null()),
        _ => assert!((usage["cost"].as_f64().unwrap() - 0.00454).abs() < 1e-9, "{usage}"),
    }

    let log = read_run_log(env, get_run_id(&record));
    let expected_entries = ["assistant  looking", "call ", "result ", "assistant  recovered"];
    let offsets = expected_entries.map(|entry| log.find(entry));
    assert!(offsets[0].is_some(), "{log}");
    assert!(offsets.is_sorted(), "{log}");
    assert!(log.matches(expected_entries[0]).count() == 1, "{log}");
    env.run_command("grep", ["-r", Runner::API_KEY, env.get_store_directory().to_str().unwrap()])
        .assert_exit_code(1);
    assert_eq!(env.get_model_server().get_blocked_requests(), [""; 0]);
    env.wait_for_no_processes();
});

test_each_runner!(cost_is_zero_for_free_model_and_null_for_unpriced_model, [NativeOpenai], |env| {
    env.add_config("providers.openai.models.free = { input = 0, output = 0 }");
    for (model, cost) in [("openai/free", json!(0.0)), ("openai/other", Value::Null)] {
        assert_eq!(
            assert_run_completes(env, &["-m", model, "hello"], "echo: hello")["usage"]["cost"],
            cost
        );
    }
});

test_each_runner!(run_fails_when_reply_is_empty_or_truncated, |env| {
    assert_run_fails(env, &["::say thinking aloud ::read missing.txt ::empty ::repeat"], "empty");
    // A request to continue would return only the remainder as the answer.
    let truncated_record =
        assert_run_fails(env, &["::say the first half ::length ::then ::say the rest"], "length");
    assert!(
        read_run_log(env, get_run_id(&truncated_record)).contains("assistant  the first half"),
        "{}",
        format_run_details(env, &truncated_record)
    );
    env.run_command("sa-wait", [get_run_id(&truncated_record)])
        .assert_exit_code(1)
        .assert_stdout_eq("");
    assert_run_fails(env, &["::say half ::disconnect clean ::repeat"], "provider");

    // A stream that disconnects after a complete block must be retried or fail the run.
    let task = "::say first half ::think so ::times 1 ::sleep 200 ::times 1 ::disconnect ::say second half \
                ::then ::say second half";
    let record = run_to_record(env, &[task]);
    let is_complete = record["result"].as_str().is_some_and(|text| text.starts_with("first half"));
    assert!(is_complete || record["reason"] == "provider", "{}", format_run_details(env, &record));
});

test_each_runner!(answer_includes_all_text_blocks, |env| {
    let output =
        env.run_command("sa-launch", ["-w", "::say first half ::think so ::say second half"]);
    output
        .assert_success()
        .assert_stdout_contains("first half")
        .assert_stdout_contains("second half");
});

test_each_runner!(run_completes_when_agent_process_does_not_exit, |env| {
    wrap_runner_program(env, "\"$real\" \"$@\"\ntrap '' TERM\nexec sleep 999");
    assert_run_completes(env, &["::say done"], "done");
    env.wait_for_no_processes();
});

test_each_runner!(run_fails_when_agent_exits_before_replying, |env| {
    // The wrapper exits with 0 once the model has received the request.
    env.run_shell("mkfifo leave").assert_success();
    wrap_runner_program(env, "exec 3<&0\n\"$real\" \"$@\" <&3 &\nread -r _ < leave\nexit 0");
    let run_id = env.launch_run(["::say half ::barrier busy"]);
    env.get_model_server().wait_for_barrier("busy");
    env.run_shell("echo > leave").assert_success();
    env.run_command("sa-wait", [&run_id])
        .assert_exit_code(1)
        .assert_stdout_eq("")
        .assert_stderr_contains("(exit)");
    env.wait_for_no_processes();
});

test_each_runner!(turns_are_counted_when_provider_reports_no_tokens, [Codex], |env| {
    let call = "::usage 0 0 ::say looking ::read a ::usage 0 0";
    assert_eq!(assert_run_completes(env, &[&format!("{call} ::say done")], "done")["turns"], 2);
    assert_run_fails(env, &[&format!("{call} ::empty")], "empty");
});

test_each_runner!(secrets_are_redacted_from_log_and_record, |env| {
    env.set_variable("FORGE_TOKEN", "token-of-the-forge");
    let task = "::sh printenv FORGE_TOKEN ::http 400 bad token-of-the-forge";
    let record = assert_run_fails(env, &["--write", task], "provider");
    assert!(record["error"].as_str().unwrap().contains("bad [key]"), "{record}");
    let log = read_run_log(env, get_run_id(&record));
    assert_eq!(
        log.matches("token-of-the-forge").count(),
        1,
        "only the task may contain the token: {log}"
    );
});
