//! The stored form of each kind of inbox entry. The workflow tests cover `phase`.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

/// Waits until the inbox of `run_id` has `count` entries of the kind `entry_kind`.
fn wait_for_inbox_entries(env: &TestEnvironment, run_id: &str, entry_kind: &str, count: usize) {
    let path = env.get_store_directory().join("runs").join(run_id).join("inbox.jsonl");
    let entry_prefix = format!("{{\"{entry_kind}\":");
    wait_until(&format!("{} has {count} {entry_kind} entries", path.display()), || {
        env.has_file(&path) && env.read_file(&path).matches(&entry_prefix).count() == count
    });
}

#[test]
fn store_matches_golden_after_delivered_and_missed_messages() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    let model_server = env.get_model_server();
    let run_id = env.launch_run(["-n", "agent", "::barrier first ::say First."]);
    model_server.wait_for_barrier("first");

    env.run_command("sa-steer", ["agent", "::barrier second"]).assert_success();
    wait_for_inbox_entries(&env, &run_id, "handed", 1);
    model_server.open_barrier("first");
    model_server.wait_for_barrier("second");
    wait_for_inbox_entries(&env, &run_id, "delivered", 1);

    env.run_command("sa-steer", ["--follow-up", "agent", "Too late."]).assert_success();
    wait_for_inbox_entries(&env, &run_id, "handed", 2);
    env.run_command("sa-steer", ["--stop", "agent"]).assert_success();

    StoreSnapshot::new(&env).assert_final_state("messages");
}

#[test]
fn store_matches_golden_during_and_after_question() {
    let env = TestEnvironment::new();
    let script = "sa-launch -n child --exec sa-steer --ask Which? >/dev/null; exec sleep 999";
    let parent_id = env.launch_run(["-n", "parent", "--exec", "sh", "-c", script]);
    wait_for_inbox_entries(&env, &parent_id, "asking", 1);
    StoreSnapshot::new(&env).assert_live_state("question-pending");

    env.run_shell("sa-steer --reply child This. && sa-wait child && sa-steer --stop parent")
        .assert_success();
    env.run_shell(
        "sa-launch -w -n unanswered --on-ask false --exec sh -c 'sa-steer --ask Who? 2>/dev/null'",
    )
    .assert_exit_code(1);
    StoreSnapshot::new(&env).assert_final_state("question-answered");
}

#[test]
fn store_matches_golden_after_notices_and_mail() {
    let env = TestEnvironment::new();
    let sender_id = env.launch_run(["-n", "sender", "--exec", "sleep", "999"]);
    env.wait_for_state("sender", "running");
    let reader_id = env.launch_run(["-n", "reader", "--exec", "sleep", "999"]);
    env.wait_for_state("reader", "running");

    env.run_shell(format!(
        "set -e
        export SA_RUN_ID={sender_id}
        for level in info warning error; do sa-steer --notify --level $level Notice.; done
        sa-steer --send reader Mail.
        SA_RUN_ID={reader_id} sa-steer --inbox"
    ))
    .assert_success();

    StoreSnapshot::new(&env).assert_live_state("mail");
}

#[test]
fn store_matches_golden_after_parent_waits_for_children() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    let parent_id = env.launch_run(["-n", "parent", "--write", "::barrier parent"]);
    env.get_model_server().wait_for_barrier("parent");

    let run_in_parent =
        |script: &str| env.run_shell(format!("export SA_RUN_ID={parent_id}; {script}"));
    run_in_parent("sa-launch -w -n asker --exec sa-steer --ask Which?").assert_exit_code(3);
    run_in_parent("sa-launch -w -n child '::say Done.'").assert_success();

    StoreSnapshot::new(&env).assert_live_state("parent");
}

#[test]
fn store_matches_golden_after_mcp_chain() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    let arguments = json!({"chain": true, "tasks": ["::say One.", "::say {previous} Two."]});
    let params = json!({"name": "launch", "arguments": arguments, "_meta": {"threadId": "thread"}});

    let mut server =
        env.build_command("sa-mcp", ["--max-wait", "0"]).with_open_stdin().spawn_background();
    server.send_line(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    server.wait_for_stdout("One. Two.");
    server.wait_for_exit().assert_success();

    StoreSnapshot::new(&env).with_masked_field("step-1", "/pool").assert_final_state("mcp-chain");
}
