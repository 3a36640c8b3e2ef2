//! Compaction of a conversation that exceeds the context window.

use super::*;

/// Text that occurs only in a request for a summary.
const SUMMARY_REQUEST_MARKER: &str = "<transcript>";

test_each_api!(full_context_is_compacted_and_summary_usage_is_reported, |env| {
    env.write_file("big.txt", "BULK\n".repeat(1000));
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, "::say SUMMARY ::usage 7 3");
    let task = "TASK ::usage 120000 10 ::read big.txt";
    let events = run_single_prompt(env, &[], task);
    events.assert_stop_reason("stop");
    assert_eq!(events.find_all("compaction_start").len(), 1);
    assert_eq!(events.find_last("compaction_end")["result"]["usage"]["input"], 7);
    assert!(env.get_model_server().get_requests()[1].contains_text("BULK"));

    assert!(run_single_prompt(env, &[], "::say resumed").find_all("compaction_start").is_empty());
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text(task));
    assert!(request.contains_text("SUMMARY"));
    assert!(!request.contains_text("BULK"));
});

test_each_api!(context_overflow_triggers_at_most_one_compaction, |env| {
    const OVERFLOW_ERROR: &str = "::http 400 prompt is too long";
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, "::say SUMMARY");
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    let task_only_events = agent.run_prompt(OVERFLOW_ERROR);
    assert_contains(&task_only_events.assert_stop_reason("error"), "too long");
    assert!(
        task_only_events.find_all("compaction_start").is_empty(),
        "a task must never be summarised"
    );

    agent.run_prompt("::say first");
    let recovered_events = agent.run_prompt(&format!("::times 1 {OVERFLOW_ERROR} ::say second"));
    assert_eq!(recovered_events.assert_stop_reason("stop"), "second");
    assert_eq!(recovered_events.find_all("compaction_end").len(), 1);
    let failed_events = agent.run_prompt(OVERFLOW_ERROR);
    assert_contains(&failed_events.assert_stop_reason("error"), "too long");
    assert_eq!(failed_events.find_all("compaction_end").len(), 1);
});

#[test]
fn history_is_kept_when_summary_request_fails() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, "::times 1 ::http 401 ::say SUMMARY");
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    agent.run_prompt("::say EARLY ::deltas 2000 ::usage 120000 10");
    assert!(agent.run_prompt("::say second").assert_stop_reason("error").starts_with("401: "));
    assert_eq!(agent.run_prompt("::say third").assert_stop_reason("stop"), "third");
    assert!(env.get_model_server().get_requests()[2].contains_text("[agent] EARLY"));
}

#[test]
fn history_is_kept_when_summary_is_truncated() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, "::say SUMMARY ::times 3 ::length");
    let run_id = env.launch_run(["::say EARLY ::deltas 2000 ::usage 120000 10"]);
    env.run_command("sa-wait", [&run_id]).assert_success();
    let resume_run = || env.run_command("sa-launch", ["-w", "--resume", &run_id, "::say later"]);
    resume_run().assert_exit_code(1).assert_error_line("(length): the summary was truncated");
    resume_run().assert_success().assert_stdout_eq("later\n");
    let requests = env.get_model_server().get_requests();
    assert!(requests[2].contains_text("at most"));
    assert!(requests[3].contains_text("[agent] EARLY"));
}

#[test]
fn run_fails_when_context_overflows_repeatedly_below_configured_size() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("big.txt", "x".repeat(49_000));
    let script = "::read big.txt ::http 400 prompt is too long";
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, "::say SUMMARY");
    env.get_model_server().add_rule("replaced by this summary", script);
    let output = env.run_command("sa-launch", ["-w", "--max-tokens", "5000", script]);
    output.assert_exit_code(1).assert_error_line("(length): the same results");
    let results = env
        .get_model_server()
        .get_requests()
        .into_iter()
        .flat_map(|request| request.get_tool_results());
    let page_sizes: Vec<_> = results.map(|page| page.len()).collect();
    assert!(page_sizes[0] > 49_000, "{page_sizes:?}");
    assert!(page_sizes[1] < 15_000, "{page_sizes:?}");
    assert!(page_sizes[2] < 4000, "{page_sizes:?}");
}

#[test]
fn task_that_fills_context_is_not_compacted() {
    let env = TestEnvironment::with_native_runner();
    // The provider reports far more tokens than the estimate of four bytes per token.
    let task = format!("{}\n::usage 120000 10 ::tool ls ::say done", "0a ".repeat(100_000));
    let events = run_single_prompt(&env, &[], &task);
    assert_eq!(events.assert_stop_reason("stop"), "done");
    assert_eq!(events.find_all("compaction_start").len(), 0);
}

#[test]
fn tool_calls_are_skipped_when_their_results_would_overflow_context() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("big.txt", "x".repeat(49_000));
    let events = run_single_prompt(
        &env,
        &[],
        &format!("{} ::say done", ["::read big.txt"; 12].join(" ::also ")),
    );
    assert_eq!(events.assert_stop_reason("stop"), "done");
    assert_eq!(events.find_all("compaction_start").len(), 0);
    let results = env.get_model_server().get_last_request().get_tool_results();
    assert!(results[0].ends_with("xx"));
    assert!(results[11].starts_with("Not run"));
}

const COMPACTED_TASK: &str = "TASK ::usage 120000 10 ::read big.txt";

#[test]
fn invalid_summary_is_retried_then_fails_and_keeps_conversation() {
    for (summary_script, expected_error) in [
        ("::empty", "the summary was empty"),
        ("::say <think>draft</think>", "only reasoning"),
        (r#"::say <tool_call>{"name": "read"}</tool_call>"#, "a tool call written as text"),
        ("::say TASK_FAILED: no tools", "a failure instead of a summary: no tools"),
    ] {
        let env = TestEnvironment::with_native_runner();
        env.write_file("big.txt", "BULK\n".repeat(1000));
        env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, summary_script);

        let events = run_single_prompt(&env, &[], COMPACTED_TASK);
        assert_contains(&events.assert_stop_reason("error"), expected_error);
        assert_eq!(events.find_last("compaction_end")["result"]["usage"]["input"], 3 * 100);
        assert!(!env.read_file("~/session.jsonl").contains(r#""type":"compaction""#));
    }
}

#[test]
fn retried_summary_replaces_conversation_without_its_reasoning() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("big.txt", "BULK\n".repeat(1000));
    let summary_script = "::say <think>DRAFT</think> ::times 1 ::say <think> ::say SUMMARY";
    env.get_model_server().add_rule(SUMMARY_REQUEST_MARKER, summary_script);

    run_single_prompt(&env, &[], COMPACTED_TASK).assert_stop_reason("stop");
    let requests = env.get_model_server().get_requests();
    assert_eq!(
        requests.iter().filter(|request| request.contains_text(SUMMARY_REQUEST_MARKER)).count(),
        2
    );
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("SUMMARY"));
    assert!(!request.contains_text("DRAFT"));
}
