//! The files and processes that a sandboxed command can reach.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

test_each_kernel!(options_grant_exactly_their_paths_and_variables, |env| {
    for path in ["~/readable/file", "~/writable/file", "~/other/file"] {
        env.write_file(path, "text ");
    }
    env.set_variable("NPM_TOKEN", "kept");
    env.set_variable("GH_TOKEN", "removed");
    env.add_config("sandbox.allow_read = ['~/readable', '~/missing']");

    let script = "cat ~/readable/file; echo new > ~/writable/file; printf $NPM_TOKEN$GH_TOKEN
        if cat ~/other/file || touch ~/readable/new; then exit 1; fi";
    run_sandboxed(env, &["--add-dir", "../home/writable", "--allow-env", "NPM_*"], script)
        .assert_success()
        .assert_stdout_eq("text kept");
    assert_eq!(env.read_file("~/writable/file"), "new\n");
});

test_each_kernel!(later_command_can_signal_earlier_one_but_no_outside_process, |env| {
    let mut outside = env.spawn_command("sleep", ["999"]);
    let task = format!(
        "::sh sleep 999 & echo $! > pid ::sh kill $(cat pid) && echo killed; kill {} ::result",
        outside.get_pid()
    );
    let record = run_to_record(env, &["--write", &task]);

    assert_contains(record["result"].as_str().unwrap(), "killed");
    assert!(outside.is_running() || !list_enforced(&record).contains(&"signals"));
});

test_each_kernel!(stop_ends_commands_and_deletes_temp_directory, |env| {
    let script = "echo $TMPDIR > path.new; mkdir -m 500 $TMPDIR/read-only; mv path.new path; setsid sleep 999 & sleep 999";
    for should_kill_supervisor in [false, true] {
        let run_id = env.launch_run(["--sandbox", "--exec", "sh", "-c", script]);
        wait_until("the command has started", || env.has_file("path"));
        let temp_directory = env.read_file("path").trim().to_owned();
        assert!(env.has_file(&temp_directory));
        env.run_shell("rm path");

        if should_kill_supervisor {
            env.kill_supervisor(&run_id);
        }
        env.run_command("sa-steer", ["--stop", &run_id]).assert_success();
        env.wait_for_no_processes();
        assert!(!env.has_file(&temp_directory));
    }
});

#[test]
fn sandboxed_command_keeps_stdin_exit_code_and_signal() {
    let Some(env) = create_environment() else { return };
    env.run_shell("sa-launch -w --sandbox input --exec cat")
        .assert_success()
        .assert_stdout_contains("input");
    for (script, exit_code) in [("exit 7", 7), ("kill -9 $$", 137), ("missing-program", 127)] {
        let record = run_to_record(&env, &["--sandbox", "--exec", "sh", "-c", script]);
        assert_eq!(record["exit_code"], exit_code, "{record}");
    }
}

#[test]
fn namespaces_protect_git_directory_modes_and_shared_temp_directory() {
    if !require_namespaces() {
        return;
    }
    let env = TestEnvironment::new();
    env.init_repository();
    let key_path = env.write_file("~/key", SECRET);
    let temp_path = format!("/tmp/sa-test-private-{}", std::process::id());

    let script = format!(
        "for path in .git/config .git/hooks/pre-commit .git/commondir; do echo >> $path && echo $path; done
        mv .git moved && echo moved; chmod 777 ~/key; echo own > {temp_path}; cat {temp_path}; git status --short"
    );
    let record = run_to_record(&env, &["--sandbox", "--exec", "sh", "-c", &script]);
    assert_eq!(record["result"], "own\n", "{record}");
    assert_ne!(key_path.metadata().unwrap().permissions().mode() & 0o777, 0o777);
    assert!(!env.has_file(temp_path));

    let record = run_to_record(
        &env,
        &["--sandbox", "--add-dir", ".git", "--exec", "git", "commit", "--allow-empty", "-m", "x"],
    );
    assert_eq!(record["state"], "completed", "{record}");
    assert!(!list_enforced(&record).contains(&"git"));
}

#[test]
fn record_lists_git_guarantee_only_if_hooks_are_read_only() {
    if !require_namespaces() {
        return;
    }
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/projects/main/source/file", "text\n");
    env.run_shell(
        "cd ~/projects/main && git init -q && mkdir -p .git/hooks .git/lfs && git add -A && \
         git -c user.name=test -c user.email=test@example.invalid commit -qm start",
    )
    .assert_success();

    for (options, expected_state) in [
        ("--worktree", "failed"),
        ("--worktree --add-dir .", "failed"),
        ("--add-dir ..", "failed"),
        ("--worktree --add-dir ..", "completed"),
        ("-C source --add-dir ~/projects", "completed"),
        ("--add-dir .git/hooks", "completed"),
    ] {
        let script = format!(
            "cd ~/projects/main && sa-launch -w --json --sandbox {options} --exec touch \"$PWD/.git/hooks/new\""
        );
        let record = env.run_shell(script).parse_json();
        assert_eq!(record["state"], expected_state, "{options}: {record}");
        assert_eq!(
            list_enforced(&record).contains(&"git"),
            expected_state == "failed",
            "{options}"
        );
    }
}

#[test]
fn record_omits_git_guarantee_for_checkout_without_namespaces() {
    let Some(env) = create_environment() else { return };
    env.init_repository();
    KernelLimit::NoNamespaces.apply_to_thread();
    let record = run_to_record(&env, &["--sandbox", "--exec", "true"]);
    assert_eq!(list_enforced(&record)[..4], ["reads", "writes", "environment", "network"]);
}

#[test]
fn store_in_working_directory_is_hidden_or_run_fails() {
    if !require_namespaces() {
        return;
    }
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("SA_HOME", env.resolve_path("store"));
    let other_run = run_to_record(&env, &["--exec", "echo", SECRET]);
    let output_path = format!("store/runs/{}/output.1", other_run["id"].as_str().unwrap());
    let task = format!("::sh cat {output_path}; echo ended ::also ::read {output_path} ::result");

    let assert_hidden = |args: &[&str]| {
        env.run_command("sa-launch", [&["-w", &task], args].concat())
            .assert_stdout_contains("ended")
            .assert_stdout_excludes(SECRET);
    };
    assert_hidden(&["--write"]);
    KernelLimit::NoNamespaces.apply_to_thread();
    assert_hidden(&["-a", "scout"]);
    env.run_command("sa-launch", ["-w", "--write", &task])
        .assert_exit_code(1)
        .assert_error_line("--no-sandbox");
}

test_each_kernel!(symlinks_in_writable_path_directory_grant_nothing, |env| {
    let script_path = env.write_file("~/private/bin/tool", SECRET);
    std::fs::set_permissions(&script_path, PermissionsExt::from_mode(0o755)).unwrap();
    env.write_file("tools/placeholder", "");
    symlink(&script_path, env.resolve_path("tools/link")).unwrap();
    symlink(script_path.parent().unwrap(), env.resolve_path("linked-tools")).unwrap();

    env.run_shell(
        "PATH=$PWD/tools:$PWD/linked-tools:$PATH sa-launch -w --sandbox --exec cat tools/link",
    )
    .assert_exit_code(1)
    .assert_stdout_eq("");
});

#[test]
fn answer_is_not_written_through_symlink_that_run_created() {
    let Some(env) = create_environment() else { return };
    env.write_file("~/private/file", SECRET);
    run_sandboxed(&env, &["-o", "out/file"], "ln -s ~/private out; echo changed")
        .assert_exit_code(1)
        .assert_stderr_contains("symlink");
    assert_eq!(env.read_file("~/private/file"), SECRET);
}

#[test]
fn external_cli_keeps_its_key_and_directory_but_no_other_file() {
    let Some(mut env) = create_environment() else { return };
    env.set_variable("VENDOR_API_KEY", "key");
    env.write_file("~/.vendor/login", "login");
    env.write_file("~/.ssh/id_test", SECRET);
    env.install_script(
        "vendor",
        "cat ~/.vendor/login ~/.ssh/id_test; touch ~/.vendor/state; echo \" $VENDOR_API_KEY\"",
    );
    env.write_file(
        "vendor.md",
        "---\nname: vendor\ndescription: d\nrunner: {type: external-cli, command: vendor}\n---\n",
    );

    let record = run_to_record(&env, &["-a", "./vendor.md", "task"]);
    assert_eq!(record["result"].as_str().map(str::trim), Some("login key"), "{record}");
    assert!(env.has_file("~/.vendor/state"));
    let enforced = list_enforced(&record);
    assert!(
        enforced.contains(&"reads")
            && !enforced.contains(&"environment")
            && !enforced.contains(&"network")
    );
}
