//! Launching many runs with `--each` and `--batch`.

use super::*;

const SPECIAL_CHARACTER_ITEMS: [&str; 7] = [
    "plain",
    "two words ",
    "it's \"quoted\"",
    "$(touch injected); `id`",
    "-rf",
    "naïve 日本語",
    "{} {previous}",
];

#[test]
fn each_parses_same_items_with_bom_crlf_and_blank_lines() {
    let env = TestEnvironment::new();
    let expected: String = SPECIAL_CHARACTER_ITEMS.map(|item| format!("<{item}>")).concat();
    let unix_list = SPECIAL_CHARACTER_ITEMS.join("\n");
    let windows_list = format!("\u{feff}\r\n{}\r\n \r\n", SPECIAL_CHARACTER_ITEMS.join("\r\n\r\n"));

    for list in [unix_list, windows_list] {
        env.build_command("sa-launch", ["-w", "--each", "--exec", "printf", "<%s>", "{}"])
            .with_stdin(list)
            .run_to_exit()
            .assert_success()
            .assert_stdout_eq(&expected);
    }

    let records = env
        .build_command("sa-launch", ["-w", "--json", "--each", "-0", "--exec", "true"])
        .with_stdin("a\nb\0c\0")
        .run_to_exit()
        .assert_success()
        .parse_json_lines();
    let items: Vec<_> = records.iter().map(|record| &record["item"]).collect();
    assert_eq!(items, ["a\nb", "c"]);
    assert!(!env.has_file("injected"));
}

#[test]
fn each_substitutes_item_in_task_input_output_and_name() {
    let Some(env) = TestEnvironment::new().with_runner(Runner::Pi) else { return };
    env.write_file("a b.rs", "alpha");
    env.write_file("-c.rs", "gamma");

    env.run_shell(
        "printf '%s\\n' 'a b.rs' -c.rs | \
         sa-launch -w --each -i {} -o 'out/{}.md' -n 'audit {}' 'Audit {}'",
    )
    .assert_success()
    .assert_stdout_eq("");
    assert_eq!(
        env.read_file("out/-c.rs.md"),
        "echo: Audit -c.rs\n\n<file path=\"-c.rs\">\ngamma\n</file>\n"
    );
    assert_eq!(env.read_record("audit a b.rs")["item"], "a b.rs");
}

#[test]
fn invalid_list_reports_line_number_and_starts_no_run() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("existing", "text");

    for (command, expected_error) in [
        ("printf 'existing\\n\\nmissing\\n' | sa-launch --each -i {} Audit", "line 3"),
        ("printf 'a\\n\\377\\n' | sa-launch --each {}", "line 2"),
        ("printf 'a\\0b\\0' | sa-launch --each {}", "-0"),
        ("printf 'a\\rb\\r' | sa-launch --each {}", "carriage return"),
        ("git init -q; touch café; git ls-files -o | sa-launch --each {}", "pass -z to git"),
        ("seq 2 | sa-launch --each -0 {}", "remove -0"),
        ("printf 'a\\n./a\\n' | sa-launch --each -o {}.md {}", "two runs have the output path"),
        ("seq 2 | sa-launch --each Audit", "{}"),
        ("seq 1001 | sa-launch --each {}", "--max-runs"),
        ("yes | sa-launch --each {}", "limit"),
        ("echo | sa-launch --each {}", "--allow-empty"),
    ] {
        env.run_shell(command).assert_exit_code(2).assert_error_line(expected_error);
    }

    for (line, expected_error) in [
        ("{\"task\": \"b\",}", "JSON object"),
        ("[\"b\"]", "JSON object"),
        (r#"{"task": "b", "modle": "x"}"#, "modle"),
        (r#"{"task": "b", "timeout": "soon"}"#, "duration"),
        (r#"{"task": "b", "agent": "nobody"}"#, "nobody"),
        (r#"{"task": "b", "system": true, "tools": "read"}"#, "not true"),
        (r#"{"task": "b", "tag": [null]}"#, "not [null]"),
        (r#"{"task": "b", "name": {"first": "a"}}"#, "takes text"),
        (r#"{"task": "b", "fresh": "no"}"#, "true or false"),
        (r#"{"task": "b", "schema": {"severity": "string"}}"#, "accept any answer"),
        (r#"{"task": "b", "schema": {"name": "n", "schema": {"type": "array"}}}"#, "accept any"),
        (r#"{"task": ""}"#, "empty"),
        (r#"{"name": "no task"}"#, "empty"),
    ] {
        env.build_command("sa-launch", ["--batch"])
            .with_stdin(format!("{{\"task\": \"a\"}}\n{line}\n"))
            .run_to_exit()
            .assert_exit_code(2)
            .assert_error_line("line 2")
            .assert_stderr_contains(expected_error);
    }

    env.run_shell("sa-launch -w --each --allow-empty {} </dev/null")
        .assert_success()
        .assert_stdout_eq("");
    assert_eq!(env.count_runs(), 0);

    env.run_shell(r#"ls "$SA_HOME/new""#).assert_stdout_eq("");
}

#[test]
fn batch_line_overrides_command_line_options() {
    let env = TestEnvironment::with_native_runner();
    let batch = concat!(
        "\u{feff}{\"task\": \"::say one\", \"name\": \"first\", \"tag\": [\"x\"], \
         \"max_turns\": 3}\r\n\r\n",
        "{\"model\": \"openai/test-small\", \"after\": \"first\", \"task\": \"got \
         {previous}\", \"tools\": []}\r\n",
        "{\"task\": \"::say [3]\", \"schema\": {\"type\": \"array\"}, \"agent\": \"scout\"}",
    );
    let records = env
        .build_command(
            "sa-launch",
            ["-w", "--json", "--batch", "-t", "all", "-m", &env.get_large_model()],
        )
        .with_stdin(batch)
        .run_to_exit()
        .assert_success()
        .parse_json_lines();
    let summaries: Vec<Value> = records
        .iter()
        .map(|record| json!([record["result"], record["model"], record["tags"]]))
        .collect();
    let small_model = env.get_small_model();
    let large_model = env.get_large_model();
    assert_eq!(
        summaries,
        [
            json!(["one", large_model, ["all", "x"]]),
            json!(["echo: got one", small_model, ["all"]]),
            json!(["[3]", large_model, ["all"]])
        ]
    );
    assert_eq!(records[2]["value"], json!([3]));
}

#[test]
fn batch_line_requires_trust_to_run_code_or_add_tools() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("mine.md", "---\ndescription: d\n---\nprompt\n");

    for field in [
        r#""exec": ["true"]"#,
        r#""gate": "true""#,
        r#""on-end": "true""#,
        r#""output": "out""#,
        r#""write": true"#,
        r#""tools": "bash""#,
        r#""agent": "worker""#,
        r#""agent": "./mine.md""#,
        r#""trust": true"#,
    ] {
        let line = format!(r#"{{"task": "t", {field}}}"#);
        env.build_command("sa-launch", ["--batch"])
            .with_stdin(&line)
            .run_to_exit()
            .assert_exit_code(2)
            .assert_error_line("--trust");
        env.build_command("sa-launch", ["--batch", "--trust", "--dry-run"])
            .with_stdin(&line)
            .run_to_exit()
            .assert_success();
    }

    env.build_command("sa-launch", ["--batch", "--write", "--dry-run"])
        .with_stdin(r#"{"task": "t", "agent": "worker"}"#)
        .run_to_exit()
        .assert_success();

    env.build_command("sa-launch", ["--batch", "--gate", "false"])
        .with_stdin(r#"{"task": "t", "gate": null}"#)
        .run_to_exit()
        .assert_exit_code(2);
}

#[test]
fn batch_line_requires_trust_to_raise_limits() {
    let env = TestEnvironment::with_native_runner();
    for (limit_flag, field, expected_exit_code) in [
        ("--max-cost=1", r#""max-cost": 0.5"#, 0),
        ("--max-cost=1", r#""max-cost": 2"#, 2),
        ("--max-tokens=9", r#""max_tokens": null"#, 2),
        ("--max-turns=9", r#""max-turns": 0"#, 2),
        ("--total-cost=1", r#""total-cost": 0"#, 2),
        ("--total-tokens=9", r#""total-tokens": 10"#, 2),
        ("--total-tokens=9", r#""pool": "another""#, 2),
    ] {
        let line = format!(r#"{{"task": "t", {field}}}"#);
        env.build_command("sa-launch", ["--batch", "--dry-run", limit_flag])
            .with_stdin(&line)
            .run_to_exit()
            .assert_exit_code(expected_exit_code);
        env.build_command("sa-launch", ["--batch", "--dry-run", limit_flag, "--trust"])
            .with_stdin(&line)
            .run_to_exit()
            .assert_success();
    }
}

#[test]
fn each_uses_one_dispatcher_and_one_pool_per_invocation() {
    let env = TestEnvironment::new().with_block_command();
    let ids = env
        .run_shell("seq 1200 | sa-launch --each --max-runs 1200 -j 2 --exec block {}")
        .assert_success()
        .get_lines();
    assert_eq!(ids.len(), 1200);

    env.wait_for_start("2");
    env.run_shell("seq 3 | sa-launch -w --each -j 1 --exec echo {}")
        .assert_success()
        .assert_stdout_eq("1\n2\n3\n");

    wait_until("only one dispatcher, its standby and two supervisors remain", || {
        env.list_processes().iter().filter(|process| process.name == "sa-supervisor").count() == 4
    });
    assert_eq!(env.read_record(&ids[1199])["item"], "1200");
}

#[test]
fn short_runs_share_no_variables_descriptors_or_processes() {
    let env = TestEnvironment::new();
    // Prints its run id, item and open descriptors, and leaves a daemon running.
    let probe_script = r#"setsid sleep 999 >/dev/null 2>&1 &
        echo "$SA_RUN_ID $1" $(ls /dev/fd/)
        exit $(($1 % 2))"#;
    env.install_script("probe", probe_script);

    let records = env
        .run_shell("seq 60 | sa-launch -w --json --each -j 2 --exec probe {}")
        .assert_exit_code(1)
        .parse_json_lines();
    assert_eq!(records.len(), 60);

    for (item, record) in (1..).zip(records) {
        let answer_field = if item % 2 == 0 { "result" } else { "partial" };
        let answer = &record[answer_field];
        assert_eq!(*answer, format!("{} {item} 0 1 2 3\n", record["id"].as_str().unwrap()));
    }
    env.wait_for_no_processes();
}
