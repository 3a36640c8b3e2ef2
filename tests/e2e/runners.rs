//! Conformance tests that every runner passes through the real sa-launch.
//!
//! Each difference that sa-runners(7) lists is a `match` on the runner here. Starting a CLI is slow,
//! so one test may check several properties.

mod answers;
mod checks;
mod context;
mod cost;
mod diagnostics;
mod input;
mod limits;
mod outcomes;
mod privacy;
mod project_context;
mod provider_errors;
mod rate_limits;
mod settings;
mod steering;
mod stopping;
mod tools;

use sa_tests::*;

/// Runs `sa-launch -w --json`, asserts that the exit code matches the state, and returns the record.
#[track_caller]
fn run_to_record(env: &TestEnvironment, args: &[&str]) -> Value {
    let output = env.run_command("sa-launch", ["-w", "--json"].iter().chain(args));
    let record = output.parse_json();
    output.assert_exit_code(i32::from(record["state"] != "completed"));
    record
}

#[track_caller]
fn assert_run_completes(env: &TestEnvironment, args: &[&str], expected_answer: &str) -> Value {
    let record = run_to_record(env, args);
    assert!(record["state"] == "completed", "{}", format_run_details(env, &record));
    assert!(record["result"] == expected_answer, "{}", format_run_details(env, &record));
    record
}

#[track_caller]
fn assert_run_fails(env: &TestEnvironment, args: &[&str], expected_reason: &str) -> Value {
    let record = run_to_record(env, args);
    assert!(
        record["reason"] == expected_reason,
        "expected {expected_reason}: {}",
        format_run_details(env, &record)
    );
    assert!(record["result"].is_null(), "{record}");
    record
}

fn get_run_id(record: &Value) -> &str {
    record["id"].as_str().unwrap()
}

/// Returns a model name for which the mock server responds with 404.
fn get_unknown_model(env: &TestEnvironment) -> String {
    env.get_small_model().replace(env.get_runner().get_model_id(ModelSize::Small), "unknown-1")
}

fn read_run_log(env: &TestEnvironment, run_id: &str) -> String {
    env.run_command("sa-status", ["--log", run_id]).assert_success().stdout
}

fn format_run_details(env: &TestEnvironment, record: &Value) -> String {
    format!("{:.2000}\n{:.6000}", record.to_string(), read_run_log(env, get_run_id(record)))
}

/// Returns the delivery state of each message sent to `run_id`.
fn list_receipt_states(env: &TestEnvironment, run_id: &str) -> Vec<String> {
    let record = env.read_record(run_id);
    let messages = record["messages"].as_array().into_iter().flatten();
    messages.map(|message| message["state"].as_str().unwrap().to_owned()).collect()
}

/// Counts the occurrences of `text` in the user messages of the last model request.
fn count_in_user_messages(env: &TestEnvironment, text: &str) -> usize {
    env.get_model_server()
        .get_last_request()
        .get_user_texts()
        .iter()
        .map(|message| message.matches(text).count())
        .sum()
}

/// Replaces the runner's program with the shell script `body`, in which `$real` is the original program.
fn wrap_runner_program(env: &TestEnvironment, body: &str) {
    let runner = env.get_runner();
    let real_program =
        runner.get_cli_name().map_or(get_tools_directory().join("sa-native"), |cli| {
            get_agents_directory().join("bin").join(cli)
        });
    let wrapper = env.install_script(
        "wrapper",
        &format!("real={}\n{body}", quote_for_shell(real_program.to_str().unwrap())),
    );
    env.add_config(&format!("runners.{} = {wrapper:?}", runner.get_name()));
}
