//! Starting a new attempt of a finished run with `--resume`.

use super::*;

#[test]
fn resumed_command_starts_new_attempt_with_same_input() {
    let env = TestEnvironment::new().with_block_command();
    let id = env.launch_run(["input", "-o", "out", "--exec", "sh", "-c", "test -e fixed && cat"]);
    env.run_command("sa-wait", [&id]).assert_exit_code(1);

    env.write_file("fixed", "");
    let record = env
        .run_command("sa-launch", ["-w", "--json", "--resume", &id])
        .assert_success()
        .parse_json();
    assert_eq!(record["id"], json!(id));
    assert_eq!(record["attempt"], 2);
    assert_eq!(record["error"], Value::Null);
    assert_eq!(env.read_file("out"), "input");

    env.run_command("sa-launch", ["-w", "--resume", &id, "more"])
        .assert_success()
        .assert_stdout_eq("more");
    assert_eq!(env.read_file("out"), "input");

    env.run_command("sa-launch", ["--resume", &id, "--write"])
        .assert_exit_code(2)
        .assert_error_line("--write");

    env.run_command("sa-launch", ["--resume", &id, "-m", "other"])
        .assert_exit_code(2)
        .assert_error_line("--model");

    let live_id = env.launch_run(["--exec", "block", "a"]);
    env.run_command("sa-launch", ["--resume", &live_id])
        .assert_exit_code(2)
        .assert_error_line("still live");
}

#[test]
fn resume_of_completed_agent_fails_without_message() {
    let env = TestEnvironment::with_native_runner();
    env.run_command("sa-launch", ["-w", "-n", "job", "::say done"]).assert_success();
    env.run_command("sa-launch", ["-w", "--resume", "job"])
        .assert_exit_code(2)
        .assert_error_line("takes a message");
}

#[test]
fn resume_rejects_request_with_unknown_key_and_preserves_it() {
    for (insertion, key) in [
        (r#"s/^{/{"container":true,/"#, "container"),
        (r#"s/"limits":{/&"max_memory":1,/"#, "max_memory"),
    ] {
        let env = TestEnvironment::new();
        let id = env.launch_run(["--exec", "echo", "answer"]);
        env.run_command("sa-wait", [&id]).assert_success();
        let request_path = env.get_store_directory().join("runs").join(&id).join("request.json");
        env.run_shell(format!("sed -i '{insertion}' '{}'", request_path.display()))
            .assert_success();
        let request = env.read_file(&request_path);

        env.run_command("sa-launch", ["--resume", &id])
            .assert_exit_code(2)
            .assert_error_line("unknown keys")
            .assert_stderr_contains(key);
        assert_eq!(env.read_file(&request_path), request);
        assert_eq!(env.read_record(&id)["attempt"], 1);
        env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("answer\n");
    }
}
