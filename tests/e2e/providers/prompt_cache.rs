//! The order of a request, its cache points, and the one request that writes the cache.

use super::*;

fn write_shared_input(env: &TestEnvironment) {
    env.write_file("spec.md", "A line of the specification.\n".repeat(1000));
}

fn count_common_bytes(left: &str, right: &str) -> usize {
    left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count()
}

#[test]
fn requests_of_fan_out_in_worktrees_differ_only_after_shared_input() {
    for api in ["openai", "responses", "anthropic"] {
        let env = TestEnvironment::with_native_runner();
        env.add_config(&format!("providers.openai.api = '{api}'"));
        write_shared_input(&env);
        env.write_file("AGENTS.md", "Project rules");
        env.write_file(".agents/skills/lint/SKILL.md", "---\nname: lint\ndescription: Lint\n---\n");
        env.write_file("a", "first item");
        env.write_file("b", "second item");
        env.init_repository();

        env.run_shell(
            "printf 'a\\nb\\n' | sa-launch -w --each -a worker --worktree --gate true -i {} -i spec.md 'Port {}'",
        )
        .assert_success();
        let requests = env.get_model_server().get_requests();
        let [first_body, second_body] = [0, 1].map(|index| requests[index].body.to_string());
        let common_prefix = &first_body[..count_common_bytes(&first_body, &second_body)];
        assert!(
            common_prefix.ends_with("Port "),
            "{api}: {:.200}",
            &first_body[common_prefix.len()..]
        );
        crate::support::assert_contains_all(
            common_prefix,
            &["Project rules", "Lint", "spec.md", "\"bash\""],
        );
    }
}

#[test]
fn claude_gets_cache_point_after_shared_input() {
    let mut env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    env.set_variable("OPENROUTER_BASE_URL", env.get_model_server().get_url());
    write_shared_input(&env);
    for (model, message_index) in [("anthropic/claude", 0), ("openrouter/anthropic/claude", 1)] {
        let task = "::tool ls ::tool ls ::say done";
        assert_answer(&env, &["-m", model, "-i", "spec.md", task], "done");

        let body = &env.get_model_server().get_last_request().body;
        let content = &body["messages"][message_index]["content"];
        assert!(content[0]["text"].as_str().unwrap().ends_with("specification.\n</file>\n\n"));
        assert_eq!(content[0]["cache_control"]["type"], "ephemeral");
        assert_eq!(content[1], json!({"type": "text", "text": task}));
        assert!(body.to_string().matches("cache_control").count() <= 4, "the API allows four");
    }
}

#[test]
fn siblings_start_together_once_first_reply_has_started() {
    let env = TestEnvironment::with_native_runner();
    let server = env.get_model_server();
    write_shared_input(&env);
    let task = "{} ::barrier prefill ::say a ::barrier rest ::say b";
    let launch = env.build_command("sa-launch", ["--each", "-i", "spec.md", task]);
    let run_ids = launch.with_stdin("1\n2\n3\n4\n").run_to_exit().assert_success().get_lines();

    server.wait_for_barrier("prefill");
    wait_until("three agents wait for the lock", || count_lock_waiters(&env) == 3);
    assert_eq!(server.get_requests().len(), 1);

    server.release_requests("prefill", 1);
    server.wait_for_arrivals("prefill", 4);
    server.open_barrier("prefill");
    server.open_barrier("rest");
    env.run_command("sa-wait", &run_ids).assert_success();
}

/// Counts the agents of `env` that are blocked in flock(2).
fn count_lock_waiters(env: &TestEnvironment) -> usize {
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    let is_waiting = |process: &&ProcessInfo| {
        let pid = format!(" {} ", process.pid);
        process.name == "sa-native"
            && locks.lines().any(|line| line.contains("->") && line.contains(&pid))
    };
    env.list_processes().iter().filter(is_waiting).count()
}

#[test]
fn leading_input_is_refreshed_together_with_previous_answer() {
    let env = TestEnvironment::new();
    write_shared_input(&env);
    let script = "until [ -e go ]; do sleep 0.01; done; echo new >spec.md; echo answer";
    let dependency_id = env.launch_run(["--exec", "sh", "-c", script]);
    let run_id = env.launch_run([
        "-m",
        "mock/echo",
        "--after",
        &dependency_id,
        "-i",
        "spec.md",
        "Use {previous}now",
    ]);

    env.write_file("go", "");
    let expected = "<file path=\"spec.md\">\nnew\n</file>\n\nUse answer\nnow\n";
    env.run_command("sa-wait", [&run_id]).assert_stdout_eq(expected);
}
