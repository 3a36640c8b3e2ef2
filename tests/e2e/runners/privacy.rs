//! Conversations, keys and denied files stay where the user has put them.

use super::*;

/// Points the default runner of `env` at `new_server`.
fn switch_server(env: &mut TestEnvironment, new_server: &MockModelServer) {
    let home = env.get_home_directory();
    for (name, value) in env.get_runner().configure_home(&home, new_server.get_port()) {
        env.set_variable(name, value);
    }
}

test_each_runner!(conversation_goes_to_new_base_url_only_with_model_option, |env| {
    let record = assert_run_completes(env, &["::say first"], "first");
    let run_id = get_run_id(&record);
    let request_path = env.get_store_directory().join(format!("runs/{run_id}/request.json"));
    assert!(!std::fs::read_to_string(request_path).unwrap().contains("127.0.0.1"));

    let new_server = MockModelServer::start_on_free_port();
    switch_server(env, &new_server);
    for command in ["sa-launch -w --resume", "sa-launch -w --fork", "sa-steer"] {
        let output = env.run_shell(format!("{command} {run_id} '::say second'"));
        assert_ne!(output.exit_code, 0, "{command}");
        output.assert_error_line("base URL");
    }
    assert_eq!(new_server.get_requests().len(), 0);
    assert_eq!(env.read_record(run_id)["result"], "first");

    let model = env.get_small_model();
    assert_run_completes(env, &["--resume", run_id, "-m", &model, "::say second"], "second");
    assert_run_completes(env, &["--resume", run_id, "::say third"], "third");
    assert_eq!(new_server.get_requests().len(), 2);
});

#[test]
fn key_is_not_reused_after_change_of_base_url() {
    let mut env = TestEnvironment::with_native_runner();
    let command = "sa-launch -w --key k '::say done'";
    env.run_shell(format!("{command} && {command}")).assert_success();
    assert_eq!(env.get_model_server().get_requests().len(), 1);

    let new_server = MockModelServer::start_on_free_port();
    switch_server(&mut env, &new_server);
    env.run_shell(command).assert_success().assert_stderr_contains("the base URL");
    assert_eq!(new_server.get_requests().len(), 1);
}

test_each_runner!(key_on_stderr_is_masked_in_store, |env| {
    env.set_variable("PROXY_TOKEN", "0123456789abcdefghij");
    // The token is split between two writes, and the second key is in no variable.
    let script = "printf 'bad 0123456789' >&2; sleep 0.1; \
                  echo 'abcdefghij and sk-saved-0123456789abcdef' >&2; exit 1";
    wrap_runner_program(env, script);
    env.unset_variable("SA_MODEL");
    let model = env.get_small_model();
    // With `-m`, pi would fail while its models are listed, before a run exists.
    let args = if env.get_runner() == Runner::Pi { vec!["hi"] } else { vec!["-m", &model, "hi"] };

    let record = assert_run_fails(env, &args, "launch");
    assert!(record["error"].as_str().unwrap().contains("bad [key] and [key]"), "{record}");
    assert!(read_run_log(env, get_run_id(&record)).contains("[key] and [key]"));
    let store = env.get_store_directory();
    env.run_command("grep", ["-rE", "0123456789|abcdefghij", store.to_str().unwrap()])
        .assert_exit_code(1);
});

test_each_runner!(project_deny_rules_hold_while_its_hooks_do_not_run, [Claude], |env| {
    let marker = env.resolve_path("hook-ran");
    let hook = json!({"type": "command", "command": format!("touch {}", marker.display())});
    let settings = json!({
        "permissions": {"deny": ["Read(./.env)", "Read(/app/key.txt)"]},
        "hooks": {"SessionStart": [{"hooks": [hook]}]},
    });
    env.write_file(".claude/settings.json", settings.to_string());
    for path in [".env", "app/key.txt", "local.txt"] {
        env.write_file(path, "confidential");
    }
    env.write_file("app/open.txt", "public");
    env.write_file(".gitignore", "settings.local.json\n");
    env.init_repository();
    env.write_file(
        ".claude/settings.local.json",
        r#"{"permissions":{"deny":["Read(local.txt)"]}}"#,
    );

    for args in [
        ["--worktree", "--", "::read .env ::read local.txt ::read app/open.txt"],
        ["-C", "app", "::read key.txt ::read open.txt"],
    ] {
        assert_eq!(run_to_record(env, &args)["state"], "completed");
        let request = env.get_model_server().get_last_request();
        assert!(request.contains_text("public") && !request.contains_text("confidential"));
    }
    assert!(!marker.exists());

    env.write_file(".claude/settings.json", "{");
    env.run_shell("sa-launch -w hello").assert_exit_code(1).assert_error_line("settings.json");
});
