//! sa-flow: the script API, its limits, saved workflows, and resuming.

mod api;
mod checks;
mod host_commands;
mod interruptions;
mod keys;
mod limits;
mod outcomes;
mod recovery;
mod replayed_effects;
mod resume;
mod runs_api;
mod saved;
mod script_errors;

use sa_tests::*;

/// Runs `script` as the file `flow.js`, with the run name `flow`, and waits for it to exit.
#[track_caller]
fn run_workflow(env: &TestEnvironment, script: &str, options: &[&str]) -> CommandOutput {
    spawn_workflow(env, script, options).wait_for_exit()
}

/// Starts `script` as the file `flow.js` in the background, with the run name `flow`.
#[track_caller]
fn spawn_workflow(env: &TestEnvironment, script: &str, options: &[&str]) -> BackgroundCommand {
    env.write_file("flow.js", script);
    env.spawn_command("sa-flow", ["flow.js", "-n", "flow"].iter().chain(options))
}

/// Returns the records of the workflow's agents, oldest first.
#[track_caller]
fn list_agent_records(env: &TestEnvironment) -> Vec<Value> {
    let mut records = env
        .run_command("sa-status", ["--json", "--parent", "flow"])
        .assert_success()
        .parse_json_lines();
    records.sort_by_key(|record| record["created_at"].to_string());
    records
}

fn list_agent_states(env: &TestEnvironment) -> Vec<Value> {
    list_agent_records(env).iter().map(|record| record["state"].clone()).collect()
}

/// Counts the requests to the model that contain `text`.
fn count_requests_containing(env: &TestEnvironment, text: &str) -> usize {
    env.get_model_server()
        .get_requests()
        .iter()
        .filter(|request| request.contains_text(text))
        .count()
}
