//! `sa-agents doctor`, and the parsing of config.toml.

use super::*;

/// Returns the finding for `subject` and `check` in the output of `sa-agents doctor --json`.
#[track_caller]
fn find_finding(output: &CommandOutput, subject: &str, check: &str) -> Value {
    let findings = output.parse_json_lines().into_iter();
    let mut matching =
        findings.filter(|finding| finding["subject"] == subject && finding["check"] == check);
    matching.next().unwrap_or_else(|| {
        panic!("no finding has subject {subject:?} and check {check:?}\n{output}")
    })
}

#[test]
fn doctor_prints_install_hint_for_each_missing_runner() {
    let env = TestEnvironment::new();
    let mut output = run_sa_agents(&env, "doctor")
        .assert_exit_code(1)
        .assert_stderr_contains("the default runner, native, lacks");
    for hint in ["pi-coding-agent", "claude-code", "@openai/codex", "set ANTHROPIC_API_KEY"] {
        output = output.assert_stdout_contains(hint);
    }
}

test_each_runner!(doctor_reports_runner_ready_only_with_credentials, |env| {
    run_sa_agents(env, "doctor").assert_success().assert_stderr_contains("is ready");
    assert_eq!(env.get_model_server().get_requests().len(), 0);

    for key in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TEST_API_KEY"] {
        env.unset_variable(key);
    }

    // Without a custom base URL, the native runner's providers require API keys.
    if env.get_runner().get_cli_name().is_none() {
        env.unset_variable("ANTHROPIC_BASE_URL");
        env.unset_variable("OPENAI_BASE_URL");
    }

    env.run_shell("rm -f ~/.pi/agent/models.json").assert_success();
    run_sa_agents(env, "doctor").assert_exit_code(1).assert_stdout_contains("_API_KEY");
});

/// Asserts that `sa-agents doctor` and a launch both succeed if `is_ready`, and both fail
/// otherwise.
#[track_caller]
fn assert_ready(env: &TestEnvironment, is_ready: bool) {
    for command in ["sa-agents doctor", "sa-launch -w hello"] {
        env.run_shell(command).assert_satisfies(
            |output| (output.exit_code == 0) == is_ready,
            &format!("ready: {is_ready}"),
        );
    }
}

test_each_runner!(extension_provider_is_available_to_pi_only_when_configured, [Pi], |env| {
    let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0});
    let model = json!({
        "id": "m", "input": ["text"], "cost": cost, "contextWindow": 99_000, "maxTokens": 999,
    });
    let url = format!("{}/v1", env.get_model_server().get_url());
    let provider =
        json!({"api": "openai-completions", "baseUrl": url, "apiKey": "k", "models": [model]});
    let script = format!("export default (pi) => pi.registerProvider('test', {provider});");
    let extension = env.write_file("~/.pi/agent/extensions/provider.js", script);
    env.run_shell("rm ~/.pi/agent/models.json").assert_success();
    assert_ready(env, false);
    env.add_config(&format!("pi_extensions = [{extension:?}]"));
    assert_ready(env, true);
});

test_each_runner!(custom_base_url_needs_no_codex_login, [Codex], |env| {
    env.write_file("~/.codex/config.toml", "");
    run_sa_agents(env, "doctor").assert_exit_code(1).assert_stdout_contains("codex login");
    env.write_file(
        "~/.codex/config.toml",
        format!("openai_base_url = '{}/v1'", env.get_model_server().get_url()),
    );
    run_sa_agents(env, "doctor").assert_success();
});

#[test]
fn native_runner_is_not_ready_with_model_of_another_runner() {
    let mut env = TestEnvironment::with_native_runner();
    env.unset_variable("SA_MODEL");
    env.add_config("model = 'openai/test-small'");
    assert_ready(&env, true);
    env.add_config("runner = 'pi'");
    assert_ready(&env, false);
}

#[test]
fn doctor_reports_missing_dependencies_of_pi() {
    let mut env = TestEnvironment::new();
    let pi_path = env.install_script("pi-somewhere", "#!/usr/bin/env node");
    env.add_config(&format!("runners.pi = {pi_path:?}"));
    env.install_script("node", "echo v20.1.0");

    env.set_variable(
        "PATH",
        std::env::join_paths([env.get_bin_directory(), get_tools_directory()]).unwrap(),
    );

    let output = run_sa_agents(&env, "doctor --json")
        .assert_exit_code(1)
        .assert_stderr_contains("pi, lacks: node");

    for (check, status, hint) in
        [("node", "missing", "Node 26"), ("rg", "warning", "ripgrep"), ("fd", "warning", "fd-find")]
    {
        let finding = find_finding(&output, "pi", check);
        assert_eq!(finding["status"], status);
        assert!(finding["detail"].to_string().contains(hint), "{finding}");
    }
}

#[test]
fn config_error_reports_line_number() {
    let env = TestEnvironment::new();
    for (config, expected_error) in [
        ("\u{feff}jobs = 2\r\nmodle = 'x'\r\n", "line 2: unknown field `modle`"),
        ("runner = 'gemini'", "line 1: unknown runner `gemini`; use one of pi,"),
        ("[runners]\nclod = '/bin/x'", "line 2: unknown runner `clod`"),
        ("\njobs = 0", "line 2: "),
        ("model = sonnet", "line 1: "),
        ("launchers.far = {command = []}", "launcher `far` has no command"),
    ] {
        env.write_file("~/.config/sa/config.toml", config);
        run_sa_agents(&env, "doctor")
            .assert_exit_code(2)
            .assert_stderr_contains(&format!("config.toml: {expected_error}"));
    }

    env.write_file("~/.config/sa/config.toml", "runners.pi = '~/gone/pi'");
    run_sa_agents(&env, "doctor")
        .assert_exit_code(1)
        .assert_stdout_contains("home/gone/pi is not an executable file");
}

#[test]
fn launcher_path_resolves_from_home_or_config_directory() {
    let env = TestEnvironment::new();
    env.add_config("launchers = { a.command = ['~/.config/sa/wrap'], b.command = ['./wrap'] }");
    std::fs::rename(
        env.install_script("wrap", r#"exec "$@""#),
        env.resolve_path("~/.config/sa/wrap"),
    )
    .unwrap();

    for name in ["a", "b"] {
        env.run_shell(format!("sa-launch -w --via {name} --exec echo hi"))
            .assert_success()
            .assert_stdout_eq("hi\n");
    }
}
