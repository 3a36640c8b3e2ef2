//! A store that is copied to another directory with tar while it has live runs.

use super::*;

/// Copies the store to the directory `moved`, and points `SA_HOME` at the copy.
fn switch_to_store_copy(env: &mut TestEnvironment) {
    // The first tar exits with 1 if a supervisor writes concurrently. The pipeline ignores that
    // status.
    let copy_script =
        r#"mkdir moved && flock "$SA_HOME/runs" tar -C "$SA_HOME" -c . | tar -C moved -x"#;
    env.run_shell(copy_script).assert_success();
    env.set_variable("SA_HOME", env.resolve_path("moved"));
}

#[test]
fn copied_store_is_usable_and_live_runs_are_lost_only_in_copy() {
    let mut env = TestEnvironment::with_native_runner().with_marker_commands();
    env.run_command("sa-launch", ["-w", "-n", "agent", "::say first"]).assert_success();
    // The other runs write to the working directory, where `--key` would detect it.
    let keyed_options = ["-w", "-C", "../bin", "--key", "k", "--exec", "mark", "keyed"];
    env.run_command("sa-launch", keyed_options).assert_success();
    env.wait_for_no_processes();
    let mut live_ids = vec![env.launch_blocked_run("a", &["-j", "1", "--pool", "p"])];
    live_ids.push(env.launch_run(["--pool", "p", "--exec", "mark", "b"]));

    live_ids.extend(
        env.run_shell("echo c | sa-launch --each --pool p --exec mark {}")
            .assert_success()
            .get_lines(),
    );
    switch_to_store_copy(&mut env);

    for id in &live_ids {
        assert_eq!(get_outcome(&env.wait_for_record(id)), "lost");
    }
    assert_eq!(env.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines().len(), 5);

    env.run_command("sa-launch", keyed_options).assert_success().assert_stdout_eq("keyed\n");
    assert_eq!(env.count_starts("keyed"), 1);

    env.run_command("sa-steer", ["-w", "agent", "::say second"]).assert_success();
    env.run_command("sa-wait", ["agent"]).assert_success().assert_stdout_eq("second\n");
    assert!(env.get_model_server().get_last_request().contains_text("::say first"));

    env.run_command("sa-launch", ["-w", "--resume", &live_ids[2]])
        .assert_success()
        .assert_stdout_eq("c\n");

    env.run_command("sa-steer", ["--stop", &live_ids[0]]).assert_success();
    env.run_shell("sa-gc --older-than 0 && sa-status --all -q")
        .assert_success()
        .assert_stdout_eq("");

    env.set_variable("SA_HOME", env.get_store_directory());
    env.unblock_command("a");
    env.run_command("sa-wait", &live_ids).assert_success().assert_stdout_eq("a\nb\nc\n");
}

#[test]
fn worktree_run_resumes_in_moved_store() {
    let mut env = TestEnvironment::new().with_marker_commands();
    env.write_file(".gitignore", "marks*\nmoved\n");
    env.init_repository();
    let id =
        env.launch_run(["--worktree", "--exec", "sh", "-c", "echo work >> notes; exec block a"]);
    wait_until("the run has started", || env.count_starts("a") == 1);
    send_signal(env.get_supervisor_pid(&id), Signal::KILL);
    env.wait_for_no_processes();
    switch_to_store_copy(&mut env);
    std::fs::remove_dir_all(env.get_store_directory()).unwrap();

    env.unblock_command("a");
    env.run_command("sa-launch", ["-w", "--resume", &id]).assert_success().assert_stdout_eq("a\n");

    env.run_command("sa-status", ["--patch", &id])
        .assert_success()
        .assert_stdout_contains("+work\n+work\n");
}
