//! The state that the tools inherit from their caller: make's variables, editors, signal dispositions and PID 1.

use super::*;

/// `check` fails unless errors are ignored or `FILES` is overridden.
const CHECK_RULE: &str = "FILES ?= missing\ncheck: ; @test -e $(FILES)\n";

#[test]
fn gate_and_setup_do_not_inherit_flags_or_overrides_of_outer_make() {
    let env = TestEnvironment::new();
    env.write_file(
        "Makefile",
        format!(
            "{CHECK_RULE}gate: ; @sa-launch -w -o out --gate 'make check' --exec echo answer\n\
             setup: ; @sa-launch -w -o out --worktree --setup 'make check' --exec echo answer\n"
        ),
    );
    env.init_repository();

    for make_arguments in ["-i", "FILES=Makefile", "FILES:=Makefile", "'FILES=$(A)' A=Makefile"] {
        for target in ["gate", "setup"] {
            env.run_shell(format!("make {make_arguments} {target}"))
                .assert_stderr_contains("check] Error");
            assert!(!env.has_file("out"), "make {make_arguments} {target}");
        }
    }
}

#[test]
fn variables_that_outer_make_did_not_override_reach_gate() {
    let env = TestEnvironment::new();
    env.write_file(
        "Makefile",
        "all: ; @OWN=recipe sa-launch -w --gate 'echo $$OWN $$EXPORTED $$MY_API_KEY > gate' \
         --exec sh -c 'echo $$OVERRIDE'\n",
    );
    env.run_shell("EXPORTED=shell make OWN=make MY_API_KEY=key OVERRIDE=command")
        .assert_success()
        .assert_stdout_eq("command\n");
    assert_eq!(env.read_file("gate"), "recipe shell key\n");

    env.run_shell(r#"MAKEFLAGS=-j3 sa-launch -w --gate 'test "$MAKEFLAGS" = -j3' --exec true"#)
        .assert_success();
}

test_each_runner!(agent_does_not_inherit_flags_or_overrides_of_outer_make, |env| {
    let recipe = "all: ; @sa-launch -w --write '::sh make check || touch failed ::say done'\n";
    env.write_file("Makefile", format!("{CHECK_RULE}{recipe}"));
    env.run_shell("make -i FILES=Makefile all").assert_success().assert_stdout_eq("done\n");
    assert!(env.has_file("failed"));
});

test_each_runner!(agent_continues_rebase_without_opening_editor, |env| {
    env.write_file("file", "base\n");
    env.init_repository();
    let editor = env.install_script("editor", r#"touch "$HOME/opened"; exit 1"#);
    // The rebase is in a clone, because Codex protects the `.git` of its working directory.
    let prepare_conflict = "git clone -q . clone && cd clone && \
        git config core.editor editor && git config sequence.editor editor && \
        git checkout -qb topic && echo topic > file && git commit -qam topic && \
        git checkout -q main && echo main > file && git commit -qam main && \
        ! git rebase main topic && echo merged > file && git add file";
    env.run_shell(prepare_conflict).assert_success();
    for name in ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER"] {
        env.set_variable(name, &editor);
    }
    env.install_script(
        "finish",
        "cd clone && git rebase --continue && git rebase -i main && $EDITOR file && $PAGER file && \
         [ $GIT_TERMINAL_PROMPT = 0 ] && touch finished",
    );

    env.run_command("sa-launch", ["-w", "--write", "::sh finish ::result"]).assert_success();

    assert!(env.has_file("clone/finished"));
    assert!(!env.has_file("~/opened"));
});

#[test]
fn hook_and_plain_command_keep_editor_of_user() {
    let env = TestEnvironment::new();
    env.run_shell("EDITOR=vi sa-launch -w --on-start 'echo $EDITOR > hook' --exec printenv EDITOR")
        .assert_success()
        .assert_stdout_eq("vi\n");
    assert_eq!(env.read_file("hook"), "vi\n");
}

#[test]
fn tools_work_when_parent_ignores_sigchld() {
    let env = TestEnvironment::with_native_runner();
    env.init_repository();
    env.write_file("flow.js", "return await agent('::say from the workflow')");
    let run_ignoring_sigchld = |arguments: &str| {
        env.run_shell(format!("env --ignore-signal=CHLD {arguments}")).assert_success()
    };

    run_ignoring_sigchld("sa-launch -w -n job --key k --worktree '::say first'")
        .assert_stdout_eq("first\n");
    run_ignoring_sigchld("sa-steer -w job '::say second'").assert_stdout_eq("delivered\n");
    run_ignoring_sigchld("sa-wait job").assert_stdout_eq("second\n");
    run_ignoring_sigchld("sa-flow flow.js").assert_stdout_contains("from the workflow");
    run_ignoring_sigchld("sa-gc --force job").assert_stderr_eq("");
}

#[test]
fn wait_exits_on_termination_signal_as_pid_1() {
    let env = TestEnvironment::new().with_block_command();
    if env.run_shell("unshare --pid --fork true").exit_code != 0 {
        return skip_test("permission to create a pid namespace");
    }
    let id = env.launch_run(["--exec", "block", "a"]);

    for (signal, expected_exit_code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        // A background job of a script inherits an ignored SIGINT, which sa-wait would preserve.
        let args =
            ["--default-signal=INT", "unshare", "--pid", "--fork", "--kill-child", "sa-wait", &id];
        let mut unshare = env.spawn_command("env", args);
        // The signal is repeated, because it is discarded until the handler is installed.
        wait_until("sa-wait has exited", || {
            for process in env.list_processes().iter().filter(|process| process.name == "sa-wait") {
                send_signal(process.pid, signal);
            }
            !unshare.is_running()
        });
        unshare.wait_for_exit().assert_exit_code(expected_exit_code);
    }
}
