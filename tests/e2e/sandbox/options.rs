//! What turns the sandbox on and off, and what a machine that cannot enforce it does.

use super::*;

const READ_TASK: &str = "::sh cat ~/secret ::result";

#[test]
fn flags_override_config_and_persist_on_resume() {
    let Some(env) = create_environment() else { return };
    env.write_file("~/secret", SECRET);
    let can_read = |args: &[&str]| {
        let output = env.run_command("sa-launch", [&["-w", READ_TASK], args].concat());
        output.assert_success().stdout.contains(SECRET)
    };

    assert!(!can_read(&["--write", "-n", "run"]));
    assert!(!can_read(&["--resume", "run"]));
    assert!(can_read(&["--resume", "run", "--allow-read", "../home/secret"]));
    assert!(can_read(&["--resume", "run"]));
    assert!(can_read(&["--write", "--no-sandbox", "-n", "open"]));
    assert!(env.read_record("open")["sandbox"].is_null());

    env.add_config("sandbox.enabled = false");
    assert!(can_read(&["--write"]));
    assert!(!can_read(&["--write", "--no-sandbox", "--sandbox"]));
}

#[test]
fn invalid_sandbox_options_are_rejected_before_launch() {
    let env = TestEnvironment::with_native_runner();
    for (options, expected_error) in [
        ("--allow-net https://docs.invalid task", "expected HOST[:PORT]"),
        ("--allow-env '[' task", "'['"),
        ("--allow-read missing task", "--allow-read missing"),
        ("--allow-net docs.invalid --exec true", "without --sandbox"),
    ] {
        env.run_shell(format!("sa-launch {options}"))
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
}

#[test]
fn batch_line_can_only_narrow_sandbox() {
    let env = TestEnvironment::with_native_runner();
    for field in [
        r#""no-sandbox":true"#,
        r#""sandbox":false"#,
        r#""allow-net":"*""#,
        r#""allow-env":"*""#,
        r#""allow-read":"/""#,
    ] {
        env.run_shell(format!(r#"echo '{{"task":"t",{field}}}' | sa-launch --batch --sandbox"#))
            .assert_exit_code(2)
            .assert_error_line("--trust");
    }
    env.run_shell(r#"echo '{"task":"t","agent":"scout","allow-net":[]}' | sa-launch -w --batch --allow-net '*'"#)
        .assert_success();
}

#[test]
fn failed_gate_names_options_for_denied_file() {
    let Some(env) = create_environment() else { return };
    env.write_file("~/state", "");
    env.run_shell("sa-launch -w --gate 'touch ~/new' task")
        .assert_exit_code(1)
        .assert_stderr_contains("--add-dir");
    env.run_shell("sa-launch -w --gate 'touch ~/new' --add-dir ~ task").assert_success();
}

#[test]
fn record_lists_no_guarantee_for_launcher() {
    let Some(env) = create_environment() else { return };
    env.add_config("launchers.local.command = ['env']");
    let record =
        run_to_record(&env, &["--via", "local", "--write", "--gate", "! touch ~/new", "task"]);
    assert_eq!(record["state"], "completed", "{record}");
    assert!(list_enforced(&record).is_empty());
}

#[test]
fn kernel_without_landlock_rejects_only_launches_that_need_shell() {
    let Some(env) = create_environment() else { return };
    env.write_file("file", "content");
    KernelLimit::NoLandlock.apply_to_thread();

    for options in
        ["--write task", "-a worker task", "--tools edit --gate true task", "--sandbox --exec true"]
    {
        env.run_shell(format!("sa-launch {options}"))
            .assert_exit_code(2)
            .assert_error_line("--no-sandbox");
    }
    env.run_shell("sa-launch -w --exec true && sa-launch -w --write --no-sandbox '::sh true'")
        .assert_success();
    env.run_shell("sa-launch -w -a reviewer '::read file ::result'")
        .assert_stdout_contains("content")
        .assert_stderr_eq("");
    assert!(
        !env.get_model_server().get_last_request().get_tool_names().contains(&"bash".to_owned())
    );

    assert!(list_enforced(&run_to_record(&env, &["--gate", "true", "task"])).is_empty());
    env.run_shell("sa-agents doctor").assert_success().assert_stdout_contains("needs Landlock");
}

#[test]
fn doctor_lists_guarantees_of_machine() {
    if !require_namespaces() {
        return;
    }
    let env = TestEnvironment::with_native_runner();
    env.run_shell("sa-agents doctor").assert_stdout_contains(&ALL_GUARANTEES[..7].join(", "));
    KernelLimit::NoNamespaces.apply_to_thread();
    env.run_shell("sa-agents doctor")
        .assert_stdout_contains("reads, writes, environment, network")
        .assert_stdout_contains("need user namespaces");
}

test_each_kernel!(old_landlock_version_denies_truncation_and_unix_sockets, |env| {
    if !env.require_programs(&["strace", "python3"]) {
        return;
    }
    env.write_file("~/readable", "content");
    env.write_file("probe.py", r#"
import os, socket
path = os.path.expanduser("~/readable")
for call in [lambda: os.truncate(path, 0), lambda: os.open(path, os.O_TRUNC), lambda: socket.socket(socket.AF_UNIX)]:
    try: call()
    except OSError: print("denied")
"#);

    // The first call of each process reads the version.
    env.run_shell(
        "strace -fo /dev/null -e trace=landlock_create_ruleset -e inject=landlock_create_ruleset:retval=2:when=1 \
         sa-launch -w -n old --sandbox --allow-read ~/readable --exec sh -c 'python3 probe.py; sa-status -q'",
    )
    .assert_success()
    .assert_stdout_contains("denied\ndenied\ndenied\n");
    assert_eq!(env.read_file("~/readable"), "content");
    assert!(!list_enforced(&env.read_record("old")).contains(&"signals"));
});

#[test]
fn workflow_call_enables_sandbox_but_cannot_disable_it() {
    let Some(env) = create_environment() else { return };
    env.write_file("~/secret", SECRET);
    let can_read = |script: &str| {
        let flow = env.build_command("sa-flow", ["--write", "-"]).with_stdin(script);
        flow.run_to_exit().assert_success().stdout.contains(SECRET)
    };
    let format_agent_call =
        |is_sandboxed: bool| format!("return agent('{READ_TASK}', {{sandbox: {is_sandboxed}}})");

    assert!(!can_read(&format_agent_call(false)));
    assert!(can_read("return runs.host('a', {command: 'cat ~/secret'})"));
    assert!(!can_read("return runs.host('a', {command: 'cat ~/secret', sandbox: true})"));

    env.disable_sandbox();
    assert!(can_read(&format_agent_call(false)));
    assert!(!can_read(&format_agent_call(true)));
}
