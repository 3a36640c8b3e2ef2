//! The gate of sa-merge: its checkout, the bisection, and interrupted or concurrent calls.

use std::path::PathBuf;

use super::*;

/// Fails if the file `bad` exists. Otherwise, if the file `slow` exists, it waits for the file `continue`.
const BLOCKING_GATE: &str = "! test -e bad && if [ -e slow ]; then touch waiting; until [ -e continue ]; do sleep 0.02; done; fi";

fn list_gate_directories(env: &TestEnvironment) -> Vec<PathBuf> {
    let entries = env.get_store_directory().join("trees").read_dir().into_iter().flatten();
    entries.map(|entry| entry.unwrap().path().join("tree")).collect()
}

/// Starts sa-merge with [`BLOCKING_GATE`], and returns it with the directory of its waiting gate.
fn start_blocked_merge(env: &TestEnvironment, run_ids: &[&String]) -> (BackgroundCommand, PathBuf) {
    let mut arguments = vec!["--branch", "result", "--gate", BLOCKING_GATE];
    arguments.extend(run_ids.iter().map(|run_id| run_id.as_str()));
    let command = env.spawn_command("sa-merge", arguments);

    let find_directory = || {
        list_gate_directories(env).into_iter().find(|directory| directory.join("waiting").exists())
    };
    wait_until("the gate is waiting", || find_directory().is_some());
    (command, find_directory().unwrap())
}

#[test]
fn bisection_omits_failing_patch_and_patch_that_fails_only_with_another() {
    let env = create_repository();
    let scripts = [
        "touch left",
        "echo bad > src/a.txt",
        "touch one",
        "echo good > src/a.txt",
        "touch right",
        "touch two",
    ];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));
    let gate = "! grep bad src/a.txt && ! ls left right 2>/dev/null";

    let output = merge_runs(&env, &["--gate", gate], &run_ids.each_ref());

    assert_outcomes(
        output,
        &["merged", "gate_failed", "merged", "merged", "gate_failed", "merged"],
    )
    .assert_stderr_contains("is not merged: the gate exited with 1: bad");
    assert_eq!(read_shell(&env, "git diff --name-only main result"), "left\none\nsrc/a.txt\ntwo\n");
    // Every commit that the branch has ever been at passes.
    let check_reflog = "for commit in $(git rev-list -g result); do git checkout -q $commit && sh -c \"$0\" || exit; done";
    env.run_command("sh", ["-c", check_reflog, gate]).assert_success();
    assert_eq!(list_gate_directories(&env), Vec::<PathBuf>::new());
}

#[test]
fn failing_base_is_reported_unless_patches_repair_it() {
    let env = create_repository();
    let unrelated_id = run_script(&env, &[], "touch unrelated");
    let repair_id = run_script(&env, &[], "touch repaired");
    let options = ["--gate", "cat repaired"];

    merge_runs(&env, &options, &[&unrelated_id]).assert_exit_code(1).assert_error_line(
        "before any new run is merged, so the branch is unchanged: it exited with 1: cat",
    );
    assert_eq!(read_shell(&env, "git branch --list result"), "");

    assert_outcomes(
        merge_runs(&env, &options, &[&unrelated_id, &repair_id]),
        &["merged", "merged"],
    );
}

#[test]
fn gate_runs_in_clean_checkout_with_setup_and_redirected_search_path() {
    let mut env = create_repository();
    env.write_file("lib/module", "old\n");
    read_shell(&env, "git add .; git commit -qm module");
    env.set_variable("PYTHONPATH", env.resolve_path("lib"));
    let setup_options = ["-C", "src", "--setup", "mkdir ../build; touch ../build/dependency"];
    let scripts = ["touch one", "echo broken > ../lib/module", "touch two"];
    let run_ids = scripts.map(|script| run_script(&env, &setup_options, script));
    let gate = "test -e a.txt && rm ../build/dependency && mkdir ../build/once && grep old $PYTHONPATH/module";

    let mut arguments = vec!["--branch", "result", "--gate", gate];
    arguments.extend(run_ids.iter().map(String::as_str));
    let output = env.build_command("sa-merge", arguments).with_directory("src").run_to_exit();

    assert_outcomes(output, &["merged", "gate_failed", "merged"]);
}

#[test]
fn next_call_finishes_after_kill_and_gc_removes_its_checkout() {
    let env = create_repository();
    let scripts = ["touch one", "touch two", "touch slow", "touch bad"];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));
    let (command, gate_directory) = start_blocked_merge(&env, &run_ids.each_ref());
    read_shell(&env, "sa-gc");
    assert!(gate_directory.exists());

    command.kill_group();
    env.wait_for_no_processes();

    assert_eq!(read_shell(&env, "git diff --name-only main result"), "one\ntwo\n");
    let output = merge_runs(&env, &["--gate", "! test -e bad"], &run_ids.each_ref());
    assert_outcomes(output, &["merged", "merged", "merged", "gate_failed"]);
    assert_eq!(read_shell(&env, "git rev-list --count main..result; sa-gc"), "3\n");
    assert!(!gate_directory.exists());
}

#[test]
fn sigterm_terminates_gate_and_removes_its_checkout() {
    let env = create_repository();
    let run_id = run_script(&env, &[], "touch slow");
    let (command, gate_directory) = start_blocked_merge(&env, &[&run_id]);

    command.send_signal(Signal::TERM);

    command.wait_for_exit().assert_exit_code(143);
    env.wait_for_no_processes();
    assert!(!gate_directory.exists());
    assert_eq!(read_shell(&env, "git branch --list result"), "");
}

#[test]
fn concurrent_calls_merge_each_run_once() {
    let env = create_repository();
    let scripts = ["touch shared", "touch slow", "touch other"];
    let [shared_id, slow_id, other_id] = scripts.map(|script| run_script(&env, &[], script));
    let (mut command, _) = start_blocked_merge(&env, &[&shared_id, &slow_id]);

    assert_outcomes(merge_runs(&env, &[], &[&other_id, &shared_id]), &["merged", "merged"]);
    wait_until("the first call has exited", || {
        for directory in
            list_gate_directories(&env).iter().filter(|path| path.join("waiting").exists())
        {
            let _ = std::fs::write(directory.join("continue"), "");
        }
        !command.is_running()
    });

    assert_outcomes(command.wait_for_exit(), &["merged", "merged"]);
    assert_eq!(
        read_shell(&env, "git log --format= --name-only main..result"),
        "slow\nshared\nother\n"
    );
}
