//! The detail view of one run.

use super::*;

#[test]
fn detail_shows_prompt_usage_collapsed_log_receipts_and_result() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes.txt", "first line\nsecond line\nthird line\n");
    env.get_model_server().add_rule("Summarise", "::read notes.txt ::barrier busy ::say a draft");
    env.get_model_server().add_rule("Be brief", r"::say all\ndone");
    let run_id = env.launch_run(["-n", "reader", "Summarise the notes"]);
    env.get_model_server().wait_for_barrier("busy");
    env.run_command("sa-steer", [&run_id, "Be brief"]).assert_success();
    run_status(&env, &[&run_id])
        .assert_success()
        .assert_stdout_contains("running")
        .assert_stdout_contains("queued     Be brief");
    env.get_model_server().open_barrier("busy");
    env.run_command("sa-wait", [&run_id]).assert_success();

    run_status(&env, &["reader"])
        .assert_success()
        .assert_stdout_contains("\nPrompt\n  Summarise the notes\n")
        .assert_stdout_contains("300 tokens in, 60 out, $0.0006")
        .assert_stdout_contains("read: notes.txt\n")
        .assert_stdout_contains("first line (+2 lines)")
        .assert_stdout_excludes("third line")
        .assert_stdout_contains("delivered  Be brief")
        .assert_stdout_contains("\nResult\n  all\n  done\n");
    run_status(&env, &["--log", &run_id]).assert_success().assert_stdout_contains("third line");
    let log_entries =
        run_status(&env, &["--log", "--json", &run_id]).assert_success().parse_json_lines();
    let call =
        log_entries.iter().find(|entry| entry["kind"] == "call").expect("the log has a tool call");
    assert_eq!([&call["tool"], &call["run"]], ["read", &run_id]);
}

#[test]
fn detail_truncates_long_prompt_and_prompt_flag_prints_all() {
    let env = TestEnvironment::new();
    let task = "héllo wörld\n".repeat(1000);
    let run_id = env
        .build_command("sa-launch", ["-", "--exec", "wc"])
        .with_stdin(&task)
        .run_to_exit()
        .assert_success()
        .get_single_line();
    run_status(&env, &[&run_id])
        .assert_success()
        .assert_stdout_contains("sa-status --prompt")
        .assert_stdout_excludes("\u{fffd}");
    run_status(&env, &["--prompt", &run_id]).assert_success().assert_stdout_eq(&task);
}

#[test]
fn detail_of_failed_run_shows_error_and_partial_text_and_exits_0() {
    let env = TestEnvironment::with_native_runner();
    let run_id = launch_and_wait(&env, &["::say half an ans ::length"]);
    run_status(&env, &[&run_id])
        .assert_success()
        .assert_stdout_contains("error      length: ")
        .assert_stdout_contains("\nPartial text\n  half an ans\n")
        .assert_stdout_excludes("Result");
}

#[test]
fn corrupt_output_is_reported_and_never_printed() {
    let env = TestEnvironment::new();
    let run_id = launch_and_wait(&env, &["--exec", "expr", "6", "*", "7"]);
    overwrite_run_file(&env, &run_id, "output.1", "ZZ\n");
    for args in [&[&run_id[..]][..], &["--json", &run_id], &["--log", &run_id], &["-f", &run_id]] {
        run_status(&env, args)
            .assert_exit_code(125)
            .assert_stderr_contains("corrupt")
            .assert_stdout_excludes("ZZ");
    }
}
