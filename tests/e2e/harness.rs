//! Tests of the harness: each real agent CLI, run without sa, must follow the mock model's script.

use sa_tests::*;

/// Builds a non-interactive command for the environment's agent CLI, with shell and file tools.
fn build_cli_command(env: &TestEnvironment, task: &str) -> CommandBuilder {
    let args = match env.get_runner() {
        Runner::Claude => "-p --tools Read,Glob,Bash,Write --allowedTools Bash,Write",
        Runner::Codex => "exec --skip-git-repo-check --sandbox workspace-write -",
        _ => "-p",
    };
    env.build_command(env.get_runner().get_name(), args.split(' ')).with_stdin(task)
}

test_each_runner!(real_cli_prints_mock_model_answer, [Pi, Claude, Codex], |env| {
    build_cli_command(env, "hello there")
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("echo: hello there\n");

    let requests = env.get_model_server().get_requests();
    let [request] = &requests[..] else { panic!("expected one request: {requests:?}") };
    assert_eq!(request.api, env.get_runner().get_api());
    assert_eq!(request.model, env.get_runner().get_model_id(ModelSize::Small));
    assert_eq!(request.get_user_texts(), ["hello there"]);
    assert!(request.get_auth_header().unwrap().ends_with(Runner::API_KEY));
    assert!(!request.get_system_prompt().is_empty());
    assert_eq!(env.get_model_server().get_blocked_requests(), [""; 0]);
});

test_each_runner!(real_cli_follows_mock_model_script, [Pi, Claude, Codex], |env| {
    env.write_file("a.txt", "alpha\n");
    let script = "::times 1 ::http 500 ::think hm ::read a.txt ::also ::sh echo 'be ::say ta'\n\
                  ::write b.txt gamma ::barrier last ::split né✓ ::deltas 3";
    let cli = build_cli_command(env, script).spawn_background();
    env.get_model_server().wait_for_barrier("last");
    assert_eq!(env.read_file("b.txt"), "gamma");

    env.get_model_server().open_barrier("last");
    cli.wait_for_exit().assert_success().assert_stdout_eq("né✓xxx\n");

    assert_eq!(env.get_model_server().get_requests().len(), 4);
    let results = env.get_model_server().get_last_request().get_tool_results();
    assert!(results[0].contains("alpha") && results[1].contains("be ::say ta"), "{results:?}");
});

#[test]
fn environment_hides_agent_clis_and_kills_processes_on_drop() {
    let env = TestEnvironment::new();
    env.run_shell("command -v pi || command -v claude || command -v codex").assert_stdout_eq("");
    let pid = env
        .run_shell("setsid sleep 999 >/dev/null 2>&1 & echo $!")
        .assert_success()
        .get_single_line();
    wait_until("the daemon is listed", || {
        env.list_processes().iter().any(|process| process.command_line == "sleep 999")
    });
    drop(env);
    assert_eq!(std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default(), b"");
}
