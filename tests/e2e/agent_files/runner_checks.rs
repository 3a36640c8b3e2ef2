//! The minimum version of each runner, Codex's startup warnings, and pi's built-in extensions.

use super::*;

/// Installs a CLI that prints `version`, and appends a line to `~/probes` each time.
fn install_cli(env: &TestEnvironment, name: &str, version: &str) {
    let script = format!("[ \"$1\" = --version ] || exit 1\necho >>~/probes\necho '{version}'");
    env.install_script(name, &script);
}

#[test]
fn old_cli_is_not_default_runner() {
    let mut env = TestEnvironment::with_native_runner();
    env.unset_variable("SA_RUNNER");
    install_cli(&env, "pi", "0.73.1");
    install_cli(&env, "claude", "2.0.9 (Claude Code)");

    env.run_shell("sa-launch -w '::say done'")
        .assert_stdout_eq("done\n")
        .assert_stderr_contains("using the runner native, because pi 0.73.1 is older than 1.0.4")
        .assert_stderr_contains("claude 2.0.9 is older");
    run_sa_agents(&env, "doctor")
        .assert_success()
        .assert_stdout_contains("pi 0.73.1 is older")
        .assert_stderr_contains("the default runner, native, is ready");

    env.set_variable("SA_RUNNER", "pi");
    run_sa_agents(&env, "doctor").assert_exit_code(1).assert_stderr_contains("pi, lacks: version");
}

#[test]
fn supported_version_is_probed_once_per_installation() {
    let mut env = TestEnvironment::with_native_runner();
    env.run_shell("sa-launch -w -- true").assert_success();
    env.unset_variable("SA_RUNNER");
    install_cli(&env, "claude", "2.10.0 (Claude Code)");
    for _ in 0..2 {
        assert_eq!(env.read_record(&env.launch_run(["-m", "sonnet", "hello"]))["runner"], "claude");
    }
    assert_eq!(env.read_file("~/probes"), "\n");
}

#[test]
fn doctor_reports_startup_warnings_of_codex() {
    let env = TestEnvironment::with_native_runner();
    let script = r#"
        [ "$1" = --version ] && exec echo codex-cli 0.100.0
        [ "$1" = app-server ] || exit 1
        read -r request; echo '{"id":0,"result":{}}'
        for summary in 'needs access to create user namespaces' 'unknown feature'; do
            echo "{\"method\":\"configWarning\",\"params\":{\"summary\":\"$summary\",\"details\":null}}"
        done
        read -r notification; read -r request; echo '{"id":1,"result":{}}'
        exec cat"#;
    env.install_script("codex", script);
    // Only then does Codex need its own sandbox.
    env.disable_sandbox();

    let findings = run_sa_agents(&env, "doctor --json").parse_json_lines();
    for (check, expected_status, expected_detail) in [
        ("version", "warning", "codex 0.100.0 is older"),
        ("sandbox", "missing", "user namespaces"),
        ("settings", "warning", "codex reports: unknown feature"),
    ] {
        let is_selected =
            |finding: &&Value| finding["subject"] == "codex" && finding["check"] == check;
        let finding = findings.iter().find(is_selected).expect(check);
        assert_eq!(finding["status"], expected_status);
        assert!(finding["detail"].to_string().contains(expected_detail), "{finding}");
    }
}

test_each_runner!(doctor_reports_version_and_server, [Pi, Claude, Codex], |env| {
    let port = env.get_model_server().get_port();
    let findings = run_sa_agents(env, "doctor --json").assert_success().parse_json_lines();
    let name = env.get_runner().get_cli_name().unwrap();
    for (check, expected_detail) in [("version", ".".to_owned()), ("server", format!(":{port}"))] {
        let is_selected =
            |finding: &&Value| finding["subject"] == name && finding["check"] == check;
        let finding = findings.iter().find(is_selected).expect(check);
        assert_eq!(finding["status"], "ok", "{finding}");
        assert!(finding["detail"].to_string().contains(&expected_detail), "{finding}");
    }
});

test_each_runner!(built_in_extension_is_passed_by_name, [Pi], |env| {
    env.write_file("it.md", format_agent_file("extensions: builtin:nonexistent"));
    env.run_shell("sa-launch -w -a it.md hello")
        .assert_exit_code(1)
        .assert_stderr_contains("builtin:nonexistent");

    env.add_config("pi_extensions = ['builtin:llama.cpp']");
    env.run_shell("sa-launch -w '::say done'").assert_stdout_eq("done\n");
    run_sa_agents(env, "doctor").assert_success().assert_stdout_excludes("extension");
});
