//! Tool grants, including those that a runner cannot enforce.

use super::*;

fn run_dry_run(env: &TestEnvironment, args: &[&str]) -> CommandOutput {
    env.run_command("sa-launch", ["--dry-run"].iter().chain(args).chain(&["hello"]))
}

test_each_runner!(agent_is_read_only_without_write_flag, |env| {
    env.write_file("a.txt", "alpha");
    let task = "::write b.txt beta ::sh echo gamma > c.txt ::read a.txt ::result";
    let output = env.run_command("sa-launch", ["-w", "-n", "reader", task]);
    output.assert_success().assert_stdout_contains("alpha").assert_stderr_contains("was denied");
    assert!(!env.has_file("b.txt"));
    assert!(!env.has_file("c.txt"));
    let denied = env.read_record("reader")["denied"].to_string().to_lowercase();
    let expected = if env.get_runner() == Runner::Codex {
        r#"["exec_command"]"#
    } else {
        r#"["write","bash"]"#
    };
    assert_eq!(denied, expected);
    let fork = run_to_record(env, &["--fork", "reader", task]);
    let has_own_sandbox = env.get_runner() == Runner::Codex && fork["sandbox"].is_null();
    assert_eq!(fork["denied"].is_null(), has_own_sandbox, "{fork}");

    env.run_command("sa-launch", ["-w", "--write", task])
        .assert_success()
        .assert_stdout_contains("alpha")
        .assert_stderr_eq("");
    assert_eq!([env.read_file("b.txt"), env.read_file("c.txt")], ["beta", "gamma\n"]);
});

test_each_runner!(add_dir_allows_access_to_directory_without_sandbox, |env| {
    env.disable_sandbox();
    // By default Codex allows writes below /tmp, which contains the test environment.
    if env.get_runner() == Runner::Codex {
        let settings = env.read_file("~/.codex/config.toml");
        env.write_file(
            "~/.codex/config.toml",
            format!("sandbox_workspace_write.exclude_slash_tmp = true\n{settings}"),
        );
    }
    let [added_path, other_path] = ["~/added/.keep", "~/other/.keep"]
        .map(|file| env.write_file(file, "").with_file_name("new"));
    let secret = env.write_file("~/other/secret", "alpha");
    let [added_file, other_file, secret] =
        [&added_path, &other_path, &secret].map(|path| path.display());
    let task = format!("::write {added_file} x ::write {other_file} x ::read {secret} ::result");
    let added_directory = added_path.parent().unwrap().to_str().unwrap();
    let output = env
        .run_command("sa-launch", ["-w", "--write", "--add-dir", added_directory, &task])
        .assert_success();
    assert!(added_path.exists());
    assert_eq!(
        other_path.exists(),
        env.get_runner() == Runner::Pi,
        "only pi's file tools write anywhere"
    );
    assert_eq!(
        output.stdout.contains("alpha"),
        matches!(env.get_runner(), Runner::Pi | Runner::Codex)
    );
});

test_each_runner!(claude_code_agent_file_grants_only_listed_tools, |env| {
    env.write_file(
        "finder.md",
        "---\ndescription: Use when: lost\ntools: Read, Grep\n---\nFind.\n",
    );
    assert_run_completes(env, &["-a", "./finder.md", "::write a.txt x ::say done"], "done");
    assert!(!env.has_file("a.txt"));
    if env.get_runner() != Runner::Codex {
        let mut tool_names = env.get_model_server().get_last_request().get_tool_names();
        tool_names.sort();
        assert_eq!(tool_names.join(" ").to_lowercase(), "grep read");
    }
});

test_each_runner!(extension_provides_only_granted_tools, [Pi], |env| {
    let script = r#"export default (pi) => ["web_search", "unnamed"].forEach((name) => pi.registerTool({
        name, description: name, parameters: { type: "object" },
        execute: async () => ({ content: [{ type: "text", text: "found it" }] }),
    }));"#;
    env.add_config(&format!("pi_extensions = [{:?}]", env.write_file("~/web.mjs", script)));
    assert_run_completes(env, &["-a", "researcher", "::tool web_search ::result"], "found it");
    assert!(
        !env.get_model_server().get_last_request().get_tool_names().contains(&"unnamed".into())
    );
});

test_each_runner!(tools_none_offers_no_tools, |env| {
    assert_run_completes(env, &["--tools", "none", "hello"], "echo: hello");
    let mut tool_names = env.get_model_server().get_last_request().get_tool_names();
    tool_names.retain(|tool| !tool.starts_with("message_user")); // Its messages have no recipient.
    assert_eq!(tool_names, [""; 0]);
});

test_each_runner!(researcher_requires_web_tools, |env| {
    let web_tools: &[&str] = match env.get_runner() {
        Runner::Claude => &["WebSearch", "WebFetch"],
        Runner::Codex => &["web_search"],
        _ => {
            run_dry_run(env, &["-a", "researcher"])
                .assert_exit_code(2)
                .assert_error_line("web_search");
            return;
        }
    };
    for (args, expects_web_tools) in
        [(&["-a", "researcher", "hello"][..], true), (&["hello"], false)]
    {
        assert_run_completes(env, args, "echo: hello");
        let tool_names = env.get_model_server().get_last_request().get_tool_names();
        assert!(
            web_tools.iter().all(|&tool| tool_names.contains(&tool.into()) == expects_web_tools),
            "{tool_names:?}"
        );
    }
});

test_each_runner!(unenforceable_grant_is_dropped_or_rejected, |env| {
    run_dry_run(env, &["--tools", "read,Bash(git diff:*)"])
        .assert_success()
        .assert_stderr_contains("continuing without Bash(git");
    run_dry_run(env, &["--tools", "Bash(git diff:*)"])
        .assert_exit_code(2)
        .assert_error_line("no tool is left");
    let is_native = env.get_runner().get_cli_name().is_none();
    let output = run_dry_run(env, &["--tools", "read,mcp__one"]).assert_success();
    assert_eq!(output.stderr.contains("continuing without mcp__one"), is_native);
    for tool in ["bash", "write"] {
        let args = ["--tools", &format!("read,{tool}")];
        if env.get_runner() == Runner::Codex {
            let task = "::write a.txt x ::say done";
            let output = env.run_command("sa-launch", args.iter().chain(&["-w", task]));
            output.assert_success().assert_stderr_contains(&format!("continuing without {tool}"));
            assert!(!env.has_file("a.txt"));
        } else {
            run_dry_run(env, &args).assert_success().assert_stderr_eq("");
        }
    }

    env.write_file("tool.mjs", "export default () => {}");
    env.write_file("extended.md", "---\ndescription: d\nextensions: ./tool.mjs\n---\nWork.\n");
    let output = run_dry_run(env, &["-a", "./extended.md"]);
    match env.get_runner() {
        Runner::Pi => output.assert_success(),
        _ => output.assert_exit_code(2).assert_error_line("pi extensions"),
    };
});
