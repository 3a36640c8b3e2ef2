//! The size limits of the CI reports.

use std::time::Duration;

use sa_store::{Failure, FailureReason, RunState};

use super::*;

/// Adds runs whose names and errors grow when they are escaped.
fn add_runs(env: &TestEnvironment, run_count: usize, state: RunState) {
    store_fixture::add_finished_runs_with(
        &env.get_store_directory(),
        run_count,
        Duration::ZERO,
        |record, _| {
            record.name = Some(format!("{state} {}", "\"".repeat(1000)));
            record.agent = Some("語".repeat(80));
            record.denied_tools = vec!["bash".into()];
            record.state = state;
            if state == RunState::Failed {
                record.failure = Some(Failure::new(FailureReason::Exit, "&".repeat(1000)));
            }
        },
    );
}

/// Returns the first child element of each test case: `system-out` if it passed.
fn read_junit_outcomes(env: &TestEnvironment) -> Vec<String> {
    let xml = run_status(env, &["--format", "junit"]).assert_success().stdout;
    assert!(xml.len() < 10_000_000, "{} bytes", xml.len());
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    cases
        .map(|case| case.first_element_child().unwrap())
        .map(|child| {
            let message = child.attribute("message").unwrap_or_default();
            format!("{} {message:.80}", child.tag_name().name())
        })
        .collect()
}

#[test]
fn reports_of_many_runs_list_failures_first_and_count_omitted_runs() {
    let env = TestEnvironment::new();
    add_runs(&env, 1400, RunState::Completed);
    add_runs(&env, 2, RunState::Failed);

    let markdown = run_status(&env, &["--format", "markdown"]).assert_success().stdout;
    assert!(markdown.len() < 1 << 20, "{} bytes", markdown.len());
    assert!(markdown.starts_with("## 1402 runs: 1400 completed, 2 failed"));
    for (prefix, note) in [("| ", "The table omits"), ("### ", "The report omits the output of")] {
        let lines = Vec::from_iter(
            markdown.lines().filter(|line| line.starts_with(prefix) && line.contains('"')),
        );
        assert!(lines[..2].iter().all(|line| line.contains("**failed**")));
        let omitted_count = 1402 - lines.len();
        assert!(markdown.contains(&format!(
            "{note} {omitted_count} more runs ({omitted_count} completed, 0 not)"
        )));
    }

    let outcomes = read_junit_outcomes(&env);
    assert!(outcomes[..2].iter().all(|outcome| outcome.starts_with("failure")));
    let omitted_count = 1402 - (outcomes.len() - 1);
    assert!(
        outcomes
            .last()
            .unwrap()
            .starts_with(&format!("skipped the report omits {omitted_count} more runs"))
    );
}

#[test]
fn junit_case_for_omitted_runs_fails_when_one_of_them_failed() {
    let env = TestEnvironment::new();
    add_runs(&env, 500, RunState::Failed);
    assert!(read_junit_outcomes(&env).last().unwrap().starts_with("failure the report omits"));
}

#[test]
fn junit_stays_within_limit_when_output_grows_by_escaping() {
    let env = TestEnvironment::new();
    launch_and_wait(&env, &["--exec", "sh", "-c", r#"head -c 1700000 /dev/zero | tr '\0' '"'"#]);
    assert_eq!(read_junit_outcomes(&env), ["system-out "]);
}
