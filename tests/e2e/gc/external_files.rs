//! The transcripts and temporary files that agent CLIs leave outside the store.

use super::*;

/// Launches an agent, waits until its supervisor has exited, and returns its record.
fn run_agent(env: &TestEnvironment, arguments: &[&str]) -> Value {
    let output = env.run_command("sa-launch", [&["-w", "--json", "--write"], arguments].concat());
    env.wait_for_no_processes();
    output.assert_success().parse_json()
}

/// Returns the paths outside the store whose names contain `text`.
fn find_external_paths(env: &TestEnvironment, text: &Value) -> Vec<String> {
    let pattern = format!("*{}*", text.as_str().unwrap());
    env.run_command("find", ["../home", "../tmp", "-name", &pattern]).assert_success().get_lines()
}

test_each_runner!(gc_deletes_session_files_only_of_its_own_run, [Claude], |env| {
    env.set_variable("CLAUDE_CONFIG_DIR", env.resolve_path("~/work-account"));
    let session = &run_agent(env, &["::sh seq 200000 ::say done"])["session"];
    let continued_session = &run_agent(env, &["::say done"])["session"];
    let session_paths = find_external_paths(env, session);
    assert!(session_paths.len() > 1, "{session_paths:?}");
    let continued_paths = find_external_paths(env, continued_session);
    env.run_shell(format!("touch -d '1 hour' {}", continued_paths.join(" "))).assert_success();

    // cron has neither variable.
    env.unset_variable("CLAUDE_CONFIG_DIR");
    env.set_variable("TMPDIR", env.get_working_directory());
    env.run_shell(r#"sa-gc --older-than 0 --dry-run && cp -a "$SA_HOME" copy && SA_HOME=copy sa-gc --older-than 0"#)
        .assert_success();
    assert_eq!(find_external_paths(env, session), session_paths);

    run_gc(env, "--older-than 0");
    assert_remaining_runs(env, &[]);
    assert_eq!(find_external_paths(env, session), [""; 0]);
    assert_eq!(find_external_paths(env, continued_session), continued_paths);
});

test_each_runner!(gc_deletes_thread_after_its_fork, [Codex], |env| {
    let source = run_agent(env, &["-n", "source", "::say done"]);
    let fork = run_agent(env, &["-n", "fork", "--fork", "source", "::say done"]);
    // An earlier version wrote no such file.
    env.run_shell(r#"rm "$SA_HOME"/runs/*/session.json"#).assert_success();

    env.run_shell("sa-gc --force source")
        .assert_success()
        .assert_stderr_contains("kept the transcript of run");
    assert_eq!(find_external_paths(env, &source["session"]).len(), 1);

    run_gc(env, "--older-than 0");
    for record in [source, fork] {
        assert_eq!(find_external_paths(env, &record["session"]), [""; 0]);
    }
    assert!(!env.get_store_directory().join("sessions.jsonl").exists());
});

test_each_runner!(gc_deletes_command_logs_only_of_its_own_run, [Pi], |env| {
    let timed_out_call = json!({"command": "seq 200000; sleep 600", "timeout": 2});
    let script = format!(
        "::sh seq 200000 ::tool bash {timed_out_call} \
         ::sh echo > ../tmp/pi-bash-other.log; echo \"[Full output: $PWD/../tmp/pi-bash-other.log]\" ::say done"
    );
    run_agent(env, &["-n", "source", "--add-dir", "../tmp", &script]);
    run_agent(env, &["-n", "fork", "--fork", "source", "::say done"]);
    let list_logs = || find_external_paths(env, &json!("pi-bash-"));
    assert_eq!(list_logs().len(), 3);

    run_gc(env, "--force fork");
    assert_eq!(list_logs().len(), 3);
    run_gc(env, "--force source");
    assert_eq!(list_logs(), ["../tmp/pi-bash-other.log"]);
});
