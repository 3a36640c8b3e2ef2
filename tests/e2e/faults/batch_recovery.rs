//! A batch continues after the death of its dispatcher or of the dispatcher's standby.

use super::*;

/// Returns the sorted pids of the dispatcher and the standby, once both exist and neither is `killed_pid`.
fn wait_for_batch_pids(env: &TestEnvironment, killed_pid: Option<u32>) -> Vec<u32> {
    let mut pids = Vec::new();
    wait_until("the batch has a dispatcher and a standby", || {
        pids.clear();
        for process in env.list_processes() {
            if process.name == "sa-supervisor" && has_batch_lock_open(process.pid) {
                pids.push(process.pid);
            }
        }
        pids.len() == 2 && !pids.iter().any(|&pid| Some(pid) == killed_pid)
    });
    pids.sort_unstable();
    pids
}

/// Returns the pid of the dispatcher, which unlike its standby has the batch's wakeup FIFO open.
pub fn find_dispatcher_pid(env: &TestEnvironment) -> u32 {
    let mut dispatcher_pid = None;
    wait_until("the dispatcher has opened its FIFO", || {
        let mut pids = wait_for_batch_pids(env, None).into_iter();
        dispatcher_pid = pids.find(|&pid| has_open_file(pid, "bell"));
        dispatcher_pid.is_some()
    });
    dispatcher_pid.unwrap()
}

pub fn has_batch_lock_open(pid: u32) -> bool {
    // Watchers and new supervisors open the file briefly too, but only these two keep a socket.
    has_open_file(pid, "departed.jsonl")
        && list_open_paths(pid).any(|path| path.starts_with("socket:"))
}

fn has_open_file(pid: u32, file_name: &str) -> bool {
    list_open_paths(pid).any(|path| path.contains("/batches/") && path.ends_with(file_name))
}

fn list_open_paths(pid: u32) -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some(entry.path().read_link().ok()?.display().to_string()))
}

/// Kills the dispatcher and the standby in turn, three times each.
fn kill_batch_processes(env: &TestEnvironment) {
    for round in 0..6 {
        let dispatcher_pid = find_dispatcher_pid(env);
        let mut pids = wait_for_batch_pids(env, None);
        pids.retain(|&pid| (pid == dispatcher_pid) == (round % 2 == 0));
        send_signal(pids[0], Signal::KILL);
        wait_for_batch_pids(env, Some(pids[0]));
    }
}

#[test]
fn queued_runs_keep_order_and_environment_after_repeated_kills() {
    let env = TestEnvironment::new().with_marker_commands();
    let script = r#"printf 'a\nb\nc\n' | SECRET=from-launch sa-launch -w --each -j 1 --on-end true \
        --exec sh -c 'block "$0"; echo "$SECRET"' {}"#;
    let launcher = env.spawn_command("sh", ["-c", script]);
    wait_until("the first run has started", || env.count_starts("a") == 1);

    kill_batch_processes(&env);
    env.run_shell(r#"! grep -rq -D skip from-launch "$SA_HOME""#).assert_success();

    for name in ["a", "b", "c"] {
        env.unblock_command(name);
    }
    launcher
        .wait_for_exit()
        .assert_success()
        .assert_stdout_eq("a\nfrom-launch\nb\nfrom-launch\nc\nfrom-launch\n");
    assert_eq!(env.read_file("marks"), "a\nb\nc\n");
    env.assert_store_is_usable();
}

#[test]
fn batch_without_running_run_survives_kills_and_keeps_queue_position() {
    for option in ["--pool p", "--after first"] {
        let env = TestEnvironment::new().with_marker_commands();
        env.launch_blocked_run("first", &["-n", "first", "-j", "1", "--pool", "p"]);
        let script =
            format!(r"printf 'a\nb\n' | sa-launch --each -t job {option} --exec mark {{}}");
        env.run_shell(script).assert_success();
        let later_id = env.launch_run(["--pool", "p", "--exec", "mark", "later"]);

        kill_batch_processes(&env);
        env.unblock_command("first");

        env.run_shell("sa-wait --tag job").assert_success().assert_stdout_eq("a\nb\n");
        env.run_command("sa-wait", [&later_id]).assert_success();
        if option == "--pool p" {
            assert_eq!(env.read_file("marks"), "first\na\nb\nlater\n");
        }
        env.assert_store_is_usable();
    }
}

#[test]
fn stop_reaches_batch_whose_dispatcher_was_killed_while_standby_is_suspended() {
    let env = TestEnvironment::new().with_marker_commands();
    env.launch_blocked_run("first", &["-n", "first"]);
    env.run_shell("seq 3 | sa-launch --each -t job --after first --exec mark {}").assert_success();
    let dispatcher_pid = find_dispatcher_pid(&env);
    for pid in wait_for_batch_pids(&env, None).into_iter().filter(|&pid| pid != dispatcher_pid) {
        send_signal(pid, Signal::STOP);
    }
    send_signal(dispatcher_pid, Signal::KILL);

    let records =
        env.run_shell("sa-steer --stop --json --tag job").assert_success().parse_json_lines();

    assert_eq!(records.iter().map(get_outcome).collect::<Vec<_>>(), ["stopped"; 3]);
    env.unblock_command("first");
    env.assert_store_is_usable();
}

#[test]
fn queued_runs_are_lost_when_dispatcher_and_standby_die_together() {
    let env = TestEnvironment::new().with_marker_commands();
    env.launch_blocked_run("first", &["-n", "first"]);
    env.run_shell("seq 2 | sa-launch --each -t job --after first --exec mark {}").assert_success();
    let waiter = env.spawn_command("sa-wait", ["--json", "--tag", "job"]);

    let pids = wait_for_batch_pids(&env, None);
    for signal in [Signal::STOP, Signal::KILL] {
        for &pid in &pids {
            send_signal(pid, signal);
        }
    }

    let records = waiter.wait_for_exit().assert_exit_code(1).parse_json_lines();
    assert_eq!(records.iter().map(get_outcome).collect::<Vec<_>>(), ["lost"; 2]);
}
