//! Mail between sibling runs, and the limits of an inbox.

use super::*;
use crate::mcp::client::McpClient;

test_each_runner!(
    agent_lists_siblings_and_exchanges_mail,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        let early_sibling = IdleRun::launch_with(env, &["-n", "early"]);
        let format_send_call = |recipient| {
            format_tool_call("send_agent_message", json!({"to": recipient, "message": "--hello"}))
        };
        let poll_call = format_tool_call("poll_agent_messages", json!({}));
        let run_id = env.launch_run([
            "--intercom",
            &format!(
                "::barrier go {}{}{poll_call}{poll_call}",
                format_send_call("nobody"),
                format_send_call("late")
            ),
        ]);
        env.get_model_server().wait_for_barrier("go");
        assert_contains_all(
            &env.get_model_server().get_last_request().body["tools"].to_string(),
            &[&format!("{} (early)", early_sibling.id)],
        );
        let late_sibling = IdleRun::launch_with(env, &["-n", "late"]);
        early_sibling
            .build_steer_command(&["--send", &run_id, "news"])
            .run_to_exit()
            .assert_success();
        env.get_model_server().open_barrier("go");
        env.run_command("sa-wait", [&run_id]).assert_success();
        let results = env.get_model_server().get_last_request().get_tool_results();
        assert_contains_all(&results[0], &["'nobody' is not a sibling", "(early)", "(late)"]);
        assert_contains_all(&results[2], &["(early):", "news"]);
        assert_contains_all(&results[3], &["no messages", "(late)"]);
        late_sibling
            .build_steer_command(&["--inbox"])
            .run_to_exit()
            .assert_success()
            .assert_stdout_eq(&format!("{run_id}\t--hello\n"));
    }
);

#[test]
fn inbox_returns_mail_in_order_once_and_in_bounded_pages() {
    let env = TestEnvironment::new();
    let [sender, reader] =
        ["sender", "reader"].map(|name| IdleRun::launch_with(&env, &["-n", name, "--intercom"]));
    let texts: Vec<String> = (0..6).map(|number| format!("{number}{}", "x".repeat(7000))).collect();
    for text in &texts {
        sender.build_steer_command(&["--send", "reader", text]).run_to_exit().assert_success();
    }
    sender
        .build_steer_command(&["--send", "reader"])
        .with_stdin("x".repeat(16 << 10))
        .run_to_exit()
        .assert_exit_code(2)
        .assert_error_line("15 KiB");
    let server = env
        .build_command("sa-mcp", ["--attached"])
        .with_variable("SA_RUN_ID", &reader.id)
        .with_open_stdin()
        .spawn_background();
    let page = McpClient::new(server).call_tool("poll_agent_messages", json!({}));
    assert!(page.len() <= 16 << 10);
    assert_contains_all(&page, &[&texts[0], &texts[1], "[4 more"]);

    let inbox_commands =
        [(); 3].map(|()| reader.build_steer_command(&["--inbox", "--json"]).spawn_background());
    let mail: Vec<Value> = inbox_commands
        .into_iter()
        .flat_map(|command| command.wait_for_exit().assert_success().parse_json_lines())
        .collect();
    assert_eq!(
        mail.iter().map(|mail| mail["text"].as_str().unwrap()).collect::<Vec<_>>(),
        texts[2..]
    );
    assert_eq!(mail[0]["name"], "sender");
}

#[test]
fn full_inbox_rejects_mail_and_notices_but_accepts_question() {
    let env = TestEnvironment::new();
    let [sender, reader] =
        ["sender", "reader"].map(|name| IdleRun::launch_with(&env, &["-n", name]));
    let store = sa_store::Store::open_at(&env.get_store_directory()).unwrap();
    let append_mail = |count, text: String| {
        let sender_id = sender.id.parse().unwrap();
        let sent_at = sa_store::Timestamp::from_current_time();
        let mail = sa_store::InboxEntry::Mail { sender_id, sent_at, text };
        let mut inbox = store.find_run("reader").unwrap().get_inbox().acquire_lock().unwrap();
        for _ in 0..count {
            inbox.append_entry(&mail).unwrap();
        }
    };
    let send_mail = || sender.build_steer_command(&["--send", "reader", "hi"]).run_to_exit();
    append_mail(999, "hi".into());
    send_mail().assert_success();
    send_mail().assert_exit_code(1).assert_error_line("1000 unread");
    assert_eq!(
        reader.build_steer_command(&["--inbox"]).run_to_exit().assert_success().get_lines().len(),
        1000
    );
    send_mail().assert_success();

    append_mail(4, "x".repeat(8 << 20));
    send_mail().assert_exit_code(1).assert_error_line("32 MiB");
    reader
        .build_steer_command(&["--notify", "hi"])
        .run_to_exit()
        .assert_exit_code(1)
        .assert_error_line("32 MiB");
    let asker = reader.build_steer_command(&["--ask", "And now?"]).spawn_background();
    env.wait_for_state(&reader.id, "asking");
    env.run_command("sa-steer", ["--reply", "reader", "Stop"]).assert_success();
    asker.wait_for_exit().assert_success().assert_stdout_eq("Stop\n");
}

#[test]
fn send_accepts_only_live_siblings_that_can_read_mail() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("elsewhere/file", "");
    let sender = IdleRun::launch_with(&env, &[]);
    IdleRun::launch_with(&env, &["-n", "other-directory", "-C", "elsewhere"]);
    env.run_command("sa-launch", ["-w", "-n", "finished", "--exec", "true"]).assert_success();
    env.launch_run(["-n", "no-intercom", "::hang"]);
    env.build_command("sa-launch", ["-n", "child", "--exec", "sleep", "999"])
        .with_variable("SA_RUN_ID", &sender.id)
        .run_to_exit()
        .assert_success();
    let invalid_recipients = [
        ("other-directory", "not a sibling"),
        ("child", "not a sibling"),
        ("finished", "has ended"),
        ("no-intercom", "without --intercom"),
    ];
    for (recipient, expected_error) in invalid_recipients {
        sender
            .build_steer_command(&["--send", recipient, "hi"])
            .run_to_exit()
            .assert_exit_code(2)
            .assert_error_line(&format!("'{recipient}' "))
            .assert_stderr_contains(expected_error);
    }
    env.launch_run(["-n", "queued", "--after", "no-intercom", "--exec", "sa-steer", "--inbox"]);
    sender.build_steer_command(&["--send", "queued", "hi"]).run_to_exit().assert_success();
    sender
        .build_steer_command(&["--send", "--name", "queued", "hi"])
        .run_to_exit()
        .assert_exit_code(2)
        .assert_error_line("cannot be used");
    sender
        .build_steer_command(&["--inbox", "queued"])
        .run_to_exit()
        .assert_exit_code(2)
        .assert_error_line("cannot be used");
    env.run_command("sa-steer", ["--inbox"]).assert_exit_code(2).assert_error_line("inside a run");
}
