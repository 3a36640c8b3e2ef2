//! Whose files are in the patch of a worktree run: the agent's, and not those of `--setup` or `--gate`.

use super::*;

fn list_patched_files(env: &TestEnvironment, run: &str) -> Vec<String> {
    env.run_shell(format!("sa-status --patch {run} | sed -n 's|^diff --git a/.* b/||p'"))
        .assert_success()
        .get_lines()
}

/// `write_call` creates `build/plan.py`, next to a file that a shell command creates.
fn assert_patch_has_only_written_file(env: &TestEnvironment, write_call: &str) {
    env.write_file(".gitignore", "build/\n");
    env.write_file("src/main.py", "");
    env.init_repository();
    let task = format!("::sh mkdir build && echo object > build/plan.o {write_call} ::say done");
    env.run_shell(format!(
        "sa-launch -w -n job -C src -a worker --worktree --gate 'test -e build/plan.py' {}",
        quote_for_shell(&task)
    ))
    .assert_success();
    assert_eq!(list_patched_files(env, "job"), ["src/build/plan.py"]);
}

test_each_runner!(
    patch_has_ignored_file_that_agent_wrote,
    [Pi, NativeOpenai, NativeAnthropic, Claude],
    |env| {
        assert_patch_has_only_written_file(env, "::write build/plan.py plan");
    }
);

// Codex writes files with `apply_patch`, which it also recognizes as a shell command.
test_each_runner!(patch_has_ignored_file_that_agent_added, [Codex], |env| {
    let command = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: build/plan.py\n+plan\n*** End Patch\nEOF";
    let arguments = json!({"cmd": command, "login": false});
    assert_patch_has_only_written_file(env, &format!("::tool exec_command {arguments}"));
});

#[test]
fn steer_keeps_edit_of_setup_file_and_omits_second_setup() {
    for ignored_paths in ["", "cfg\n"] {
        let env = TestEnvironment::with_native_runner();
        env.write_file(".gitignore", ignored_paths);
        env.write_file("cfg.example", "default\n");
        env.init_repository();
        let setup = "cp cfg.example cfg; echo $$ > pid; touch temp.$$";
        env.run_command(
            "sa-launch",
            [
                "-w",
                "-n",
                "job",
                "-a",
                "worker",
                "--worktree",
                "--setup",
                setup,
                "::read cfg ::write cfg edited ::say done",
            ],
        )
        .assert_success();

        env.run_command("sa-steer", ["job", "::sh cp cfg copy ::say done"]).assert_success();
        env.run_shell("sa-wait job").assert_success();
        assert_eq!(list_patched_files(&env, "job"), ["cfg", "copy"]);
        env.run_shell("cp cfg.example cfg && sa-status --patch job | git apply && cat cfg copy")
            .assert_success()
            .assert_stdout_eq("editededited");
    }
}

#[test]
fn resume_keeps_deletion_of_setup_file() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell(
        "sa-launch -w -n job --worktree --setup 'echo made > made' --exec sh -c 'ls; rm -f made'",
    )
    .assert_stdout_eq("made\n");
    env.run_shell("sa-launch -w --resume job").assert_success().assert_stdout_eq("");
}

#[test]
fn patch_omits_changes_of_gate_but_has_retry_of_agent() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("tracked", "one\n");
    env.write_file("other", "one\n");
    env.init_repository();
    let gate = "echo gate >> tracked; echo gate >> first; rm other; echo gate > coverage.xml; git init -q inner; test -e second";
    let task = "::sh echo 1 > first ::say done ::then ::sh echo 2 > second; echo two >> tracked ::say fixed";
    env.run_command(
        "sa-launch",
        [
            "-w",
            "-n",
            "job",
            "-a",
            "worker",
            "--worktree",
            "--gate",
            gate,
            "--gate-retries",
            "1",
            task,
        ],
    )
    .assert_success()
    .assert_stderr_eq("");

    assert_eq!(list_patched_files(&env, "job"), ["first", "second", "tracked"]);
    env.run_shell("sa-status --patch job").assert_stdout_excludes("gate");
}

#[test]
fn patch_omits_changes_of_stopped_gate() {
    let env = TestEnvironment::new().with_block_command();
    env.init_repository();
    let id = env.launch_run([
        "--worktree",
        "--gate",
        "touch coverage.xml; block gate",
        "--exec",
        "touch",
        "own",
    ]);
    env.wait_for_start("gate");
    env.run_command("sa-steer", ["--stop", &id]).assert_success();
    assert_eq!(list_patched_files(&env, &id), ["own"]);
}

#[test]
fn worktree_is_kept_for_submodule_only_if_it_changed() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell(
        "git config --global protocol.file.allow always; git init -q ../library; echo one > ../library/file; \
         git -C ../library add file; git -C ../library commit -qm one; \
         git submodule -q add \"$PWD/../library\" library && git commit -qm submodule",
    )
    .assert_success();

    for (script, is_kept) in [
        ("cat file", false),
        ("echo two > file", true),
        ("touch new", true),
        ("git commit -q --allow-empty -m two", true),
        ("echo two > file; git stash -q", true),
    ] {
        let script = format!("cd library; {script}");
        let setup = "git submodule update --init";
        env.run_command(
            "sa-launch",
            ["-w", "-n", "job", "--worktree", "--setup", setup, "--exec", "sh", "-ec", &script],
        )
        .assert_success();
        assert_eq!(env.read_record("job")["worktree"]["path"].is_string(), is_kept, "{script}");
    }
}

#[test]
fn worktree_is_kept_for_commit_that_only_branch_has() {
    let env = TestEnvironment::new();
    env.init_repository();
    env.run_shell("sa-launch -w --worktree --exec sh -c 'git commit -q --allow-empty -m own; git branch own; git reset -q HEAD~'")
        .assert_success()
        .assert_stderr_contains("left its worktree");
}

#[test]
fn steer_reports_that_it_waits_for_capture() {
    let env = TestEnvironment::with_native_runner().with_block_command();
    env.write_file(".gitattributes", "work filter=slow\n");
    env.init_repository();
    env.run_shell("git config filter.slow.clean 'block git >&2; cat'").assert_success();
    // The filter writes outside the worktree.
    let id = env.launch_run([
        "-a",
        "worker",
        "--worktree",
        "--no-sandbox",
        "::write work one ::say first",
    ]);
    env.wait_for_start("git");

    let steer = env.spawn_command("sa-steer", [&id, "::say second"]);
    steer.wait_for_stderr("capturing its worktree");
    env.unblock_command("git");
    steer.wait_for_exit().assert_success();
    env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("second\n");
}
