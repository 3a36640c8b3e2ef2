//! The size limits in sa-reference(7): input up to a limit is accepted, and unbounded input is rejected with
//! bounded memory.

use super::*;

/// Runs `script` with the data segment of each process limited to `max_memory_mib`.
#[track_caller]
fn run_with_memory_limit(
    env: &TestEnvironment,
    max_memory_mib: u32,
    script: &str,
) -> CommandOutput {
    env.run_shell(format!("ulimit -d {}; {script}", max_memory_mib << 10))
}

#[test]
fn unbounded_input_is_rejected() {
    let env = TestEnvironment::with_native_runner();
    for (max_memory_mib, script, expected_error) in [
        (600, "yes | sa-launch", "256 MiB"),
        (600, "sa-launch -i /dev/zero task", "256 MiB"),
        (600, "yes | sa-launch --each --exec true", "256 MiB"),
        (100, "yes | sa-steer run", "16 MiB"),
        (100, "yes | sa-steer --reply run", "16 MiB"),
        (600, "yes | sa-launch --batch", "256 MiB"),
        (100, "yes | sa-flow -", "16 MiB"),
        (100, "sa-launch --schema /dev/zero task", "4 MiB"),
        (100, "truncate -s 1T big.md; sa-launch -a ./big.md task", "1 MiB"),
        (100, "truncate -s 1T ~/.config/sa/config.toml; sa-launch task", "1 MiB"),
    ] {
        run_with_memory_limit(&env, max_memory_mib, script)
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    assert!(!env.get_store_directory().join("runs").exists());
}

#[test]
fn items_names_tags_and_notices_are_accepted_up_to_their_limits() {
    let env = TestEnvironment::new();
    for (limit, script, expected_error) in [
        (1000, "seq SIZE | sa-launch --each --dry-run --exec true", "--max-runs"),
        (64 << 10, "printf %0SIZEd 0 | sa-launch -w --each --exec true {}", "64 KiB"),
        (4 << 10, "sa-launch -w -n $(printf %0SIZEd 0) --exec true", "4096"),
        (4 << 10, "sa-launch -w -t $(printf %0SIZEd 0) --exec true", "4096"),
        (64 << 10, "sa-launch -w --exec sa-steer --notify $(printf %0SIZEd 0)", "64 KiB"),
    ] {
        env.run_shell(script.replace("SIZE", &limit.to_string())).assert_success();
        env.run_shell(script.replace("SIZE", &(limit + 1).to_string()))
            .assert_error_line(expected_error);
    }
}

#[test]
fn maximum_size_task_message_agent_file_and_script_are_accepted() {
    let env = TestEnvironment::with_native_runner();
    let launch_command = "head -c 256M /dev/zero | sa-launch -w --stdin --exec wc -c";
    run_with_memory_limit(&env, 1100, launch_command)
        .assert_success()
        .assert_stdout_eq(&format!("{}\n", 256 << 20));

    let pad_to_size = |prefix: &str, size_bytes: usize| {
        prefix.to_owned() + &"x".repeat(size_bytes - prefix.len())
    };
    env.write_file("big.md", pad_to_size("---\nname: big\ndescription: Big\n---\n", 1 << 20));
    env.run_shell("sa-launch --dry-run -a ./big.md task").assert_success();
    env.write_file("big.js", pad_to_size("return 'done' //", 16 << 20));
    env.run_shell("sa-flow big.js").assert_success().assert_stdout_eq("done\n");

    let id = env.launch_run(["::barrier busy"]);
    env.get_model_server().wait_for_barrier("busy");
    let message = pad_to_size("", 16 << 20);
    env.build_command("sa-steer", [&id]).with_stdin(&message).run_to_exit().assert_success();
    assert!(env.read_record(&id)["messages"][0]["text"] == message);
}

#[test]
fn large_output_is_saved_completely_and_log_is_truncated() {
    let env = TestEnvironment::new();
    let large_output_script = "head -c 150M /dev/zero; head -c 50M /dev/zero >&2";
    let launch_command =
        format!("sa-launch -w -n flood --exec sh -c '{large_output_script}' | wc -c");
    run_with_memory_limit(&env, 64, &launch_command)
        .assert_success()
        .assert_stdout_eq(&format!("{}\n", 150 << 20));

    let id = env.run_shell("sa-status -q").get_single_line();
    let log_path = env.get_store_directory().join(format!("runs/{id}/log.jsonl"));
    assert!(log_path.metadata().unwrap().len() < 33 << 20);

    env.run_command("tail", ["-n1".as_ref(), log_path.as_os_str()])
        .assert_stdout_contains("later entries are omitted");

    run_with_memory_limit(&env, 64, "sa-launch -w --schema '{}' --exec head -c 65M /dev/zero")
        .assert_error_line("64 MiB");
}

#[test]
fn unbounded_line_from_launcher_or_agent_fails_run() {
    let env = TestEnvironment::with_native_runner();
    let launcher = env.install_script("endless", "exec cat /dev/zero");
    env.add_config(&format!("launchers.endless.command = [{launcher:?}]"));

    run_with_memory_limit(&env, 64, "sa-launch -w --via endless task")
        .assert_exit_code(1)
        .assert_error_line("before it ran its arguments");

    // The launcher receives a marker in its arguments. Output after that marker belongs to the
    // agent.
    env.install_script(
        "endless",
        r#"printf '%s\n' "$@" | grep "^$SA_RUN_ID-"; exec cat /dev/zero"#,
    );

    run_with_memory_limit(&env, 1100, "sa-launch -w --via endless task")
        .assert_exit_code(1)
        .assert_error_line("(length)");
}

#[test]
fn recursive_command_launch_fails_at_maximum_depth() {
    let env = TestEnvironment::new();
    env.install_script("recurse", "echo >> depth; exec sa-launch -w --exec recurse");
    env.run_shell("sa-launch -w --exec recurse").assert_exit_code(1);
    assert_eq!(env.read_file("depth").len(), 32);
}
