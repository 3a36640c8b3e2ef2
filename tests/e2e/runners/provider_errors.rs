//! How authentication failures, HTTP errors and interrupted streams affect a run.

use super::*;

test_each_runner!(auth_failure_fails_run_and_remaining_batch, |env| {
    // Use Claude Code's default of ten retries over three minutes.
    env.unset_variable("CLAUDE_CODE_MAX_RETRIES");
    env.write_file("out/1", "earlier");
    let output =
        env.run_shell("seq 200 | sa-launch -w --each -j 1 -o 'out/{}' 'item {} ::http 401'");
    output.assert_exit_code(1).assert_stdout_eq("").assert_stderr_contains("(auth)");
    assert_eq!(env.read_file("out/1"), "earlier");
    let records =
        env.run_command("sa-status", ["--all", "--json"]).assert_success().parse_json_lines();
    assert_eq!(records.iter().filter(|record| record["reason"] == "auth").count(), 200);
    assert_eq!(records.iter().filter(|record| !record["started_at"].is_null()).count(), 1);
    assert!(
        env.get_model_server().get_requests().len() <= 3,
        "{:?}",
        env.get_model_server().get_requests()
    );
    env.run_command("grep", ["-r", Runner::API_KEY, env.get_store_directory().to_str().unwrap()])
        .assert_exit_code(1);
});

test_each_runner!(run_fails_when_credentials_are_missing, [Pi, Claude, Codex], |env| {
    env.unset_variable("ANTHROPIC_API_KEY");
    env.unset_variable("TEST_API_KEY");
    env.write_file("~/.pi/agent/models.json", r#"{"providers":{}}"#);
    assert_run_fails(env, &["hello"], "auth");
});

test_each_runner!(transient_errors_are_retried, |env| {
    let task = "::times 1 ::http 429 after=0 ::times 1 ::say half ::times 1 ::sleep 200 \
                ::times 1 ::disconnect ::say whole";
    assert_run_completes(env, &[task], "whole");
    assert_eq!(env.get_model_server().get_requests().len(), 3);
});

test_each_runner!(context_overflow_does_not_trigger_fallback, |env| {
    for http_error in ["413", "400 the request exceeds the available context size"] {
        let task = format!("::http {http_error} ::repeat");
        let record =
            assert_run_fails(env, &["--fallback", &env.get_large_model(), &task], "length");
        assert_eq!(record["model"], env.get_small_model());
    }
});

test_each_runner!(unknown_model_is_never_substituted, |env| {
    let model = get_unknown_model(env);
    if env.get_runner() == Runner::Pi {
        env.run_command("sa-launch", ["-m", &model, "hello"])
            .assert_exit_code(2)
            .assert_error_line("unknown-1");
        assert!(!env.get_store_directory().exists());
    } else {
        assert_run_fails(env, &["-m", &model, "hello"], "model");
    }
    assert!(
        env.get_model_server().get_requests().iter().all(|request| request.model == "unknown-1")
    );
});

test_each_runner!(run_fails_when_connection_is_refused, [Claude, Codex], |env| {
    // Bind a port without listening, so that connections are refused and no other test can use it.
    use rustix::net::{AddressFamily, SocketAddrV4, SocketType, bind, getsockname, socket};
    let bound_socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&bound_socket, &SocketAddrV4::new(std::net::Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = SocketAddrV4::try_from(getsockname(&bound_socket).unwrap()).unwrap().port();
    for (name, value) in env.get_runner().configure_home(&env.get_home_directory(), port) {
        env.set_variable(name, value);
    }
    env.unset_variable("CLAUDE_CODE_MAX_RETRIES");
    assert_run_fails(env, &["hello"], "provider");
});

test_each_runner!(answer_is_kept_when_stream_disconnects_after_tool_call, [Codex], |env| {
    let task = "::read a ::also ::sleep 300 ::disconnect ::tool unreached ::say done";
    assert_run_completes(env, &[task], "done");
});
