//! `--protect-path` and `--require-changes`.

use super::*;

#[track_caller]
fn assert_gate_failure(env: &TestEnvironment, run_id: &str, expected_error: &str) {
    let record = env.read_record(run_id);
    assert_eq!(record["reason"], "gate", "{record}");
    assert!(record["error"].as_str().unwrap().contains(expected_error), "{record}");
}

test_each_runner!(
    violation_returns_to_agent_before_gate,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        commit_initial_files(env);
        env.get_model_server()
            .add_rule("protects: src/a.txt", "::sh echo a > src/a.txt; touch fix ::say Fixed.");
        let options = "--write --worktree --protect-path src/** --gate-retries 1";
        let mut arguments: Vec<&str> = options.split(' ').collect();
        arguments.extend(["--gate", "test -e fix", "::sh echo weakened > src/a.txt ::say Done."]);

        let run_id = env.launch_run(arguments);

        env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("Fixed.\n");
        assert!(env.get_model_server().get_last_request().contains_text("or delete `src/**`"));
        env.run_command("sa-status", ["--patch", &run_id]).assert_stdout_excludes("weakened");
    }
);

#[test]
fn protect_path_rejects_each_kind_of_change_and_accepts_others() {
    let env = create_repository();
    let options =
        ["--protect-path", "src/**", "--protect-path", "*.lock", "--gate", "echo gate ran"];
    for (script, path) in [
        ("echo x > src/a.txt; git commit -qam hidden", "src/a.txt"),
        ("mv src/b.txt moved.txt", "src/b.txt"),
        ("chmod +x src/a.txt", "src/a.txt"),
        ("git update-index --assume-unchanged src/a.txt; echo x > src/a.txt", "src/a.txt"),
        ("mkdir web; touch web/yarn.lock", "web/yarn.lock"),
    ] {
        let run_id = run_script(&env, &options, script);
        assert_gate_failure(&env, &run_id, &format!("--protect-path protects: {path}"));
        env.run_command("sa-status", ["--log", &run_id]).assert_stdout_excludes("gate exited");
    }

    env.write_file("src/b.txt", "uncommitted\n");
    let options = [&options[..], &["--setup", "touch src/generated"]].concat();
    let run_id = run_script(&env, &options, "touch src2 src/test.log; touch src/a.txt");
    assert_eq!(env.read_record(&run_id)["state"], "completed");
}

#[test]
fn protect_path_matches_item_literally() {
    let env = create_repository();
    let launch_item = |path: &str| {
        let options = ["--each", "-w", "--worktree", "--protect-path", "src/test_{/}"];
        env.build_command("sa-launch", options.into_iter().chain(["--exec", "touch", path]))
            .with_stdin("lib/[id],x.py")
            .run_to_exit()
    };

    launch_item("src/test_[id],x.py").assert_exit_code(1).assert_stderr_contains("protects:");
    launch_item("src/test_i,x.py").assert_success();
}

#[test]
fn require_changes_ignores_files_of_setup_and_gate() {
    let env = create_repository();
    let options = ["--require-changes", "--setup", "touch generated", "--gate", "touch formatted"];

    assert_gate_failure(&env, &run_script(&env, &options, "touch run.log"), "the patch is empty");
    assert_eq!(env.read_record(&run_script(&env, &options, "touch new"))["state"], "completed");
}

#[test]
fn checks_apply_from_agent_file_workflow_and_batch_and_after_resume() {
    let env = TestEnvironment::new().with_runner(Runner::NativeOpenai).unwrap();
    commit_initial_files(&env);
    let frontmatter =
        "tools: write\nisolation: worktree\nprotectPaths: ['*.{txt,md}']\nrequireChanges: true";
    env.write_file("../strict.md", format!("---\nname: strict\n{frontmatter}\n---\nWork.\n"));

    let arguments =
        ["-a", "../strict.md", "--gate-retries", "1", "::say Done. ::then ::say Nothing."];
    let run_id = crate::support::launch_and_wait(&env, &arguments);
    assert_gate_failure(&env, &run_id, "the patch is empty");
    assert_eq!(env.get_model_server().get_requests().len(), 2);
    env.run_command(
        "sa-launch",
        ["-w", "--resume", &run_id, "::write a.md x ::say Done. ::then ::say No."],
    )
    .assert_exit_code(1)
    .assert_stderr_contains("protects: a.md");

    let script = "await agent('::write a.md x ::say Done.', {label: 'call', worktree: true, protectPaths: '*.md'})";
    env.build_command("sa-flow", ["--write", "-"]).with_stdin(script).run_to_exit();
    assert_gate_failure(&env, "call", "protects: a.md");

    let line = r#"{"task": "::write a.md x ::say Done.", "protect-path": []}"#;
    env.build_command(
        "sa-launch",
        ["-w", "--batch", "--write", "--worktree", "--protect-path", "*.md"],
    )
    .with_stdin(line)
    .run_to_exit()
    .assert_stderr_contains("protects: a.md");
}

#[test]
fn key_does_not_reuse_run_with_other_checks() {
    let env = create_repository();
    run_script(&env, &["--key", "k"], "true");

    assert_gate_failure(
        &env,
        &run_script(&env, &["--key", "k", "--require-changes"], "true"),
        "empty",
    );
}

#[test]
fn invalid_worktree_options_are_rejected_before_launch() {
    let env = create_repository();
    for (options, expected_error) in [
        ("--protect-path src", "--protect-path checks the patch of a worktree"),
        ("--require-changes", "--require-changes checks the patch of a worktree"),
        ("--worktree --protect-path 'a['", "not a valid glob"),
        ("--worktree --protect-path ''", "--protect-path is empty"),
        ("--worktree --protect-path '!a'", "is negated"),
        ("--worktree --protect-path 'src/**,*.md'", "repeat the option"),
        ("--each --worktree --protect-path 'src/{#}'", "unknown placeholder"),
        ("--worktree --protect-path ../a", "outside the repository"),
        ("--worktree-cache build", "without --worktree"),
        ("--worktree --worktree-cache src", "not a directory that git ignores"),
        ("--worktree --worktree-cache ../build", "must be a subdirectory"),
        ("--worktree --worktree-cache /build", "must be a subdirectory"),
        ("--worktree --worktree-cache .git", "must be a subdirectory"),
    ] {
        env.run_shell(format!("sa-launch {options} --exec true"))
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
}
