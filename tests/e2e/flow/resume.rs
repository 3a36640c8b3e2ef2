//! Which calls a resumed workflow replays from its journal, and which it runs again.

use super::*;

pub fn resume_workflow(env: &TestEnvironment, options: &[&str]) -> CommandOutput {
    env.run_command("sa-flow", ["--resume", "flow"].iter().chain(options))
}

#[test]
fn resume_replays_calls_in_completion_order_with_saved_args() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const order = []
        const got = await pipeline(args, word => agent(`::barrier ${word} ::say ${word}`), word => {
          order.push(word)
          log(`got ${word}`)
          return agent(`::say ${word}!`)
        })
        return [got, order]";
    let workflow = spawn_workflow(&env, script, &["--args", r#"["a", "b", "c"]"#]);
    for word in ["c", "a", "b"] {
        env.get_model_server().open_barrier(word);
        workflow.wait_for_stderr(&format!("got {word}"));
    }
    let value = workflow.wait_for_exit().assert_success().parse_json();
    assert_eq!(value, json!([["a!", "b!", "c!"], ["c", "a", "b"]]));

    std::fs::remove_file(env.resolve_path("flow.js")).unwrap();
    assert_eq!(resume_workflow(&env, &[]).assert_success().parse_json(), value);
    assert_eq!(
        env.run_command("sa-launch", ["-w", "--resume", "flow"]).assert_success().parse_json(),
        value
    );
    assert_eq!(env.get_model_server().get_requests().len(), 6);
}

#[test]
fn resume_reruns_only_edited_or_failed_calls() {
    let env = TestEnvironment::with_native_runner();
    let write_agent_file = |prompt| {
        env.write_file(".sa/agents/own.md", format!("---\ndescription: Mine\n---\n{prompt}"))
    };
    write_agent_file("Old.");
    let script = "return Promise.all([agent('same'), agent('same'), agent('old words'),
        agent('::times 1 ::http 400 ::say fixed'), agent('filed', { agentType: 'own' }), agent('tooled')])";
    run_workflow(&env, script, &[]).assert_exit_code(1).assert_stderr_contains("were interrupted");

    let edited_script = "return Promise.all([agent('tooled', { tools: ['read'] }), agent('filed', { agentType: 'own' }),
        agent('new words'), agent('same', { label: 'x', phase: 'y' }), agent('same'), agent('same')])";
    env.write_file("flow.js", edited_script);
    resume_workflow(&env, &[])
        .assert_success()
        .assert_stdout_contains("fixed")
        .assert_stderr_contains("flow.js has changed");
    assert_eq!(env.get_model_server().get_requests().len(), 7);

    write_agent_file("New.");
    resume_workflow(&env, &["flow.js"]).assert_success().assert_stdout_contains("new words");
    resume_workflow(&env, &[])
        .assert_success()
        .assert_stdout_contains("new words")
        .assert_stderr_eq("");
    let request_counts = ["same", "new words", "tooled", "filed"].map(|text| {
        env.get_model_server()
            .get_requests()
            .iter()
            .filter(|request| request.get_user_texts() == [text])
            .count()
    });
    assert_eq!(request_counts, [3, 1, 2, 2]);
}

#[test]
fn resume_sends_no_requests_when_journal_is_corrupt() {
    let env = TestEnvironment::with_native_runner();
    let value =
        run_workflow(&env, "return [await agent('a'), await agent('b'), await agent('c')]", &[])
            .assert_success()
            .parse_json();
    let run_id = env.read_record("flow")["id"].as_str().unwrap().to_owned();
    let journal_path = env.get_store_directory().join("runs").join(run_id).join("journal.jsonl");
    let journal = env.read_file(&journal_path);
    env.write_file(&journal_path, format!("#{}", &journal[..journal.len() - 9]));
    for _ in 0..2 {
        assert_eq!(resume_workflow(&env, &[]).assert_success().parse_json(), value);
    }
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}

#[test]
fn resume_replays_every_iteration_of_loop_that_reads_budget() {
    let env = TestEnvironment::with_native_runner();
    let script = "let n = 0; while (budget.total && budget.remaining() > 150) await agent(`round ${n++}`); return n";
    run_workflow(&env, script, &["--max-tokens", "500"]).assert_success().assert_stdout_eq("3\n");
    resume_workflow(&env, &[]).assert_success().assert_stdout_eq("3\n");
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}

#[test]
fn gc_keeps_agents_of_pinned_workflow() {
    let env = TestEnvironment::with_native_runner();
    run_workflow(&env, "return agent('::say kept')", &[]).assert_success();
    env.run_shell("sa-gc --pin flow && sa-gc --older-than 0").assert_success();
    assert_eq!(list_agent_records(&env).len(), 1);
    resume_workflow(&env, &[]).assert_success().assert_stdout_eq("kept\n");
    assert_eq!(env.get_model_server().get_requests().len(), 1);
}

#[test]
fn resume_replays_retried_call_at_its_first_try() {
    let env = TestEnvironment::with_native_runner();
    let script = "
        const retried = async prompt => await agent(prompt) ?? await agent(prompt)
        const first = await retried('::times 1 ::http 400 ::say first')
        return [first, await parallel(Array(3).fill(() => retried('::times 2 ::http 400 ::say equal')))]";
    let value = run_workflow(&env, script, &[]).assert_success().parse_json();
    assert_eq!(value, json!(["first", ["equal", "equal", "equal"]]));
    assert_eq!(resume_workflow(&env, &[]).assert_success().parse_json(), value);
    assert_eq!(env.get_model_server().get_requests().len(), 7);
}

#[test]
fn budget_added_on_resume_counts_earlier_usage() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel(Array(args).fill(() => agent('::say ok')))";
    run_workflow(&env, script, &["--args", "3", "-j", "1"]).assert_success();
    let output = resume_workflow(&env, &["--args", "6", "--max-tokens", "400"]).assert_success();
    assert_eq!(output.parse_json(), json!(["ok", "ok", "ok", "ok", null, null]));
}
