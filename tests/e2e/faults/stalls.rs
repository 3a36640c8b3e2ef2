//! Suspended processes and stalled pipe readers, none of which may block a stop.

use super::*;

#[test]
fn stop_continues_only_suspended_supervisors_of_target_runs() {
    let env = TestEnvironment::new().with_marker_commands();
    let unrelated_id = env.launch_blocked_run("unrelated", &[]);
    let mut ids = vec![env.launch_blocked_run("a", &["-j", "1", "--pool", "p"])];
    ids.push(env.launch_run(["--pool", "p", "--exec", "mark", "b"]));

    ids.extend(
        env.run_shell("seq 2 | sa-launch --each --pool p --exec mark b {}")
            .assert_success()
            .get_lines(),
    );

    for process in env.list_processes().iter().filter(|process| process.name == "sa-supervisor") {
        send_signal(process.pid, Signal::STOP);
    }

    env.build_command("sa-steer", ["--stop", "-"])
        .with_stdin(ids.join("\n"))
        .run_to_exit()
        .assert_success();

    for id in &ids {
        assert_eq!(get_outcome(&env.wait_for_record(id)), "stopped");
    }
    assert_eq!(env.count_starts("b"), 0);

    let process_stat =
        env.read_file(format!("/proc/{}/stat", env.get_supervisor_pid(&unrelated_id)));
    assert!(process_stat.contains(") T "), "an unrelated supervisor was continued: {process_stat}");
}

/// Spawns a process that reads one byte from the FIFO `pipe`, and reads the rest only after it
/// receives a line on stdin.
fn spawn_slow_reader(env: &TestEnvironment) -> BackgroundCommand {
    env.run_shell("mkfifo pipe").assert_success();
    let script =
        "exec 3<pipe; dd bs=1 count=1 <&3 >/dev/null 2>&1; echo started; read _; wc -c <&3";
    env.build_command("sh", ["-c", script]).with_open_stdin().spawn_background()
}

/// Options for a command whose output exceeds the capacity of a pipe.
const LARGE_OUTPUT_OPTIONS: &str = "--exec head -c 2000000 /dev/zero";

#[test]
fn slow_reader_of_output_fifo_receives_all_bytes() {
    let env = TestEnvironment::new();
    let mut reader = spawn_slow_reader(&env);
    let id = env
        .run_shell(format!("sa-launch -o pipe {LARGE_OUTPUT_OPTIONS}"))
        .assert_success()
        .get_single_line();
    reader.wait_for_stdout("started");
    reader.send_line("");
    reader.wait_for_exit().assert_stdout_eq("started\n1999999\n");
    assert_eq!(get_outcome(&env.wait_for_record(&id)), "completed");
}

#[test]
fn stop_timeout_and_signal_interrupt_write_to_stalled_reader() {
    let run_with_stalled_reader =
        |options: &str, check_launcher: &dyn Fn(&TestEnvironment, BackgroundCommand)| {
            let env = TestEnvironment::new();
            env.run_shell(format!("sa-launch -w --key k {LARGE_OUTPUT_OPTIONS} >/dev/null"))
                .assert_success();
            let reader = spawn_slow_reader(&env);
            let launch_command =
                format!("exec sa-launch -w -o pipe {options} {LARGE_OUTPUT_OPTIONS}");
            let launcher = env.spawn_command("sh", ["-c", &launch_command]);
            reader.wait_for_stdout("started");
            check_launcher(&env, launcher);
        };
    run_with_stalled_reader("-n job", &|env, launcher| {
        env.run_shell("sa-steer --stop job").assert_success();
        launcher.wait_for_exit().assert_exit_code(1).assert_stderr_contains("stopped");
    });

    run_with_stalled_reader("--timeout 2s", &|_, launcher| {
        launcher.wait_for_exit().assert_exit_code(1).assert_stderr_contains("within --timeout");
    });

    run_with_stalled_reader("--key k", &|_, launcher| {
        launcher.send_signal(Signal::TERM);
        launcher.wait_for_exit().assert_exit_code(143);
    });
}
