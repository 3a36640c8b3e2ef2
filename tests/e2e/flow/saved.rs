//! Named workflows, built-in workflows and `--author`.

use super::*;

#[test]
fn project_workflow_requires_trust_again_after_edit() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/.claude/workflows/mine.mjs", "// My own\nreturn 'user'");
    env.run_command("sa-flow", ["mine"]).assert_success().assert_stdout_eq("user\n");
    env.write_file(".sa/workflows/mine.js", "return agent('::say project')");
    env.run_command("sa-flow", ["mine"]).assert_exit_code(2).assert_error_line("not trusted");
    run_workflow(&env, "return parallel([() => workflow('mine')])", &[])
        .assert_exit_code(1)
        .assert_error_line("not trusted");
    env.run_command("sa-flow", ["mine", "--trust"]).assert_success().assert_stdout_eq("project\n");
    env.run_command("sa-agents", ["trust"]).assert_success();
    env.run_command("sa-flow", ["Mine"]).assert_success().assert_stdout_eq("project\n");
    env.write_file(".sa/workflows/mine.js", "return 'edited'");
    env.run_command("sa-flow", ["mine"]).assert_exit_code(2).assert_error_line("not trusted");
    env.run_command("sa-flow", ["nameless"]).assert_exit_code(2).assert_error_line("--list");
}

#[test]
fn list_describes_workflows_without_running_them() {
    let env = TestEnvironment::new();
    env.write_file("~/.config/sa/workflows/plain.js", "// From a comment\nfor (;;);");
    env.write_file(
        ".claude/workflows/rich.js",
        "// no\nexport const meta = {\n description: 'From ' + 'meta' }\nfor (;;);",
    );
    env.write_file(".claude/workflows/broken.js", "let let");
    let rows = env.run_command("sa-flow", ["--list", "--json"]).assert_success().parse_json_lines();
    let find_row = |name: &str| rows.iter().find(|row| row["name"] == name).unwrap();
    assert_eq!(find_row("plain")["description"], "From a comment");
    assert_eq!(find_row("rich")["description"], "From meta");
    assert_eq!(find_row("rich")["trusted"], false);
    assert!(find_row("broken")["error"].as_str().unwrap().contains("broken.js:1"));
    env.run_command("sa-flow", ["--list"])
        .assert_success()
        .assert_stdout_contains("judge-panel")
        .assert_stdout_contains("(not trusted) From meta");
}

fn run_builtin_workflow(env: &TestEnvironment, name: &str, options: &[&str]) -> Value {
    env.run_command("sa-flow", [name, "--args", "the subject"].iter().chain(options))
        .assert_success()
        .parse_json()
}

#[test]
fn verify_workflow_returns_majority_verdict() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server()
        .add_rule("Go to the source", r#"::say {"verdict": "holds", "evidence": "a"}"#);
    for approach in ["Look for one case", "takes for granted"] {
        env.get_model_server()
            .add_rule(approach, r#"::say {"verdict": "refuted", "evidence": "b"}"#);
    }
    assert_eq!(run_builtin_workflow(&env, "verify", &[])[0]["verdict"], "refuted");
    env.run_command("sa-flow", ["builtin:verify"]).assert_exit_code(1).assert_error_line("--args");
}

#[test]
fn review_workflow_confirms_merged_findings_and_lists_unreviewed_angles() {
    let env = TestEnvironment::with_native_runner();
    let findings_script =
        r#"::say {"findings": [{"place": "a.rs:1", "severity": "high", "problem": "p"}]}"#;
    for prompt in ["only, correctness", "only, failure", "only, security", "Merge those"] {
        env.get_model_server().add_rule(prompt, findings_script);
    }
    env.get_model_server().add_rule("only, tests", "::empty ::repeat");
    env.get_model_server().add_rule("cannot happen", r#"::say {"real": true, "evidence": "e"}"#);
    let result = run_builtin_workflow(&env, "review", &[]);
    assert_eq!(result["confirmed"].as_array().unwrap().len(), 1);
    assert!(result["unreviewed"][0].as_str().unwrap().starts_with("tests"));
}

#[test]
fn until_clean_workflow_repeats_until_no_problems_remain() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("problems", r#"{"problems": ["dirt"]}"#);
    env.get_model_server().add_rule("List what keeps", "::sh cat problems ::result");
    env.get_model_server()
        .add_rule("Fix the causes", r#"::write problems {"problems": []} ::say swept"#);
    env.run_command("sa-flow", ["until-clean", "--args", "x"])
        .assert_exit_code(1)
        .assert_error_line("--write");
    let expected = json!({ "clean": true, "fixes": [{ "problems": ["dirt"], "report": "swept" }] });
    assert_eq!(run_builtin_workflow(&env, "until-clean", &["--write"]), expected);
}

#[test]
fn judge_panel_maps_votes_to_drafts_in_shuffled_order() {
    let env = TestEnvironment::with_native_runner();
    for (prompt_text, draft) in
        [("the simplest", "A"), ("least likely", "B"), ("would overlook", "C")]
    {
        env.get_model_server().add_rule(prompt_text, &format!("::say {draft}"));
    }
    for position in 1..=3 {
        let vote_script = format!(r#"::say {{"best": {position}, "reason": "r"}}"#);
        env.get_model_server().add_rule(&format!("number=\"{position}\">\nB"), &vote_script);
    }
    let result = run_builtin_workflow(&env, "judge-panel", &[]);
    assert_eq!(result["answer"], "B");
    assert_eq!(result["votes"], 3);
}

#[test]
fn guide_example_runs_successfully() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server().add_rule("List the functions", r#"::say {"items": ["a.rs:f"]}"#);
    env.get_model_server().add_rule("Search hard", r#"::say {"unused": true}"#);
    let output = env
        .run_shell("sa-flow --guide | sed -n '/^export/,/^return/p' | sa-flow -")
        .assert_success();
    assert_eq!(output.parse_json(), json!([{ "name": "a.rs:f", "unused": true }]));
}

#[test]
fn author_retries_until_script_parses_and_does_not_run_it() {
    let env = TestEnvironment::with_native_runner();
    let task = "::say let let ::then ::say return agent('later')";
    env.run_command("sa-flow", ["--author", task])
        .assert_success()
        .assert_stdout_eq("return agent('later')\n");
    assert_eq!(env.get_model_server().get_requests().len(), 2);
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("Writing a workflow for sa-flow"));
    assert!(request.contains_text("SyntaxError"));
}

#[test]
fn author_reads_task_from_stdin_when_argument_is_dash() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("echo '::say return 1' | sa-flow --author -")
        .assert_success()
        .assert_stdout_eq("return 1\n");
}
