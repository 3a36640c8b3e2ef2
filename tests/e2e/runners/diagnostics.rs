//! Warnings and errors that name the cause of a runner's failure.

use std::net::{TcpListener, TcpStream};

use super::*;

test_each_runner!(custom_command_in_task_is_sent_as_text_with_warning, [Claude], |env| {
    env.write_file(".claude/commands/audit.md", "Audit the code.");
    env.run_shell("sa-launch -w '/audit src'")
        .assert_success()
        .assert_stdout_eq("echo: /audit src\n")
        .assert_stderr_contains("commands/audit.md");
    env.run_shell("sa-launch --dry-run '/tmp is full'").assert_success().assert_stderr_eq("");
});

test_each_runner!(hook_that_blocks_prompt_gives_its_reason, [Claude], |env| {
    let hook = json!({"type": "command", "command": "echo not on Fridays >&2; exit 2"});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    env.write_file("~/.claude/settings.json", settings.to_string());

    let record = assert_run_fails(env, &["hello"], "launch");
    assert!(record["error"].as_str().unwrap().ends_with("not on Fridays"), "{record}");
});

#[test]
fn launch_and_doctor_report_node_in_directory_of_runner() {
    let env = TestEnvironment::new();
    let old_node = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo v18.0.0\n\
                    { echo 'SyntaxError: Invalid flags'; printf '    at f (a:%s)\\n' 1 2 3 4 5 6; \
                    printf '\\nNode.js v18.0.0\\n'; } >&2\nexit 1\n";
    env.write_file("old/node", old_node);
    let program = env.write_file("old/pi", "#!/usr/bin/env node\n");
    env.run_shell("chmod +x old/*").assert_success();
    env.install_script("node", "echo v99.0.0");
    env.add_config(&format!("runner = 'pi'\nrunners.pi = {program:?}"));

    env.run_shell("sa-launch -w hello")
        .assert_exit_code(1)
        .assert_error_line("exited with 1: SyntaxError: Invalid flags (Node.js v18.0.0)");
    env.run_shell("sa-agents doctor").assert_exit_code(1).assert_stdout_contains("v18.0.0");
}

test_each_runner!(doctor_reports_closed_port_of_base_url, |env| {
    // The local port of an open connection does not listen, and no other test can bind it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let port = connection.local_addr().unwrap().port();
    let home = env.get_home_directory();
    for (name, value) in env.get_runner().configure_home(&home, port) {
        env.set_variable(name, value);
    }

    env.run_shell("sa-agents doctor")
        .assert_exit_code(1)
        .assert_stdout_contains(&format!("cannot connect to 127.0.0.1:{port}"));
});
