//! The runs of `-w` stop when their last waiter dies of a signal.

use super::*;

const KEYED_LAUNCH: [&str; 8] = ["-w", "-n", "job", "--key", "k", "--exec", "block", "a"];

fn wait_for_waiter_count(env: &TestEnvironment, expected_count: usize) {
    wait_until("every waiter holds its lease", || {
        env.run_shell(r#"grep -rl waiter "$SA_HOME/claims""#).get_lines().len() == expected_count
    });
}

#[test]
fn uncaught_signal_to_waiter_stops_running_and_queued_runs() {
    for signal in [Signal::KILL, Signal::USR1] {
        let env = TestEnvironment::new().with_block_command();
        let launch = spawn_each(&env, "-w -j 1 --exec block {}", "a b c");
        env.wait_for_start("a");
        launch.send_group_signal(signal);
        launch.wait_for_exit();

        env.wait_for_no_processes();
        assert_eq!(get_states_by_item(&env), ["stopped"; 3]);
        assert_eq!(env.get_started_names(), ["a"]);
    }
}

#[test]
fn killed_workflow_waiter_stops_workflow_and_its_agent() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("flow.js", "return agent('::barrier held')");
    let workflow = env.spawn_command("sa-flow", ["flow.js"]);
    env.get_model_server().wait_for_barrier("held");
    workflow.kill_group();

    env.wait_for_no_processes();
    assert_eq!(get_states_by_item(&env), ["stopped"; 2]);
}

#[test]
fn shared_run_completes_for_remaining_waiter() {
    for signal in [Signal::KILL, Signal::TERM] {
        let env = TestEnvironment::new().with_block_command();
        let launch = spawn_each(&env, "-w -n {} --exec block {}", "a b");
        env.wait_for_start("b");
        let wait = env.spawn_command("sa-wait", ["a"]);
        wait_for_waiter_count(&env, 2);

        launch.send_signal(signal);
        launch.wait_for_exit();
        env.wait_for_state("b", "stopped");
        env.unblock_command("a");
        wait.wait_for_exit().assert_success().assert_stdout_eq("a\n");
        env.wait_for_no_processes();
    }
}

#[test]
fn shared_run_stops_when_last_waiter_dies() {
    for signal in [Signal::KILL, Signal::TERM] {
        let env = TestEnvironment::new().with_block_command();
        let first_launch = env.spawn_command("sa-launch", KEYED_LAUNCH);
        env.wait_for_start("a");
        let second_launch = env.spawn_command("sa-launch", KEYED_LAUNCH);
        second_launch.wait_for_stderr("reusing");

        first_launch.send_signal(Signal::TERM);
        first_launch.wait_for_exit().assert_stderr_contains("not stopping 1 run");
        assert_eq!(env.read_record("job")["state"], "running");

        second_launch.send_signal(signal);
        env.wait_for_state("job", "stopped");
        env.wait_for_no_processes();
    }
}

#[test]
fn log_follower_does_not_keep_run_of_killed_waiter_alive() {
    let env = TestEnvironment::new().with_block_command();
    let launch = env.spawn_command("sa-launch", KEYED_LAUNCH);
    env.wait_for_start("a");
    let _follower = env.spawn_command("sa-status", ["-f", "job"]);
    wait_until("sa-status holds its lease", || {
        env.run_shell(r#"ls "$SA_HOME/claims""#).get_lines().len() == 2
    });

    launch.kill_group();
    env.wait_for_state("job", "stopped");
}

#[test]
fn killed_waiter_does_not_stop_attempt_that_another_launch_resumed() {
    let env = TestEnvironment::new().with_block_command();
    let launch = spawn_each(&env, "-w -n {} --exec block {}", "a b");
    env.wait_for_start("a");
    env.run_shell("sa-steer --stop a").assert_success();
    launch.wait_for_stderr("was stopped");
    env.run_shell("sa-launch --resume a").assert_success();

    launch.kill_group();
    env.wait_for_state("b", "stopped");
    env.unblock_command("a");
    env.run_shell("sa-wait a").assert_success();
}
