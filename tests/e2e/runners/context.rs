//! Resuming, forking and deleting a conversation.

use super::*;

/// Returns the files in the store or the home directory that contain `text`.
fn find_files_containing(env: &TestEnvironment, text: &str) -> Vec<String> {
    env.run_shell(format!("grep -rlF '{text}' \"$HOME\" \"$SA_HOME\"")).get_lines()
}

fn is_conversation(file: &str) -> bool {
    ["conversation.jsonl", ".claude/projects/", ".codex/sessions/"]
        .iter()
        .any(|part| file.contains(part))
}

test_each_runner!(resume_keeps_restrictions_and_fork_uses_its_own, |env| {
    let large_model = env.get_large_model();
    let first_record = assert_run_completes(
        env,
        &["-m", &large_model, "--append-system", "rule 1", "origin ::say one"],
        "one",
    );
    let run_id = get_run_id(&first_record);

    let resumed_record =
        assert_run_completes(env, &["--resume", run_id, "again ::write a.txt x ::say two"], "two");
    let request = env.get_model_server().get_last_request();
    assert!(!env.has_file("a.txt"));
    assert!(request.get_system_prompt().contains("rule 1"));
    assert_eq!(request.model, env.get_runner().get_model_id(ModelSize::Large));
    assert_eq!(get_run_id(&resumed_record), run_id);
    assert_eq!(resumed_record["usage"]["input"], 300);

    env.write_file("elsewhere/.keep", "");
    let task = "branch ::write b.txt x ::say [3]";
    let args =
        ["--fork", run_id, "--write", "-C", "elsewhere", "--schema", r#"{"maxItems":7}"#, task];
    let fork_record = assert_run_completes(env, &args, "[3]");
    assert_eq!(env.read_file("elsewhere/b.txt"), "x");
    assert_eq!(
        [count_in_user_messages(env, "origin"), count_in_user_messages(env, "again")],
        [1, 1]
    );
    assert!(env.get_model_server().get_last_request().get_system_prompt().contains("maxItems"));
    assert_eq!(fork_record["model"], json!(large_model));
    assert_eq!(fork_record["usage"]["input"], 200);

    // A fork does not inherit write access, and the answer of its origin does not count as its own.
    assert_run_fails(
        env,
        &[
            "--fork",
            get_run_id(&fork_record),
            "-C",
            "elsewhere",
            "::write c.txt x ::empty ::repeat",
        ],
        "empty",
    );
    assert!(count_in_user_messages(env, "branch") == 1);
    assert!(!env.has_file("elsewhere/c.txt"));
    assert_run_completes(env, &["--resume", run_id, "::say four"], "four");
    assert_eq!(count_in_user_messages(env, "branch"), 0);

    for file in find_files_containing(env, "origin").iter().filter(|file| is_conversation(file)) {
        std::fs::remove_file(file).unwrap();
    }
    env.run_command("sa-launch", ["--resume", run_id, "hello"])
        .assert_exit_code(2)
        .assert_error_line("no saved conversation");
    env.run_command("sa-launch", ["--fork", run_id, "hello"])
        .assert_exit_code(2)
        .assert_error_line("no conversation");
    env.run_command("sa-steer", [run_id, "hello"])
        .assert_exit_code(1)
        .assert_error_line("no saved conversation");
});

test_each_runner!(ephemeral_run_retries_schema_and_then_deletes_conversation, |env| {
    // The reasoning text is in no task, answer or logged call, so only a conversation can contain it.
    env.get_model_server().add_rule("private task", "::think quiet thought ::say prose");
    env.get_model_server().add_rule("rejected", "::barrier retrying ::say [1]");
    let run_id = env.launch_run(["--ephemeral", "--schema", r#"{"type":"array"}"#, "private task"]);
    env.get_model_server().wait_for_barrier("retrying");
    assert_eq!(count_in_user_messages(env, "private task"), 1);
    assert_ne!(find_files_containing(env, "quiet thought"), [""; 0]);
    env.get_model_server().open_barrier("retrying");
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("[1]\n");

    // Deleted rows may remain in the free pages of Codex's databases.
    let mut remaining_files = find_files_containing(env, "quiet thought");
    remaining_files.retain(|file| !file.contains(".sqlite"));
    assert_eq!(remaining_files, [""; 0]);
    assert!(
        !read_run_log(env, &run_id).contains("could not be deleted"),
        "{}",
        read_run_log(env, &run_id)
    );
    env.run_command("sa-launch", ["--resume", &run_id, "hello"])
        .assert_exit_code(2)
        .assert_error_line("--ephemeral");
});

test_each_runner!(fork_accepts_live_run_or_conversation_file, |env| {
    let run_id = env.launch_run(["--write", "origin ::sh touch busy; sleep 999"]);
    // The quote distinguishes the call from the task. Claude Code writes `call-started` before it saves the reply.
    let is_call = |line: &str| line.contains("\"touch busy") && !line.contains("call-started");
    wait_until("its call is running and saved", || {
        let mut files = find_files_containing(env, "touch busy")
            .into_iter()
            .filter(|file| is_conversation(file));
        env.has_file("busy") && files.any(|file| env.read_file(file).lines().any(is_call))
    });
    // Fork as the agent's shell would, while the call that launches the fork has no result.
    let task = ["-w", "--fork", "caller", "branch ::say forked"];
    env.build_command("sa-launch", task)
        .with_variable("SA_RUN_ID", &run_id)
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("forked\n");
    assert_eq!(count_in_user_messages(env, "origin"), 1);

    let file = find_files_containing(env, "forked")
        .into_iter()
        .find(|file| is_conversation(file))
        .unwrap();
    let args = ["--fork", &file, "::say from a file"];
    if env.get_runner() == Runner::Codex {
        env.run_command("sa-launch", args).assert_exit_code(2).assert_error_line("name a run");
    } else {
        assert_run_completes(env, &args, "from a file");
        assert_eq!(
            [count_in_user_messages(env, "origin"), count_in_user_messages(env, "branch")],
            [1, 1]
        );
    }
    env.write_file("notes.txt", "no conversation\n");
    env.run_command("sa-launch", ["--fork", "notes.txt", "hello"])
        .assert_exit_code(2)
        .assert_error_line("--fork");

    // A file of another runner is rejected, although pi and native use the same header.
    let other_runner =
        if env.get_runner() == Runner::Pi { Runner::NativeOpenai } else { Runner::Pi };
    if env.add_runner(other_runner) {
        env.run_command("sa-launch", args).assert_exit_code(2).assert_error_line("conversation");
    }
});

test_each_runner!(resume_fails_when_task_was_never_delivered, |env| {
    // The program starts with an empty stdin, so it never receives the task.
    wrap_runner_program(env, "\"$real\" \"$@\" </dev/null");
    assert_eq!(run_to_record(env, &["-n", "undelivered", "the task"])["state"], "failed");
    env.run_command("sa-launch", ["--resume", "undelivered", "go on"])
        .assert_exit_code(2)
        .assert_error_line("resume it without a message");
});

test_each_runner!(fresh_overrides_default_context_of_fork, [Pi, Claude, Codex], |env| {
    let caller = assert_run_completes(env, &["origin ::say one"], "one");
    env.add_config("default_context = 'fork'");
    for (flags, expected_count) in [("", 1), ("--fresh", 0)] {
        env.run_shell(format!(
            "SA_RUN_ID={} sa-launch -w {flags} '::say two'",
            get_run_id(&caller)
        ))
        .assert_success();
        assert_eq!(count_in_user_messages(env, "origin"), expected_count);
    }
});
