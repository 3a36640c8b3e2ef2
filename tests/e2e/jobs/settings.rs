//! Precedence of settings: flag, agent file, parent run, environment variable, config file.

use super::*;

fn get_dry_run_plan(env: &TestEnvironment, command: &str) -> Value {
    env.run_shell(format!("{command} --dry-run --json task")).assert_success().parse_json()
}

#[test]
fn model_comes_from_highest_precedence_source() {
    let mut env = TestEnvironment::with_native_runner();
    env.unset_variable("SA_MODEL");
    env.add_config("model = 'openai/config'\naliases.big = 'openai/aliased:high'");

    env.write_file(
        "~/.config/sa/agents/own.md",
        "---\ndescription: d\nmodel: openai/file\n---\nprompt\n",
    );
    let parent_id = env.launch_run(["-m", "openai/parent", "hello"]);
    env.run_command("sa-wait", [&parent_id]).assert_success();

    for (command, model) in [
        ("sa-launch".to_owned(), "config"),
        ("sa-launch -m inherit".to_owned(), "config"),
        ("SA_MODEL=openai/variable sa-launch".to_owned(), "variable"),
        (format!("SA_MODEL=openai/variable SA_RUN_ID={parent_id} sa-launch"), "parent"),
        (format!("SA_RUN_ID={parent_id} sa-launch -a own"), "file"),
        ("sa-launch -a own -m openai/flag".to_owned(), "flag"),
        ("sa-launch -m big".to_owned(), "aliased"),
    ] {
        assert_eq!(
            get_dry_run_plan(&env, &command)["model"],
            format!("openai/{model}"),
            "{command}"
        );
    }
    assert_eq!(get_dry_run_plan(&env, "sa-launch -m big")["thinking"], "high");
}

#[test]
fn native_runner_is_used_and_reported_when_no_agent_cli_exists() {
    let mut env = TestEnvironment::with_native_runner();
    env.unset_variable("SA_RUNNER");
    let record = env
        .run_shell("sa-launch -w --json hello")
        .assert_success()
        .assert_stderr_contains("native")
        .parse_json();
    assert_eq!(record["runner"], "native");

    env.install_script("codex", "exit 1");
    env.install_script("pi", "exit 1");
    assert_eq!(get_dry_run_plan(&env, "SA_MODEL= sa-launch")["runner"], "pi");
}

#[test]
fn tools_default_to_read_only_and_respect_disallowed_tools() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("careful.md", "---\ndescription: d\ndisallowedTools: Bash\n---\nprompt\n");
    assert_eq!(
        get_dry_run_plan(&env, "sa-launch --write")["tools"],
        json!(["bash", "edit", "find", "grep", "ls", "read", "write"])
    );
    assert_eq!(
        get_dry_run_plan(&env, "sa-launch --tools Read,Glob")["tools"],
        json!(["find", "read"])
    );
    assert_eq!(get_dry_run_plan(&env, "sa-launch --tools none")["tools"], json!([]));

    let output = env
        .run_shell("sa-launch --dry-run --json -a ./careful.md --tools read,bash,typo task")
        .assert_success();
    let record = output.assert_stderr_contains("bash").assert_stderr_contains("typo").parse_json();
    assert_eq!(record["tools"], json!(["read"]));

    env.run_shell("sa-launch -a researcher task").assert_exit_code(2).assert_error_line("web_");
}

#[test]
fn tags_come_from_config_or_variable_and_unknown_config_key_fails() {
    let env = TestEnvironment::new();
    env.add_config("tags = ['config']");
    let record = env.run_shell("sa-launch --json -t own --exec true").parse_json();
    assert_eq!(record["tags"], json!(["own", "config"]));
    let record = env.run_shell("SA_TAGS='a, b' sa-launch --json --exec true").parse_json();
    assert_eq!(record["tags"], json!(["a", "b"]));
    env.add_config("modle = 'x'");
    env.run_shell("sa-launch --exec true").assert_exit_code(2).assert_error_line("modle");
}

#[test]
fn default_fork_context_warns_when_there_is_no_caller() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("default_context = 'fork'");
    let first_record = env
        .run_shell("sa-launch -w --json 'the word is plum'")
        .assert_success()
        .assert_stderr_contains("starts fresh")
        .parse_json();
    let launch_child = |flags: &str| {
        env.run_shell(format!("SA_RUN_ID={} sa-launch -w {flags} again", first_record["id"]))
            .assert_success()
            .assert_stderr_eq("")
    };
    launch_child("");
    assert!(env.get_model_server().get_last_request().contains_text("plum"));

    launch_child("--fresh");
    assert!(!env.get_model_server().get_last_request().contains_text("plum"));
}

#[test]
fn real_pi_forks_calling_conversation() {
    let Some(env) = TestEnvironment::new().with_runner(Runner::Pi) else { return };
    env.write_file("child", "What was the word?");
    env.run_command("pi", ["-p", "The word is plum. ::sh sa-launch -w --fork caller < child"])
        .assert_success()
        .assert_stdout_contains("echo: What was the word?");

    let requests = env.get_model_server().get_requests();
    let child_request = requests.iter().find(|request| {
        request.get_user_texts().last().is_some_and(|text| text.starts_with("What"))
    });
    let child_request = child_request.expect("the child run sent no request");
    assert!(child_request.contains_text("plum"));
    assert!(
        !child_request.get_tool_names().contains(&"bash".into()),
        "a fork must not inherit tools"
    );
}
