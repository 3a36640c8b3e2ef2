//! Creating a git worktree for a run with `--worktree`, `--setup` and `--base`.

use super::*;

/// Creates a repository with a commit, a staged change, an unstaged change, an untracked file and
/// an ignored file.
pub(super) fn with_dirty_repository(env: TestEnvironment) -> TestEnvironment {
    env.write_file(".gitignore", "*.log\n");
    env.write_file("src/a", "one\n");
    env.write_file("deleted", "x\n");
    env.init_repository();
    env.run_shell(
        "echo staged >> src/a; git add src/a; echo unstaged >> src/a; echo new > new; \
         echo ignored > x.log",
    )
    .assert_success();
    env
}

fn get_repository_state(env: &TestEnvironment) -> String {
    env.run_shell(
        "git status --porcelain --ignored; git rev-parse HEAD; git diff; \
         git diff --cached; git branch; git worktree list",
    )
    .assert_success()
    .stdout
}

#[test]
fn concurrent_worktree_runs_produce_complete_patches() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell(
        "git config commit.gpgsign true; git config gpg.program false; \
         git config diff.noprefix true; git config color.ui always; \
         git config core.ignoreStat true",
    )
    .assert_success();
    let failing_script = env.install_script("failing", "exit 1");

    for hook in ["pre-commit", "post-checkout", "reference-transaction"] {
        env.run_shell(format!("cp {} .git/hooks/{hook}", failing_script.display()))
            .assert_success();
    }

    let edit_script = r#"echo $1 > committed; git add committed
        git -c core.hooksPath=/dev/null commit -q --no-gpg-sign -m "own $1"
        echo $1 >> src/a; printf '\0\377%s' $1 > binary; rm deleted; echo ignored > y.log"#;
    env.install_script("edit", edit_script);
    let initial_state = get_repository_state(&env);
    env.run_shell(
        "for n in $(seq 16); do sa-launch -w -n $n --worktree --exec edit $n || \
         echo $n & done; wait",
    )
    .assert_success()
    .assert_stdout_eq("")
    .assert_stderr_eq("");
    assert_eq!(get_repository_state(&env), initial_state);

    for number in 1..=16 {
        env.run_shell(format!(
            "cp -a . ../copy{number} && cd ../copy{number} && sa-status --patch {number} | \
             git apply && test ! -e deleted -a ! -e y.log"
        ))
        .assert_success();
        let content =
            env.run_shell(format!("cd ../copy{number}; cat committed src/a binary")).stdout_bytes;
        let mut expected_content =
            format!("{number}\none\nstaged\nunstaged\n{number}\n\0").into_bytes();
        expected_content.push(0xff);
        expected_content.extend(number.to_string().bytes());
        assert_eq!(content, expected_content);
        env.run_shell(format!(
            "git log --format=%s $(sa-status --json {number} | jq -r .worktree.ref)"
        ))
        .assert_stdout_contains(&format!("own {number}\n"));
    }
}

#[test]
fn real_pi_edits_worktree_and_resume_restores_it() {
    let Some(env) = TestEnvironment::new().with_runner(Runner::Pi).map(with_dirty_repository)
    else {
        return;
    };
    let id = env.launch_run([
        "-C",
        "src",
        "-a",
        "worker",
        "--worktree",
        "--gate",
        "test -e second",
        "::write first 1",
    ]);
    env.run_command("sa-wait", [&id]).assert_exit_code(1).assert_stderr_contains("(gate)");

    env.run_command("sa-status", ["--patch", &id])
        .assert_success()
        .assert_stdout_contains("b/src/first");

    env.run_command("sa-launch", ["-w", "--resume", &id, "::sh cp first second"]).assert_success();
    env.run_shell(format!(
        "test ! -e src/first && sa-status --patch {id} | git apply && \
         cat src/first src/second"
    ))
    .assert_success()
    .assert_stdout_eq("11");
}

#[test]
fn setup_changes_are_excluded_from_patch() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell("sa-launch -w -n job --worktree --setup 'echo made > deps' --exec cp deps copy")
        .assert_success();

    env.run_shell("sa-status --patch job")
        .assert_success()
        .assert_stdout_contains("b/copy")
        .assert_stdout_excludes("b/deps");

    env.run_shell("sa-launch -w --worktree --setup 'echo broken; false' --exec true")
        .assert_exit_code(1)
        .assert_error_line("(worktree)")
        .assert_stderr_contains("broken");
    assert_eq!(env.run_shell("git worktree list").get_lines().len(), 1);
}

#[test]
fn checkout_times_out_when_filter_hangs() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell(
        "echo '* filter=slow' > .gitattributes; git config filter.slow.smudge 'sleep 999'",
    )
    .assert_success();

    env.run_shell("sa-launch -w --worktree --timeout 1s --exec true")
        .assert_exit_code(1)
        .assert_error_line("(timeout)");
    env.wait_for_no_processes();
    assert_eq!(env.run_shell("git worktree list").get_lines().len(), 1);
}

#[test]
fn base_accepts_revision_or_run() {
    let env = with_dirty_repository(TestEnvironment::new().with_block_command());
    env.run_shell("sa-launch -w --worktree --base main --exec cat src/a")
        .assert_success()
        .assert_stdout_eq("one\n");

    env.run_shell("sa-launch -n first --worktree --exec sh -c 'block a > made'").assert_success();
    env.run_shell("sa-launch --worktree --base first --exec true")
        .assert_exit_code(2)
        .assert_error_line("--after");

    let second_id = env.launch_run([
        "--worktree",
        "--base",
        "first",
        "--after",
        "first",
        "--exec",
        "cat",
        "made",
        "new",
    ]);
    env.unblock_command("a");
    env.run_command("sa-wait", [&second_id]).assert_success().assert_stdout_eq("a\nnew\n");

    env.run_shell("sa-launch -w --worktree --base first --exec cat made")
        .assert_success()
        .assert_stdout_eq("a\n");

    env.run_shell("sa-launch --worktree --base nothing --exec true")
        .assert_exit_code(2)
        .assert_error_line("neither");
}

#[test]
fn worktree_launch_succeeds_in_git_hook_and_empty_repository() {
    let env = TestEnvironment::new();
    env.run_shell("git init -q; echo a > a").assert_success();
    env.run_shell(
        "GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index sa-launch -w -n job \
         --worktree --exec sh -c 'cp a b; git add b'",
    )
    .assert_success();

    env.run_shell("git status --porcelain; sa-status --patch job | git apply; cat b")
        .assert_success()
        .assert_stdout_eq("?? a\na\n");
}
