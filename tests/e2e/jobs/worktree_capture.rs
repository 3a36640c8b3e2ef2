//! Capturing the changes in a run's worktree, and keeping the worktree if the capture is
//! incomplete.

use super::worktree::with_dirty_repository;
use super::*;

#[test]
fn capture_times_out_and_preserves_worktree_when_filter_hangs() {
    let env = with_dirty_repository(TestEnvironment::new().with_block_command());
    env.run_shell(
        "echo 'work filter=slow' > .gitattributes; git config filter.slow.clean 'block git'",
    )
    .assert_success();
    let script = "sa-launch -n child -C / --exec sleep 999; echo unsaved >> work";
    let timed_out_id =
        env.launch_run(["--worktree", "--timeout", "10s", "--exec", "sh", "-c", script]);
    env.wait_for_start("git");
    let stopped_id = env.launch_run(["--worktree", "--exec", "sh", "-c", "echo unsaved >> work"]);
    wait_until("both clean filters are blocked", || env.get_started_names().len() == 2);

    env.run_command("sa-steer", ["--stop", &stopped_id])
        .assert_success()
        .assert_stderr_contains("left its worktree");
    assert_eq!(env.read_record(&stopped_id)["state"], "stopped");

    env.run_command("sa-wait", [&timed_out_id])
        .assert_exit_code(1)
        .assert_stderr_contains("(worktree)")
        .assert_stderr_contains("left its worktree");
    assert_eq!(env.read_record("child")["state"], "stopped");

    env.run_shell("sa-launch -w --worktree --timeout 1s --setup 'echo > work' --exec true")
        .assert_exit_code(1)
        .assert_error_line("(timeout)");
    env.wait_for_no_processes();

    env.run_shell("git config --unset filter.slow.clean").assert_success();
    env.run_command("sa-launch", ["-w", "--resume", &stopped_id]).assert_success();

    env.run_command("sa-status", ["--patch", &stopped_id])
        .assert_success()
        .assert_stdout_contains("+unsaved\n+unsaved\n");
}

#[test]
fn launch_warns_when_git_cannot_add_uncommitted_changes() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell("echo 'new filter=gone' > .gitattributes; git config filter.gone.required true")
        .assert_success();
    env.run_shell("sa-launch -w --worktree --exec test ! -e new")
        .assert_success()
        .assert_stderr_contains("lacks some uncommitted work");
}

#[test]
fn patch_includes_changes_outside_sparse_checkout() {
    let env = TestEnvironment::new();
    env.write_file("in/a", "one\n");
    env.write_file("out/changed", "one\n");
    env.write_file("out/absent", "one\n");
    env.init_repository();
    env.run_shell("git sparse-checkout set in").assert_success();

    env.run_shell(
        "sa-launch -w -n job --worktree --exec sh -c 'mkdir out; echo two > out/changed'",
    )
    .assert_success();

    env.run_shell("sa-status --patch job")
        .assert_success()
        .assert_stdout_contains("+two")
        .assert_stdout_excludes("absent");

    let git_path = env.run_shell("command -v git").assert_success().get_single_line();
    env.install_script(
        "git",
        &format!(r#"case "$*" in *--sparse) exit 129;; esac; exec {git_path} "$@""#),
    );
    env.run_shell("sa-launch -w -n old-git --worktree --exec sh -c 'echo two > in/a'")
        .assert_success();
    env.run_shell("sa-status --patch old-git").assert_success().assert_stdout_contains("+two");
}

#[test]
fn patch_includes_assume_unchanged_and_skip_worktree_files() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell("git update-index --skip-worktree .gitignore; echo private >> .gitignore")
        .assert_success();

    for index_flag in ["--assume-unchanged", "--skip-worktree"] {
        let script =
            format!("git update-index {index_flag} new deleted; echo hidden > new; rm deleted");
        env.run_shell(format!(
            "sa-launch -w -n job --worktree --exec sh -c '{script}; cat .gitignore'"
        ))
        .assert_success()
        .assert_stdout_eq("*.log\n");
        env.run_shell("sa-status --patch job")
            .assert_success()
            .assert_stdout_contains("+hidden")
            .assert_stdout_contains("deleted file");
    }
}

#[test]
fn worktree_is_kept_for_unreachable_commits_and_stashes_but_not_reverted_changes() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell(
        "git config core.logAllRefUpdates false; \
         git tag side $(git commit-tree -m side main^{tree})",
    )
    .assert_success();
    let commit_script = "echo unsaved > work; git add work; git commit -qm unsaved";
    let launch_script = |script: String| {
        let output = env.run_command(
            "sa-launch",
            ["-w", "--json", "--worktree", "--exec", "sh", "-ec", &script],
        );
        output.assert_success().parse_json()
    };

    for script in [
        format!("{commit_script}; git checkout -q --detach main"),
        format!("git switch -qc topic; {commit_script}; git switch -q --detach HEAD~"),
    ] {
        let record = launch_script(script);
        assert!(record["worktree"]["path"].is_string(), "{record}");
        env.run_shell(format!("git log --format=%s {}", record["worktree"]["ref"]))
            .assert_stdout_contains("unsaved");
        env.run_shell(format!("sa-status --log {}", record["id"]))
            .assert_stdout_contains("the patch lacks commit");
    }

    for script in [
        format!("{commit_script}; git reset -q --hard HEAD~"),
        format!("{commit_script}; git commit -q --amend -m better"),
        format!("{commit_script}; git switch -qc amended; git commit -q --amend -m better"),
        format!(
            "{commit_script}; git checkout -q side; git checkout -q -; \
             git commit -q --amend -m better"
        ),
        "echo more >> new; git stash -q; git stash pop -q".into(),
        // A stash that another run creates concurrently on the same commit.
        "sa-launch -w --worktree --exec sh -c 'echo more >> new; git stash -q'".into(),
        // A stash that the user creates in the main checkout.
        format!("git reset -q --hard main; git -C {} stash -q", env.run_shell("pwd").stdout.trim()),
    ] {
        assert_eq!(launch_script(script.clone())["worktree"]["path"], Value::Null, "{script}");
        // Stash timestamps have a resolution of one second, so the next run could be credited with
        // this stash.
        env.run_shell("git stash clear").assert_success();
    }

    let record = launch_script("echo unsaved >> new; git stash -q".into());
    assert!(record["worktree"]["path"].is_string(), "{record}");
    env.run_shell(format!("sa-status --log {}", record["id"]))
        .assert_stdout_contains("the patch lacks stash");
}

#[test]
fn worktree_is_kept_when_capture_may_be_incomplete() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell("git config filter.gone.required true").assert_success();
    let add_submodule = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),inner";

    for (script, expected_exit_code) in [
        (&*format!("{add_submodule}; mkdir inner; echo unsaved > inner/file"), 0),
        ("mkdir inner; echo unsaved > inner/file; echo 'file filter=gone' > .gitattributes", 1),
        ("git init -q inner; echo unsaved > inner/file", 0),
        ("mkdir inner; echo unsaved > inner/file; rm -r .git", 1),
    ] {
        let output = env
            .run_command("sa-launch", ["-w", "--json", "--worktree", "--exec", "sh", "-c", script])
            .assert_exit_code(expected_exit_code);
        let path = output.parse_json()["worktree"]["path"].as_str().unwrap().to_owned();
        output.assert_stderr_contains(&path);
        env.run_shell("sa-gc --older-than 0");
        assert_eq!(env.read_file(format!("{path}/inner/file")), "unsaved\n");
    }
}

#[test]
fn changes_survive_stop_and_killed_supervisor() {
    let env = with_dirty_repository(TestEnvironment::new().with_block_command());
    let [stopped_id, lost_id] = ["a", "b"].map(|name| {
        env.launch_run(["--worktree", "--exec", "sh", "-c", "echo line >> work; block $0", name])
    });

    for name in ["a", "b"] {
        env.wait_for_start(name);
    }

    env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
    env.run_command("sa-status", ["--patch", &stopped_id])
        .assert_success()
        .assert_stdout_contains("+line");

    env.kill_supervisor(&lost_id);
    env.run_command("sa-wait", [&lost_id])
        .assert_exit_code(1)
        .assert_stderr_contains("left its worktree");

    env.unblock_command("b");
    env.run_command("sa-launch", ["-w", "--resume", &lost_id]).assert_success();
    env.run_command("sa-status", ["--patch", &lost_id])
        .assert_success()
        .assert_stdout_contains("+line\n+line\n");
}
