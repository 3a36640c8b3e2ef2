//! Usage totals and CI reports of sa-status, checked with real XML and Markdown parsers.

use pulldown_cmark::{Event, Options, Parser, Tag};
use sa_tests::*;

use crate::support::{launch_and_wait, overwrite_run_file};

/// XML and Markdown markup, and bytes that are invalid in both formats.
const MARKUP_BYTES: &[u8] = b"]]></system-out><x a=\"&\">\n```\n````\n# Title\n<img src=x> [a](b) @all | \x00\x1b[2J\xff\xef\xbf\xbf\r end";
const MARKUP_NAME: &str = "`a`|<b>\\|*c*&\"[d](e)";

#[test]
fn usage_sums_all_runs_or_each_group() {
    let env = TestEnvironment::with_native_runner();
    launch_and_wait(&env, &["-a", "scout", "-t", "a", "-t", "b", "::usage 1000 100 ::say x"]);
    launch_and_wait(
        &env,
        &["-a", "scout", "-t", "a", "-m", &env.get_large_model(), "::usage 2000 200 ::say x"],
    );
    launch_and_wait(&env, &["--exec", "true"]);

    let get_totals = |args: &str, key: &str| {
        let lines =
            env.run_shell(format!("sa-status --json {args}")).assert_success().parse_json_lines();
        Value::from_iter(
            lines.iter().map(|row| json!([row[key], row["runs"], row["usage"]["input"]])),
        )
    };
    assert_eq!(get_totals("--usage", "unpriced_runs"), json!([[0, 3, 3000]]));
    assert_eq!(get_totals("--usage --tag b", "unpriced_runs"), json!([[0, 1, 1000]]));
    assert_eq!(get_totals("--usage=agent", "agent"), json!([["scout", 2, 3000], [null, 1, 0]]));
    assert_eq!(
        get_totals("--usage --by tag", "tag"),
        json!([["a", 2, 3000], ["b", 1, 1000], [null, 1, 0]])
    );
    assert_eq!(get_totals("--usage=model", "model")[0], json!([env.get_large_model(), 1, 2000]));

    // A run with two tags still counts once in the total.
    let table = env.run_command("sa-status", ["--usage=tag"]).assert_success().get_lines();
    let total: Vec<_> = table.last().unwrap().split_whitespace().collect();
    assert_eq!(total, ["total", "3", "3000", "300", "0", "0", "$0.0105"]);
}

#[test]
fn empty_report_fails_without_allow_empty() {
    let env = TestEnvironment::new();
    launch_and_wait(&env, &["--exec", "true"]);
    for (format, expected_text) in [("junit", r#"tests="0""#), ("markdown", "No runs")] {
        let command = format!("sa-status --format {format} --tag missing");
        env.run_shell(&command).assert_exit_code(2).assert_error_line("--allow-empty");
        env.run_shell(command + " --allow-empty")
            .assert_success()
            .assert_stdout_contains(expected_text);
    }
}

/// Launches one run that completes and one that fails, both with markup in their name and output.
fn launch_markup_runs(env: &TestEnvironment) {
    env.write_file("markup", MARKUP_BYTES);
    for last_command in ["true", "false"] {
        launch_and_wait(
            env,
            &[
                "-n",
                MARKUP_NAME,
                "--exec",
                "sh",
                "-c",
                &format!("cat markup; cat markup >&2; {last_command}"),
            ],
        );
    }
}

struct JunitTestCase {
    name: String,
    /// `passed`, or the element name and `type` attribute of the failure.
    outcome: String,
}

fn parse_test_cases(xml: &str) -> Vec<JunitTestCase> {
    let document = roxmltree::Document::parse(xml).expect("well-formed XML");
    let mut cases = Vec::new();
    for node in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let failure = node.children().find_map(|child| {
            Some(format!("{} {}", child.tag_name().name(), child.attribute("type")?))
        });
        cases.push(JunitTestCase {
            name: node.attribute("name").unwrap().into(),
            outcome: failure.unwrap_or("passed".into()),
        });
    }
    cases
}

#[test]
fn junit_is_well_formed_when_output_contains_markup() {
    let env = TestEnvironment::new();
    launch_markup_runs(&env);
    let xml = String::from_utf8(
        env.run_command("sa-status", ["--format", "junit"]).assert_success().stdout_bytes,
    )
    .unwrap();
    let cases = parse_test_cases(&xml);
    assert_eq!([&cases[0].outcome, &cases[1].outcome], ["failure exit", "passed"]);
    for case in &cases {
        assert!(case.name.starts_with(MARKUP_NAME), "{}", case.name);
    }

    let document = roxmltree::Document::parse(&xml).unwrap();
    let output = document.descendants().find(|node| node.has_tag_name("system-out")).unwrap();
    assert!(output.text().unwrap().contains("]]></system-out><x a=\"&\">\n```\n"));
}

#[test]
fn junit_passes_only_completed_runs_with_valid_output() {
    let env = TestEnvironment::new();
    let [_, corrupt_output_id, corrupt_record_id] =
        [(); 3].map(|()| launch_and_wait(&env, &["--exec", "echo", "hi"]));
    let [live_id, stopped_id] = [(); 2].map(|()| env.launch_run(["--exec", "sleep", "1000"]));
    env.wait_for_state(&live_id, "running");
    env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
    overwrite_run_file(&env, &corrupt_output_id, "output.1", "ho\n");
    overwrite_run_file(&env, &corrupt_record_id, "record.jsonl", "");

    let xml = env.run_command("sa-status", ["--format", "junit"]).assert_exit_code(125);
    let xml = xml.assert_stdout_contains(r#"tests="5" failures="1" errors="3""#).stdout;
    let cases = parse_test_cases(&xml);
    let outcomes: Vec<_> = cases.iter().map(|case| &case.outcome).collect();
    let names: std::collections::HashSet<_> = cases.iter().map(|case| &case.name).collect();
    assert_eq!(
        outcomes,
        ["error damaged", "error damaged", "failure stopped", "error running", "passed"]
    );
    assert_eq!(names.len(), 5, "a CI server would merge test cases with equal names");

    let summary = env.run_command("sa-status", ["--format", "markdown"]).assert_exit_code(125);
    summary.assert_stdout_contains("## 5 runs: 1 running, 1 completed, 1 stopped, 2 corrupt\n");
}

#[test]
fn markdown_escapes_markup_in_names_and_output() {
    let env = TestEnvironment::new();
    launch_markup_runs(&env);
    let report = env
        .run_command("sa-status", ["--format", "markdown"])
        .assert_success()
        .assert_stdout_excludes("\x1b")
        .stdout;

    let mut prose = String::new();
    let mut code = String::new();
    let mut is_in_code_block = false;
    let mut heading_count = 0;
    let mut name_count = 0;
    for event in Parser::new_ext(&report, Options::ENABLE_TABLES) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => panic!("HTML in\n{report}"),
            Event::Start(Tag::Link { .. } | Tag::Emphasis) => panic!("markup in\n{report}"),
            Event::Start(Tag::Heading { .. }) => heading_count += 1,
            Event::Start(Tag::CodeBlock(_)) => is_in_code_block = true,
            Event::End(_) => is_in_code_block = false,
            Event::Code(text) if text.starts_with("`a`") => name_count += 1,
            Event::Text(text) if is_in_code_block => code += &text,
            Event::Text(text) => prose += &text,
            _ => {}
        }
    }
    assert_eq!(
        heading_count, 3,
        "expected one title, and two runs with two names each, in\n{report}"
    );
    assert_eq!(name_count, 4, "expected one title, and two runs with two names each, in\n{report}");
    assert!(prose.starts_with("2 runs: 1 completed, 1 failed"), "{prose}");
    assert!(!prose.contains('@'), "{prose}");
    assert!(code.contains("\n```\n````\n# Title\n<img src=x> [a](b) @all | "), "{code}");
}

#[test]
fn markdown_stays_within_github_size_limit_when_outputs_are_large() {
    let env = TestEnvironment::new();
    for byte in [r"\`", r"'\033'", "x"] {
        launch_and_wait(
            &env,
            &["--exec", "sh", "-c", &format!(r"head -c 600000 /dev/zero | tr '\0' {byte}")],
        );
    }
    let report = env.run_command("sa-status", ["--format", "markdown"]).assert_success().stdout;
    assert!(report.len() < 1 << 20, "{} bytes", report.len());
    assert_eq!(report.matches("Truncated;").count(), 3);
}
