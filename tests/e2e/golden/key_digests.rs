//! The `--key` digest. It covers absolute paths, so each test hashes a literal template of its input.

use sa_tests::*;

use super::digest::compute_digest;
use super::jobs::install_job_agent;
use super::normalizer::resolve_tools_directory;
use super::stored_runs::read_stored_field;

/// The three hashed parts of a key.
#[derive(Default)]
struct KeyInput<'a> {
    /// JSON, with line breaks and indentation that are not hashed, and `<root>` and `<tools>` for paths.
    settings_template: &'a str,
    task: &'a str,
    /// The forked conversation without its header line.
    history: &'a str,
}

/// Asserts that the key of the run named `keyed` is the digest of `input`.
#[track_caller]
fn assert_key_digest(env: &TestEnvironment, input: KeyInput) {
    let settings: String = input.settings_template.lines().map(str::trim).collect();
    let settings = settings.replace("<root>", env.get_root_directory().to_str().unwrap());
    let settings = settings.replace("<tools>", &resolve_tools_directory());

    let expected = compute_digest(&[&settings, input.task, input.history]);
    let actual = read_stored_field(env, "keyed", "/key");
    assert_eq!(actual, expected, "the key is not the digest of these settings: {settings}");
}

/// Returns the settings of `--key k --exec true` in `directory`.
fn format_minimal_settings(directory: &str) -> String {
    format!(
        r#"[["k",null,"{directory}",null],
        [{{"command":{{"argv":["true"]}}}},null,null,null,false],
        [[],[],null,null,null]]"#
    )
}

#[test]
fn key_digest_is_stable_for_minimal_command() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n keyed --key k --exec true").assert_success();

    let settings_template = &format_minimal_settings("<root>/work");
    assert_key_digest(&env, KeyInput { settings_template, ..KeyInput::default() });
}

#[test]
fn key_digest_ignores_time_limits_budgets_hooks_and_labels() {
    let env = TestEnvironment::new();
    env.run_shell(
        "sa-launch -w -n keyed --key k -t tag --timeout 1h --idle-timeout 1h --max-cost 1 \
         --max-tokens 9 --pool p -j 2 -o answer --on-start true --on-end true --exec true",
    )
    .assert_success();

    let settings_template = &format_minimal_settings("<root>/work");
    assert_key_digest(&env, KeyInput { settings_template, ..KeyInput::default() });
}

#[test]
fn key_digest_is_stable_in_checkout_without_commits() {
    let env = TestEnvironment::new();
    env.run_shell("git init -q && echo old > file && git add file && echo new > file")
        .assert_success();
    env.run_shell("sa-launch -w -n keyed --key k --exec true").assert_success();

    let settings_template = &format_minimal_settings("<checkout>");
    assert_key_digest(&env, KeyInput { settings_template, ..KeyInput::default() });
}

#[test]
fn key_digest_is_stable_for_command_with_every_option() {
    let env = TestEnvironment::new();
    env.install_script("launcher", r#"exec "$@""#);
    env.add_config("launchers.local = { command = ['launcher', 'env'] }");
    env.write_file("text", "old\n");
    env.write_file("binary", "\0old");
    env.init_repository();
    env.write_file("text", "new\n");
    env.write_file("binary", "\0new");

    env.run_shell(
        r#"set -e
        sa-launch -w -n first --exec true
        sa-launch -w --resume first
        echo item | sa-launch --each -n keyed --key 'k-{}' --after first --via local --intercom \
            --worktree --base main --setup 'echo setup' --schema '{"type": "array", "maxItems": 2}' \
            --gate 'echo gate' 'Task {} {previous}.' --exec echo '[{previous}]'"#,
    )
    .assert_success();

    let head = env.run_shell("git rev-parse HEAD").assert_success().get_single_line();
    let first_id = read_stored_field(&env, "first", "/id");
    let settings_template = &format!(
        r#"[["k-item","item","<checkout>",null],
        [{{"command":{{"argv":["echo","[]"]}}}},null,
        {{"command":["launcher","env"],"shell":false}},["echo setup","{head}"],true],
        [[["{first_id}",2]],[{{"argument":null,"offset":10}},{{"argument":1,"offset":1}}],
        {{"type":"array","maxItems":2}},{{"command":"echo gate","retries":0}},null]]"#
    );
    assert_key_digest(&env, KeyInput { settings_template, task: "Task item .", history: "" });
}

#[test]
fn key_digest_is_stable_for_forked_agent_with_every_option() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("extra/.keep", "");
    env.init_repository();
    env.write_file("~/skills/lint/SKILL.md", "---\nname: lint\ndescription: Lints\n---\nLint.\n");
    env.write_file(
        "~/.config/sa/agents/custom.md",
        "---\nskills: [~/skills/lint]\ninheritProjectContext: false\n---\nBase.\n",
    );
    let history = "{\"type\":\"user\",\"text\":\"Earlier.\"}\n";
    let header = r#"{"type":"session","version":3,"id":"a","cwd":"/","agent":"sa-native"}"#;
    env.write_file("~/session.jsonl", format!("{header}\n{history}"));

    env.run_shell(
        "sa-launch -n keyed --key k -a custom --append-system Appended. --tools read,bash \
         -m openai/test-large --fallback openai/test-small --thinking low --add-dir extra \
         --max-turns 9 --gate true --gate-retries 2 --worktree --ephemeral \
         --fork ~/session.jsonl Task.",
    )
    .assert_success();

    let settings_template = r#"[["k",null,"<checkout>","custom"],
        [{"agent":{"runner":"native","program":"<tools>/sa-native","model":"openai/test-large",
        "fallbacks":["openai/test-small"],"thinking":"low","system":"Base.",
        "append_system":"Appended.","project_context":false,"skills":["<root>/home/skills/lint"],
        "extensions":[],"extra_dirs":["<checkout>/extra"],"fork":null,"ephemeral":true}},
        ["bash","read"],null,[null,null],false],
        [[],[],null,{"command":"true","retries":2},9]]"#;
    assert_key_digest(&env, KeyInput { settings_template, task: "Task.", history });
}

#[test]
fn key_digest_is_stable_for_job() {
    let env = TestEnvironment::new();
    install_job_agent(&env);
    env.launch_run(["-n", "keyed", "--key", "k", "-a", "job", "Task."]);

    let settings_template = r#"[["k",null,"<root>/work","job"],
        [{"job":{"provider":"mock","program":"<root>/bin/sa-provider-mock",
        "options":{"queue":"long","cpus":4}}},null,null,null,false],
        [[],[],null,null,null]]"#;
    assert_key_digest(&env, KeyInput { settings_template, task: "Base.\n\nTask.", history: "" });
}
