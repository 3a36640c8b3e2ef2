//! What a worktree run cannot change in the user's repository, and what never enters it.

use super::worktree::with_dirty_repository;
use super::*;

/// Has an untracked file and an uncommitted line with the text `SECRET`.
fn with_secrets(env: TestEnvironment) -> TestEnvironment {
    env.write_file("settings", "1\n2\n3\n4\n5\n");
    env.init_repository();
    env.run_shell("echo SECRET > .env.local; sed -i 1iSECRET settings").assert_success();
    env
}

fn assert_repository_has_no_secret(env: &TestEnvironment) {
    env.run_shell("git fsck --no-dangling && git cat-file --batch-all-objects --batch")
        .assert_success()
        .assert_stdout_excludes("SECRET");
}

fn get_ref(env: &TestEnvironment, name: &str) -> String {
    env.read_record(name)["worktree"]["ref"].as_str().unwrap().to_owned()
}

#[test]
fn run_cannot_change_stash_branches_config_or_hooks_of_user() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell(
        "git branch topic; git tag v1; echo stashed >> deleted; git stash push -q -- deleted",
    )
    .assert_success();
    let read_state = || {
        let script = "git for-each-ref refs/heads refs/tags; git stash list --format=%H; \
                      cat .git/config; ls .git .git/hooks";
        env.run_shell(script).assert_success().stdout
    };
    let initial_state = read_state();

    env.install_script(
        "misuse-git",
        "set -e; if git stash pop; then exit 1; fi
        git branch -qD topic; git tag -d v1 >&2; git config user.name other; touch .git/hooks/pre-push
        echo own >> new; git stash push -q -- new; git stash pop -q
        git commit -qam own; git branch -f main; git gc -q --prune=now",
    );
    env.run_shell("sa-launch -w --worktree --exec misuse-git").assert_success();
    assert_eq!(read_state(), initial_state);
}

#[test]
fn ref_has_changes_and_commits_of_run_without_uncommitted_work() {
    let env = with_secrets(TestEnvironment::new());
    env.install_script(
        "edit",
        "echo 6 >> settings; git commit -qam 'Extend settings'; echo own > own; echo more >> .env.local",
    );
    env.run_shell("sa-launch -w -n job --worktree --setup 'echo SECRET > made' --exec edit")
        .assert_success();
    assert_repository_has_no_secret(&env);

    let git_ref = get_ref(&env, "job");
    env.run_shell(format!("git diff --name-only main {git_ref}; git show {git_ref}:settings; git log -1 --format='%an %s' {git_ref}^"))
        .assert_stdout_eq("own\nsettings\n1\n2\n3\n4\n5\n6\ntest Extend settings\n");
    assert_eq!(
        env.read_record("job")["worktree"]["base"],
        env.run_shell("git rev-parse main").get_single_line()
    );
    env.run_shell("sa-status --log job").assert_stdout_contains("--setup: .env.local");

    env.run_shell("sa-status --patch job | git apply && cat .env.local settings")
        .assert_stdout_eq("SECRET\nmore\nSECRET\n1\n2\n3\n4\n5\n6\n");
}

#[test]
fn ref_lacks_uncommitted_work_when_run_rewrites_history() {
    let env = with_secrets(TestEnvironment::new());
    for script in [
        "echo own > own; git add own; git commit -q --amend -m amended",
        "echo own > own; git add own; git reset -q --soft main; git commit -qm squashed",
        "echo own > own; sed -i s/SECRET/SECRET2/ settings",
    ] {
        env.run_command(
            "sa-launch",
            ["-w", "-n", "job", "--worktree", "--exec", "sh", "-ec", script],
        )
        .assert_success();
        env.run_shell(format!("git diff --name-only main {}", get_ref(&env, "job")))
            .assert_stdout_eq("own\n");
    }
    assert_repository_has_no_secret(&env);
}

#[test]
fn resume_base_and_nested_run_see_uncommitted_work_without_publishing_it() {
    let env = with_secrets(TestEnvironment::new());
    env.run_shell("sa-launch -w -n first --worktree --exec sh -c 'cat .env.local; echo line >> own; git add own; git commit -qm own'")
        .assert_success();
    env.run_shell("rm .env.local; sa-launch -w --resume first").assert_stdout_eq("SECRET\n");
    env.run_shell(format!("git log --format=%s {}", get_ref(&env, "first")))
        .assert_stdout_eq("own\nown\nstart\n");

    env.run_shell(
        "sa-launch -w -n second --worktree --base first --exec sh -c \
         'echo second > second; sa-launch -w -n child --worktree --exec sh -c \"cat .env.local own second; touch child\"'",
    )
    .assert_success()
    .assert_stdout_eq("SECRET\nline\nline\nsecond\n");
    env.run_shell(format!("git diff --name-only main {}", get_ref(&env, "second")))
        .assert_stdout_eq("own\nsecond\n");
    env.run_shell(format!("git diff --name-only main {}", get_ref(&env, "child")))
        .assert_stdout_eq("child\nown\n");
    assert_repository_has_no_secret(&env);
}

#[test]
fn queued_runs_start_after_git_gc_prunes_unreachable_objects() {
    let env = with_dirty_repository(TestEnvironment::new().with_block_command());
    env.run_shell("sa-launch -j 1 --pool p --exec block a").assert_success();
    env.run_shell(
        "printf 'new\\nsrc/a\\n' | sa-launch --each -t job --pool p --worktree --exec cat {}",
    )
    .assert_success();
    env.run_shell("git reset -q --hard; git clean -qf; git gc -q --prune=now").assert_success();

    env.unblock_command("a");
    env.run_shell("sa-wait --tag job")
        .assert_success()
        .assert_stdout_eq("new\none\nstaged\nunstaged\n");
    // The runs share one copy of the snapshot.
    env.run_shell(r#"find "$SA_HOME" -name '*.pack' -links 1"#)
        .assert_success()
        .assert_stdout_eq("");
}

#[test]
fn gc_keeps_registration_of_missing_user_worktree() {
    let env = with_dirty_repository(TestEnvironment::new());
    env.run_shell("git worktree add -q --detach ../disk/tree && mv ../disk ../unmounted")
        .assert_success();
    env.run_shell("sa-launch -w -n job --worktree --exec git init -q inner")
        .assert_stderr_contains("left its worktree");

    env.run_shell("sa-gc --force job && mv ../unmounted ../disk && git -C ../disk/tree status")
        .assert_success();
}

#[test]
fn linked_worktree_of_earlier_version_is_resumed_and_unregistered() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell("sa-launch -w -n job --worktree --exec sh -c 'echo line >> work; test ! -e first && git init -q inner; touch first'")
        .assert_success();
    let path = env.read_record("job")["worktree"]["path"].as_str().unwrap().to_owned();
    env.run_shell(format!(
        "rm -rf {path} {path}/../git; git worktree add -q --detach {path} main; \
         echo kept > {path}/work; touch {path}/first; echo x > x; git stash -qu"
    ))
    .assert_success();

    env.run_shell("sa-launch -w --resume job && sa-status --patch job")
        .assert_success()
        .assert_stdout_contains("+kept\n+line\n");
    assert_eq!(env.read_record("job")["worktree"]["path"], Value::Null);
    assert_eq!(env.run_shell("git worktree list").get_lines().len(), 1);
}

#[test]
fn store_inside_checkout_is_ignored_and_not_copied() {
    let mut env = TestEnvironment::new();
    env.write_file("state/own", "");
    env.init_repository();
    env.set_variable("SA_HOME", env.resolve_path("state"));

    env.run_shell("sa-launch -w --exec true && touch state/added && git status --porcelain -uall")
        .assert_stdout_eq("?? state/added\n");
    // An earlier version wrote no such file.
    env.run_shell("rm state/.gitignore; sa-launch -w --worktree --exec ls -A state")
        .assert_success()
        .assert_stdout_eq("added\nown\n");
}
