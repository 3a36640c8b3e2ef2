//! `max_cost` and `max_daily_cost` in config.toml.

use std::time::SystemTime;

use super::*;

/// Each reply of the small model with this usage costs $0.001.
const REPLY_USAGE: &str = "::usage 900 20";

fn write_daily_cost(env: &TestEnvironment, content: &str) {
    env.write_file(env.get_store_directory().join("daily-cost.jsonl"), content);
}

fn format_cost_line(age_minutes: u64, cost: f64) -> String {
    let minute = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60 - age_minutes;
    format!("{}\n", json!({ "minute": minute, "cost": cost }))
}

#[test]
fn max_cost_of_config_applies_unless_user_sets_another() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("max_cost = 2");
    let batch = |line: &str, flags: &str| format!("echo '{line}' | sa-launch --batch {flags}");
    for (command, expected_limit) in [
        ("sa-launch hi".to_owned(), json!(2.0)),
        ("sa-launch --max-cost 5 hi".to_owned(), json!(5.0)),
        ("sa-launch --max-cost 0 hi".to_owned(), Value::Null),
        (batch(r#"{"task":"a","max-cost":1}"#, ""), json!(1.0)),
        (batch(r#"{"task":"a","max-cost":0}"#, ""), json!(2.0)),
        (batch(r#"{"task":"a","max-cost":9}"#, ""), json!(2.0)),
        (batch(r#"{"task":"a","max-cost":9}"#, "--trust"), json!(9.0)),
    ] {
        let output = env.run_shell(format!("{command} --dry-run --json")).assert_success();
        assert_eq!(output.parse_json()["max_cost"], expected_limit, "{command}");
    }

    env.write_file("flow.js", "return budget.maxCost");
    env.run_shell("sa-flow flow.js").assert_success().assert_stdout_eq("2\n");
    env.run_shell("sa-launch -w '::usage 3000000 0'")
        .assert_exit_code(1)
        .assert_error_line("budget");
}

#[test]
fn invalid_limit_in_config_is_rejected() {
    let env = TestEnvironment::new();
    for config in ["max_cost = -1", "max_daily_cost = nan", "max_daily_cost = '$5'"] {
        env.write_file("~/.config/sa/config.toml", config);
        env.run_shell("sa-launch --exec true").assert_exit_code(2).assert_error_line("line 1");
    }
}

#[test]
fn daily_limit_allows_no_request_after_those_in_flight() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("max_daily_cost = 0.0005");
    let task = format!("{{}} {REPLY_USAGE} ::barrier first ::read a ::say done");
    env.run_shell(format!("seq 8 | sa-launch --each -j 4 '{task}' >ids")).assert_success();
    env.get_model_server().wait_for_arrivals("first", 4);
    env.get_model_server().open_barrier("first");

    let records = env.run_shell("sa-wait --json - <ids").assert_exit_code(1).parse_json_lines();
    assert_eq!(get_reasons(&records), ["budget"; 8]);
    assert_eq!(env.get_model_server().get_requests().len(), 4);
}

#[test]
fn daily_limit_keeps_answers_outlives_gc_and_exempts_free_work() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("max_daily_cost = 0.0005\nproviders.openai.models.free = {input=0, output=0}");
    env.run_shell(format!("sa-launch -w -n first '{REPLY_USAGE} ::say done'")).assert_success();
    env.run_shell("sa-launch --resume first more")
        .assert_exit_code(2)
        .assert_error_line("max_daily_cost");
    env.run_shell("sa-wait first && sa-gc --force first").assert_success();

    env.run_shell("sa-launch -w hi").assert_exit_code(1).assert_error_line("max_daily_cost");
    env.run_shell("sa-launch -m openai/other hi")
        .assert_exit_code(2)
        .assert_error_line("no prices");
    env.run_shell("sa-launch -w -m openai/free '::read a ::say done'").assert_success();
    env.run_shell("sa-launch -w --exec true").assert_success();
}

#[test]
fn daily_limit_counts_only_last_24_hours_across_compaction() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("sa-launch -w --exec true").assert_success();
    env.add_config("max_daily_cost = 1");
    let recent_lines = format_cost_line(23 * 60, 0.0001).repeat(9995);
    write_daily_cost(&env, &(format_cost_line(25 * 60, 50.0) + "corrupt\n" + &recent_lines));

    env.run_shell(format!("sa-launch -w '{REPLY_USAGE} ::say done'")).assert_success();
    env.run_shell(r#"wc -l <"$SA_HOME/daily-cost.jsonl""#).assert_stdout_eq("2\n");
    env.run_shell("sa-launch -w hi").assert_exit_code(1).assert_error_line("$1.0005");
}
