//! The `external-job` runner, with a mock provider whose replies each test scripts.

use super::*;

const RUNNING_REPLY: &str = r#"{"state": "running", "id": "j1"}"#;
const COMPLETED_REPLY: &str = r#"{"state": "completed"}"#;
const ABSENT_REPLY: &str = r#"{"state": "absent"}"#;

/// Creates an environment whose provider executes the script `on-VERB` for each request. By
/// default, the job runs indefinitely.
fn create_provider_environment() -> TestEnvironment {
    let env = TestEnvironment::new();
    env.install_script(
        "sa-provider-mock",
        r#"cat > "request-$1"; echo "$1" >> calls; . "./on-$1""#,
    );
    define_remote_agent(&env, "{type: external-job, provider: mock, options: {size: big}}");
    env.write_file("calls", "");
    for verb in ["start", "status", "reattach"] {
        set_reply(&env, verb, RUNNING_REPLY);
    }
    set_reply(&env, "result", r#"{"result": "the answer"}"#);
    set_reply(&env, "cancel", r#"{"state": "cancelled"}"#);
    env
}

/// Atomically replaces the script that handles `verb`.
fn set_handler(env: &TestEnvironment, verb: &str, script: &str) {
    std::fs::rename(env.write_file("next", script), env.resolve_path(format!("on-{verb}")))
        .unwrap();
}

fn set_reply(env: &TestEnvironment, verb: &str, json: &str) {
    set_handler(env, verb, &format!("echo {}", quote_for_shell(json)));
}

fn count_calls(env: &TestEnvironment, verb: &str) -> usize {
    env.read_file("calls").lines().filter(|line| *line == verb).count()
}

fn read_last_request(env: &TestEnvironment, verb: &str) -> Value {
    serde_json::from_str(&env.read_file(format!("request-{verb}"))).unwrap()
}

fn launch_job(env: &TestEnvironment) -> String {
    env.launch_run(["-a", "remote", "hello"])
}

/// Launches a job, kills its supervisor once the job is running, and returns the run id.
fn launch_lost_job(env: &TestEnvironment) -> String {
    let id = launch_job(env);
    wait_for_activity(env, &id, "running at the provider");
    env.kill_supervisor(&id);
    id
}

fn complete_by_resuming(env: &TestEnvironment, id: &str) {
    set_reply(env, "status", COMPLETED_REPLY);
    env.run_command("sa-launch", ["-w", "--resume", id])
        .assert_success()
        .assert_stdout_eq("the answer\n");
}

#[test]
fn job_is_recorded_before_start_and_result_becomes_answer() {
    let env = create_provider_environment();
    set_handler(&env, "start", &format!("sa-status --json job > before; echo '{RUNNING_REPLY}'"));
    set_handler(&env, "status", &format!("sa-status --json job > after; echo '{COMPLETED_REPLY}'"));

    env.run_shell("sa-launch -w -n job -a remote hello")
        .assert_success()
        .assert_stdout_eq("the answer\n");

    let read_job_field =
        |file| serde_json::from_str::<Value>(&env.read_file(file)).unwrap()["job"].clone();
    assert_eq!(read_job_field("before"), json!({"provider": "mock", "id": null}));
    assert_eq!(read_job_field("after"), json!({"provider": "mock", "id": "j1"}));

    let start_request = read_last_request(&env, "start");
    let id = env.read_record("job")["id"].clone();
    let job_directory =
        env.get_store_directory().join(format!("runs/{}/job", id.as_str().unwrap()));
    let expected = json!({
        "protocol": 1,
        "key": id,
        "id": null,
        "digest": read_last_request(&env, "result")["digest"],
        "options": {"size": "big"},
        "cwd": env.get_working_directory(),
        "dir": job_directory,
        "prompt": "Be brief.\n\nhello",
    });
    assert_eq!(start_request, expected);

    env.run_shell("sa-steer --stop job").assert_success();
    assert_eq!(env.read_file("calls"), "start\nstatus\nresult\n");
}

#[test]
fn missing_provider_or_unsupported_option_starts_no_job() {
    let env = create_provider_environment();
    env.add_config("launchers.remote = { command = ['nice'] }");

    for flags in ["--via remote", "--idle-timeout 1m", "--max-tokens 9"] {
        env.run_shell(format!("sa-launch -a remote {flags} hello"))
            .assert_exit_code(2)
            .assert_error_line("does not apply");
    }

    let id = launch_lost_job(&env);
    std::fs::remove_file(env.get_bin_directory().join("sa-provider-mock")).unwrap();
    env.run_shell("sa-launch -a remote hello")
        .assert_exit_code(2)
        .assert_error_line("sa-provider-mock is neither on PATH");

    assert_run_fails(&env, &env.launch_run(["--resume", &id]), "provider", "cannot be started");
    env.run_command("sa-steer", ["--stop", &id])
        .assert_exit_code(125)
        .assert_error_line("job j1 at mock may still be running");
    assert_eq!(count_calls(&env, "start"), 1);
}

#[test]
fn invalid_reply_fails_run_and_job_remains_resumable() {
    for (verb, script, expected_error) in [
        ("start", "echo submitted", "malformed reply to `start`"),
        ("start", r#"echo '{"state": "running"}'"#, "it has no id"),
        ("start", r#"echo '{"state": "running", "id": " "}'"#, "an id must have"),
        ("start", "echo 'no route' >&2; exit 1", "exited with 1: no route"),
        ("status", "", "not a JSON object"),
        ("status", r#"echo '{"state": "done"}'"#, "unknown variant"),
        ("status", r#"echo '{"state": "completed", "id": "j2"}'"#, "about job j2, not j1"),
        ("status", r#"echo '{"state": "completed"} {}'"#, "trailing characters"),
        ("status", r#"echo '{"state": "completed"}'; exit 9"#, "exited with 9"),
        ("result", r#"echo '{"result": 5}'"#, "malformed reply to `result`"),
    ] {
        let env = create_provider_environment();
        set_reply(&env, "status", COMPLETED_REPLY);
        let valid_handler = env.read_file(format!("on-{verb}"));
        set_handler(&env, verb, script);
        let id = launch_job(&env);
        assert_run_fails(&env, &id, "provider", expected_error);
        set_handler(&env, verb, &valid_handler);
        complete_by_resuming(&env, &id);
        assert_eq!(count_calls(&env, "start"), 1, "{script}");
        assert_eq!(count_calls(&env, "cancel"), 0, "{script}");
    }
}

#[test]
fn provider_request_times_out_and_job_remains_cancellable() {
    let env = create_provider_environment();
    set_handler(&env, "start", &format!("sleep 999; echo '{RUNNING_REPLY}'"));
    let launch_command = env
        .build_command("sa-launch", ["-a", "remote", "hello"])
        .with_variable("SA_PROVIDER_TIMEOUT", "300ms");
    let id = launch_command.run_to_exit().assert_success().get_single_line();
    assert_run_fails(&env, &id, "provider", "did not reply to `start` within 300ms");
    assert_run_fails(&env, &id, "provider", &format!("sa-steer --stop {id} cancels"));
    env.wait_for_no_processes();
    env.run_command("sa-steer", ["--stop", &id]).assert_success();
    assert_eq!(read_last_request(&env, "cancel")["key"], id);
}

#[test]
fn capacity_conflict_reports_blocking_job_and_allows_retry() {
    let env = create_provider_environment();
    set_reply(
        &env,
        "start",
        r#"{"state": "absent", "blocking_job": "j0", "message": "one at a time"}"#,
    );
    let id = launch_job(&env);
    let record =
        assert_run_fails(&env, &id, "provider", "no capacity while job j0 exists: one at a time");
    assert!(record["job"].is_null());

    set_reply(&env, "start", RUNNING_REPLY);
    complete_by_resuming(&env, &id);
    assert_eq!(env.read_file("calls"), "start\nstart\nstatus\nresult\n");
}

#[test]
fn failed_job_fails_run_and_is_not_restarted() {
    for (status_reply, reason, expected_error) in [
        (r#"{"state": "failed", "exit_code": 3, "message": "no GPU"}"#, "exit", "with 3: no GPU"),
        (r#"{"state": "completed", "exit_code": 3}"#, "exit", "exited with 3"),
        (r#"{"state": "failed"}"#, "provider", "job j1 at mock failed"),
        (r#"{"state": "cancelled"}"#, "provider", "was cancelled"),
        (ABSENT_REPLY, "provider", "no longer exists"),
    ] {
        let env = create_provider_environment();
        set_reply(&env, "status", status_reply);
        set_reply(&env, "reattach", status_reply);
        let id = launch_job(&env);
        assert_run_fails(&env, &id, reason, expected_error);
        assert_run_fails(&env, &env.launch_run(["--resume", &id]), reason, expected_error);
        assert_eq!(env.read_file("calls"), "start\nstatus\nreattach\n");
    }

    let env = create_provider_environment();
    set_reply(&env, "status", COMPLETED_REPLY);
    set_reply(&env, "result", r#"{"result": ""}"#);
    assert_run_fails(&env, &launch_job(&env), "empty", "without an answer");
}

#[test]
fn local_job_survives_orphan_cleanup_and_is_reattached() {
    let env = create_provider_environment();
    set_handler(&env, "start", &format!("sleep 999 >/dev/null 2>&1 & echo '{RUNNING_REPLY}'"));
    let id = launch_lost_job(&env);
    env.launch_run(["--resume", &id]);
    wait_for_activity(&env, &id, "running at the provider");
    assert_eq!(count_sleep_processes(&env), 1);
    assert_eq!(read_last_request(&env, "reattach")["id"], "j1");

    set_reply(&env, "status", r#"{"state": "unknown", "message": "no route"}"#);
    wait_for_activity(&env, &id, "state unknown: no route");
    set_handler(&env, "status", "exit 1");
    assert_run_fails(&env, &id, "provider", "may still be running");
    assert_eq!(count_sleep_processes(&env), 1);

    complete_by_resuming(&env, &id);
    assert_eq!(count_calls(&env, "start"), 1);
}

#[test]
fn job_restarts_after_kill_during_start_only_if_provider_reports_absent() {
    for (reattach_reply, expected_start_count) in [(RUNNING_REPLY, 1), (ABSENT_REPLY, 2)] {
        let env = create_provider_environment();
        set_handler(&env, "start", "exec sleep 999");
        let id = launch_job(&env);
        wait_until("start is called", || count_sleep_processes(&env) == 1);
        env.kill_supervisor(&id);
        set_reply(&env, "start", RUNNING_REPLY);
        set_handler(&env, "reattach", "exit 1");
        assert_run_fails(
            &env,
            &env.launch_run(["--resume", &id]),
            "provider",
            "failed at `reattach`",
        );
        set_reply(&env, "reattach", reattach_reply);
        complete_by_resuming(&env, &id);
        assert_eq!(count_calls(&env, "start"), expected_start_count);
        assert_eq!(read_last_request(&env, "reattach")["id"], Value::Null);
    }
}

#[test]
fn modified_or_corrupt_run_files_cause_no_provider_request() {
    for (corrupt_command, expected_error) in [
        ("echo more >> task.1", None),
        (r#"sed -i 's/"provider":"mock"/"provider":"other"/' request.json"#, Some("is now other")),
        (r#"sed -i -E 's/("digest":").{8}/\1aaaaaaaa/' record.jsonl"#, Some("the prompt differs")),
        (r#"sed -i 's/"digest":"/&!/' record.jsonl"#, None),
    ] {
        let env = create_provider_environment();
        let id = launch_lost_job(&env);
        env.run_shell(format!("cd $SA_HOME/runs/{id} && {corrupt_command}")).assert_success();
        let output = env.run_command("sa-launch", ["-w", "--resume", &id]);
        match expected_error {
            Some(expected_error) => output.assert_exit_code(1).assert_error_line(expected_error),
            None => output.assert_exit_code(125).assert_error_line("corrupt"),
        };
        assert_eq!(["start", "reattach", "cancel"].map(|verb| count_calls(&env, verb)), [1, 0, 0]);
    }
}

#[test]
fn stop_cancels_job_once_in_every_run_state() {
    let env = create_provider_environment();
    set_handler(&env, "status", "sleep 999");
    let id = launch_job(&env);
    wait_until("the status request is blocked", || count_sleep_processes(&env) == 1);
    env.run_command("sa-steer", ["--stop", &id]).assert_success();
    assert_eq!(env.read_file("calls"), "start\nstatus\ncancel\n");
    assert_eq!(count_sleep_processes(&env), 0);
    assert_eq!(env.read_record(&id)["state"], "stopped");

    let env = create_provider_environment();
    set_handler(
        &env,
        "start",
        &format!("until [ -e go ]; do sleep 0.02; done; echo '{RUNNING_REPLY}'"),
    );
    let id = launch_job(&env);
    wait_until("start is called", || count_calls(&env, "start") == 1);

    // Write the stop request directly, as `sa-steer` does, so that it certainly precedes the reply.
    env.write_file(env.get_store_directory().join(format!("runs/{id}/bell")), format!("{id}\n"));
    env.write_file("go", "");
    env.wait_for_state(&id, "stopped");
    assert_eq!(read_last_request(&env, "cancel")["id"], "j1");

    let env = create_provider_environment();
    let id = launch_lost_job(&env);
    env.run_shell("sa-gc --older-than 0")
        .assert_success()
        .assert_stderr_contains("its job at mock may still be running");
    assert_eq!(count_calls(&env, "cancel"), 0);

    env.run_shell(format!("sa-steer --stop {id} && sa-steer --stop {id} && sa-gc --older-than 0"))
        .assert_success();
    assert_eq!(count_calls(&env, "cancel"), 1);

    env.run_command("sa-status", [&id]).assert_exit_code(2);
}

#[test]
fn sigterm_to_supervisor_does_not_cancel_job() {
    let env = create_provider_environment();
    let id = launch_job(&env);
    wait_for_activity(&env, &id, "running at the provider");
    send_signal(env.get_supervisor_pid(&id), Signal::TERM);
    assert_run_fails(&env, &id, "lost", "job j1 at mock may still be running");
    complete_by_resuming(&env, &id);
    assert_eq!(count_calls(&env, "start"), 1);
    assert_eq!(count_calls(&env, "cancel"), 0);
}

#[test]
fn stop_reports_failed_cancel_and_can_be_retried() {
    let env = create_provider_environment();
    set_reply(&env, "cancel", RUNNING_REPLY);
    let id = launch_job(&env);
    wait_for_activity(&env, &id, "running at the provider");

    env.run_command("sa-steer", ["--stop", &id])
        .assert_exit_code(125)
        .assert_error_line("job j1 at mock may still be running");

    set_reply(&env, "cancel", ABSENT_REPLY);
    env.run_command("sa-steer", ["--stop", &id]).assert_success();
}

#[test]
fn timeout_excludes_queue_time_and_cancels_job() {
    let env = create_provider_environment();
    for verb in ["start", "status"] {
        set_reply(&env, verb, r#"{"state": "queued", "id": "j1"}"#);
    }

    let start_time = Instant::now();
    let id = env.launch_run(["-a", "remote", "--timeout", "1s", "hello"]);
    assert_running_after(&env, &id, Duration::from_secs(2));

    // The poll interval starts at 100 ms and grows by a factor of 1.5.
    let poll_count = count_calls(&env, "status") as i32;
    assert!(
        0.2 * (1.5f64.powi(poll_count) - 1.0) < start_time.elapsed().as_secs_f64(),
        "{poll_count} polls"
    );

    set_reply(&env, "status", RUNNING_REPLY);
    assert_run_fails(&env, &id, "timeout", "still running after");
    assert_eq!(count_calls(&env, "cancel"), 1);
}

#[test]
fn worktree_is_kept_while_job_may_be_running() {
    let env = create_provider_environment();
    set_handler(&env, "status", "exit 1");
    env.init_repository();
    let id = env.launch_run(["-a", "remote", "--worktree", "hello"]);
    let worktree_path =
        assert_run_fails(&env, &id, "provider", "may still be running")["worktree"]["path"].clone();
    let start_request = env.read_file(format!(
        "{}/request-start",
        worktree_path.as_str().expect("the worktree was removed")
    ));
    assert_eq!(serde_json::from_str::<Value>(&start_request).unwrap()["cwd"], worktree_path);
}

#[test]
fn key_reattaches_to_detached_job_and_unique_rejects_overlap() {
    let env = create_provider_environment();
    let id = env.launch_run(["-a", "remote", "--key", "k", "-n", "nightly", "hello"]);
    wait_for_activity(&env, &id, "running at the provider");
    env.kill_supervisor(&id);

    env.run_shell("sa-launch -a remote --unique -n nightly hello")
        .assert_exit_code(2)
        .assert_error_line("--resume");

    let retry_launch = || env.run_shell("sa-launch -w -a remote --key k -o out hello");
    set_reply(&env, "reattach", COMPLETED_REPLY);
    set_handler(&env, "result", "exit 1");
    retry_launch().assert_exit_code(1).assert_stderr_contains(&format!("--resume {id}"));

    set_reply(&env, "result", r#"{"result": "the answer"}"#);
    retry_launch().assert_success();
    assert_eq!(env.read_file("out"), "the answer\n");
    assert_eq!(count_calls(&env, "start"), 1);
}
