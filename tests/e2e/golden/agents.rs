//! The stored form of agent runs, including sa-native's conversation file and pi's model cache.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

#[test]
fn store_matches_golden_after_agent_with_every_option() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.write_file("extra/.keep", "");
    env.write_file("~/skills/lint/SKILL.md", "---\nname: lint\ndescription: Lints\n---\nLint.\n");
    env.write_file(
        "~/.config/sa/agents/custom.md",
        "---\nskills: [~/skills/lint]\ninheritProjectContext: false\nmaxSubagentDepth: 2\n---\nBase.\n",
    );

    env.run_shell(
        "sa-launch -w -n agent -a custom --append-system Appended. --tools bash,read \
         -m openai/test-large --fallback openai/test-small --thinking low --add-dir extra \
         --max-turns 9 '::usage 1000 200 400 ::sh echo output ::usage 1500 100 ::write a.txt x \
         ::usage 2000 50 ::say Done.'",
    )
    .assert_success();

    StoreSnapshot::new(&env)
        .with_replacement(r#"("kind":"error","tool":"write","text":)STRING"#, r#"$1"<message>""#)
        .with_replacement(r#"("text":)STRING(,"is_error":true)"#, r#"$1"<message>"$2"#)
        .assert_final_state("agent");
}

#[test]
fn store_matches_golden_after_fork_and_ephemeral_run() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.run_shell(
        "set -e
        sa-launch -w -n origin '::say One.'
        sa-launch -w -n fork --fork origin '::say Two.'
        sa-launch -w -n ephemeral --ephemeral '::say Three.'",
    )
    .assert_success();

    StoreSnapshot::new(&env).assert_final_state("fork");
}

#[test]
fn store_matches_golden_after_turn_limit() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    let task = "::sh echo output ::say Done. ::then ::say Done.";
    env.run_command(
        "sa-launch",
        ["-w", "-n", "agent", "--tools", "bash", "--max-turns", "1", task],
    )
    .assert_success();

    // The wrap-up message races with the agent's second request, so the number of turns varies.
    StoreSnapshot::new(&env)
        .with_replacement(r#""usage":\{[^}]*\}"#, r#""usage":<usage>"#)
        .with_replacement(r#""turns":\d+"#, r#""turns":<count>"#)
        .without_content("/conversation.jsonl")
        .without_content("/log.jsonl")
        .assert_final_state("turn-limit");
}

#[test]
fn store_matches_golden_after_reasoning_on_each_api() {
    let mut env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    let task = "::think Reasoning. ::sh echo output ::say Done.";
    let run_agent = |env: &TestEnvironment, name: &str| {
        env.run_command("sa-launch", ["-w", "-n", name, "--tools", "bash", task]).assert_success();
    };

    run_agent(&env, "chat");
    env.add_config("providers.openai.api = 'responses'");
    run_agent(&env, "responses");
    assert!(env.add_runner(Runner::NativeAnthropic));
    run_agent(&env, "messages");

    StoreSnapshot::new(&env).assert_final_state("reasoning");
}

#[test]
fn store_matches_golden_after_compaction() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.get_model_server().add_rule("<transcript>", "::say Summary.");
    env.run_shell(
        "set -e
        sa-launch -w -n agent '::say First.'
        sa-launch -w --resume agent '::times 1 ::http 400 prompt is too long ::say Second.'",
    )
    .assert_success();

    StoreSnapshot::new(&env)
        .with_replacement(
            r#""text":"(?:[^"\\]|\\.)*Summary\.(?:[^"\\]|\\.)*""#,
            r#""text":"<summary>""#,
        )
        .assert_final_state("compaction");
}

test_each_runner!(store_matches_golden_after_run_with_cache_and_extensions, [Pi], |env| {
    env.disable_sandbox();
    // The model cache is written only if the store already exists.
    env.run_shell("sa-launch -w -n first --exec true").assert_success();
    env.run_shell(
        "sa-launch -w -n agent -m test/test-small --intercom --tools read,mcp__other '::say Done.'",
    )
    .assert_success();

    StoreSnapshot::new(env)
        .with_replacement("^cache/[a-z][0-9a-z]{23}$", "cache/<digest>")
        .without_content("/conversation.jsonl")
        .without_content("/log.jsonl")
        .without_content(".mjs")
        .assert_final_state("pi");
});
