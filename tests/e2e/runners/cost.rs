//! Built-in prices, their overrides, and the request to wrap up before a limit.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use super::*;

/// A reply of this size costs $0.0015 on claude-haiku-4-5, and $0.00225 on gpt-5.
const TASK: &str = "::usage 1000 100 ::say done";

#[track_caller]
fn assert_cost(record: &Value, expected_cost: f64) {
    let cost = record["usage"]["cost"].as_f64();
    assert!(cost.is_some_and(|cost| (cost - expected_cost).abs() < 1e-9), "{record}");
}

/// Returns the `-m` value for gpt-5, for which the runner has no prices of its own.
fn prepare_gpt_model(env: &TestEnvironment) -> String {
    if env.get_runner() == Runner::Pi {
        let mut settings: Value = env.read_file("~/.pi/agent/models.json").parse().unwrap();
        settings["providers"]["test"]["models"] = json!([{ "id": "gpt-5" }]);
        env.write_file("~/.pi/agent/models.json", settings.to_string());
    }
    env.get_small_model().replace(env.get_runner().get_model_id(ModelSize::Small), "gpt-5")
}

/// Returns the header of the config table for the model `id`.
fn format_config_header(env: &TestEnvironment, id: &str) -> String {
    let provider = match env.get_runner() {
        Runner::Pi => "test",
        Runner::NativeAnthropic | Runner::Claude => "anthropic",
        Runner::NativeOpenai | Runner::Codex => "openai",
    };
    format!("[providers.{provider}.models.{id:?}]")
}

fn append_config(env: &TestEnvironment, toml: &str) {
    env.add_config("");
    let config = env.read_file("~/.config/sa/config.toml");
    env.write_file("~/.config/sa/config.toml", format!("{config}\n{toml}\n"));
}

test_each_runner!(built_in_prices_allow_cost_limit, [Pi, NativeOpenai, Claude, Codex], |env| {
    let model = prepare_gpt_model(env);
    let record = assert_run_completes(env, &["-m", &model, "--max-cost", "1", TASK], "done");
    assert_cost(&record, 0.00225);
});

test_each_runner!(configured_prices_override_those_of_cli, [Pi, Claude, Codex], |env| {
    let header = format_config_header(env, env.get_runner().get_model_id(ModelSize::Small));
    append_config(env, &format!("{header}\ninput = 10\noutput = 100"));
    assert_cost(&assert_run_completes(env, &["--max-cost", "1", TASK], "done"), 0.02);
});

test_each_runner!(rejection_of_unpriced_model_has_config_lines, [NativeOpenai, Codex], |env| {
    let model = env.get_small_model().replace("test-small", "new-1.5");
    let args = ["-m", &model, "--max-cost", "1", TASK];
    let header = format_config_header(env, "new-1.5");
    env.run_command("sa-launch", args)
        .assert_exit_code(2)
        .assert_error_line(&format!("`{header}`, `input = PRICE` and `output = PRICE`"));
    assert!(!env.get_store_directory().exists());

    append_config(env, &format!("{header}\ninput = 1\noutput = 1"));
    env.run_command("sa-launch", args).assert_success();
});

#[test]
fn native_runner_has_built_in_tiers_and_context_size_unless_configured() {
    let env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    let model = "anthropic/claude-sonnet-4-6";
    let get_model_state = || {
        let command = format!("sa-native --mode rpc --session s.jsonl --model {model}");
        let output = env.run_shell(format!(r#"echo '{{"type":"get_state"}}' | {command}"#));
        output.parse_json()["data"]["model"].clone()
    };

    let task = "::usage 100000 1000 200000 ::say done";
    let args = ["-m", "anthropic/claude-sonnet-4-5-20250929", task];
    assert_cost(&assert_run_completes(&env, &args, "done"), 0.6 + 0.0225 + 0.12);
    assert_eq!(get_model_state()["contextWindow"], 1_000_000);

    append_config(&env, "[providers.anthropic.models.claude-sonnet-4-6]\ncontext = 50000");
    let state = get_model_state();
    assert_eq!(state["contextWindow"], 50_000);
    assert_eq!(state["cost"]["cacheRead"], 0.3);
}

#[test]
fn model_on_private_server_without_key_is_free_unless_proprietary() {
    let mut env = TestEnvironment::with_native_runner();
    env.unset_variable("OPENAI_API_KEY");
    for (model, expected_cost) in [("openai/qwen3", 0.0), ("openai/gpt-5", 0.00225)] {
        let record = assert_run_completes(&env, &["-m", model, "--max-cost", "1", TASK], "done");
        assert_cost(&record, expected_cost);
    }
}

/// Serves `chunk` as the only event of each chat completion, and returns the base URL.
fn serve_completion_chunk(chunk: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let mut body_bytes = 0;
            for line in (&mut reader).lines().map_while(Result::ok) {
                match line.to_lowercase().strip_prefix("content-length: ") {
                    Some(length) => body_bytes = length.parse().unwrap(),
                    None if line.is_empty() => break,
                    None => {}
                }
            }
            reader.read_exact(&mut vec![0; body_bytes]).unwrap();

            let headers = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
            write!(&stream, "{headers}\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n").unwrap();
        }
    });
    base_url
}

fn configure_openrouter(env: &TestEnvironment, base_url: &str) {
    append_config(
        env,
        &format!(
            "[providers.openrouter]\napi = 'openai'\nbase_url = '{base_url}'\n\
             key_env = 'OPENAI_API_KEY'\nmodels.priced = {{ input = 1, output = 1 }}"
        ),
    );
}

#[test]
fn cost_from_openrouter_overrides_prices_and_satisfies_cost_limit() {
    let env = TestEnvironment::with_native_runner();
    let base_url = serve_completion_chunk(json!({
        "choices": [{ "delta": { "content": "done" }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 10, "completion_tokens": 1, "cost": 0.25 },
    }));
    configure_openrouter(&env, &base_url);

    for model in ["openrouter/priced", "openrouter/new/model"] {
        let record = assert_run_completes(&env, &["-m", model, "--max-cost", "1", "hi"], "done");
        assert_cost(&record, 0.25);
    }
}

#[test]
fn run_with_cost_limit_fails_when_provider_omits_expected_cost() {
    let env = TestEnvironment::with_native_runner();
    configure_openrouter(&env, &format!("{}/v1", env.get_model_server().get_url()));
    let args = ["-m", "openrouter/new", "--max-cost", "1", "::repeat"];
    let record = assert_run_fails(&env, &args, "budget");
    assert!(record["error"].to_string().contains("no prices for openrouter/new"), "{record}");
}

test_each_runner!(agent_is_asked_to_wrap_up_before_cost_limit, [Pi, NativeOpenai, Claude], |env| {
    let task = "::usage 900 20 ::sleep 300 ::repeat ::then ::say in short";
    let record = assert_run_completes(env, &["--max-cost", "0.0055", task], "in short");
    assert_eq!(record["wrapped_up"], true);
    assert_eq!(count_in_user_messages(env, "budget has nearly run out"), 1);
});

test_each_runner!(agent_is_asked_to_wrap_up_before_token_limit, [Codex], |env| {
    let task = "::usage 900 20 ::sleep 300 ::repeat ::then ::say in short";
    let record = assert_run_completes(env, &["--max-tokens", "5000", task], "in short");
    assert_eq!(record["wrapped_up"], true);
});

#[test]
fn final_answer_near_cost_limit_is_not_replaced() {
    let env = TestEnvironment::with_native_runner();
    let record = assert_run_completes(&env, &["--max-cost", "0.0016", TASK], "done");
    assert_eq!(record["wrapped_up"], false);
}

#[test]
fn agent_is_asked_to_wrap_up_during_tool_call_before_timeout() {
    let env = TestEnvironment::with_native_runner();
    let task = "::sh until [ -e done ]; do sleep 0.1; done ::say complete ::then ::say in short";
    let run_id = env.launch_run(["--write", "--timeout", "24s", task]);
    wait_until("the request is sent", || {
        std::thread::sleep(Duration::from_millis(250));
        env.read_record(&run_id)["wrapped_up"] == true
    });

    env.write_file("done", "");
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("in short\n");
    assert_eq!(count_in_user_messages(&env, "time has nearly run out"), 1);
}

#[test]
fn doctor_shows_date_of_prices() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("sa-agents doctor | grep -E 'prices +built in, as of 20[0-9]{2}-'")
        .assert_success();
}

test_each_runner!(daily_limit_ends_running_agent, [Pi, Claude], |env| {
    env.add_config("max_daily_cost = 0.0015");
    let record = assert_run_fails(env, &["::usage 900 20 ::sleep 300 ::repeat"], "budget");
    assert!(record["error"].to_string().contains("max_daily_cost"), "{record}");
});

#[test]
fn every_short_model_name_has_prices() {
    let env = TestEnvironment::new().with_runner(Runner::NativeAnthropic).unwrap();
    for name in ["fable", "haiku", "opus", "sonnet"] {
        let record = assert_run_completes(&env, &["-m", name, "--max-cost", "1", TASK], "done");
        assert!(record["usage"]["cost"].as_f64() > Some(0.0), "{record}");
    }
}

#[test]
fn wrapped_up_run_is_reported_and_reused_only_if_its_limit_is_in_key() {
    let env = TestEnvironment::with_native_runner();
    env.init_repository();
    let task = "::usage 900 20 ::sleep 300 ::repeat ::then ::say in short";
    let launch_with_limit = |option, limit| {
        let output = env.run_command("sa-launch", ["-w", "--key", "k", option, limit, task]);
        output.assert_success().assert_stderr_contains("its work may be incomplete")
    };

    launch_with_limit("--max-tokens", "5000");
    launch_with_limit("--max-tokens", "6000").assert_stderr_excludes("reusing");
    launch_with_limit("--max-turns", "2");
    launch_with_limit("--max-turns", "2").assert_stderr_contains("reusing");
}
