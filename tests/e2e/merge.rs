//! sa-merge, and the options of sa-launch that check a patch or reuse a worktree.

mod branches;
mod gates;
mod patch_checks;
mod trees;
mod worktree_cache;

use sa_tests::*;

/// Creates a repository with `lines.txt`, which has the numbers 1 to 40, and `src/a.txt` and `src/b.txt`.
fn create_repository() -> TestEnvironment {
    let env = TestEnvironment::new();
    commit_initial_files(&env);
    env
}

fn commit_initial_files(env: &TestEnvironment) {
    env.write_file("lines.txt", (1..=40).map(|number| format!("{number}\n")).collect::<String>());
    env.write_file("src/a.txt", "a\n");
    env.write_file("src/b.txt", "b\n");
    env.write_file(".gitignore", "/build/\n*.log\n");
    env.init_repository();
}

/// Runs `script` in a worktree with the further `options`, waits for its end, and returns the run's id.
#[track_caller]
fn run_script(env: &TestEnvironment, options: &[&str], script: &str) -> String {
    let arguments = [&["--worktree"], options, &["--exec", "sh", "-c", script]].concat();
    crate::support::launch_and_wait(env, &arguments)
}

/// Runs `sa-merge --branch result` with `options` on `run_ids`.
#[track_caller]
fn merge_runs(env: &TestEnvironment, options: &[&str], run_ids: &[&String]) -> CommandOutput {
    let mut arguments = [&["--branch", "result"], options].concat();
    arguments.extend(run_ids.iter().map(|run_id| run_id.as_str()));
    env.run_command("sa-merge", arguments)
}

#[track_caller]
fn assert_outcomes(output: CommandOutput, expected_outcomes: &[&str]) -> CommandOutput {
    let is_success = expected_outcomes.iter().all(|outcome| ["merged", "empty"].contains(outcome));
    let has_outcomes = |output: &CommandOutput| {
        let outcomes = output.stdout.lines().map(|line| line.split('\t').nth(1));
        outcomes.eq(expected_outcomes.iter().copied().map(Some))
    };
    output
        .assert_satisfies(has_outcomes, &format!("the outcomes {expected_outcomes:?}"))
        .assert_exit_code(if is_success { 0 } else { 1 })
}

/// Returns the stdout of `script`, which must succeed.
#[track_caller]
fn read_shell(env: &TestEnvironment, script: impl AsRef<str>) -> String {
    env.run_shell(script).assert_success().stdout
}
