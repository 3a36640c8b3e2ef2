//! The input that reaches the model, and the storage cost of a large reply.

use super::*;

test_each_runner!(command_like_text_reaches_model_verbatim, |env| {
    env.write_file("secret.txt", "not to be included");
    let texts = ["/compact now", "@secret.txt", "--help", "!touch marker", "a\u{2028}b\u{2029}c"];
    // Each follow-up starts a turn as a task does, without starting another process.
    let run_id = env.launch_run(["/model ::barrier first"]);
    env.get_model_server().wait_for_barrier("first");
    for text in texts {
        env.run_command("sa-steer", ["--follow-up", "--", &run_id, text]).assert_success();
    }
    env.get_model_server().open_barrier("first");
    env.run_command("sa-wait", [&run_id])
        .assert_success()
        .assert_stdout_eq("echo: a\u{2028}b\u{2029}c\n");
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.get_user_texts()[0], "/model ::barrier first");
    assert_eq!(request.get_user_texts()[1..], texts);
    assert!(!request.contains_text("not to be included"));
    assert!(!env.has_file("marker"));
});

test_each_runner!(two_megabyte_prompt_reaches_model_without_truncation, |env| {
    let build_large_text =
        |word: &str| format!("{word} first {}{word} last", "0123456789 ".repeat(190_000));
    let system = build_large_text("system");
    let task = build_large_text("task");
    let line = json!({"system": system, "task": "::say read"}).to_string();
    env.build_command("sa-launch", ["-w", "--batch"])
        .with_stdin(line)
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("read\n");
    assert!(env.get_model_server().get_requests()[0].get_system_prompt().contains(&system));

    let previous_request_count = env.get_model_server().get_requests().len();
    let task = format!("{task}\n::say read");
    let output = env.build_command("sa-launch", ["-w"]).with_stdin(&task).run_to_exit();
    if env.get_runner() == Runner::Codex {
        output
            .assert_exit_code(1)
            .assert_stderr_contains("(length)")
            .assert_stderr_contains("1048576 characters");
        assert_eq!(env.get_model_server().get_requests().len(), previous_request_count);
    } else {
        output.assert_success().assert_stdout_eq("read\n");
        assert!(
            env.get_model_server().get_requests()[previous_request_count].get_user_texts()
                == [task]
        );
    }
});

test_each_runner!(store_size_depends_on_answer_size_not_delta_count, |env| {
    let output = env
        .build_command("sa-launch", ["-w", "::deltas 200000"])
        .with_timeout(TEST_TIMEOUT * 5)
        .run_to_exit()
        .assert_success();
    assert!(output.stdout == "x".repeat(200_000) + "\n", "{} bytes", output.stdout.len());
    let store_bytes: usize = env
        .run_shell("find \"$SA_HOME\" -type f -exec cat {} + | wc -c")
        .get_single_line()
        .parse()
        .unwrap();
    assert!(store_bytes < 4 * 200_000, "{store_bytes} bytes");
});

test_each_runner!(prompts_project_context_and_thinking_level_reach_model, |env| {
    env.write_file("AGENTS.md", "house rule 17");
    env.write_file("CLAUDE.md", "house rule 17");
    let model = match env.get_runner() {
        Runner::Claude => "claude-opus-4-6".into(), // This model supports effort levels.
        _ => env.get_large_model(),
    };
    let args =
        ["--system", "base 41", "--append-system", "added 42", "-m", &model, "--thinking", "low"];
    assert_run_completes(env, &[&args[..], &["hello"]].concat(), "echo: hello");
    let request = env.get_model_server().get_last_request();
    let system = request.get_system_prompt();
    assert!(system.contains("base 41"), "{system}");
    assert!(system.contains("added 42"), "{system}");
    assert!(request.contains_text("house rule 17"));
    let (name, level) = request.get_reasoning_parameter().unwrap();
    assert!(
        level == "low" || (name == "thinking.budget_tokens" && level == 4096),
        "{name} {level}"
    );

    env.write_file(
        "skills/lint/SKILL.md",
        "---\nname: lint\ndescription: skill 43\n---\nRun the linter.\n",
    );
    let header = "description: d\ninheritProjectContext: false\nskills: lint\nskillPath: skills";
    env.write_file("bare.md", format!("---\n{header}\n---\nBe brief.\n"));
    assert_run_completes(env, &["-a", "./bare.md", "hello"], "echo: hello");
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("skill 43"));
    assert!(!request.contains_text("house rule 17"));
});

test_each_runner!(skill_directory_provides_each_skill_in_it, |env| {
    env.write_file(
        "skills/lint/SKILL.md",
        "---\nname: lint\ndescription: skill 43\n---\nRun the linter.\n",
    );
    env.write_file("skilled.md", "---\nskills: ./skills\n---\nBe brief.\n");
    assert_run_completes(env, &["-a", "./skilled.md", "hello"], "echo: hello");
    assert!(env.get_model_server().get_last_request().contains_text("skill 43"));
    if env.get_runner() != Runner::Pi {
        env.run_shell("rm -r skills/lint; sa-launch -a skilled.md hello")
            .assert_exit_code(2)
            .assert_error_line("no skill in");
    }
});

test_each_runner!(oracle_completes_when_model_rejects_reasoning, |env| {
    let model = match env.get_runner() {
        Runner::Claude => "claude-3-5-haiku-latest".into(), // Claude Code checks reasoning support by name.
        _ => env.get_small_model(),
    };
    let task = "question ::noreasoning ::say advice";
    let record = assert_run_completes(env, &["-a", "oracle", "-m", &model, task], "advice");
    assert_eq!(count_in_user_messages(env, "question"), 1);
    assert_eq!(record["usage"]["input"], 100);
    let request = env.get_model_server().get_last_request();
    assert!(request.contains_text("second opinion"));
    assert!(!request.get_tool_names().contains(&"write".into()));
    assert!(
        env.get_runner() == Runner::Claude
            || read_run_log(env, get_run_id(&record)).contains("high")
    );
    assert_run_completes(
        env,
        &["--resume", get_run_id(&record), "::noreasoning ::say more"],
        "more",
    );
});
