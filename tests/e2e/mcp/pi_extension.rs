//! Notifications to an interactive pi, which these tests drive through its RPC mode.

use super::*;

struct PiSession {
    process: BackgroundCommand,
}

impl PiSession {
    /// Starts pi with the extension. The native runner is configured for its children, because it starts faster.
    fn start_with_extension(env: &mut TestEnvironment) -> Self {
        agent_clis::run_manual_command(env, "sa-mcp --install-pi");
        assert!(env.add_runner(Runner::NativeOpenai));
        let process = env
            .build_command("pi", ["--mode", "rpc", "--model", "test/test-small"])
            .with_open_stdin()
            .spawn_background();
        Self { process }
    }

    fn list_events(&self, event_type: &str) -> Vec<Value> {
        parse_complete_lines(&self.process)
            .into_iter()
            .filter(|event| event["type"] == event_type)
            .collect()
    }

    fn send_command(&mut self, command: Value) -> Value {
        let previous_count = self.list_events("response").len();
        self.process.send_line(command);
        wait_until("pi responds", || self.list_events("response").len() > previous_count);
        let response = self.list_events("response").remove(previous_count);
        assert_eq!(response["success"], true, "{response}");
        response["data"].clone()
    }

    fn wait_for_turns(&self, count: usize) {
        wait_until("pi is idle", || self.list_events("agent_settled").len() >= count);
    }

    fn run_prompt(&mut self, message: &str) {
        let previous_count = self.list_events("agent_settled").len();
        self.send_command(json!({"type": "prompt", "message": message}));
        self.wait_for_turns(previous_count + 1);
    }

    /// Returns every report that the extension has added to a conversation.
    fn list_reports(&self) -> Vec<String> {
        let message_events = self.list_events("message_end").into_iter();
        let report_events = message_events.filter(|event| event["message"]["customType"] == "sa");
        report_events.map(|event| event["message"]["content"].as_str().unwrap().into()).collect()
    }
}

fn format_background_launch(task: &str) -> String {
    format_tool_call(
        "launch",
        json!({"task": task, "runner": "native", "name": "child", "intercom": true, "background": true}),
    ) + "::say launched"
}

test_each_runner!(child_question_and_completion_each_wake_idle_conversation, [Pi], |env| {
    let mut pi = PiSession::start_with_extension(env);
    pi.run_prompt(&format_tool_call(
        "launch",
        json!({"task": "::usage 5000 0 ::say awaited", "runner": "native"}),
    ));
    pi.run_prompt(&format_background_launch(&format!(
        "::barrier child {}",
        format_tool_call("ask_parent", json!({"question": "Which port?"}))
    )));
    env.get_model_server().add_rule(
        "is waiting for your reply",
        &format_tool_call("reply", json!({"run": "child", "message": "8080"})),
    );
    env.get_model_server().open_barrier("child");
    wait_until("the completion report reaches the model", || {
        env.get_model_server().get_last_request().contains_text("(child) has completed")
    });
    let stats = pi.send_command(json!({"type": "get_session_stats"}));
    assert!((5000..10_000).contains(&stats["tokens"]["input"].as_u64().unwrap()), "{stats}");
    let reports = pi.list_reports();
    assert_eq!(reports.len(), 2, "{reports:?}");
    assert_contains_all(&reports[0], &["Which port?"]);
    assert_contains_all(&reports[1], &["result: 8080"]);
});

test_each_runner!(pending_report_does_not_replace_first_prompt_at_startup, [Pi], |env| {
    let mut pi = PiSession::start_with_extension(env);
    pi.run_prompt(&format_background_launch("::barrier child ::say for later"));
    let find_parent_request = || {
        env.get_model_server()
            .get_requests()
            .into_iter()
            .rfind(|request| request.contains_text("::say launched"))
    };
    let advertises_notifications =
        || find_parent_request().unwrap().body["tools"].to_string().contains("You are notified");
    assert!(advertises_notifications());
    pi.process.wait_for_exit().assert_success();
    env.get_model_server().open_barrier("child");
    env.run_command("sa-wait", ["child"]).assert_success();

    let continue_args = ["--continue", "--model", "test/test-small"];
    env.run_command("pi", [&continue_args[..], &["-p", "::say alone"]].concat())
        .assert_success()
        .assert_stdout_eq("alone\n");
    assert!(!advertises_notifications());
    let mut pi = PiSession {
        process: env
            .build_command("pi", [&continue_args[..], &["--mode", "rpc"]].concat())
            .with_open_stdin()
            .spawn_background(),
    };
    let previous_count = env.get_model_server().get_requests().len();
    pi.run_prompt("::say first words");
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("(child) has completed"));
    assert!(request.contains_text("first words"));
    assert_eq!(env.get_model_server().get_requests().len(), previous_count + 1);
});

test_each_runner!(only_conversation_that_launched_child_is_notified, [Pi], |env| {
    let mut pi = PiSession::start_with_extension(env);
    pi.run_prompt(&format_background_launch("::barrier child ::say for the first"));
    let first_session_file = pi.send_command(json!({"type": "get_state"}))["sessionFile"].clone();
    let switch_command = json!({"type": "switch_session", "sessionPath": first_session_file});

    pi.send_command(json!({"type": "clone"}));
    env.get_model_server().open_barrier("child");
    env.run_command("sa-wait", ["child"]).assert_success();
    pi.run_prompt(&format_tool_call("status", json!({})));
    pi.send_command(json!({"type": "new_session"}));
    pi.run_prompt(&format_tool_call("status", json!({})));
    assert_eq!(pi.list_reports(), [""; 0]);

    pi.send_command(switch_command.clone());
    pi.wait_for_turns(4);
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("launched"));
    assert!(request.contains_text("has completed"));

    pi.send_command(json!({"type": "new_session"}));
    pi.send_command(switch_command);
    pi.run_prompt(&format_tool_call("status", json!({})));
    assert_eq!(pi.list_reports().len(), 1);
    pi.process.wait_for_exit().assert_success();
    env.wait_for_no_processes();
});
