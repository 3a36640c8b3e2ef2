//! Worktrees of checkouts with filters, hooks and other git settings, and the search paths in them.

use super::*;

#[test]
fn gate_finds_worktree_through_search_paths_of_checkout() {
    let env = TestEnvironment::new();
    env.write_file(".gitignore", "/venv\n");
    env.write_file("bin/check", "#!/bin/sh\ntrue\n");
    env.write_file("venv/bin/tool", "#!/bin/sh\ntrue\n");
    env.write_file("src/module", "");
    env.run_shell("chmod +x bin/check venv/bin/tool; ln -s work ../alias").assert_success();
    env.init_repository();
    let launch = r#"PATH=$PWD/bin:$PWD/venv/bin:$PATH PYTHONPATH=$PWD/../alias/src SOURCE=$PWD/src sa-launch -w -n job --worktree"#;

    env.run_shell(format!("{launch} --gate check --exec sh -c 'echo false >> bin/check'"))
        .assert_exit_code(1)
        .assert_stderr_contains("(gate)");
    env.run_shell(format!(r#"{launch} --gate 'test -e "$PYTHONPATH/module"' --exec rm -r src"#))
        .assert_exit_code(1)
        .assert_stderr_contains("(gate)");

    // An ignored directory and a variable that is no search path still name the checkout.
    env.run_shell(format!(
        r#"{launch} --gate 'check && tool && test -e "$SOURCE/module"' --exec rm -r src"#
    ))
    .assert_success();
}

#[test]
fn agent_commits_with_identity_hooks_and_ignore_rules_of_checkout() {
    let env = TestEnvironment::new();
    env.init_repository();
    let hook = env.install_script("hook", r#"echo Hooked >> "$1""#);
    env.run_shell(format!(
        r#"git config --file ~/work.config user.email work@example.invalid
        git config --global "includeIf.gitdir:$PWD/.path" ~/work.config
        git config user.name Local; echo scratch > .git/info/exclude; cp {} .git/hooks/commit-msg"#,
        hook.display()
    ))
    .assert_success();

    env.install_script("commit", "touch own scratch; git add -A; git commit -qm Own; git show --name-only --format='%an %ae %s'");
    env.run_shell("sa-launch -w --worktree --exec commit")
        .assert_success()
        .assert_stdout_eq("Local work@example.invalid Own Hooked\n\nown\n");
}

/// Like git-crypt, the filter reads its key from the git directory that runs it.
#[test]
fn filter_with_key_in_git_directory_applies_in_worktree_and_ref() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.install_script(
        "crypt",
        r#"key=$(cat "$(git rev-parse --git-dir)/git-crypt/keys/default") && tr a-z "$key""#,
    );
    env.run_shell(
        "mkdir -p .git/git-crypt/keys; echo n-za-m > .git/git-crypt/keys/default; \
         git config filter.crypt.clean crypt; git config filter.crypt.smudge crypt; git config filter.crypt.required true; \
         echo 'vault filter=crypt' > .git/info/attributes; echo one > vault; git add vault; git commit -qm vault; touch new",
    )
    .assert_success();

    let id = env.launch_run(["--worktree", "--exec", "sh", "-c", "cat vault; echo two > vault"]);
    env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("one\n");
    env.run_shell(format!(
        "git cat-file blob refs/sa/{id}:vault; sa-status --patch {id} | git apply; cat vault"
    ))
    .assert_stdout_eq("gjb\ntwo\n");
    env.run_shell(r#"grep -rl -e n-za-m -e smudge "$SA_HOME""#).assert_stdout_eq("");
}

#[test]
fn files_with_mixed_line_endings_are_copied_and_captured_under_safecrlf() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell(
        r"git config core.autocrlf input; git config core.safecrlf true; printf 'a\r\n' > new",
    )
    .assert_success();
    env.run_shell(
        r#"sa-launch -w -n job --worktree --exec sh -c "test -e new && printf 'b\r\nc\n' > own""#,
    )
    .assert_success()
    .assert_stderr_eq("");
    env.run_shell("sa-status --patch job").assert_stdout_contains("+b\n+c\n");
}

#[test]
fn hooks_in_git_config_do_not_run_for_commands_of_sa() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell(
        "git config --global hook.deny.command 'touch ~/hooked; false'; git config --global hook.deny.event reference-transaction; \
         git config --global --add hook.deny.event post-index-change; touch new",
    )
    .assert_success();
    if env.run_shell("git branch probe").exit_code == 0 {
        // Git before 2.54 ignores these keys, so a wrapper runs the hook for the commands that trigger it.
        let git_path = env.run_shell("command -v git").get_single_line();
        env.install_script(
            "git",
            &format!(
                r#"case "$*" in
                    *hook.deny.enabled=false*) ;;
                    *" add "*|*" update-ref "*|*" read-tree "*|*" write-tree"*) touch ~/hooked;;
                esac
                exec {git_path} "$@""#
            ),
        );
    }

    env.run_shell("rm -f ~/hooked; sa-launch -w -n job --worktree --setup 'touch made' --gate 'touch left' --exec touch own && sa-gc --refs --force job")
        .assert_success();
    assert!(!env.has_file("~/hooked"));
}

#[test]
fn worktree_has_sparse_patterns_of_its_own_checkout() {
    let env = TestEnvironment::new();
    env.write_file("in/a", "");
    env.write_file("out/b", "");
    env.init_repository();
    env.run_shell("git sparse-checkout set in; git worktree add -q --detach ../full; git -C ../full sparse-checkout disable").assert_success();

    env.run_shell("sa-launch -w -C ../full --worktree --exec ls")
        .assert_success()
        .assert_stdout_eq("in\nout\n");
    env.run_shell("sa-launch -w --worktree --exec ls").assert_success().assert_stdout_eq("in\n");
}

#[test]
fn worktree_run_succeeds_in_shallow_partial_and_sha256_repositories() {
    let env = TestEnvironment::new();
    env.write_file("file", "one\n");
    env.init_repository();
    env.run_shell("git config uploadpack.allowFilter true; echo two > file; git commit -qam two")
        .assert_success();

    for command in [
        "git clone -q --depth 1 file://$PWD '../copy: 1'",
        "git clone -q --filter=blob:none file://$PWD '../copy: 1'",
        "git init -q --object-format=sha256 '../copy: 1' && cp file '../copy: 1'",
    ] {
        env.run_shell(format!(
            "rm -rf '../copy: 1'; {command} && cd '../copy: 1' && touch new && \
             sa-launch -w -n job --worktree --exec sh -c 'git log >&2 && echo three >> file && git commit -qam three' && \
             sa-launch -w --resume job && sa-status --patch job | git apply && git fsck --no-dangling && cat file"
        ))
        .assert_success()
        .assert_stdout_eq("two\nthree\nthree\n");
    }
}

#[test]
fn resume_after_project_moved_points_to_fork() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("mkdir project; sa-launch -w -n job -C project '::say first'; mv project moved")
        .assert_success();
    let id = env.read_record("job")["id"].as_str().unwrap().to_owned();
    env.run_shell("sa-launch --resume job Continue")
        .assert_exit_code(2)
        .assert_error_line(&format!("--fork {id} -C DIR"));

    env.run_shell("sa-launch -w --fork job -C moved '::say second'")
        .assert_success()
        .assert_stdout_eq("second\n");
    assert!(env.get_model_server().get_last_request().contains_text("::say first"));
}
