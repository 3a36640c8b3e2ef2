//! The `wait` tool: usage, paging of long answers, and questions.

use super::*;

const MAX_RESULT_BYTES: usize = 16 << 10;

/// Returns the offset of the next page from the truncation notice at the end of `page`.
fn parse_next_offset(page: &str) -> u64 {
    page.rsplit_once("offset ").unwrap().1.trim_end_matches(".]").parse().unwrap()
}

#[test]
fn wait_reports_usage_of_each_attempt_once() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let launch_arguments =
        json!({"task": "::usage 700 7 ::say one", "name": "child", "background": true});
    assert_contains_all(&client.call_tool("launch", launch_arguments), &["Started run"]);
    assert_contains_all(
        &client.call_tool("wait", json!({})),
        &["one", "Usage: 700 tokens in, 7 out"],
    );
    let second_result = client.call_tool("wait", json!({"runs": ["child"]}));
    assert!(second_result.ends_with("one"), "{second_result}");
    assert!(!second_result.contains("Usage"), "{second_result}");
    assert_contains_all(&client.call_tool("wait", json!({})), &["no run left"]);

    let steer_arguments = json!({"run": "child", "message": "::usage 30 3 ::say two"});
    assert_contains_all(&client.call_tool("steer", steer_arguments), &["continues"]);
    assert_contains_all(
        &client.call_tool("wait", json!({})),
        &["two", "Usage: 30 tokens in, 3 out"],
    );
}

#[test]
fn wait_pages_through_truncated_answer() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let answer: String = (0..6000).map(|number| format!("é{number}日")).collect();
    let tasks = json!([{"task": format!("::say {answer}"), "name": "long"}, "::say short", "::megabytes 1"]);
    let launch_result = client.call_tool("launch", json!({"tasks": tasks}));
    assert!(launch_result.len() <= MAX_RESULT_BYTES, "{}", launch_result.len());
    assert!(launch_result.matches("[Truncated at").count() == 2, "{}", launch_result.len());
    assert_contains_all(&launch_result, &["\n\nshort\n\n", "of 1000000"]);

    let mut joined_pages = String::new();
    let mut offset = 0;
    loop {
        let page = client.call_tool("wait", json!({"runs": ["long"], "offset": offset}));
        assert!(page.len() <= MAX_RESULT_BYTES);
        let parts: Vec<&str> = page.split("\n\n").collect();
        joined_pages += parts[1];
        let Some(notice) = parts.get(2) else { break };
        offset = parse_next_offset(notice);
    }
    assert!(joined_pages == answer);
    assert!(offset > 0);
}

#[test]
fn wait_pages_through_answer_that_is_not_utf8() {
    let env = TestEnvironment::new();
    env.write_file("latin", [&[0xe9; 6000][..], b"the end"].concat());
    let run_id = env.launch_run(["--exec", "cat", "latin"]);
    let mut client = McpClient::start_server(&env, &[]);
    let page = client.call_tool("wait", json!({"runs": [run_id]}));
    let offset = parse_next_offset(&page);
    let joined_pages =
        page + &client.call_tool("wait", json!({"runs": [run_id], "offset": offset}));
    assert!(joined_pages.ends_with("the end"));
    assert!(joined_pages.matches('\u{fffd}').count() == 6000);
}

#[test]
fn wait_offset_does_not_apply_to_question_of_other_child() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    client.call_tool(
        "launch",
        json!({"task": "::say what was read already, the rest", "name": "long"}),
    );
    let task = format_tool_call("ask_parent", json!({"question": "Which port?"}));
    client.call_tool(
        "launch",
        json!({"task": task, "name": "child", "intercom": true, "background": true}),
    );
    env.wait_for_state("child", "asking");
    let page = client.call_tool("wait", json!({"runs": ["long"], "offset": 23}));
    assert_contains_all(&page, &["\n\nthe rest", "Which port?"]);
}

#[test]
fn question_interrupts_wait_for_other_child() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let script =
        format_tool_call("notify_parent", json!({"message": "disk is low", "level": "warning"}))
            + "::barrier go "
            + &format_tool_call("ask_parent", json!({"question": "Which port?"}));
    client.call_tool(
        "launch",
        json!({"task": script, "name": "asker", "intercom": true, "background": true}),
    );
    let request_id = client.start_tool_call("launch", json!({"task": "::hang"}));
    env.get_model_server().open_barrier("go");
    assert_contains_all(
        &client.wait_for_tool_result(request_id),
        &["(asker) is waiting for your reply\n\nWhich port?"],
    );
    client.call_tool("reply", json!({"run": "asker", "message": "-8080"}));
    let text = client.call_tool("wait", json!({"runs": ["asker"]}));
    assert_contains_all(&text, &["Notice (warning): disk is low", "result: -8080"]);
    assert_contains_all(
        &client.call_failing_tool("reply", json!({"run": "asker", "message": "x"})),
        &["not asking"],
    );
}

#[test]
fn wait_shows_question_of_dependency() {
    let env = TestEnvironment::with_native_runner();
    let ask_call = format_tool_call("ask_parent", json!({"question": "Which port?"}));
    let dependency_id = env.launch_run(["--intercom", &format!("::barrier go {ask_call}")]);
    let dependent_id = env.launch_run(["--after", &dependency_id, "{previous}"]);
    let mut client = McpClient::start_server(&env, &[]);
    let request_id = client.start_tool_call("wait", json!({"runs": [dependent_id]}));
    env.get_model_server().open_barrier("go");
    assert_contains_all(
        &client.wait_for_tool_result(request_id),
        &["is still queued", "Which port?"],
    );
    client.call_tool("reply", json!({"run": dependency_id, "message": "8080"}));
    assert_contains_all(
        &client.call_tool("wait", json!({"runs": [dependent_id]})),
        &["has completed", "8080"],
    );
}

#[test]
fn launch_and_wait_convert_arguments_to_declared_types() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let task = json!({"task": "::say abcdef", "name": "child", "intercom": "false"});
    let launch_arguments = json!({"tasks": task.to_string(), "background": "true"});
    assert_contains_all(&client.call_tool("launch", launch_arguments), &["Started run"]);

    for runs in ["child", r#"["child"]"#] {
        let result = client.call_tool("wait", json!({"runs": runs, "timeout_seconds": 30.0}));
        assert_contains_all(&result, &["abcdef"]);
    }
    let page = client.call_tool("wait", json!({"runs": ["child"], "offset": "3"}));
    assert!(page.contains("def") && !page.contains("abc"), "{page}");
    let error = client.call_failing_tool("wait", json!({"runs": ["child"], "offset": 1.5}));
    assert_contains_all(&error, &["invalid arguments"]);
}
