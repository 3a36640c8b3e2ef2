//! The stored form of a job at an external provider.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

/// A provider that saves the job id in its `dir`, and reports the job as running until the file `done` exists.
const PROVIDER_SCRIPT: &str = r#"request=$(cat)
if [ "$1" = start ]; then
    umask 077
    echo job-1 > "$(printf %s "$request" | sed 's/.*"dir":"\([^"]*\)".*/\1/')/id"
fi
if [ "$1" = result ]; then
    echo '{"result": "Answer."}'
elif [ -e done ]; then
    echo '{"state": "completed", "id": "job-1"}'
else
    echo '{"state": "running", "id": "job-1", "message": "on node 7"}'
fi"#;

/// Installs the provider `mock` and the agent `job`, which submits to it.
pub fn install_job_agent(env: &TestEnvironment) {
    env.install_script("sa-provider-mock", PROVIDER_SCRIPT);
    env.write_file(
        "~/.config/sa/agents/job.md",
        "---\nrunner: {type: external-job, provider: mock, options: {queue: long, cpus: 4}}\n---\nBase.\n",
    );
}

#[test]
fn store_matches_golden_during_and_after_job() {
    let env = TestEnvironment::new();
    env.disable_sandbox();
    install_job_agent(&env);

    env.launch_run(["-n", "job", "-a", "job", "Task."]);
    StoreSnapshot::new(&env).assert_live_state("job-running");

    env.write_file("done", "");
    env.run_command("sa-wait", ["job"]).assert_success();
    StoreSnapshot::new(&env).assert_final_state("job-completed");
}
