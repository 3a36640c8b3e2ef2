//! Where the item of `--each` appears: the placeholder, `-I` and `SA_ITEM`.

use super::*;

test_each_runner!(item_variable_reaches_shell_tool_of_agent, |env| {
    env.build_command("sa-launch", ["-w", "--each", "--write", "{} ::sh echo \"<$SA_ITEM>\""])
        .with_stdin("a b")
        .run_to_exit()
        .assert_success()
        .assert_stdout_contains("<a b>");
});

#[test]
fn item_variable_reaches_setup_gate_and_hooks_but_not_child_run() {
    let mut env = TestEnvironment::new();
    env.init_repository();
    env.set_variable("STEP_LOG", env.get_root_directory().join("steps"));
    env.install_script("log-item", r#"echo "${SA_STEP-run} ${SA_ITEM-unset}" >> "$STEP_LOG""#);

    env.run_shell(
        "echo '$(a) b' | sa-launch -w --each --worktree --setup log-item --gate log-item \
         --on-start log-item --on-end log-item --exec sh -c 'log-item; sa-launch -w --exec log-item'",
    )
    .assert_success();
    assert_eq!(
        env.read_file("../steps"),
        "on-start $(a) b\nsetup $(a) b\nrun $(a) b\nrun unset\ngate $(a) b\non-end $(a) b\n"
    );
}

#[test]
fn each_substitutes_item_in_model_directory_and_tag() {
    let env = TestEnvironment::with_native_runner();
    let models = [env.get_small_model(), env.get_large_model()];
    for model in &models {
        env.write_file(format!("{model}/file"), "");
    }

    let records = env
        .build_command("sa-launch", "-w --json --each -m {} -C {} -t on:{} Task".split(' '))
        .with_stdin(models.join("\n"))
        .run_to_exit()
        .assert_success()
        .parse_json_lines();
    assert_eq!(records.len(), 2);
    for (model, record) in models.iter().zip(records) {
        assert_eq!(record["model"], *model);
        assert_eq!(record["cwd"], json!(env.resolve_path(model)));
        assert_eq!(record["tags"], json!([format!("on:{model}")]));
    }
}

#[test]
fn replace_option_selects_another_placeholder() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("echo a.go | sa-launch -w --each -I % -o %.md 'Replace interface{} in %'")
        .assert_success();
    assert_eq!(env.read_file("a.go.md"), "echo: Replace interface{} in a.go\n");

    for (options, expected_error) in [
        ("--each --replace % 'Audit {}'", "put % in the task"),
        ("--each -I '' 'Audit {}'", "--replace"),
        ("-I % 'Audit %'", "--each"),
    ] {
        env.run_shell(format!("echo a.go | sa-launch {options}"))
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
}

#[test]
fn placeholder_in_shell_option_is_rejected_unless_command_replaces_it() {
    let env = TestEnvironment::new();
    env.write_file("a.rs", "TODO");
    let launch_each = |options: &str| {
        env.run_shell(format!("echo a.rs | sa-launch -w --each {options} --exec true"))
    };

    for options in [
        "--gate '! grep -q TODO {}'",
        "--worktree --setup 'cp {} x'",
        "--on-start 'echo {}'",
        "--on-end 'echo {}'",
        "--on-ask 'cat {}'",
        "-I % --gate 'test -f %'",
    ] {
        launch_each(options).assert_exit_code(2).assert_error_line("\"$SA_ITEM\"");
    }
    assert_eq!(env.count_runs(), 0);

    launch_each(r#"--gate '! grep -q TODO "$SA_ITEM"'"#).assert_exit_code(1);
    launch_each(r#"--gate 'find "$SA_ITEM" -exec cp {} copy \;'"#).assert_success();
    assert_eq!(env.read_file("copy"), "TODO");
    launch_each("-I % --gate 'echo {} > copy'").assert_success();
    assert_eq!(env.read_file("copy"), "{}\n");
}
