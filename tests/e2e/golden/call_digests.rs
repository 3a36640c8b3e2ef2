//! The digests by which a workflow's journal identifies calls. Each agent has its digest in a `call:` tag.

use sa_tests::*;

use super::digest::compute_digest;
use super::stored_runs::read_stored_field;

/// The hashed parts of a call.
struct CallInput<'a> {
    task: &'a str,
    /// The options that are set, as JSON. Line breaks and indentation are not hashed.
    options: &'a str,
    /// The text of the agent file, if the call resolves to one.
    definition: Option<&'a str>,
    /// Counts calls with equal content, from 1.
    occurrence: u8,
}

impl Default for CallInput<'_> {
    fn default() -> Self {
        Self { task: "Task.", options: "{}", definition: None, occurrence: 1 }
    }
}

#[track_caller]
fn assert_call_digest(env: &TestEnvironment, run_name: &str, input: CallInput) {
    let options: String = input.options.lines().map(str::trim).collect();
    let definition_digest = input.definition.map_or_default(|text| compute_digest(&[text]));
    let content_digest = compute_digest(&[input.task, &options, &definition_digest]);
    let occurrence_bytes = u32::from(input.occurrence).to_le_bytes();
    let digest = compute_digest(&[&content_digest, str::from_utf8(&occurrence_bytes).unwrap()]);

    let tag = read_stored_field(env, run_name, "/tags/0");
    assert_eq!(tag, format!("call:{digest}"), "the digest of {run_name} does not match {options}");
}

#[test]
fn call_digest_counts_occurrences_and_ignores_label_phase_and_timeout() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(
        "flow.js",
        "await agent('Task.', { label: 'first' })
        await agent('Task.', { label: 'second', phase: 'Phase', timeout: 600000, worktree: false })
        await agent('Task.', { label: 'generic', agentType: 'general-purpose' })",
    );
    env.run_shell("sa-flow flow.js -m openai/test-large").assert_success();

    assert_call_digest(&env, "first", CallInput::default());
    assert_call_digest(&env, "second", CallInput { occurrence: 2, ..CallInput::default() });
    let options = r#"{"agent":"general-purpose"}"#;
    assert_call_digest(&env, "generic", CallInput { options, ..CallInput::default() });
}

#[test]
fn call_digest_is_stable_with_every_option() {
    let env = TestEnvironment::with_native_runner();
    let definition = "---\ndescription: Custom\n---\nBase.\n";
    env.write_file("~/.config/sa/agents/custom.md", definition);
    env.write_file("sub/.keep", "");
    env.init_repository();
    // The options are in reverse, since the digest must not depend on their order in the script.
    env.write_file(
        "~/flow.js",
        "await runs.run('keyed', {
          task: '::say [1]', maxTurns: 9, context: 'fresh', output: 'answer.json', gate: 'true',
          isolation: 'worktree', cwd: 'sub', appendSystemPrompt: 'Appended.', systemPrompt: 'System.',
          outputSchema: { type: 'array', maxItems: 2 }, tools: ['Read', 'bash'], effort: 'low',
          model: 'openai/test-large', runner: 'native', agentType: 'custom',
        })",
    );
    env.run_shell("sa-flow --write ~/flow.js").assert_success();

    let options = r#"{"key":"keyed","agent":"custom","runner":"native","model":"openai/test-large",
        "thinking":"low","tools":["Read","bash"],"schema":{"type":"array","maxItems":2},
        "system":"System.","appendSystem":"Appended.","cwd":"sub","worktree":true,"gate":"true",
        "output":"answer.json","context":"fresh","maxTurns":9}"#;
    let input =
        CallInput { task: "::say [1]", options, definition: Some(definition), occurrence: 1 };
    assert_call_digest(&env, "keyed", input);
}

#[test]
fn call_digest_is_stable_with_forked_context() {
    let env = TestEnvironment::with_native_runner();
    let caller_id = env.launch_run(["::barrier caller"]);
    env.get_model_server().wait_for_barrier("caller");
    env.write_file("flow.js", "await agent('::say Done.', { label: 'fork', context: 'fork' })");
    env.run_shell(format!("SA_RUN_ID={caller_id} sa-flow flow.js")).assert_success();

    let input =
        CallInput { task: "::say Done.", options: r#"{"context":"fork"}"#, ..CallInput::default() };
    assert_call_digest(&env, "fork", input);
}
