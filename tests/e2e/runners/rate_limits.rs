//! How runs share a provider's limits, and wait through rate limits, outages and exhausted quotas.

use std::fs;
use std::time::{Duration, Instant};

use sa_tests::mock_model::{ProviderFault, ProviderLimits};

use super::*;

fn limit_concurrency(env: &TestEnvironment, max_count: usize) {
    let limits = ProviderLimits { max_concurrency: Some(max_count), ..ProviderLimits::default() };
    env.get_model_server().set_limits(limits);
}

fn exhaust_quota(env: &TestEnvironment, reset_delay: Duration) {
    let reset_at = Instant::now() + reset_delay;
    env.get_model_server().set_fault(Some(ProviderFault::ExhaustedQuota { reset_at }));
}

/// Waits until the record of `run` has `key`, and returns it.
#[track_caller]
fn wait_for_key(env: &TestEnvironment, run: &str, key: &str) -> Value {
    let mut record = Value::Null;
    wait_until(&format!("{run} has {key}"), || {
        record = env.read_record(run);
        assert!(record["ended_at"].is_null(), "{record}");
        !record[key].is_null()
    });
    record
}

/// Returns the text of the store's only account file.
fn read_account(env: &TestEnvironment) -> String {
    let mut entries = fs::read_dir(env.get_store_directory().join("accounts")).unwrap();
    env.read_file(entries.next().unwrap().unwrap().path())
}

#[test]
fn separate_batches_complete_with_few_rejections_under_concurrency_limit() {
    let env = TestEnvironment::with_native_runner();
    limit_concurrency(&env, 3);
    let launch = "seq 20 | sa-launch --each -j 10 '{} ::sleep 200'";
    let output = env.run_shell(format!("({launch} & {launch}; wait) | sa-wait"));

    assert_eq!(output.assert_success().stdout.matches("echo: ").count(), 40);
    let counts = env.get_model_server().get_request_counts();
    assert_eq!(counts.accepted_count, 40);
    assert!((1..=60).contains(&counts.rejected_count), "{counts:?}");
    assert!(!read_account(&env).contains(Runner::API_KEY));
}

#[test]
fn waiting_runs_are_shown_steered_and_stopped_during_outage() {
    let env = TestEnvironment::with_native_runner();
    let server = env.get_model_server();
    assert_run_completes(&env, &["::say up"], "up");
    server.set_fault(Some(ProviderFault::Outage { status: 502 }));
    env.run_shell("seq 4 | sa-launch --each -n 'run-{}' '::barrier probe ::say {}'")
        .assert_success();
    let waiter = env.spawn_command("sa-wait", ["run-1", "run-2", "run-3"]);

    let record = wait_for_key(&env, "run-4", "retry_at");
    assert_eq!(record["state"], "running");
    assert!(record["activity"].as_str().unwrap().contains("outage, retry at 2"), "{record}");
    waiter.wait_for_stderr("waiting for its provider: outage");
    env.run_command("sa-steer", ["--stop", "run-4"]).assert_success();
    assert!(env.wait_for_state("run-4", "stopped")["retry_at"].is_null());
    env.run_command("sa-steer", ["run-2", "::say steered"]).assert_success();

    server.set_fault(None);
    server.wait_for_barrier("probe");
    env.run_command("sa-status", ["--all"]).assert_success();
    assert_eq!(server.count_arrivals("probe"), 1);
    server.open_barrier("probe");

    let output = waiter.wait_for_exit().assert_success().assert_stdout_eq("1\nsteered\n3\n");
    assert_eq!(output.stderr.lines().count(), 1, "{}", output.stderr);
    assert!(env.read_record("run-1")["retry_at"].is_null());
}

#[test]
fn timeouts_pause_until_quota_is_reset() {
    let env = TestEnvironment::with_native_runner();
    let task = "::times 1 ::http 429 after=6 usage limit ::say done";
    assert_run_completes(&env, &["--timeout", "5s", "--idle-timeout", "5s", task], "done");
    assert_eq!(env.get_model_server().get_requests().len(), 2);
}

test_each_runner!(cli_continues_conversation_after_its_own_retries, [Pi, Claude, Codex], |env| {
    assert_run_completes(env, &["first ::http 429 ::then ::say continued"], "continued");
    assert_eq!(count_in_user_messages(env, "first"), 1);
});

test_each_runner!(late_reset_fails_run_with_retry_at, [NativeAnthropic, Pi, Claude], |env| {
    exhaust_quota(env, Duration::from_hours(2));
    let record = assert_run_fails(env, &["hello"], "quota");
    assert!(record["retry_at"].as_str() > record["ended_at"].as_str(), "{record}");
    assert!(record["error"].as_str().unwrap().ends_with("--retry-max-time 15m"), "{record}");
    assert_eq!(env.get_model_server().get_requests().len(), 1);
});

test_each_runner!(cli_exits_while_run_waits_for_reset, [Pi], |env| {
    exhaust_quota(env, Duration::from_hours(2));
    let run_id = env.launch_run(["--retry-max-time", "3h", "hello"]);
    wait_for_key(env, &run_id, "retry_at");
    assert_eq!(env.list_processes().len(), 1);
    env.run_command("sa-steer", ["--stop", &run_id]).assert_success();
});

#[test]
fn stored_reset_time_does_not_fail_run_when_provider_accepts_it() {
    let env = TestEnvironment::with_native_runner();
    exhaust_quota(&env, Duration::from_hours(2));
    assert_run_fails(&env, &["hello"], "quota");
    env.get_model_server().set_fault(None);
    assert_run_completes(&env, &["::say done"], "done");
}

#[test]
fn run_fails_when_retry_max_time_is_exceeded() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("retry_max_time = '0s'");
    assert_run_fails(&env, &["::http 429"], "quota");
    assert_eq!(env.get_model_server().get_requests().len(), 1);

    let record = assert_run_fails(&env, &["--retry-max-time", "2s", "::http 503"], "provider");
    assert!(record["error"].as_str().unwrap().ends_with("--retry-max-time 2s"), "{record}");

    env.write_file("~/.config/sa/config.toml", "retry_max_time = 'soon'");
    env.run_command("sa-launch", ["hello"]).assert_exit_code(2).assert_error_line("line 1");
}

#[test]
fn run_fails_after_three_retries_when_provider_has_never_answered() {
    let env = TestEnvironment::with_native_runner();
    assert_run_fails(&env, &["::http 502"], "provider");
    assert_eq!(env.get_model_server().get_requests().len(), 4);
}

#[test]
fn fallback_is_used_instead_of_long_wait() {
    let env = TestEnvironment::with_native_runner();
    let large_model = env.get_large_model();
    let task = "::only small ::http 429 after=300 ::say done ::repeat";
    let record = assert_run_completes(&env, &["--fallback", &large_model, task], "done");
    assert_eq!(record["model"], large_model);
}

#[test]
fn status_402_is_retried_only_when_it_is_transient() {
    let env = TestEnvironment::with_native_runner();
    for error in ["402 in_flight_budget_exhausted", "402 after=1 Reserved"] {
        assert_run_completes(&env, &[&format!("::times 1 ::http {error} ::say done")], "done");
    }
    assert_run_fails(&env, &["::times 1 ::http 402 Insufficient credits ::say done"], "quota");
}

#[test]
fn killed_runs_leave_account() {
    let env = TestEnvironment::with_native_runner();
    limit_concurrency(&env, 1);
    let active_id = env.launch_run(["::barrier busy"]);
    env.get_model_server().wait_for_barrier("busy");
    let waiting_ids = [env.launch_run(["::say first"]), env.launch_run(["::say second"])];
    for run_id in &waiting_ids {
        wait_for_key(&env, run_id, "activity");
    }

    env.kill_supervisor(&active_id);
    env.kill_supervisor(&waiting_ids[0]);
    wait_until("the account lists no killed run", || {
        let account = read_account(&env);
        !account.contains(&active_id) && !account.contains(&waiting_ids[0])
    });
    env.get_model_server().open_barrier("busy");
    env.run_command("sa-wait", [&waiting_ids[1]]).assert_success().assert_stdout_eq("second\n");
}

#[test]
fn quota_failure_reaches_only_queued_runs_that_would_meet_it() {
    let env = TestEnvironment::with_native_runner();
    let large_model = env.get_large_model();
    env.run_shell(format!(
        "set -e
         sa-launch -j 1 -n first '::barrier quota ::http 429 after=7200'
         sa-launch -n same hello
         sa-launch -n command --exec true
         sa-launch -n model -m {large_model} hello
         OPENAI_API_KEY=sk-another-key sa-launch -n key hello
         sa-launch -n fallback --fallback {large_model} hello
         sa-launch -n longer --retry-max-time 3h hello"
    ))
    .assert_success();
    env.get_model_server().open_barrier("quota");

    env.run_command("sa-wait", ["command", "model", "key", "fallback", "longer"]).assert_success();
    let record = env.read_record("same");
    assert_eq!(record["reason"], "quota");
    assert!(record["started_at"].is_null(), "{record}");
    assert!(record["retry_at"].is_string(), "{record}");
}
