//! `sa-status --usage` over attempts, models, days, directories and deleted runs.

use super::*;

/// Returns the `key`, run count and input tokens of each line of `sa-status --json ARGUMENTS`.
fn read_totals(env: &TestEnvironment, arguments: &str, key: &str) -> Value {
    let output = env.run_shell(format!("sa-status --json {arguments}")).assert_success();
    let lines = output.parse_json_lines();
    lines.iter().map(|line| json!([line[key], line["runs"], line["usage"]["input"]])).collect()
}

#[test]
fn usage_is_dated_by_attempt_and_outlives_gc() {
    let env = TestEnvironment::with_native_runner();
    let small_model = env.get_small_model();
    let large_model = env.get_large_model();
    let run_id = launch_and_wait(&env, &["-t", "night", "secret ::usage 1000 0 ::say x"]);
    env.wait_for_no_processes();
    let replace_start = r#"s/"started_at":"[^"]*"/"started_at":"2020-01-01T23:00:00Z"/"#;
    env.run_shell(format!(r#"sed -i '{replace_start}' "$SA_HOME/runs/{run_id}/record.jsonl""#))
        .assert_success();
    launch_and_wait(&env, &["--resume", &run_id, "-m", &large_model, "::usage 2000 0 ::say y"]);

    let assert_totals = || {
        assert_eq!(
            read_totals(&env, "--usage=model", "model"),
            json!([[large_model, 1, 2000], [small_model, 1, 1000]])
        );
        assert_eq!(
            read_totals(&env, "--usage=model --since 1h --tag night", "model"),
            json!([[large_model, 1, 2000]])
        );
        assert_eq!(read_totals(&env, "--usage --tag other", "-"), json!([[null, 0, 0]]));
        assert_eq!(
            read_totals(&env, "--usage=cwd", "cwd"),
            json!([[env.get_working_directory(), 1, 3000]])
        );
        for (time_zone, expected_day) in [("UTC0", "2020-01-01"), ("JST-9", "2020-01-02")] {
            let output = env.run_shell(format!("TZ={time_zone} sa-status --json --usage=day"));
            let days = output.assert_success().parse_json_lines();
            assert_eq!(days.len(), 2);
            assert_eq!(days[0]["day"], expected_day);
        }
    };
    assert_totals();

    // A deletion that is interrupted after the run was archived leaves it in both places.
    env.run_shell(format!(
        r#"tail -n 1 "$SA_HOME/runs/{run_id}/record.jsonl" >"$SA_HOME/usage.jsonl""#
    ))
    .assert_success();
    assert_totals();
    env.run_command("sa-gc", ["--force", &run_id]).assert_success();
    assert_totals();
    env.run_shell(r#"tail -n 1 "$SA_HOME/usage.jsonl""#).assert_stdout_excludes("secret");
}

#[test]
fn usage_before_fallback_stays_with_first_model() {
    let env = TestEnvironment::with_native_runner();
    let task = "::read a ::only small ::http 404 ::then ::usage 300 0 ::say done";
    launch_and_wait(&env, &["--fallback", &env.get_large_model(), task]);
    assert_eq!(
        read_totals(&env, "--usage=model", "model"),
        json!([[env.get_large_model(), 1, 300], [env.get_small_model(), 1, 100]])
    );
}
