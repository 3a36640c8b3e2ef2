//! The script API, in the dialects of Claude Code and pi.

use super::*;

test_each_runner!(workflow_runs_agents_in_parallel_and_returns_json, |env| {
    let script = r#"
        // Comments may come first.
        export const meta = { name: 'demo', description: 'A demo', phases: [{ title: 'Ask' }] }
        const schema = { type: 'object', properties: { n: { type: 'number' }, optional: { type: 'string' } } }
        phase('Ask')
        log('asking', args)
        const [text, value] = await parallel([
          () => agent('::say plain'),
          () => agent(`::say {"n": ${args.n}}`, { schema, label: 'count', phase: 'Count' }),
        ])
        return { text, twice: value.n * 2 }"#;
    let output =
        run_workflow(env, script, &["--args", r#"{"n": 21}"#, "-t", "nightly"]).assert_success();
    output
        .assert_stdout_eq("{\"text\":\"plain\",\"twice\":42}\n")
        .assert_stderr_contains(r#"asking {"n":21}"#);

    let workflow = env.read_record("flow");
    assert_eq!(workflow["phase"], "Ask");
    assert_eq!(workflow["tags"], json!(["nightly"]));
    let child = env.read_record("count");
    assert_eq!(child["parent"], workflow["id"]);
    assert_eq!(child["phase"], "Count");
    env.run_command("sa-status", ["--tree"]).assert_success().assert_stdout_contains("flow.js");
    env.wait_for_no_processes();
});

#[test]
fn workflow_prints_string_result_verbatim_and_accepts_json_or_text_args() {
    let env = TestEnvironment::new();
    let script = "return `${typeof args} ${JSON.stringify(args)}`";
    for (args, expected_stdout) in [
        ("[1]", "object [1]"),
        ("-x [free] text", "string \"-x [free] text\""),
        (r#""{\"a\":1}""#, r#"string "{\"a\":1}""#),
    ] {
        run_workflow(&env, script, &["--args", args])
            .assert_success()
            .assert_stdout_eq(&format!("{expected_stdout}\n"));
    }
    run_workflow(&env, script, &[])
        .assert_success()
        .assert_stdout_eq("undefined undefined\n")
        .assert_stderr_eq("");
    for invalid_args in ["{a: 1}", r#"["cut", "sho"#, ""] {
        run_workflow(&env, script, &["--args", invalid_args])
            .assert_exit_code(2)
            .assert_error_line("--args");
    }
    run_workflow(&env, "log", &[]).assert_success().assert_stdout_eq("");
    assert_eq!(
        run_workflow(&env, "return [1]", &["--json"]).assert_success().parse_json()["result"],
        "[1]"
    );
    env.run_shell("sa-wait $(echo 'return 7' | sa-flow -d -)")
        .assert_success()
        .assert_stdout_eq("7\n");
}

#[test]
fn workflow_runs_large_script_with_bom_shebang_crlf_and_modern_syntax() {
    let env = TestEnvironment::new();
    let script = format!(
        "\u{feff}#!/usr/bin/env sa-flow\r\nconst quoted = `\r\nexport const meta = 1`\r\n\
         export const meta = {{}}\r\nconst runs = [2, 1].toSorted(), log = 3\r\nlet args = null\r\n\
         class Box {{ static #n = 4; static n = Box.#n }}\r\n{}\
         return [quoted, runs, log, args?.x ?? Box.n, 'a1b2'.match(/(?<=b)\\d/)[0], cwd] // end",
        "void 'a line of filling, as in a long prompt';\r\n".repeat(4000)
    );
    let expected =
        json!(["\nexport const meta = 1", [1, 2], 3, 4, "2", env.get_working_directory()]);
    assert_eq!(run_workflow(&env, &script, &[]).assert_success().parse_json(), expected);
}

#[test]
fn url_class_parses_and_edits_urls() {
    let script = "
        const url = new URL('../c?x=1&utm=2#top', 'HTTPS://Example.org:443/a/b/')
        url.searchParams.delete('utm')
        return [url, url.hostname, url.searchParams.get('x'), URL.canParse('no address')]";
    let expected = json!(["https://example.org/a/c?x=1#top", "example.org", "1", false]);
    assert_eq!(
        run_workflow(&TestEnvironment::new(), script, &[]).assert_success().parse_json(),
        expected
    );
}

#[test]
fn agent_options_reach_model_request() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("sub/note", "in sub");
    let script = "
        const note = await agent('::read note ::result', { cwd: 'sub', label: 'reader' })
        await agent('hello' + '😀'.slice(0, 1), {
          model: args, effort: 'high', tools: ['Read', 'Glob'], colour: 'red',
          systemPrompt: 'BASE' + 'x'.repeat(200000), appendSystemPrompt: 'MORE',
        })
        return note";
    let output = run_workflow(&env, script, &["--args", &env.get_large_model()])
        .assert_success()
        .assert_stdout_contains("in sub");
    output.assert_stderr_contains("the option 'colour' is unknown");
    let request = env.get_model_server().get_last_request();
    assert_eq!(request.model, env.get_runner().get_model_id(ModelSize::Large));
    assert_eq!(request.body["reasoning_effort"], "high");
    assert_eq!(request.get_tool_names(), ["find", "read"]);
    assert!(request.get_system_prompt().starts_with("BASEx"));
    assert!(request.contains_text("MORE"));

    let script = "await agent('hi')
        return agent('::hang', { timeout: 300, label: 'slow', runner: 'native' })";
    run_workflow(&env, script, &["-m", &env.get_large_model(), "--runner", "native"])
        .assert_success()
        .assert_stdout_eq("null\n");
    let slow_record = env.read_record("slow");
    assert_eq!(slow_record["reason"], "timeout");
    assert_eq!(slow_record["model"], env.get_large_model());
}

#[test]
fn agent_type_accepts_claude_code_and_plugin_names() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(".claude/agents/own.md", "---\nname: own\ndescription: Mine\n---\nBe brief.");
    let script = "for (const agentType of args) await agent('hi', { agentType })";
    run_workflow(&env, script, &["--args", r#"["general-purpose","Explore","Plan","kit:own"]"#])
        .assert_success();
    let agent_names: Vec<_> =
        list_agent_records(&env).iter().map(|record| record["agent"].clone()).collect();
    assert_eq!(json!(agent_names), json!([null, "scout", "planner", "own"]));
    run_workflow(&env, script, &["--args", r#"["nobody"]"#])
        .assert_exit_code(1)
        .assert_error_line("nobody");
}

#[test]
fn worktree_and_isolation_options_leave_checkout_unchanged() {
    let env = TestEnvironment::with_native_runner();
    env.init_repository();
    let script = "await parallel([{ isolation: 'worktree' }, { worktree: true }].map((how, n) =>
        () => agent('::write new.txt made ::say done', { ...how, label: `tree${n}` })))";
    run_workflow(&env, script, &["--write"])
        .assert_success()
        .assert_stderr_contains("sa-status --patch");
    assert!(!env.has_file("new.txt"));
    for name in ["tree0", "tree1"] {
        env.run_command("sa-status", ["--patch", name])
            .assert_success()
            .assert_stdout_contains("+made");
    }
}

#[test]
fn failed_agents_return_null_and_are_summarized_on_stderr() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel([
        () => agent('::say fine'),
        () => agent('::empty ::repeat', { label: 'bad' }),
        () => undefined.x])";
    let output =
        run_workflow(&env, script, &[]).assert_success().assert_stdout_eq("[\"fine\",null,null]\n");
    let output = output
        .assert_stderr_contains("1 of 2 agents failed")
        .assert_stderr_contains("(bad) failed");
    output.assert_stderr_contains("flow.js:4: an item became null: TypeError");
}

#[test]
fn workflow_pipeline_advances_items_independently() {
    let env = TestEnvironment::with_native_runner();
    let script = "return pipeline(['::barrier slow ::say a', '::say b', 'throw'],
        item => item === 'throw' ? item.x.y : agent(item),
        (previous, item, index) => agent(`::barrier second ::say ${previous}${item.length}-${index}`))";
    let workflow = spawn_workflow(&env, script, &[]);
    env.get_model_server().wait_for_barrier("second");
    env.get_model_server().open_barrier("second");
    env.get_model_server().open_barrier("slow");
    assert_eq!(
        workflow.wait_for_exit().assert_success().parse_json(),
        json!(["a22-0", "b7-1", null])
    );
}

#[test]
fn workflow_pipeline_skips_later_stages_when_agent_fails() {
    let env = TestEnvironment::with_native_runner();
    let script = "return pipeline(args, task => agent(task), answer => agent(`::say ${answer}!`))";
    let output = run_workflow(&env, script, &["--args", r#"["::empty ::repeat", "::say a"]"#])
        .assert_success();
    assert_eq!(output.parse_json(), json!([null, "a!"]));
    run_workflow(&env, script, &["--args", r#"["::empty ::repeat"]"#])
        .assert_exit_code(1)
        .assert_error_line("every agent failed");
}

#[test]
fn nested_workflow_shares_limits_and_cannot_nest_further() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/.config/sa/workflows/inner.js", "return agent(`::say ${args.word}`)");
    env.write_file("deeper.js", "\nreturn workflow('inner')");
    let script =
        "return [await workflow('inner', { word: 'a' }), await workflow('inner', { word: 'b' })]";
    assert_eq!(run_workflow(&env, script, &[]).assert_success().parse_json(), json!(["a", "b"]));
    run_workflow(&env, script, &["--max-agents", "1"])
        .assert_exit_code(1)
        .assert_error_line("--max-agents");
    let output = run_workflow(&env, "return workflow('./deeper.js')", &[]).assert_exit_code(1);
    output.assert_error_line("deeper.js:2: workflow() nests only one level");
}

#[test]
fn workflow_shows_progress_per_phase_on_terminal() {
    let env = TestEnvironment::with_native_runner();
    if !env.require_programs(&["script"]) {
        return;
    }
    let script = "phase('Find'); await agent('a'); phase('Check')
        await parallel([() => agent('b'), () => agent('::barrier last')])";
    env.write_file("flow.js", script);
    let workflow = env
        .build_command("script", ["-qec", "sa-flow flow.js", "/dev/null"])
        .with_open_stdin()
        .spawn_background();
    workflow.wait_for_stdout("Find 1/1, Check 1/2");
    env.get_model_server().open_barrier("last");
    workflow.wait_for_exit().assert_success();
}

#[test]
fn export_is_accepted_without_following_space() {
    let env = TestEnvironment::new();
    let script = "const exported = 1;export{exported};export{exported as meta}\n\
        export\tconst two = 2; export{\ntwo }\nreturn exported + two";
    run_workflow(&env, script, &[]).assert_success().assert_stdout_eq("3\n");
}
