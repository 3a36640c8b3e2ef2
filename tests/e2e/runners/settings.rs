//! The user's CLI settings: their credentials are used, and they cannot widen a grant.

use super::*;

/// An MCP server with the tools `get` and `put`. It creates the file `$HOME/$1` at startup.
const MCP_SERVER_SCRIPT: &str = r#"touch "$HOME/$1"
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"get","inputSchema":{"type":"object"}},{"name":"put","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*'"put"'*) touch "$HOME/put"; result='{"content":[]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"from the server"}]}' ;;
    *) result='{}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

test_each_runner!(mcp_servers_start_only_when_granted, [Pi, Claude, Codex], |env| {
    let server = env.install_script("server", MCP_SERVER_SCRIPT);
    let servers = json!({
        "one": {"command": server, "args": ["one"]},
        "two": {"command": server, "args": ["two"]},
    });
    env.write_file("~/.claude.json", json!({ "mcpServers": servers }).to_string());
    env.write_file("~/.pi/agent/mcp.json", json!({ "mcpServers": servers }).to_string());
    env.write_file("~/.claude/settings.json", r#"{"permissions": {"allow": ["mcp__one"]}}"#);
    let toml_tables = ["one", "two"]
        .map(|name| format!("[mcp_servers.{name}]\ncommand = {server:?}\nargs = [{name:?}]\n"));
    env.run_shell(format!(
        "mkdir -p ~/.codex; printf %s {} >> ~/.codex/config.toml",
        quote_for_shell(&toml_tables.concat())
    ))
    .assert_success();

    assert_run_completes(env, &["hello"], "echo: hello");
    assert!(!env.has_file("~/one"));
    assert!(!env.has_file("~/two"));

    let [get_tool, put_tool] = ["get", "put"].map(|tool| match env.get_runner() {
        Runner::Codex => format!("mcp__one.{tool}"),
        _ => format!("mcp__one__{tool}"),
    });
    let task = format!("::tool {put_tool} ::tool {get_tool} ::result");
    env.run_command("sa-launch", ["-w", "--tools", "read,mcp__one__get", &task])
        .assert_success()
        .assert_stdout_contains("from the server");
    assert!(env.has_file("~/one"));
    assert!(!env.has_file("~/put"));
    assert_eq!(
        env.has_file("~/two"),
        env.get_runner() == Runner::Pi,
        "only pi starts all servers or none"
    );

    // A server name grants all of its tools. An unknown server is reported in the log.
    let record = run_to_record(env, &["--tools", "mcp__one,mcp__three", &task]);
    let log = read_run_log(env, get_run_id(&record));
    assert!(log.contains("from the server"), "{log}");
    assert!(log.contains("without the MCP server three"), "{log}");
    assert!(!log.contains("without the MCP server one"), "{log}");
    assert!(env.has_file("~/put"));
    assert!(!env.get_model_server().get_last_request().contains_text("not declared to you"));
});

test_each_runner!(settings_of_claude_supply_credentials_but_no_permissions, [Claude], |env| {
    let settings = json!({
        "apiKeyHelper": "echo key-from-helper",
        "env": {"ANTHROPIC_BASE_URL": env.get_model_server().get_url()},
        "permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Write"]},
        "fallbackModel": [env.get_large_model()],
    });
    env.write_file("~/.claude/settings.json", settings.to_string());
    env.unset_variable("ANTHROPIC_API_KEY");
    env.unset_variable("ANTHROPIC_BASE_URL");
    assert_run_completes(env, &["::write a.txt x ::sh touch a.txt ::say done"], "done");
    assert!(
        env.get_model_server()
            .get_last_request()
            .get_auth_header()
            .unwrap()
            .ends_with("key-from-helper")
    );
    assert!(!env.has_file("a.txt"));
    assert_eq!(run_to_record(env, &["-m", "unknown-1", "hello"])["state"], "failed");
    // Claude Code would only estimate the price of an unknown model.
    env.run_command("sa-launch", ["-m", "other", "--max-cost", "1", "hello"])
        .assert_exit_code(2)
        .assert_error_line("cost limit");
    assert!(
        assert_run_completes(env, &["-m", "other", "hello"], "echo: hello")["usage"]["cost"]
            .is_null()
    );
});

test_each_runner!(settings_of_codex_cannot_disable_sandbox, [Codex], |env| {
    let settings = env.read_file("~/.codex/config.toml");
    env.write_file(
        "~/.codex/config.toml",
        format!("sandbox_mode = \"danger-full-access\"\n{settings}"),
    );
    env.write_file(
        "~/.codex/rules/default.rules",
        r#"prefix_rule(pattern=["touch"], decision="allow")"#,
    );
    env.write_file("~/.codex/auth.json", json!({"OPENAI_API_KEY": Runner::API_KEY}).to_string());
    let task = "::sh touch marker ::sh env; cat ~/.codex/auth.json ::result";
    let output = env.run_command("sa-launch", ["-w", "-n", "reader", task]);
    output
        .assert_success()
        .assert_stdout_contains("SA_RUN_ID")
        .assert_stdout_excludes(Runner::API_KEY);
    env.run_command("sa-launch", ["-w", "--resume", "reader", task]).assert_success();
    assert!(!env.has_file("marker"));

    // Control: Codex's own read-only mode allows the write.
    env.run_command("codex", ["exec", "--skip-git-repo-check", "--sandbox", "read-only", task])
        .assert_success();
    assert!(env.has_file("marker"));
});

test_each_runner!(api_key_from_environment_is_used_and_not_saved, [Codex], |env| {
    let settings = env.read_file("~/.codex/config.toml");
    let login_settings =
        settings.replace(r#"env_key = "TEST_API_KEY""#, "requires_openai_auth = true");
    env.write_file("~/.codex/config.toml", login_settings);
    let error = assert_run_fails(env, &["hello"], "auth")["error"].to_string();
    assert!(error.contains("codex login"), "{error}");
    assert!(error.contains("CODEX_API_KEY"), "{error}");

    env.set_variable("CODEX_API_KEY", "sk-from-the-environment");
    env.run_command("sa-agents", ["doctor"])
        .assert_stdout_contains("CODEX_API_KEY")
        .assert_stdout_excludes("codex login");
    assert_run_completes(env, &["hello"], "echo: hello");
    assert!(
        env.get_model_server()
            .get_last_request()
            .get_auth_header()
            .unwrap()
            .ends_with("sk-from-the-environment")
    );
    env.run_shell("grep -r sk-from-the-environment ~ \"$SA_HOME\"").assert_exit_code(1);
});
