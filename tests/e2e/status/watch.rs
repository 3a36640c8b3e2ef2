//! `sa-status --watch`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;

/// A `sa-status --watch --json` that has read the store's initial state.
struct Watcher<'a> {
    env: &'a TestEnvironment,
    process: BackgroundCommand,
}

impl<'a> Watcher<'a> {
    fn start_watch(env: &'a TestEnvironment) -> Self {
        Self::start_with_prefix(env, "exec")
    }

    /// `shell_prefix` precedes the command.
    fn start_with_prefix(env: &'a TestEnvironment, shell_prefix: &str) -> Self {
        let script = format!("{shell_prefix} sa-status --watch --json --exclude-tag hidden");
        let watcher = Self { env, process: env.spawn_command("sh", ["-c", &script]) };
        // Its first line for this run is printed at the start or later.
        let run_id = env.launch_run(["-t", "marker", "--pool", "marker", "--exec", "sleep", "600"]);
        watcher.process.wait_for_stdout(&run_id);
        watcher
    }

    /// Returns the states that were printed for each name, after all earlier changes have been printed.
    fn read_histories(&self) -> Value {
        // A change that preceded one marker is printed before a marker that is launched after its line.
        for _ in 0..2 {
            self.process
                .wait_for_stdout(&launch_and_wait(self.env, &["-t", "marker", "--exec", "true"]));
        }

        let mut histories: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for line in self.process.get_stdout().lines().filter(|line| !line.contains("marker")) {
            // The last line may be incomplete.
            let Ok(record) = serde_json::from_str::<Value>(line) else { continue };
            let outcome = record["reason"].as_str().or(record["state"].as_str()).unwrap();
            histories
                .entry(record["name"].as_str().unwrap().into())
                .or_default()
                .push(outcome.into());
        }
        assert_eq!(self.process.get_stderr(), "");
        Value::from_iter(histories.into_iter().map(|(name, states)| (name, states.join(" "))))
    }

    fn wait_for_state(&self, name: &str, state: &str, expected_count: usize) {
        let patterns = [format!(r#""name":"{name}""#), format!(r#""state":"{state}""#)];
        wait_until(&format!("the watcher prints that {name} is {state}"), || {
            let stdout = self.process.get_stdout();
            stdout
                .lines()
                .filter(|line| patterns.iter().all(|pattern| line.contains(pattern)))
                .count()
                == expected_count
        });
    }
}

#[test]
fn watch_prints_each_change_while_run_is_still_in_that_state() {
    let env = TestEnvironment::new();
    let watcher = Watcher::start_watch(&env);
    env.launch_run(["-t", "hidden", "-n", "first", "--exec", "sh", "-c", WAIT_FOR_GO_FILE]);
    env.launch_run([
        "-n",
        "job",
        "--after",
        "first",
        "--exec",
        "sh",
        "-c",
        "[ -e done ] || { sa-steer --ask why; exec sleep 600; }",
    ]);
    watcher.wait_for_state("job", "queued", 1);

    env.write_file("go", "");
    watcher.wait_for_state("job", "asking", 1);
    env.run_shell("sa-steer --reply job because").assert_success();
    watcher.wait_for_state("job", "running", 2);
    env.kill_supervisor("job");
    watcher.wait_for_state("job", "failed", 1);
    env.run_shell("touch done && sa-launch -w --resume job").assert_success();

    let expected_history = "queued running asking running lost queued running completed";
    assert_eq!(watcher.read_histories(), json!({"job": expected_history}));
}

#[test]
fn watch_starts_with_live_runs_and_omits_earlier_attempts() {
    let env = TestEnvironment::new();
    env.run_shell(
        "set -e
        sa-launch -w -n resumed --exec true
        sa-launch -w -n reused --key k --exec true
        sa-launch -n lost --exec sleep 600
        sa-launch -n live --exec sleep 600",
    )
    .assert_success();
    env.wait_for_state("live", "running");
    env.kill_supervisor("lost");

    let watcher = Watcher::start_watch(&env);
    env.run_shell(
        "set -e
        sa-launch -w --resume resumed
        sa-launch -w -n reused --key k --exec true
        sa-steer --stop live
        sa-gc --older-than 0",
    )
    .assert_success();
    assert_eq!(
        watcher.read_histories(),
        json!({"live": "running stopped", "resumed": "queued running completed"})
    );
}

fn build_batch_histories(names: impl Iterator<Item = String>) -> Value {
    Value::from_iter(names.map(|name| (name, "queued running completed")))
}

#[test]
fn watch_misses_and_repeats_nothing_during_continuous_gc() {
    let env = TestEnvironment::new();
    store_fixture::add_finished_runs(&env.get_store_directory(), 50, Duration::from_hours(1));
    let watcher = Watcher::start_watch(&env);
    let gc_loop =
        env.spawn_command("sh", ["-c", "until [ -e done ]; do sa-gc --older-than 0 || exit; done"]);
    env.run_shell(
        "set -e
        seq 40 | sa-launch --each -j 4 -n {} --exec true
        for name in $(seq 41 60); do sa-launch -n $name --exec true; done",
    )
    .assert_success();

    wait_until("sa-gc has deleted the runs", || {
        env.run_shell("sa-status -q --exclude-tag marker").stdout.is_empty()
    });
    env.write_file("done", "");
    gc_loop.wait_for_exit().assert_success();
    assert_eq!(
        watcher.read_histories(),
        build_batch_histories((1..=60).map(|number| number.to_string()))
    );
}

#[test]
fn suspended_watch_prints_runs_that_gc_deleted_meanwhile() {
    let env = TestEnvironment::new();
    let watcher = Watcher::start_watch(&env);
    watcher.process.send_signal(Signal::STOP);
    env.run_shell(
        r#"set -e
        sa-launch -w -n 1 --exec true; sa-gc --older-than 0
        sa-launch -w -n 2 --exec true; sa-gc --force 2
        sa-launch -w -n 3 --exec true"#,
    )
    .assert_success();
    assert_eq!(env.run_shell("sa-status -q --exclude-tag marker").get_lines().len(), 1);

    watcher.process.send_signal(Signal::CONT);
    let expected_histories = build_batch_histories((1..=3).map(|number| number.to_string()));
    assert_eq!(watcher.read_histories(), expected_histories);

    env.run_shell("sa-gc --older-than 0").assert_success();
    assert_eq!(watcher.read_histories(), expected_histories);
    env.run_shell(r#"find "$SA_HOME/spools" -type f"#).assert_stdout_eq("");
}

#[test]
fn gc_removes_spool_of_killed_watch() {
    let env = TestEnvironment::new();
    let watcher = Watcher::start_watch(&env);
    watcher.process.send_signal(Signal::STOP);
    env.run_shell("sa-launch -w --exec true && sa-gc --older-than 0").assert_success();
    watcher.process.kill_group();
    env.run_shell(r#"sa-gc && ls "$SA_HOME/spools""#).assert_success().assert_stdout_eq("");
}

#[test]
fn watch_polls_when_inotify_is_unavailable() {
    let env = TestEnvironment::new();
    // The limit belongs to the new user namespace, so it affects no other process.
    let prefix =
        r#"exec unshare -r sh -c 'echo 0 > /proc/sys/user/max_inotify_instances && exec "$@"' sh"#;
    if env.run_shell(format!("{prefix} true")).exit_code != 0 {
        return skip_test("a user namespace");
    }

    let watcher = Watcher::start_with_prefix(&env, prefix);
    launch_and_wait(&env, &["-n", "job", "--exec", "true"]);
    assert_eq!(watcher.read_histories(), json!({"job": "queued running completed"}));
}

#[test]
fn watch_prints_named_run_and_exits_when_reader_exits() {
    let env = TestEnvironment::new();
    let run_id = launch_and_wait(&env, &["--exec", "false"]);
    env.launch_run(["--exec", "sleep", "600"]);
    env.run_shell(format!("sa-status --watch {run_id} | head -n 1 | cut -f 1-3"))
        .assert_stdout_eq(&format!("{run_id}\tfailed\texit\n"))
        .assert_stderr_eq("");
    env.run_shell("sa-status --watch -").assert_exit_code(2);
}
