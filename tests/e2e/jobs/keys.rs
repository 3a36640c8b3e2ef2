//! Deduplicating launches with `--key` and `--unique`.

mod content;

use super::*;

#[test]
fn key_reruns_only_unfinished_items_after_batch_is_killed() {
    let env = TestEnvironment::with_native_runner();
    let items: String = (1..=200).map(|item| format!("{item}\n")).collect();
    let arguments = [
        "-w",
        "--each",
        "-j",
        "4",
        "--key",
        "audit",
        "-o",
        "out/{}",
        "::barrier turn ::say item {}",
    ];
    let first_launch =
        env.build_command("sa-launch", arguments).with_stdin(&items).spawn_background();
    env.get_model_server().release_requests("turn", 100);
    env.get_model_server().wait_for_arrivals("turn", 104);

    env.kill_processes();

    first_launch.wait_for_exit().assert_exit_code(137);

    env.run_shell("rm -r out").assert_success();
    let request_count = env.get_model_server().get_requests().len();
    env.get_model_server().open_barrier("turn");
    env.build_command("sa-launch", arguments).with_stdin(&items).run_to_exit().assert_success();
    assert_eq!(env.get_model_server().get_requests().len(), request_count + 100);

    for item in 1..=200 {
        assert_eq!(env.read_file(format!("out/{item}")), format!("item {item}\n"));
    }
}

#[test]
fn key_reuses_run_only_for_identical_request() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("tracked", "1");
    env.init_repository();
    env.write_file("input", "1");

    let launch_with_key = |flags: &str| {
        env.run_shell(format!("sa-launch -w --json --key k -i input {flags}"))
            .assert_success()
            .parse_json()["id"]
            .to_string()
    };
    let mut previous_ids = vec![launch_with_key("task")];
    assert_eq!(launch_with_key("task --timeout 1h -t retry"), previous_ids[0]);

    for (change_command, flags) in [
        ("true", "other-task"),
        ("true", "task --key other"),
        ("true", "task --write"),
        ("true", "task -a scout"),
        ("true", "task -m openai/test-large"),
        ("mkdir sub", "task -C sub"),
        ("echo 2 > input", "task"),
        ("echo 2 > tracked", "task"),
        ("git commit -qam next", "task"),
    ] {
        env.run_shell(change_command).assert_success();
        let new_id = launch_with_key(flags);
        assert!(!previous_ids.contains(&new_id), "{change_command}; {flags}");
        previous_ids.push(new_id);
    }

    env.run_command("sa-steer", [previous_ids[9].trim_matches('"'), "and another thing"])
        .assert_success();
    assert_ne!(
        launch_with_key("task"),
        previous_ids[9],
        "a run was reused after a steer changed its answer"
    );
}

#[test]
fn key_reuses_live_run_but_not_failed_run() {
    let env = TestEnvironment::new().with_block_command();
    let launch_failing_run = || {
        env.run_shell("sa-launch -w --json --key k --exec false").assert_exit_code(1).parse_json()
    };
    let first_record = launch_failing_run();
    let second_record = launch_failing_run();
    assert_ne!(first_record["id"], second_record["id"]);

    let ids = env
        .run_shell(
            "for n in $(seq 16); do sa-launch --key k -o ~/out$n --exec block a & done | sort -u",
        )
        .assert_success();
    env.unblock_command("a");
    env.run_command("sa-wait", [ids.get_single_line()]).assert_success();
    env.wait_for_no_processes();
    assert_eq!(env.get_started_names(), ["a"]);

    for number in 1..=16 {
        assert_eq!(env.read_file(format!("~/out{number}")), "a\n");
    }
}

#[test]
fn unique_starts_no_run_while_name_is_live() {
    let env = TestEnvironment::new().with_block_command();
    let id = env
        .run_shell(
            "for n in $(seq 16); do sa-launch --unique -n nightly --exec block a & done; wait",
        )
        .assert_success()
        .get_single_line();
    env.run_shell("sa-launch -w --unique -n nightly --exec block b")
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_contains(&id);

    env.unblock_command("all");
    env.run_command("sa-wait", [&id]).assert_success();
    env.run_shell("sa-launch -w --unique -n nightly --exec block c")
        .assert_success()
        .assert_stdout_eq("c\n");
}

#[test]
fn unique_does_not_scan_finished_runs_for_new_name() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["strace"]) {
        return;
    }

    env.run_shell("sa-launch -w -n old --exec true").assert_success();
    env.wait_for_no_processes();
    env.run_shell("strace -f -y -e getdents64 sa-launch --unique -n new --exec true")
        .assert_success()
        .assert_stderr_contains("/live>")
        .assert_stderr_excludes("/runs>");
}

#[test]
fn keyed_batch_chain_restarts_at_failed_step() {
    let env = TestEnvironment::new();
    env.install_script("step", r#"echo "$1" >> ~/ran; [ ! -e ~/"broken-$1" ] && echo "$2$1""#);
    let batch = r#"{"name": "a", "exec": ["step", "a"]}
        {"name": "b", "after": "a", "exec": ["step", "b", "{previous}"]}
        {"after": "b", "exec": ["step", "c", "{previous}"]}"#;
    let launch_batch = || {
        env.build_command("sa-launch", ["-w", "--batch", "--trust", "--key", "k"])
            .with_stdin(batch)
            .run_to_exit()
    };
    env.write_file("~/broken-b", "");
    launch_batch().assert_exit_code(1);

    env.run_shell("rm ~/broken-b").assert_success();
    let answers = launch_batch().assert_success().stdout;
    assert_eq!(answers.replace('\n', ""), "aababc");

    launch_batch().assert_success().assert_stdout_eq(&answers);
    assert_eq!(env.read_file("~/ran"), "a\nb\nb\nc\n");
}

#[test]
fn unique_starts_all_items_or_none() {
    let env = TestEnvironment::new().with_block_command();
    let launch_nightly = || {
        env.run_shell("seq 3 | sa-launch --each --unique -n nightly --exec block {}")
            .assert_success()
    };
    assert_eq!(launch_nightly().get_lines().len(), 3);
    assert_eq!(launch_nightly().assert_stdout_eq("").stderr.lines().count(), 1);
    assert_eq!(env.count_runs(), 3);
}

#[test]
fn key_is_not_reused_after_dependency_answer_changes() {
    let env = TestEnvironment::with_native_runner();
    env.launch_run(["-n", "plan", "::say first"]);
    let dependent_command = "sa-launch -w --key k --after plan --exec echo {previous}";
    env.run_shell(dependent_command).assert_success().assert_stdout_contains("first");
    env.run_shell("sa-steer plan '::say second'").assert_success();
    env.run_shell(dependent_command).assert_success().assert_stdout_contains("second");
}

#[test]
fn key_is_not_reused_after_resume_with_different_gate() {
    let env = TestEnvironment::new();
    let gated_command = "sa-launch -w -n job --key k --gate false --exec echo flawed";
    env.run_shell(gated_command).assert_exit_code(1);
    env.run_shell("sa-launch -w --resume job --gate true").assert_success();
    env.run_shell(gated_command).assert_exit_code(1).assert_error_line("(gate)");
}
