//! `mock/echo` and `mock/file:PATH`, which need no key and no server.

use super::*;

fn create_echo_environment() -> TestEnvironment {
    let mut env = TestEnvironment::new();
    env.set_variable("SA_MODEL", "mock/echo");
    env
}

#[test]
fn makefile_runs_on_echo_model_at_no_cost() {
    let env = create_echo_environment();
    if !env.require_programs(&["make"]) {
        return;
    }
    env.write_file("a.txt", "first\n");
    env.write_file("b.txt", "second\n");
    env.write_file(
        "Makefile",
        "report.md: a.md b.md\n\tsa-launch -w --max-cost 1 -o $@ $(^:%=-i %) Combine\n\
         %.md: %.txt\n\tsa-launch -w -a reviewer -o $@ -i $< Review\n",
    );

    env.run_command("make", ["-j2"]).assert_success();
    crate::support::assert_contains_all(
        &env.read_file("report.md"),
        &["Combine", "first", "second"],
    );
    let records = env.run_command("sa-status", ["--json", "--all"]).parse_json_lines();
    assert_eq!(records.len(), 3);
    for record in records {
        assert_eq!(record["model"], "mock/echo");
        assert_eq!(record["usage"]["cost"], 0.0);
    }
}

#[test]
fn workflow_runs_on_echo_model_with_schema() {
    let env = create_echo_environment();
    let script = "const files = {type: 'array', items: {type: 'string'}, minItems: 2};
        const plan = await agent('List', {schema: {type: 'object', properties: {files}}});
        return (await parallel(plan.files.map(file => () => agent(`Fix ${file}`)))).join()";
    env.write_file("flow.js", script);
    env.run_command("sa-flow", ["flow.js"])
        .assert_success()
        .assert_stdout_eq("Fix mock,Fix mock2\n");
}

#[test]
fn echo_model_satisfies_schema_keywords() {
    let env = create_echo_environment();
    let node = json!({"type": "object", "required": ["children", "parent"], "properties": {
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}},
        "parent": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
    }});
    let properties = json!({
        "tree": {"$ref": "#/$defs/node"},
        "level": {"enum": ["low", "high"]},
        "score": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        "count": {"type": "integer", "minimum": 7, "multipleOf": 5},
        "debt": {"type": ["null", "integer"], "maximum": -3},
        "ticket": {"type": "string", "pattern": r"^[A-Z]{2,}-\d+$", "minLength": 8},
        "summary": {"type": "string", "minLength": 50},
        "code": {"type": "string", "maxLength": 2},
        "date": {"type": "string", "format": "date-time"},
        "ids": {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": true},
        "pair": {"prefixItems": [{"const": 4}, {"type": "boolean"}], "items": false},
        "both": {"allOf": [{"required": ["a"]}, {"properties": {"a": {"type": "integer"}}}]},
        "one": {"oneOf": [{"type": "object", "required": ["a"]}, {"type": "object", "required": ["b"]}]},
    });
    let required = Vec::from_iter(properties.as_object().unwrap().keys());
    let schema = json!({
        "type": "object", "properties": properties, "required": required,
        "additionalProperties": false, "$defs": {"node": node},
    });
    env.write_file("schema.json", schema.to_string());
    env.run_command("sa-launch", ["-w", "--schema", "schema.json", "task"]).assert_success();
}

#[test]
fn mock_in_environment_replaces_runner_and_models_of_agent_file() {
    let mut env = create_echo_environment();
    env.install_script("claude", "exit 9");
    env.write_file(
        "a.md",
        "---\nname: a\ndescription: a\nrunner: claude\nmodel: opus\n---\nPrompt",
    );
    env.set_variable("SA_RUNNER", "claude");
    let record = assert_answer(&env, &["-a", "./a.md", "--fallback", "haiku", "task"], "task");
    assert_eq!([&record["runner"], &record["model"]], ["native", "mock/echo"]);
    assert_answer(&env, &["-a", "researcher", "requires web tools"], "requires web tools");

    let output = env.run_command("sa-launch", ["--dry-run", "-m", "sonnet", "task"]);
    let output =
        output.assert_success().assert_stdout_contains("sonnet").assert_stdout_excludes("mock");
    output.assert_stderr_contains("sonnet overrides SA_MODEL=mock/echo");
}

#[test]
fn file_model_plays_turns_for_each_item_in_worktrees() {
    let env = TestEnvironment::new();
    env.init_repository();
    let write_file = |content: &str| json!([{"name": "write", "arguments": {"path": "{item}.txt", "content": content}}]);
    let turns = [
        json!({"item": "b", "text": "Nothing to do"}),
        json!({"item": "c\"", "text": "Never done"}),
        json!({"item": "a", "tool_calls": write_file("for {item}")}),
        json!({"item": "b", "tool_calls": write_file("after the gate")}),
        json!({"text": "Done with {item}"}),
    ];
    env.write_file("../turns.jsonl", turns.map(|turn| format!("{turn}\n")).concat());

    let script = r#"printf 'a\nb\nc"\n' | sa-launch -w --json --each -m mock/file:../turns.jsonl \
        --write --worktree --gate 'test -s "$SA_ITEM.txt"' --gate-retries 2 'Port {}'"#;
    let records = env.run_shell(script).assert_exit_code(1).parse_json_lines();
    assert_eq!([&records[0]["result"], &records[1]["result"]], ["Done with a", "Done with b"]);
    assert_eq!(records[2]["reason"], "gate");
    for (record, expected) in records.iter().zip(["+for a", "+after the gate"]) {
        let output = env.run_command("sa-status", ["--patch", record["id"].as_str().unwrap()]);
        output.assert_stdout_contains(expected);
    }
}

#[test]
fn invalid_mock_model_is_rejected_at_launch() {
    let env = create_native_environment();
    env.write_file("typo", "{\"text\": \"a\"}\n{\"txt\": \"b\"}");
    env.write_file("private", "\"secret\"");
    env.write_file("empty", "\n");
    for (model, expected) in [
        ("mock/file:missing", "missing or not a regular file"),
        ("mock/file:typo", "turn 2: unknown field `txt`"),
        ("mock/file:private", "turn 1 is not a JSON object"),
        ("mock/file:empty", "has no turns"),
        ("mock/eco", "pass -m mock/echo"),
    ] {
        let output = env.run_command("sa-launch", ["-m", model, "task"]);
        output.assert_exit_code(2).assert_error_line(expected).assert_stderr_excludes("secret");
    }

    env.write_file("unfinished", r#"{"tool_calls": [{"name": "ls"}]}"#);
    assert_failure(&env, &["-m", "mock/file:unfinished", "task"], "provider", "has no turn 2");
}
