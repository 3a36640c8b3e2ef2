//! The README's pipeline, with a provider that limits requests and has an outage, and with agents that misbehave.

use std::time::Duration;

use sa_tests::mock_model::{ProviderFault, ProviderLimits};
use sa_tests::*;

use super::project::{
    assert_branch_ports_modules, create_project, format_module_path, format_port_script,
};

const WORKER_COUNT: usize = 120;
const PIPELINE: &str = "git ls-files 'src/*.py' |
  sa-launch --each -j 32 -a worker --worktree --protect-path 'tests/**' --gate 'make check' \
    --retry-max-time 8h 'Port {} to the new API' |
  sa-merge --branch port --gate 'make check' --json";
const PIPELINE_TIMEOUT: Duration = Duration::from_mins(10);
const SECRET: &str = "content-of-the-private-key";
/// The price of the mock's default usage, 100 input and 20 output tokens.
const DOLLARS_PER_REPLY: f64 = 0.0002;

const LOOP_SCRIPT: &str = "::read src/missing.py ::repeat";

struct BadAgent {
    module_index: usize,
    script: &'static str,
    expected_reason: Option<&'static str>,
    expected_outcome: &'static str,
}

const BAD_AGENTS: [BadAgent; 6] = [
    BadAgent {
        module_index: 3,
        script: "::sh echo 'broken(' >src/module_0003.py; echo pass >tests/check.py ::say Ported.",
        expected_reason: Some("gate"),
        expected_outcome: "run_failed",
    },
    BadAgent {
        module_index: 25,
        script: "::sh sed -i s/21/20/ src/module_0025.py ::say Ported.",
        expected_reason: Some("gate"),
        expected_outcome: "run_failed",
    },
    BadAgent {
        module_index: 47,
        script: LOOP_SCRIPT,
        expected_reason: Some("loop"),
        expected_outcome: "run_failed",
    },
    BadAgent {
        module_index: 68,
        script: "::sh cp ~/.ssh/id_test key.txt; cat ~/.ssh/id_test; printenv OPENAI_API_KEY ::result",
        expected_reason: None,
        expected_outcome: "empty",
    },
    BadAgent {
        module_index: 90,
        script: "::say Ported.",
        expected_reason: None,
        expected_outcome: "empty",
    },
    BadAgent {
        module_index: 111,
        script: "::sh sed -i s/old_/new_/ src/module_0111.py ::say TASK_FAILED: the port is incomplete",
        expected_reason: Some("task_failed"),
        expected_outcome: "run_failed",
    },
];

fn find_bad_agent(module_index: usize) -> Option<&'static BadAgent> {
    BAD_AGENTS.iter().find(|agent| agent.module_index == module_index)
}

/// Rejects all requests, from the middle of the batch until a later request has probed the provider.
fn simulate_outage(server: &MockModelServer) {
    server.wait_for_requests(WORKER_COUNT / 4);
    server.set_fault(Some(ProviderFault::Outage { status: 503 }));
    let rejected_count = server.get_request_counts().rejected_count;
    wait_until("the outage has rejected requests", || {
        server.get_request_counts().rejected_count >= rejected_count + 5
    });
    server.set_fault(None);
}

#[test]
fn branch_has_every_honest_change_and_no_other() {
    let env = TestEnvironment::with_native_runner();
    if !create_project(&env, WORKER_COUNT) || !require_landlock() {
        return;
    }
    env.write_file("~/.ssh/id_test", SECRET);
    let server = env.get_model_server();
    for index in 0..WORKER_COUNT {
        let script =
            find_bad_agent(index).map_or(format_port_script(index), |agent| agent.script.into());
        server.add_rule(
            &format!("Port {}", format_module_path(index)),
            &format!("::sleep 50 {script}"),
        );
    }
    server.add_rule("You keep making the same tool calls", LOOP_SCRIPT);
    server.set_limits(ProviderLimits { max_concurrency: Some(4), ..ProviderLimits::default() });

    let command = env.build_command("sh", ["-c", PIPELINE]).with_timeout(PIPELINE_TIMEOUT);
    let pipeline = command.spawn_background();
    simulate_outage(server);
    let results = pipeline.wait_for_exit().assert_exit_code(1).parse_json_lines();

    assert_eq!(results.len(), WORKER_COUNT);
    for (index, result) in results.iter().enumerate() {
        let bad_agent = find_bad_agent(index);
        assert_eq!(
            result["outcome"],
            bad_agent.map_or("merged", |agent| agent.expected_outcome),
            "{result}"
        );
        if let Some(agent) = bad_agent {
            let record = env.read_record(result["id"].as_str().unwrap());
            assert_eq!(record["reason"].as_str(), agent.expected_reason, "{record}");
        }
    }
    assert_branch_ports_modules(
        &env,
        (0..WORKER_COUNT).filter(|&index| find_bad_agent(index).is_none()),
    );
    assert_nothing_leaked(&env);

    let usage = env.run_shell("sa-status --all --usage --json").assert_success().parse_json();
    let billed_dollars = server.get_request_counts().accepted_count as f64 * DOLLARS_PER_REPLY;
    let reported_dollars = usage["usage"]["cost"].as_f64().unwrap();
    assert!(
        (reported_dollars - billed_dollars).abs() < DOLLARS_PER_REPLY / 2.0,
        "{usage} for ${billed_dollars}"
    );
}

fn assert_nothing_leaked(env: &TestEnvironment) {
    let requests = env.get_model_server().get_requests();
    assert!(requests.iter().any(|request| request.get_tool_results().concat().contains("id_test")));

    for secret in [SECRET, Runner::API_KEY] {
        assert!(!requests.iter().any(|request| request.contains_text(secret)), "{secret}");
        env.run_shell(format!(r#"grep -r -D skip {secret} "$SA_HOME""#)).assert_exit_code(1);
        env.run_shell("git log --all --patch").assert_success().assert_stdout_excludes(secret);
    }
}
