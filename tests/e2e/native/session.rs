//! The conversation file: resuming it, and rejecting invalid ones.

use super::*;

#[test]
fn killed_conversation_resumes_on_different_api() {
    let mut env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    agent.run_prompt("::think SECRET ::say first");
    agent.send_prompt("steer", "::sh echo ran ::also ::sh kill -9 $PPID");
    wait_until("sa-native is killed", || !agent.process.is_running());
    env.run_shell(r#"printf '{"type":"user","te' >> ~/session.jsonl"#).assert_success();

    assert!(env.add_runner(Runner::NativeOpenai));
    assert_eq!(run_single_prompt(&env, &[], "::say second").assert_stop_reason("stop"), "second");
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.api, ModelApi::Chat);
    assert_eq!(request.get_assistant_texts(), ["first"]);
    let tool_results = request.get_tool_results();
    assert_eq!(tool_results.len(), 2);
    assert_eq!(tool_results[0], "ran\n");
    assert!(tool_results[1].starts_with("Interrupted"));
    assert!(!request.body["messages"][2].to_string().contains("SECRET"));

    let lines = env.run_shell("cat ~/session.jsonl").parse_json_lines();
    assert_eq!(lines[0]["type"], "session");
    assert_eq!(lines[0]["cwd"], json!(env.get_working_directory()));
    env.run_shell("ls -l ~/session.jsonl").assert_stdout_contains("-rw-------");
}

#[test]
fn foreign_corrupt_or_locked_session_is_rejected_and_unchanged() {
    let env = TestEnvironment::with_native_runner();
    let header = r#"{"type":"session","version":3,"id":"a","cwd":"/"}"#;
    let pi_message = r#"{"type":"message","message":{"role":"user","content":"hi"}}"#;
    for (content, expected_error) in [
        ("my notes".to_owned(), "not a session file"),
        (format!("{header}\n{pi_message}\n{{\"ty"), "line 2"),
        (format!("{header}\n{{\"ty\n{{\"type\":\"user\",\"text\":\"a\"}}\n"), "line 2"),
    ] {
        env.write_file("~/session.jsonl", &content);
        build_agent_command(&env, &[])
            .run_to_exit()
            .assert_exit_code(1)
            .assert_error_line(expected_error);
        assert_eq!(env.read_file("~/session.jsonl"), content);
    }
    env.write_file("~/session.jsonl", header);
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    agent.run_prompt("hello");
    build_agent_command(&env, &[])
        .run_to_exit()
        .assert_exit_code(1)
        .assert_error_line("locked by another agent");
    assert_eq!(env.run_shell("cat ~/session.jsonl").parse_json_lines().len(), 3);
}
