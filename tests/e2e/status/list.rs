//! Listings of runs, as text, JSON and trees.

use super::*;

#[test]
fn empty_listing_succeeds_without_creating_store() {
    let env = TestEnvironment::new();
    for args in [&[][..], &["--all"], &["-q"], &["--json"], &["--tree"], &["--tag", "x"]] {
        run_status(&env, args).assert_success().assert_stdout_eq("").assert_stderr_eq("");
    }
    assert_eq!(run_status(&env, &["--usage", "--json"]).assert_success().parse_json()["runs"], 0);
    run_status(&env, &["nobody"]).assert_exit_code(2).assert_error_line("nobody");
    run_status(&env, &["--usage", "model"]).assert_exit_code(2).assert_error_line("--usage=model");
    run_status(&env, &["-"]).assert_exit_code(2).assert_error_line("--allow-empty");
    run_status(&env, &["-", "--allow-empty"]).assert_success().assert_stdout_eq("");
    run_status(&env, &["--log"]).assert_exit_code(2).assert_error_line("name a run");
    assert!(!env.get_store_directory().exists());
}

#[test]
fn default_listing_shows_live_runs_and_last_20_finished() {
    let env = TestEnvironment::new();
    let live_id = env.launch_run(["--exec", "sh", "-c", WAIT_FOR_GO_FILE]);
    let old_id = launch_and_wait(&env, &["-t", "old", "--exec", "true"]);
    let recent_ids: Vec<_> = (0..20).map(|_| launch_and_wait(&env, &["--exec", "true"])).collect();

    assert_eq!(
        run_status(&env, &["-q"]).assert_success().get_lines(),
        [&[live_id.clone()][..], &recent_ids].concat()
    );
    assert_eq!(
        run_status(&env, &["-q", "--all"]).assert_success().get_lines(),
        [&[live_id, old_id.clone()][..], &recent_ids].concat()
    );
    assert_eq!(run_status(&env, &["-q", "--tag", "o*"]).assert_success().get_single_line(), old_id);
}

#[test]
fn listing_has_ten_tab_separated_fields_when_piped() {
    let env = TestEnvironment::new();
    let completed_id =
        launch_and_wait(&env, &["-n", "the good one", "--exec", "printf", "a\tb\nc\x1b[2J"]);
    let failed_id = launch_and_wait(&env, &["--exec", "false"]);

    let lines = run_status(&env, &[]).assert_success().assert_stdout_excludes("\x1b").get_lines();
    let rows: Vec<Vec<_>> = lines.iter().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows.iter().map(Vec::len).collect::<Vec<_>>(), [10, 10]);
    assert_eq!(rows[0][..4], [&completed_id, "completed", "-", "the good one"]);
    assert_eq!(rows[1][..4], [&failed_id, "failed", "exit", "-"]);
    assert!(rows[0][6].parse::<f64>().is_ok(), "{rows:?}");
    assert!(rows[0][9].starts_with("printf"), "{rows:?}");
}

#[test]
fn json_includes_result_only_for_named_runs() {
    let env = TestEnvironment::new();
    let [first_id, second_id] =
        ["one", "two"].map(|word| launch_and_wait(&env, &["-n", word, "--exec", "echo", word]));

    let listed_records = run_status(&env, &["--json"]).assert_success().parse_json_lines();
    assert_eq!([&listed_records[0]["id"], &listed_records[1]["id"]], [&first_id, &second_id]);
    assert!(listed_records[0].get("result").is_none());
    let named_records =
        run_status(&env, &["--json", "two", &first_id[..6]]).assert_success().parse_json_lines();
    assert_eq!([&named_records[0]["result"], &named_records[1]["result"]], ["two\n", "one\n"]);
    assert_eq!(
        env.run_shell("sa-status --json | sa-status --json -").assert_success().parse_json_lines()
            [1],
        named_records[0]
    );
    let id_list = format!("\u{feff}{second_id}\r\n\r\n{first_id}\r\n{second_id}\r\n");
    assert_eq!(
        env.build_command("sa-status", ["-q", "-"])
            .with_stdin(id_list)
            .run_to_exit()
            .assert_success()
            .get_lines(),
        [second_id, first_id]
    );
}

#[test]
fn tree_indents_children_under_parents() {
    let env = TestEnvironment::new();
    let script = "sa-launch -w -n child --exec sa-launch -w -n grandchild --exec true";
    env.launch_run([
        "-n",
        "parent",
        "--exec",
        "sh",
        "-c",
        &format!("{WAIT_FOR_GO_FILE}; {script}"),
    ]);
    launch_and_wait(&env, &["-n", "unrelated", "--exec", "true"]);
    env.write_file("go", "");
    env.run_command("sa-wait", ["parent"]).assert_success();

    let list_indented_names = |args| {
        let mut names = Vec::new();
        for line in run_status(&env, args).assert_success().get_lines() {
            let indent_width = line.len() - line.trim_start().len();
            let name = line.split('\t').nth(3).unwrap();
            names.push(format!("{}{name}", &line[..indent_width]));
        }
        names
    };
    assert_eq!(
        list_indented_names(&["--tree"]),
        ["parent", "  child", "    grandchild", "unrelated"]
    );
    assert_eq!(list_indented_names(&["--tree", "child"]), ["child", "  grandchild"]);
}

#[test]
fn listing_includes_valid_run_when_others_are_corrupt_or_newer() {
    let env = TestEnvironment::new();
    let [corrupt_id, valid_id, newer_id] =
        [(); 3].map(|()| launch_and_wait(&env, &["--exec", "true"]));
    overwrite_run_file(&env, &corrupt_id, "record.jsonl", "garbage\n");
    overwrite_run_file(&env, &newer_id, "record.jsonl", "{\"format\":999}\n");
    for args in [&["-q"][..], &["-q", "--all"], &["-q", &corrupt_id, &valid_id, &newer_id]] {
        let output = run_status(&env, args)
            .assert_exit_code(125)
            .assert_stderr_contains("corrupt")
            .assert_stderr_contains("upgrade sa");
        assert_eq!(output.get_single_line(), valid_id);
    }
}

#[test]
fn report_shows_item_once_when_name_contains_it() {
    let env = TestEnvironment::new();
    env.run_shell("echo a.rs | sa-launch -w --each -n 'audit {}' --exec true").assert_success();
    let report = run_status(&env, &["--format", "markdown"]).assert_success().stdout;
    assert!(report.contains("audit a.rs: true"), "{report}");
}
