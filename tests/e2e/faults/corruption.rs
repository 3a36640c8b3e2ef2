//! Truncates, empties, scrambles or deletes each file of a store in turn.

use std::fs;
use std::path::Path;

use super::*;

/// Maps the content of a file to its corrupt content, or to `None` to delete the file.
type Corruption = fn(&[u8]) -> Option<Vec<u8>>;

const CORRUPTIONS: [(&str, Corruption); 4] = [
    ("truncated", |bytes| Some(bytes[..bytes.len() * 7 / 8].into())),
    ("emptied", |_| Some(Vec::new())),
    ("scrambled", |bytes| {
        Some(bytes.iter().map(|&byte| if byte == b'\n' { byte } else { byte ^ 0x9c }).collect())
    }),
    ("deleted", |_| None),
];

fn corrupt_file(path: impl AsRef<Path>, corruption: Corruption) {
    match corruption(&fs::read(&path).unwrap()) {
        Some(bytes) => fs::write(path, bytes).unwrap(),
        None => fs::remove_file(path).unwrap(),
    }
}

/// Asserts that the command printed `expected_answer`, or failed with an error message and no
/// answer.
#[track_caller]
fn assert_answer_or_error(output: CommandOutput, expected_answer: &str) {
    match output.exit_code {
        0 => output.assert_stdout_eq(expected_answer),
        1 | 2 | 125 => output
            .assert_stdout_eq("")
            .assert_satisfies(|output| !output.stderr.is_empty(), "an error message"),
        _ => panic!("{output}"),
    };
}

/// Applies each corruption to each file that `is_selected` accepts, in a fresh copy of one store,
/// and runs every tool on the result.
fn check_each_corruption(is_selected: impl Fn(&str) -> bool) {
    let env = TestEnvironment::with_native_runner().with_marker_commands();
    let older_id = env.launch_run(["-n", "job", "--exec", "echo", "older"]);
    let keyed_options = ["-n", "job", "--key", "k", "-j", "2", "the task", "--exec", "cat"];
    let command_id = env.launch_run(keyed_options);
    let agent_id = env.launch_run(["::say first"]);
    env.run_command("sa-wait", [&older_id, &command_id, &agent_id]).assert_success();
    env.run_command("sa-steer", ["-w", &agent_id, "::say second"]).assert_success();
    env.wait_for_no_processes();
    let files = env
        .run_shell(r#"cp -a "$SA_HOME" backup && cd backup && find * -type f | sort"#)
        .assert_success()
        .get_lines();
    let mut files: Vec<_> = files.iter().filter(|file| !file.contains(&older_id)).collect();
    files.retain(|file| {
        is_selected(&file.replace(&command_id, "COMMAND").replace(&agent_id, "AGENT"))
    });
    assert!(files.len() >= 4, "{files:?}");

    for (file, (description, corruption)) in
        files.iter().flat_map(|file| CORRUPTIONS.map(|corruption| (file, corruption)))
    {
        // The test runner prints this only if the test fails.
        println!("{file} is {description}");
        env.run_shell(r#"rm -r "$SA_HOME" && cp -a backup "$SA_HOME""#).assert_success();
        let path = env.get_store_directory().join(file);
        corrupt_file(&path, corruption);

        let listing = env.run_command("sa-status", ["--all", "-q"]);
        for (id, answer) in
            [(&older_id, "older\n"), (&command_id, "the task"), (&agent_id, "second\n")]
        {
            let is_run_corrupt = file.contains(id);
            let output = env.run_command("sa-wait", [id]);
            assert_answer_or_error(
                if is_run_corrupt { output } else { output.assert_success() },
                answer,
            );
            assert!(
                listing.stdout.contains(id) || (is_run_corrupt && listing.stderr.contains(id)),
                "{listing}"
            );
            if is_run_corrupt {
                env.run_command("sa-status", [id]).assert_satisfies(
                    |output| matches!(output.exit_code, 0 | 125),
                    "exit 0 or 125",
                );
            }
        }
        if file.contains(&agent_id) {
            let output = env.run_command("sa-launch", ["-w", "--resume", &agent_id, "::say third"]);
            assert!(
                output.exit_code != 0
                    || env.get_model_server().get_last_request().contains_text("::say first"),
                "{output}"
            );
            assert_answer_or_error(output, "third\n");
        } else {
            assert_answer_or_error(env.run_command("sa-wait", ["job"]), "the task");
            assert_answer_or_error(
                env.run_command("sa-launch", [&["-w"], &keyed_options[..]].concat()),
                "the task",
            );
            assert_answer_or_error(
                env.run_command("sa-launch", ["-w", "--resume", &command_id]),
                "the task",
            );
        }
        let gc_output = env.run_command("sa-gc", ["--older-than", "0"]);
        if gc_output.exit_code != 0 {
            gc_output.assert_exit_code(125).assert_error_line("--force");
            env.run_command("sa-gc", ["--force", file.split('/').nth(1).unwrap()]).assert_success();
        }
        env.assert_store_is_usable();
    }
}

#[test]
fn corrupt_command_file_gives_no_wrong_answer_and_affects_no_other_run() {
    check_each_corruption(|file| file.starts_with("runs/COMMAND"));
}

#[test]
fn corrupt_agent_file_gives_no_wrong_answer_and_affects_no_other_run() {
    check_each_corruption(|file| file.starts_with("runs/AGENT"));
}

#[test]
fn corrupt_shared_file_affects_no_run() {
    check_each_corruption(|file| !file.starts_with("runs/"));
}

#[test]
fn missing_output_checksum_is_reported_as_corruption() {
    let env = TestEnvironment::new();
    let id = env.launch_run(["--exec", "echo", "hi"]);
    env.wait_for_no_processes();
    env.run_shell(format!(
        r#"sed -i 's/"output":{{/"outpux":{{/' "$SA_HOME/runs/{id}/record.jsonl""#
    ))
    .assert_success();
    env.run_command("sa-wait", [&id]).assert_exit_code(125).assert_error_line("corrupt");
}

#[test]
fn queued_run_fails_when_task_file_is_truncated() {
    let env = TestEnvironment::new().with_marker_commands();
    env.launch_blocked_run("first", &["-j", "1"]);
    let id = env.launch_run(["delete nothing but the cache", "--exec", "cat"]);
    env.write_file(env.get_store_directory().join(format!("runs/{id}/task.1")), "delete");
    env.unblock_command("first");
    env.run_command("sa-wait", [&id]).assert_exit_code(1).assert_error_line("corrupt");
}

#[test]
fn queue_advances_when_pool_and_lease_files_are_corrupt() {
    for (description, corruption) in CORRUPTIONS {
        let env = TestEnvironment::new().with_marker_commands();
        env.launch_blocked_run("first", &["-j", "1", "--pool", "p"]);
        let mut ids = env
            .run_shell("seq 3 | sa-launch --each --pool p --exec mark {}")
            .assert_success()
            .get_lines();
        ids.push(env.launch_run(["--pool", "p", "--exec", "mark", "4"]));
        let mut waiter = env.spawn_command("sa-wait", &ids);
        wait_until("sa-wait holds a lease or has exited", || {
            env.get_store_directory().join("claims").exists() || !waiter.is_running()
        });
        for path in env
            .run_shell(r#"find "$SA_HOME/pools" "$SA_HOME/claims" -type f"#)
            .assert_success()
            .get_lines()
        {
            corrupt_file(&path, corruption);
        }
        env.unblock_command("first");
        waiter.wait_for_exit().assert_satisfies(
            |output| output.stdout == "1\n2\n3\n4\n",
            &format!("all answers when the files are {description}"),
        );
        assert_eq!(env.read_file("marks").lines().count(), 5);
    }
}

#[test]
fn pool_size_is_enforced_when_pool_file_is_corrupt() {
    let keep_first_line: Corruption =
        |bytes| Some(bytes.split_inclusive(|&byte| byte == b'\n').next()?.into());

    for (description, corruption) in
        CORRUPTIONS.into_iter().chain([("rolled back", keep_first_line)])
    {
        let env = TestEnvironment::new().with_marker_commands();
        env.launch_blocked_run("a", &["-j", "2", "--pool", "p"]);
        env.launch_blocked_run("b", &["--pool", "p"]);
        let ids = env
            .run_shell(r"printf 'c\nd\n' | sa-launch --each --pool p --exec block {}")
            .assert_success()
            .get_lines();
        env.unblock_command("a");
        wait_until("c has started", || env.count_starts("c") == 1);
        let path =
            env.run_shell(r#"find "$SA_HOME/pools" -type f"#).assert_success().get_single_line();
        corrupt_file(&path, corruption);
        env.unblock_command("b");
        wait_until("d has started", || env.count_starts("d") == 1);

        let late_id = env.launch_run(["--pool", "p", "--exec", "mark", "late"]);
        let output = env.run_command("sa-wait", ["--timeout", "0.3", &late_id]);
        output.assert_satisfies(
            |output| output.exit_code == 124,
            &format!("a full pool when its file is {description}"),
        );
        env.unblock_command("c");
        env.run_command("sa-wait", [&ids[0], &late_id])
            .assert_success()
            .assert_stdout_eq("c\nlate\n");
    }
}

#[test]
fn newer_format_is_rejected_and_never_deleted() {
    let env = TestEnvironment::with_native_runner();
    let [newer_id, other_id] = ["::say a", "::say b"].map(|task| env.launch_run([task]));
    env.wait_for_no_processes();

    let increment_format = |file: &str| {
        env.run_shell(format!(r#"sed -i 's/"format":1/"format":2/' "$SA_HOME/{file}""#))
            .assert_success();
    };
    let compute_checksums =
        || env.run_shell(r#"find "$SA_HOME" -type f | sort | xargs cksum"#).assert_success().stdout;
    let assert_rejected = |commands: &[&str]| {
        for command in commands {
            env.run_shell(command.replace("RUN", &newer_id))
                .assert_exit_code(125)
                .assert_error_line("upgrade sa");
        }
    };

    increment_format(&format!("runs/{newer_id}/record.jsonl"));
    assert_rejected(&["sa-wait RUN", "sa-status RUN", "sa-steer RUN more", "sa-steer --stop RUN"]);
    assert_rejected(&["sa-launch --resume RUN more", "sa-gc --force RUN"]);
    env.run_command("sa-wait", [&other_id]).assert_success().assert_stdout_eq("b\n");

    assert_rejected(&["sa-gc --older-than 0"]);
    env.run_shell(r#"ls "$SA_HOME/runs""#).assert_stdout_eq(&format!("{newer_id}\n"));

    increment_format("format.json");
    let initial_checksums = compute_checksums();
    assert_rejected(&["sa-launch --exec true", "sa-status", "sa-gc --older-than 0"]);
    assert_eq!(compute_checksums(), initial_checksums);
}
