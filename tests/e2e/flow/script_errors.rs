//! Invalid scripts: each error is reported with its line number and fails the workflow.

use super::*;

#[test]
fn workflow_creates_no_run_when_script_has_syntax_error() {
    let env = TestEnvironment::new();
    for (script, expected_error) in [
        ("export const meta = {}\n\nlet x = ;", "flow.js:3: SyntaxError"),
        ("\nimport fs from 'fs'", "flow.js:2: a script cannot import"),
        ("imports.push(,)", "flow.js:1: SyntaxError"),
        ("export default 1", "flow.js:1: a script cannot have a default export"),
        ("let a;export{a as default}", "flow.js:1: a script cannot have a default export"),
        ("if (true) {\n", "flow.js:2: SyntaxError"),
        ("```js\nreturn 1\n```", "code fence"),
        (" \n", "empty"),
    ] {
        run_workflow(&env, script, &[]).assert_exit_code(2).assert_error_line(expected_error);
        run_workflow(&env, script, &["--check"])
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    run_workflow(&env, "await agent('hi'); throw 1", &["--check"])
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_eq("");
    env.run_command("sa-flow", ["missing.js"]).assert_exit_code(2).assert_error_line("missing.js");
    assert!(!env.get_store_directory().exists());
}

#[test]
fn workflow_reports_line_number_of_runtime_error() {
    let env = TestEnvironment::new();
    for (line, expected_error) in [
        ("null.x", "TypeError"),
        ("Date.now()", "Date.now() would differ on a resume; pass the value in args"),
        ("new Date()", "new Date() would differ"),
        ("Date()", "Date() would differ"),
        ("await parallel([() => Math.random()])", "Math.random() would differ"),
        ("require('fs')", "ReferenceError"),
        ("fetch('x')", "ReferenceError"),
        ("await pipeline([1], () => agent(undefined))", "a prompt must be text"),
        ("await agent('hi', { timeout: '5m' })", "the option 'timeout' must be of type number"),
        ("await agent('hi', { maxTurns: 1.5 })", "invalid type"),
        ("await agent('hi', { schema: ['schema.json'] })", "invalid type"),
        ("await agent('hi', { timeout: -1 })", "the option 'timeout' must be a non-negative"),
        ("await agent('hi', { runner: 'other' })", "unknown runner `other`"),
        ("await agent('hi', { model: 'x'.repeat(2e5) })", "--model is too long"),
        ("await agent('hi', { gate: 'a\\0' })", "--gate contains a NUL byte"),
        ("agent('hi')", "the script ended without awaiting this call"),
        (";[1].forEach(async () => { await agent('hi') })", "the script ended without awaiting"),
        (";(async () => { throw new Error('unseen') })()", "Error: unseen"),
        ("const f = () => f(); f()", "RangeError"),
    ] {
        let script = format!("export const meta = {{}}\n{line}\nreturn 'done'");
        run_workflow(&env, &script, &[])
            .assert_exit_code(1)
            .assert_error_line(&format!("flow.js:2: {expected_error}"));
    }
    run_workflow(&env, "await import('os')", &[]).assert_exit_code(1).assert_error_line("module");
    run_workflow(&env, "throw 'plain'", &[])
        .assert_exit_code(1)
        .assert_error_line("flow.js: plain");
    run_workflow(&env, "return new Date(0)", &[])
        .assert_success()
        .assert_stdout_contains("1970-01-01");
}

#[test]
fn workflow_fails_on_deadlock_memory_exhaustion_or_infinite_loop() {
    let env = TestEnvironment::new();
    run_workflow(&env, "await new Promise(() => {})", &[])
        .assert_exit_code(1)
        .assert_error_line("nothing can settle");
    let allocating_script = "await parallel([() => new ArrayBuffer(2 ** 30)])";
    run_workflow(&env, allocating_script, &[])
        .assert_exit_code(1)
        .assert_error_line("out of memory");
    let looping_script = "await 0\nfor (;;) try { for (;;); } catch {}";
    run_workflow(&env, looping_script, &[]).assert_exit_code(1).assert_error_line("infinite loop");
}

#[test]
fn warnings_count_toward_log_line_limit() {
    let script =
        "for (let n = 0; n < 10000; n++) log(n); await parallel([() => null.x, 1]); return 1";
    run_workflow(&TestEnvironment::new(), script, &[])
        .assert_success()
        .assert_stderr_contains("limit of 10000 log lines")
        .assert_stderr_excludes("became null");
}

#[test]
fn result_is_serialized_without_loss_or_workflow_fails() {
    let env = TestEnvironment::new();
    let script = "return [new Map([['a', new Set([1])]]), new Error('why'), [2].values()]";
    assert_eq!(
        run_workflow(&env, script, &[]).assert_success().parse_json(),
        json!([{ "a": [1] }, "Error: why", [2]])
    );
    for (script, expected_error) in [
        ("return [1].map(async n => n)", "holds a promise"),
        ("return Promise.all([1].map(n => () => agent('hi')))", "lists a function"),
        ("return parallel(Array(3).map(() => () => agent('hi')))", "with holes"),
        ("return workflow('review', { target: 'x', angles: [] })", "at least one angle"),
        ("async function main() {}; return main", "returned a function"),
        ("const a = []; a.push(a); log(a); return a", "TypeError: circular"),
        ("const a = []; a.push(a); throw a", "an object: circular"),
    ] {
        run_workflow(&env, script, &[])
            .assert_exit_code(1)
            .assert_stdout_eq("")
            .assert_stderr_contains(expected_error);
    }
    run_workflow(&env, "async function main() {}", &[])
        .assert_success()
        .assert_stderr_contains("called no agent");
}
