//! `--key` reuses a run only while its inputs are unchanged and its effects are present.

use super::*;

/// Runs `sa-launch -w --json --key k` with `arguments`.
#[track_caller]
fn launch_keyed(env: &TestEnvironment, arguments: &str) -> CommandOutput {
    env.run_shell(format!("sa-launch -w --json --key k {arguments}")).assert_success()
}

#[track_caller]
fn assert_reused(env: &TestEnvironment, arguments: &str) {
    let output = launch_keyed(env, arguments).assert_stderr_contains("--key: reusing run ");
    assert_eq!(output.parse_json()["reused"], true);
}

/// Asserts that the launch starts a new run, and names `changed_name` as the only cause.
#[track_caller]
fn assert_repeated(env: &TestEnvironment, arguments: &str, changed_name: &str) {
    let output = launch_keyed(env, arguments)
        .assert_stderr_contains(&format!("is not reused; changed: {changed_name}\n"));
    assert_eq!(output.parse_json()["reused"], Value::Null);
}

fn create_checkout() -> TestEnvironment {
    let env = TestEnvironment::new();
    env.write_file("tracked", "old\n");
    env.write_file(".gitignore", "ignored\n");
    env.init_repository();
    env
}

test_each_runner!(key_reuses_fix_only_while_it_is_present, |env| {
    env.write_file("code", "broken\n");
    env.init_repository();
    let arguments = "--write --gate 'grep -q fixed code' '::sh echo fixed > code ::say Fixed'";
    launch_keyed(env, arguments);
    assert_reused(env, arguments);

    env.run_shell("git reset -q --hard").assert_success();
    assert_repeated(env, arguments, "code");
    assert_eq!(env.read_file("code"), "fixed\n");
});

#[test]
fn key_repeats_run_and_names_each_kind_of_change() {
    let env = create_checkout();
    env.run_shell(
        "set -e; git init -q ~/library; echo 1 > ~/library/file; git -C ~/library add file
        git -C ~/library commit -qm first
        git -c protocol.file.allow=always submodule -q add ~/library; git commit -qm submodule",
    )
    .assert_success();
    launch_keyed(&env, "--exec true");

    for (command, changed_name) in [
        ("mkdir new && echo 1 > 'new/a file'", "new/a file"),
        ("echo 2 > 'new/a file'", "new/a file"),
        ("chmod +x 'new/a file'", "new/a file"),
        ("ln -s a link", "link"),
        ("ln -sf b link", "link"),
        ("truncate -s 17M large", "large"),
        ("printf x | dd of=large conv=notrunc status=none", "large"),
        ("echo 2 > library/file", "library/.git/HEAD, library/file"),
        ("echo 3 > library/file", "library/file"),
        ("git update-index --assume-unchanged tracked && echo hidden > tracked", "tracked"),
        ("git commit -q --allow-empty -m empty", ".git/HEAD"),
    ] {
        env.run_shell(command).assert_success();
        assert_repeated(&env, "--exec true", changed_name);
    }
}

#[test]
fn key_reuses_run_when_content_is_equal() {
    let env = create_checkout();
    env.write_file("untracked", "1");
    launch_keyed(&env, "--exec true");

    for command in ["touch tracked untracked", "echo 1 > ignored", "git add untracked"] {
        env.run_shell(command).assert_success();
        assert_reused(&env, "--exec true");
    }

    env.write_file("tracked", "new\n");
    assert_repeated(&env, "--exec true", "tracked");
    env.run_shell("git checkout -q tracked").assert_success();
    assert_reused(&env, "--exec true");
}

#[test]
fn key_ignores_own_outputs_and_store_in_checkout() {
    let mut env = create_checkout();
    env.set_variable("SA_HOME", env.resolve_path("store"));
    let launch_items = |item_count: usize| {
        let launch = "sa-launch -w --each --key k -o out/{} --exec echo {} >> log 2>&1";
        env.run_shell(format!("seq {item_count} | {launch}")).assert_success();
    };

    for item_count in [20, 20, 30, 30] {
        launch_items(item_count);
    }
    assert_eq!(env.count_runs(), 30);
    let expected =
        "sa-launch: --key: reusing 20 runs\n".repeat(2) + "sa-launch: --key: reusing 30 runs\n";
    assert_eq!(env.read_file("log"), expected);
}

#[test]
fn key_covers_added_directory_and_directory_outside_git() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes/a", "1");
    env.write_file("~/extra/b", "1");
    env.run_shell("mkfifo pipe").assert_success();
    let arguments = "--add-dir ~/extra task";
    launch_keyed(&env, arguments);
    assert_reused(&env, arguments);

    env.write_file("notes/a", "2");
    assert_repeated(&env, arguments, "notes/a");
    let extra_path = env.write_file("~/extra/b", "2");
    assert_repeated(&env, arguments, extra_path.to_str().unwrap());
}

#[test]
fn key_covers_added_directory_that_git_ignores() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(".gitignore", "data\n");
    env.write_file("data/rows", "1");
    env.init_repository();
    launch_keyed(&env, "--add-dir data task");

    env.write_file("data/rows", "2");
    assert_repeated(&env, "--add-dir data task", "data/rows");
}

#[test]
fn key_repeats_run_whose_input_was_edited_while_it_was_queued() {
    let env = create_checkout().with_block_command();
    env.run_shell(
        "sa-launch -j 1 --exec block a && sa-launch -j 1 -n queued --key k --exec cat tracked",
    )
    .assert_success();
    env.write_file("tracked", "edited\n");
    env.unblock_command("a");
    env.run_shell("sa-wait queued").assert_stdout_eq("edited\n");

    env.run_shell("git checkout -q tracked").assert_success();
    assert_repeated(&env, "--exec cat tracked", "tracked");
}

#[test]
fn key_repeats_read_only_agent_whose_input_was_edited_while_it_ran() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("code", "old");
    let task = "::read code ::barrier read ::result";
    let id = env.launch_run(["--key", "k", task]);
    env.get_model_server().wait_for_barrier("read");
    env.write_file("code", "new");
    env.get_model_server().open_barrier("read");
    env.wait_for_state(&id, "completed");

    assert_repeated(&env, &quote_for_shell(task), "code");
}

#[test]
fn key_reuses_run_from_restored_store_in_another_clone() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("sub/code", "1");
    env.init_repository();
    let launch = r#"sa-launch -w --key k -C sub --add-dir "$PWD/sub" -i "$PWD/sub/code" -o answer '::say ok'"#;
    env.run_shell(launch).assert_success();
    env.wait_for_no_processes();

    env.run_shell(format!(
        r#"set -e; git clone -q . ~/clone; cp -r "$SA_HOME" ~/restored
        cd ~/clone; SA_HOME=~/restored {launch}"#
    ))
    .assert_success();
    assert_eq!(env.read_file("~/clone/answer"), "ok\n");
    assert_eq!(env.get_model_server().get_requests().len(), 1);
}

#[test]
fn key_reuses_worktree_run_after_checkout_was_edited_and_restored() {
    let env = create_checkout().with_block_command();
    let arguments = "--worktree --exec sh -c 'touch new; block a'";
    env.run_shell(format!("sa-launch -n first --key k {arguments}")).assert_success();
    env.wait_for_start("a");
    env.write_file("tracked", "edited\n");
    env.unblock_command("a");
    env.wait_for_state("first", "completed");

    env.run_shell("git checkout -q tracked").assert_success();
    assert_reused(&env, arguments);
}

#[test]
fn key_reuses_running_writer_only_in_its_own_checkout() {
    let env = create_checkout().with_block_command();
    let launch = "sa-launch --key k --exec sh -c 'echo edit >> tracked; block a'";
    let id = env.run_shell(launch).assert_success().get_single_line();
    env.wait_for_start("a");
    assert_eq!(env.run_shell(launch).assert_success().get_single_line(), id);

    let in_clone = env.run_shell(format!("git clone -q . ~/clone && cd ~/clone && {launch}"));
    assert_ne!(in_clone.assert_success().get_single_line(), id);
}

#[test]
fn reuse_adds_tags_to_live_run_that_then_fails() {
    let env = TestEnvironment::new().with_block_command();
    let launch = "sa-launch --key k --exec sh -c 'block a; false'";
    env.run_shell(format!("SA_TAGS=job1 {launch} && SA_TAGS=job2 {launch}")).assert_success();
    env.unblock_command("a");

    env.run_shell("sa-wait --tag job2").assert_exit_code(1);
    env.run_shell("sa-status --tag job2 --format junit").assert_stdout_contains(r#"failures="1""#);
    let record = env.run_shell("sa-status --json --tag job1").parse_json();
    assert_eq!(record["tags"], json!(["job1", "job2"]));
}

#[test]
fn reuse_adds_tags_to_indexed_run() {
    let env = TestEnvironment::new();
    let id = launch_keyed(&env, "--exec true").parse_json()["id"].clone();
    assert_reused(&env, "-t job2 --exec true");

    // A listing reads all but the last 100 runs from the index.
    store_fixture::add_finished_runs(&env.get_store_directory(), 150, std::time::Duration::ZERO);
    assert_eq!(env.run_shell("sa-wait --json --tag job2").assert_success().parse_json()["id"], id);
}

#[test]
fn reuse_renews_retention() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n reused --key k --exec true && sa-launch -w --exec true")
        .assert_success();
    assert_reused(&env, "--exec true");

    env.run_shell("sa-gc --older-than 0 --keep 1").assert_success();
    assert_eq!(env.run_shell("sa-status --all --json").parse_json()["name"], "reused");
}

#[test]
fn key_succeeds_beside_gc() {
    let env = TestEnvironment::new();
    let collector = env.spawn_command("sh", ["-c", "while :; do sa-gc --older-than 0; done"]);
    env.run_shell("for n in $(seq 150); do sa-launch -w --key k --exec echo ok || exit; done")
        .assert_success()
        .assert_stdout_eq(&"ok\n".repeat(150));
    collector.kill_group();
}

#[test]
fn key_writes_nothing_to_git_directory() {
    let env = create_checkout();
    // The new time makes the index stale, which a plain `git status` or `git diff` would repair.
    env.run_shell("touch -d '1 hour ago' tracked; echo new > untracked").assert_success();
    let list_files = || env.run_shell("find .git -printf '%p %i %T@\\n'").assert_success().stdout;

    let files_before = list_files();
    launch_keyed(&env, "--exec true");
    assert_eq!(list_files(), files_before);
}

#[test]
fn key_runs_git_status_once_to_reuse_batch() {
    let env = create_checkout();
    let launch = "seq 20 | sa-launch -w --each --key k --exec echo {}";
    env.run_shell(launch).assert_success();

    // git is confined, so it could not write the file of `GIT_TRACE`.
    if env.require_programs(&["strace"]) {
        env.run_shell(format!("strace -fzo ~/trace -e trace=execve sh -c '{launch}'"))
            .assert_success();
        assert_eq!(env.read_file("~/trace").matches(r#", "status", "#).count(), 1);
    }
}

#[test]
fn key_reports_cause_when_git_rejects_checkout() {
    let env = create_checkout();
    env.run_shell("GIT_TEST_ASSUME_DIFFERENT_OWNER=1 sa-launch --key k --exec true")
        .assert_exit_code(2)
        .assert_error_line("dubious ownership");
}

#[test]
fn unique_fails_waiting_launch_whose_output_is_not_written() {
    let env = TestEnvironment::new().with_block_command();
    env.launch_run(["-n", "nightly", "--exec", "block", "a"]);

    env.run_shell("sa-launch -w --unique -n nightly -o out.md --exec true")
        .assert_exit_code(1)
        .assert_error_line("out.md is not written");
    assert!(!env.has_file("out.md"));
}

#[test]
fn key_repeats_agent_after_base_url_changes() {
    let mut env = TestEnvironment::with_native_runner();
    launch_keyed(&env, "task");

    let other_env = TestEnvironment::with_native_runner();
    env.set_variable("OPENAI_BASE_URL", &other_env.get_variables()["OPENAI_BASE_URL"]);
    assert_repeated(&env, "task", "the base URL");
    assert_eq!(other_env.get_model_server().get_requests().len(), 1);
}
