//! Runs that execute elsewhere: external runners, job providers and launchers, tested with a real
//! sshd and a real Slurm.

mod external_cli;
mod host;
mod launcher;
mod provider;
mod slurm;
mod ssh;

use std::time::{Duration, Instant};

use sa_tests::*;

/// Ignores SIGTERM and starts two `sleep 999` processes: a daemon, and one with a cleared
/// environment.
const IGNORE_TERM_SCRIPT: &str = "trap '' TERM; (setsid sleep 999 &); env -i HOME=$HOME sleep 999";

/// Writes the user agent `remote`, with `runner` as the value of its `runner` key.
fn define_remote_agent(env: &TestEnvironment, runner: &str) {
    let content = format!(
        "---\nname: remote\ndescription: Runs remotely\nrunner: {runner}\n---\nBe brief.\n"
    );
    env.write_file("~/.config/sa/agents/remote.md", content);
}

fn count_sleep_processes(env: &TestEnvironment) -> usize {
    env.list_processes().iter().filter(|process| process.command_line == "sleep 999").count()
}

fn wait_for_activity(env: &TestEnvironment, run: &str, prefix: &str) {
    wait_until(&format!("the activity of {run} starts with {prefix:?}"), || {
        let record = env.read_record(run);
        assert!(record["ended_at"].is_null(), "{record}");
        record["activity"].as_str().is_some_and(|activity| activity.starts_with(prefix))
    });
}

/// Asserts that `run` is still live after more than `duration`.
fn assert_running_after(env: &TestEnvironment, run: &str, duration: Duration) {
    let start_time = Instant::now();
    env.run_command("sa-wait", ["--timeout", &format!("{}ms", duration.as_millis() + 500), run])
        .assert_exit_code(124);
    assert!(start_time.elapsed() > duration);
}

/// Waits for `run`, asserts that it failed with `reason` and an error that contains
/// `expected_error`, and returns its record.
#[track_caller]
fn assert_run_fails(env: &TestEnvironment, run: &str, reason: &str, expected_error: &str) -> Value {
    let record = env.run_command("sa-wait", ["--json", run]).assert_exit_code(1).parse_json();
    let has_expected_error =
        record["error"].as_str().is_some_and(|error| error.contains(expected_error));
    assert!(
        record["reason"] == reason && has_expected_error,
        "expected {reason}, {expected_error:?}: {record}"
    );
    assert!(record["result"].is_null(), "{record}");
    record
}

/// Launches, steers, stops and resumes the native agent through the launcher `remote`.
fn check_agent_lifecycle(env: &TestEnvironment) {
    let id = env.launch_run(["--via", "remote", "::barrier first ::say one"]);
    env.get_model_server().wait_for_barrier("first");
    env.run_command("sa-steer", [&id, "::say two"]).assert_success();
    env.get_model_server().open_barrier("first");
    let record = env.run_command("sa-wait", ["--json", &id]).assert_success().parse_json();
    assert_eq!(record["result"], "two");
    assert_eq!(record["messages"][0]["state"], "delivered");

    let blocking_options = [
        "--via",
        "remote",
        "--write",
        &format!("::sh sh -c {}", quote_for_shell(IGNORE_TERM_SCRIPT)),
    ];
    let stopped_id = env.launch_run(blocking_options);
    wait_until("the bash tool has started both processes", || count_sleep_processes(env) == 2);
    env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
    assert_eq!(count_sleep_processes(env), 0);
    env.wait_for_no_processes();

    let lost_id = env.launch_run(blocking_options);
    wait_until("the bash tool has started both processes", || count_sleep_processes(env) == 2);
    env.kill_supervisor(&lost_id);
    env.wait_for_no_processes();
    env.run_command("sa-launch", ["-w", "--resume", &lost_id, "::say back"])
        .assert_success()
        .assert_stdout_eq("back\n");
    assert!(env.get_model_server().get_last_request().body.to_string().contains("sleep 999"));
}

/// Checks that stdin, stdout, special characters in arguments and the exit code pass unchanged
/// through the launcher `remote`.
fn check_command_transport(env: &TestEnvironment) {
    let build_remote_launch = |arguments: &[&str]| {
        env.build_command("sa-launch", [&["-w", "--via", "remote"], arguments].concat())
    };
    let mut bytes: Vec<u8> = (0..300_000u32).map(|index| (index % 251) as u8).collect();
    bytes.extend([b'x'; 100_000]);
    let output = build_remote_launch(&["-", "--exec", "cat"])
        .with_stdin(&bytes)
        .run_to_exit()
        .assert_success();
    assert!(output.stdout_bytes == bytes, "{} bytes were returned", output.stdout_bytes.len());

    let arguments = ["it's", "a  b", "$HOME `id` \\ \" ; *", "", "two\nlines", "--flag", "A=b"];
    build_remote_launch(&[&["--exec", "printf", "[%s]"], &arguments[..]].concat())
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq(&arguments.map(|argument| format!("[{argument}]")).concat());

    let directory = env.write_file("it's $here/file", "").with_file_name("");
    let script = r#"pwd; sa-status -q "$SA_RUN_ID" >/dev/null && exit 7"#;
    let record = build_remote_launch(&[
        "--json",
        "-C",
        directory.to_str().unwrap(),
        "--exec",
        "sh",
        "-c",
        script,
    ])
    .run_to_exit()
    .assert_exit_code(1)
    .assert_stdout_contains("it's $here\\n")
    .parse_json();
    assert_eq!(record["reason"], "exit");
    assert_eq!(record["exit_code"], 7);
}
