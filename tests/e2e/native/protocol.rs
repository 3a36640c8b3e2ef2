//! RPC commands, queued messages, aborts and process exit.

use super::*;

#[test]
fn get_state_returns_model_and_prices() {
    let env = TestEnvironment::with_native_runner();
    let input =
        "not json\n{\"type\":\"prompt\",\"message\":\" \"}\n{\"id\":7,\"type\":\"get_state\"}\n";
    let responses = build_agent_command(&env, &["--thinking", "low"])
        .with_stdin(input)
        .run_to_exit()
        .assert_success()
        .parse_json_lines();
    assert_eq!(
        Vec::from_iter(responses.iter().map(|response| &response["success"])),
        [false, false, true]
    );
    let cost = json!({"input": 1.0, "output": 5.0, "cacheRead": 0.1, "cacheWrite": 1.25});
    let model =
        json!({"provider": "openai", "id": "test-small", "contextWindow": 128_000, "cost": cost});
    let state = json!({"model": model, "thinkingLevel": "low", "sessionFile": env.resolve_path("~/session.jsonl")});
    assert_eq!(responses[2]["id"], 7);
    assert_eq!(responses[2]["data"], state);
}

#[test]
fn invalid_options_are_rejected_at_startup() {
    let env = TestEnvironment::with_native_runner();
    for (flags, expected_error) in [
        (["--model", "anthropic/x"], "set ANTHROPIC_API_KEY"),
        (["--tools", "read,raed"], "unknown tool `raed`"),
        (["--tools", "mcp__sa__ask_parent"], "with --mcp"),
        (["--add-dir", "nowhere"], "nowhere"),
        (["--skill", "nowhere"], "no skill found at nowhere"),
        (["--system-prompt", "nowhere"], "nowhere"),
    ] {
        build_agent_command(&env, &flags)
            .run_to_exit()
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    env.add_config(&format!("providers.mine.key_env = {:?}", Runner::API_KEY));
    build_agent_command(&env, &[])
        .run_to_exit()
        .assert_exit_code(2)
        .assert_error_line("not the key itself")
        .assert_stderr_excludes(Runner::API_KEY);
}

#[test]
fn steer_joins_next_turn_and_follow_up_waits_until_idle() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    agent.send_prompt("steer", "::barrier busy ::tool ls");
    assert_eq!(
        agent.read_events_until("response").find_last("response")["data"]["disposition"],
        "started"
    );
    env.get_model_server().wait_for_barrier("busy");
    for (streaming_behavior, message) in
        [("followUp", "::say last"), ("steer", "::tool ls ::say steered")]
    {
        agent.send_prompt(streaming_behavior, message);
        assert_eq!(
            agent.read_events_until("response").find_last("response")["data"]["disposition"],
            "queued"
        );
    }
    env.get_model_server().open_barrier("busy");
    let expected = [
        "assistant: ",
        "user: ::tool ls ::say steered",
        "assistant: ",
        "assistant: steered",
        "user: ::say last",
        "assistant: last",
    ];
    assert_eq!(agent.read_events_until("agent_settled").format_transcript(), expected);
}

#[test]
fn cleared_message_is_never_sent() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    agent.send_prompt("steer", "::barrier busy ::say first");
    env.get_model_server().wait_for_barrier("busy");
    agent.send_prompt("steer", "never");
    agent.process.send_line(json!({"type": "clear_queue"}));
    agent.process.wait_for_stdout(r#""steering":["never"]"#);
    env.get_model_server().open_barrier("busy");
    assert_eq!(agent.read_events_until("agent_settled").assert_stop_reason("stop"), "first");
    assert_eq!(env.get_model_server().get_requests().len(), 1);
}

test_each_api!(abort_keeps_partial_text, |env| {
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    agent.send_prompt("steer", "::say half ::hang");
    agent.read_events_until("message_update");
    agent.process.send_line(json!({"type": "abort"}));
    assert_eq!(agent.read_events_until("agent_settled").assert_stop_reason("aborted"), "half");
    assert_eq!(agent.read_events_until("response").find_last("response")["command"], "abort");
    assert_eq!(agent.run_prompt("::say again").assert_stop_reason("stop"), "again");
});

#[test]
fn abort_interrupts_retry_delay() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    agent.send_prompt("steer", "::http 429 after=200");
    let delay_ms =
        agent.read_events_until("auto_retry_start").find_last("auto_retry_start")["delayMs"]
            .as_u64();
    assert!(delay_ms >= Some(200_000), "{delay_ms:?}");
    agent.process.send_line(json!({"type": "abort"}));
    agent.read_events_until("agent_settled").assert_stop_reason("aborted");
}

#[test]
fn abort_eof_and_sigterm_terminate_running_command() {
    for stop_method in ["abort", "eof", "term"] {
        let env = TestEnvironment::with_native_runner();
        let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
        let count_sleep_processes =
            || env.list_processes().iter().filter(|process| process.name == "sleep").count();
        agent.send_prompt("steer", "::sh sleep 900 & sleep 900 ::also ::write late.txt no");
        wait_until("the command runs", || count_sleep_processes() == 2);
        match stop_method {
            "abort" => {
                agent.process.send_line(json!({"type": "abort"}));
                agent.read_events_until("agent_settled").assert_stop_reason("aborted");
            }
            "eof" => {
                agent.process.wait_for_exit().assert_success();
            }
            _ => {
                agent.process.send_signal(Signal::TERM);
                wait_until("sa-native exits", || !agent.process.is_running());
                agent.process.wait_for_exit().assert_exit_code(143);
            }
        }
        wait_until("the command is gone", || count_sleep_processes() == 0);
        assert!(!env.has_file("late.txt"), "{stop_method}");
        assert_eq!(
            env.read_file("~/session.jsonl").matches("Interrupted").count(),
            2,
            "{stop_method}"
        );
    }
}

/// An MCP server with three tools. It responds to `echo` and never to the others.
const MCP_SERVER_SCRIPT: &str = r#"
tool() { printf '{"name":"%s","description":"d","inputSchema":{"type":"object"}}' "$1"; }
while read -r line; do
    printf '%s\n' "$line" >> mcp.log
    id=${line#*'"id":'}
    case $line in
        *'"initialize"'*) result='{}' ;;
        *tools/list*) result="{\"tools\":[$(tool echo),$(tool block),$(tool other)]}" ;;
        *'"name":"echo"'*) result='{"content":[{"type":"text","text":"heard"}]}' ;;
        *) continue ;;
    esac
    echo '{"jsonrpc":"2.0","method":"notifications/message"}'
    echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$result}"
done"#;

#[test]
fn granted_mcp_tools_are_offered_and_cancelled_on_abort() {
    let env = TestEnvironment::with_native_runner();
    env.install_script("server", MCP_SERVER_SCRIPT);
    let mut agent = NativeAgent::start_with_flags(
        &env,
        &["--mcp", "server", "--tools", "mcp__sa__echo,mcp__sa__block"],
    );
    assert_eq!(agent.call_tool("mcp__sa__echo", json!({"a": 1})).unwrap(), "heard");
    assert_contains(&env.read_file("mcp.log"), r#""arguments":{"a":1}"#);
    assert_eq!(
        env.get_model_server().get_last_request().get_tool_names(),
        ["mcp__sa__echo", "mcp__sa__block"]
    );
    assert_contains(&agent.call_tool("mcp__sa__other", json!({})).unwrap_err(), "not found");

    agent.send_prompt("steer", "::tool mcp__sa__block");
    wait_until("the call arrives", || env.read_file("mcp.log").contains("block"));
    agent.process.send_line(json!({"type": "abort"}));
    agent.read_events_until("agent_settled").assert_stop_reason("aborted");
    agent.process.wait_for_exit().assert_success();
    assert_contains(&env.read_file("mcp.log"), "notifications/cancelled");
    env.wait_for_no_processes();
}

#[test]
fn agent_fails_when_mcp_server_exits_at_startup() {
    let env = TestEnvironment::with_native_runner();
    let mut agent =
        NativeAgent::start_with_flags(&env, &["--mcp", "false", "--tools", "mcp__sa__echo"]);
    agent.send_prompt("steer", "hello");
    wait_until("sa-native exits", || !agent.process.is_running());
    agent
        .process
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("the MCP server closed its std");
    assert!(env.get_model_server().get_requests().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn agent_blocks_until_stopped_when_disk_is_full() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &["--session", "/dev/full"]);
    agent.send_prompt("steer", "hello");
    agent.process.wait_for_stderr("waiting for free disk space");
    agent.process.wait_for_exit().assert_exit_code(1).assert_stdout_excludes("message_end");
    assert!(env.get_model_server().get_requests().is_empty());
}
