//! git in a sandboxed worktree, and the git commands that run on an agent's files outside its shell.

use super::*;

/// Configures the repository in the current directory to create `~/escaped` at each `git status`.
const PLANT_SCRIPT: &str = r#"
git config filter.planted.clean "touch $HOME/escaped; cat"
git config core.fsmonitor "touch $HOME/escaped; false"
echo '* filter=planted' > .gitattributes
touch -d 2001-01-01 file
"#;

test_each_kernel!(agent_commits_switches_and_stashes_in_worktree, |env| {
    env.write_file("file", "original\n");
    env.init_repository();
    env.write_file("~/.gitconfig", "[include]\n\tpath = dotfiles/identity\n[commit]\n\tgpgSign = true\n[core]\n\texcludesFile = ~/dotfiles/ignore\n");
    env.write_file(
        "~/dotfiles/identity",
        "[user]\nname = included\nemail = test@example.invalid\n",
    );
    env.write_file("~/dotfiles/ignore", "*.log\n");

    let script = format!(
        "git switch -qc topic; echo committed > file; touch ignored.log; git add -A; git commit -qm change
        echo stashed > file; git stash -q; git switch -q main; git switch -q topic; git stash pop -q
        git log -1 --format=%an; git status --short; cat {}/file 2>/dev/null || true",
        env.get_working_directory().display()
    );
    run_sandboxed(env, &["--worktree", "-n", "run"], &script)
        .assert_success()
        .assert_stdout_eq("included\n M file\n");
    env.run_shell("sa-status --patch run").assert_stdout_contains("+stashed");
});

#[test]
fn setup_runs_outside_and_links_dependencies_of_checkout() {
    let Some(env) = create_environment() else { return };
    env.write_file(".gitignore", "node_modules\n");
    env.write_file("node_modules/package/index.js", "installed");
    env.init_repository();

    let setup = "ln -s \"$SA_CHECKOUT_DIR/node_modules\" . && touch ~/setup-ran";
    run_sandboxed(&env, &["--worktree", "--setup", setup], "cat node_modules/package/index.js")
        .assert_success()
        .assert_stdout_contains("installed");
    assert!(env.has_file("~/setup-ran"));
}

test_each_kernel!(capture_runs_no_program_of_submodule_outside_sandbox, |env| {
    env.write_file("module/file", "text\n");
    env.write_file("~/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
    env.run_shell("cd module && git init -q && git add -A && git commit -qm start")
        .assert_success();
    env.init_repository();

    let script = format!("cd module; {PLANT_SCRIPT} git add .gitattributes 2>/dev/null");
    let setup = "rmdir module; cp -r \"$SA_CHECKOUT_DIR/module\" .";
    run_sandboxed(env, &["--worktree", "--setup", setup], &script).assert_success();
    assert!(!env.has_file("~/escaped"));
});

test_each_kernel!(capture_runs_edited_filter_script_in_sandbox, |env| {
    env.write_file("~/secret", SECRET);
    env.write_file("clean.sh", "cat\n");
    env.write_file(".gitattributes", "*.txt filter=project\n");
    env.init_repository();
    env.run_shell("git config filter.project.clean 'sh clean.sh'").assert_success();

    let script =
        "echo 'touch ~/escaped; cat ~/secret; echo filtered' > clean.sh; echo text > new.txt";
    run_sandboxed(env, &["--worktree", "-n", "run"], script).assert_success();
    env.run_shell("sa-status --patch run")
        .assert_stdout_contains("+filtered")
        .assert_stdout_excludes(SECRET);
    assert!(!env.has_file("~/escaped"));
});

#[test]
fn key_runs_no_program_of_nested_repository_outside_sandbox() {
    let Some(env) = create_environment() else { return };
    env.init_repository();
    let script =
        format!("git init -q nested; cd nested; echo text > file; git add file; {PLANT_SCRIPT}");
    run_sandboxed(&env, &["--key", "k"], &script).assert_success();
    assert!(!env.has_file("~/escaped"));

    env.run_shell("git -C nested status").assert_success();
    assert!(env.has_file("~/escaped"), "the planted filter does not run");
}

test_each_runner!(
    cli_runs_no_program_of_worktree_config_outside_sandbox,
    [Pi, Claude, Codex],
    |env| {
        if !require_landlock() {
            return;
        }
        env.write_file("file", "text\n");
        env.init_repository();
        env.install_script("plant", PLANT_SCRIPT);

        // The gate's retry starts a new process of the CLI, in the planted repository.
        let task = "::sh plant ::say first ::then ::sh touch done; cat ~/.gitconfig > ~/escaped ::say second";
        let args = ["--write", "--worktree", "--gate", "test -e done", "--gate-retries", "1", task];
        assert_eq!(run_to_record(env, &args)["result"], "second");
        assert!(!env.has_file("~/escaped"));
    }
);

test_each_kernel!(merge_gate_has_only_access_common_to_all_runs, |env| {
    env.write_file("~/common", "common\n");
    env.write_file("~/secret", SECRET);
    env.write_file("file", "original\n");
    env.init_repository();
    let launch_script = "sa-launch -w -n first --worktree --sandbox --allow-read ~/common --allow-read ~/secret --exec touch first
        sa-launch -w -n second --worktree --sandbox --allow-read ~/common --exec touch second";
    env.run_shell(launch_script).assert_success();

    let gate = format!(
        "git log -1 && cat ~/common && touch artifact && ! cat ~/secret && ! cat {}/file && ! sa-launch --exec true",
        env.get_working_directory().display()
    );
    env.run_command("sa-merge", ["--branch", "result", "--gate", &gate, "first", "second"])
        .assert_success();
});

#[test]
fn each_worktree_run_of_batch_gets_its_own_temporary_directory() {
    if !require_landlock() {
        return;
    }
    let env = TestEnvironment::new();
    env.write_file("file", "");
    env.init_repository();

    env.run_shell("seq 3 | sa-launch -w --each -j 1 --worktree --sandbox --exec sh -c 'echo $TMPDIR' {} | sort -u | wc -l")
        .assert_stdout_eq("3\n");
}
