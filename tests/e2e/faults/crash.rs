//! Kills a tool before each of its system calls that has a side effect. strace injects the signal,
//! so the tools need no test hooks.

use std::collections::HashMap;
use std::time::Duration;

use super::batch_recovery::find_dispatcher_pid;
use super::*;

/// The system calls that modify a file, take a lock, or start or signal a process. `?` marks those
/// that some architectures lack.
const WRITE_SYSCALLS: &str = "?open,openat,write,pwrite64,?rename,?renameat,renameat2,?mkdir,\
    mkdirat,linkat,?unlink,unlinkat,?rmdir,mknodat,ftruncate,fallocate,fdatasync,flock,clone,\
    clone3,?vfork,sendto";

/// The `occurrence`th call of `syscall`, counted from 1.
#[derive(Clone, Debug)]
struct CrashPoint {
    syscall: String,
    occurrence: usize,
}

/// One execution of a scenario, in which one process is traced.
struct CrashTrial {
    env: TestEnvironment,
    /// `None` in the first trial, which only discovers the crash points.
    crash_point: Option<CrashPoint>,
}

impl CrashTrial {
    fn build_strace_command(&self, target: &[&str]) -> CommandBuilder {
        let mut arguments = vec!["-o".into(), "trace".into(), format!("--trace={WRITE_SYSCALLS}")];
        if let Some(CrashPoint { syscall, occurrence }) = &self.crash_point {
            arguments.push(format!("--inject={syscall}:signal=KILL:when={occurrence}"));
        }
        arguments.extend(target.iter().map(ToString::to_string));
        self.env.build_command("strace", arguments)
    }

    fn run_traced(&self, command: &[&str], stdin: &str) -> CommandOutput {
        self.build_strace_command(command)
            .with_stdin(stdin)
            .run_to_exit()
            .assert_satisfies(|output| matches!(output.exit_code, 0 | 137), "exit 0 or 137")
    }

    /// Attaches to the sleeping process `pid`, calls `wake_process`, and traces it until it exits.
    fn trace_process(&self, pid: u32, wake_process: impl FnOnce()) {
        let tracer = self.build_strace_command(&["-p", &pid.to_string()]).spawn_background();
        tracer.wait_for_stderr("attached");
        wake_process();
        tracer.wait_for_exit();
    }
}

fn parse_crash_points(trace: &str) -> Vec<CrashPoint> {
    let mut call_counts = HashMap::new();
    let mut crash_points = Vec::new();
    for line in trace.lines().filter(|line| !line.starts_with(['-', '+'])) {
        let Some((syscall, arguments)) = line.split_once('(') else { continue };
        let call_count = call_counts.entry(syscall).or_insert(0);
        *call_count += 1;

        // A crash before a call without side effects is equivalent to one before the next write.
        let is_read_only = (syscall.starts_with("open") && !arguments.contains("O_CREAT"))
            || ["LOCK_SH", "LOCK_UN", "ENOENT"].iter().any(|word| arguments.contains(word));
        if !is_read_only {
            crash_points.push(CrashPoint { syscall: syscall.to_owned(), occurrence: *call_count });
        }
    }
    crash_points
}

/// Runs `scenario` once to discover its crash points, and then once for each of them.
fn run_at_each_crash_point(scenario: impl Fn(&CrashTrial, &TestEnvironment)) {
    if !TestEnvironment::new().require_programs(&["strace"]) {
        return;
    }
    let run_trial = |crash_point| {
        // The test runner prints this only if the test fails.
        println!("crash point: {crash_point:?}");
        let env = TestEnvironment::with_native_runner().with_marker_commands();
        let trial = CrashTrial { env, crash_point };
        scenario(&trial, &trial.env);
        trial.env.assert_store_is_usable();
        trial.env.read_file("trace")
    };

    let crash_points = parse_crash_points(&run_trial(None));
    let mut crash_count = 0;
    for crash_point in &crash_points {
        if run_trial(Some(crash_point.clone())).contains("killed by SIGKILL") {
            crash_count += 1;
        }
    }

    // The number of wakeups, and therefore of system calls, varies slightly between trials.
    assert!(
        crash_count >= 3 && crash_count * 4 >= crash_points.len() * 3,
        "only {crash_count} of these crash points were reached: {crash_points:?}"
    );
}

fn wait_for_all_records(env: &TestEnvironment) -> Vec<Value> {
    let ids = env.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines();
    ids.iter().map(|id| env.wait_for_record(id)).collect()
}

/// Returns the pid of the only supervisor that has not recorded its pid: that of a queued run.
/// The processes of `running_id` are excluded.
fn find_queued_supervisor_pid(env: &TestEnvironment, running_id: &str) -> u32 {
    let running_pid = env.get_supervisor_pid(running_id);
    let mut candidates = Vec::new();
    wait_until("exactly one queued supervisor exists", || {
        candidates = env.list_processes();
        candidates.retain(|process| process.name == "sa-supervisor" && process.pid != running_pid);
        candidates.retain(|process| process.parent_pid != running_pid);
        candidates.len() == 1
    });
    candidates[0].pid
}

#[test]
fn crashed_launch_completes_or_is_lost_and_retry_runs_command_once() {
    run_at_each_crash_point(|trial, env| {
        // The trace is written to the working directory, where `--key` would detect it.
        let launch_command = [
            "sa-launch",
            "-C",
            "../bin",
            "-n",
            "job",
            "--key",
            "k",
            "-j",
            "1",
            "--exec",
            "mark",
            "a",
        ];
        for id in trial.run_traced(&launch_command, "").get_lines() {
            assert_eq!(env.wait_for_record(&id)["result"], "a\n");
        }
        for record in wait_for_all_records(env) {
            assert!(matches!(
                (get_outcome(&record), env.count_starts("a")),
                ("completed", 1) | ("lost", 0)
            ));
        }
        env.launch_run(&launch_command[1..]);
        env.run_command("sa-wait", ["job"]).assert_success().assert_stdout_eq("a\n");
        assert_eq!(env.count_starts("a"), 1);
    });
}

#[test]
fn crashed_batch_launch_starts_all_items_or_none() {
    run_at_each_crash_point(|trial, env| {
        // Create the store first. The test of a single launch covers crashes during its creation.
        env.assert_store_is_usable();
        trial.run_traced(&["sa-launch", "--each", "--exec", "mark", "{}"], "a\nb\n");
        let records = wait_for_all_records(env);
        let completed_count = records.iter().filter(|record| get_outcome(record) != "lost").count();
        assert!(matches!(
            (completed_count, env.count_starts("a"), env.count_starts("b")),
            (0, 0, 0) | (2, 1, 1)
        ));
    });
}

#[test]
fn crashed_resume_is_atomic_and_can_be_retried() {
    run_at_each_crash_point(|trial, env| {
        let id = env.launch_run(["the task", "--exec", "sh", "-c", "mark a >&2; cat"]);
        env.wait_for_record(&id);
        trial.run_traced(&["sa-launch", "--resume", &id], "");
        let record = env.wait_for_record(&id);
        let outcome =
            (record["attempt"].as_u64().unwrap(), get_outcome(&record), env.count_starts("a"));
        assert!(matches!(outcome, (1, "completed", 1) | (2, "lost", 1) | (2, "completed", 2)));
        env.run_command("sa-launch", ["-w", "--resume", &id])
            .assert_success()
            .assert_stdout_eq("the task");
    });
}

#[test]
fn crashed_supervisor_leaves_answer_or_lost_run_and_queue_advances() {
    run_at_each_crash_point(|trial, env| {
        let first_id = env.launch_blocked_run("first", &["-j", "1"]);
        let id = env.launch_run(["-o", "out", "--exec", "mark", "a"]);
        let pid = find_queued_supervisor_pid(env, &first_id);
        let next_id = env.launch_run(["--exec", "mark", "next"]);
        trial.trace_process(pid, || env.unblock_command("first"));
        let record = env.wait_for_record(&id);
        match get_outcome(&record) {
            "completed" => {
                assert_eq!(record["result"], "a\n");
                assert_eq!(env.read_file("out"), "a\n");
            }
            "lost" => assert!(!env.has_file("out") || env.read_file("out") == "a\n"),
            _ => panic!("{record}"),
        }
        assert!(env.count_starts("a") <= 1);
        env.run_command("sa-wait", [&next_id]).assert_success().assert_stdout_eq("next\n");
    });
}

#[test]
fn crashed_dispatcher_loses_only_item_that_it_was_starting() {
    run_at_each_crash_point(|trial, env| {
        env.launch_blocked_run("first", &["-j", "1", "--pool", "p"]);
        let ids = env
            .run_shell(r"printf 'a\nb\n' | sa-launch --each --pool p --exec mark {}")
            .assert_success()
            .get_lines();
        let pid = find_dispatcher_pid(env);
        let next_id = env.launch_run(["--pool", "p", "--exec", "mark", "next"]);
        trial.trace_process(pid, || env.unblock_command("first"));
        for (id, item) in ids.iter().zip(["a", "b"]) {
            let record = env.wait_for_record(id);
            assert!(matches!(
                (get_outcome(&record), env.count_starts(item)),
                ("completed", 1) | ("lost", 0)
            ));
        }
        assert!(env.count_starts("a") + env.count_starts("b") >= 1);
        env.run_command("sa-wait", [&next_id]).assert_success().assert_stdout_eq("next\n");
    });
}

#[test]
fn batch_continues_when_dispatcher_crashes_while_stopping_last_run() {
    run_at_each_crash_point(|trial, env| {
        env.launch_blocked_run("first", &["-j", "1", "--pool", "p"]);
        env.run_shell(r"printf 'a\nb\nc\n' | sa-launch --each --pool p -n {} --exec mark {}")
            .assert_success();
        trial.trace_process(find_dispatcher_pid(env), || {
            env.run_shell("sa-steer --stop c").assert_success();
            env.unblock_command("first");
        });

        let outcomes =
            ["a", "b", "c"].map(|name| get_outcome(&env.wait_for_record(name)).to_owned());
        assert!(outcomes[..2].contains(&"completed".to_owned()), "{outcomes:?}");
        assert_eq!(outcomes[2], "stopped");
    });
}

/// Counts the occurrences of `text` in the user messages of the last model request.
fn count_user_text(env: &TestEnvironment, text: &str) -> usize {
    env.get_model_server()
        .get_last_request()
        .get_user_texts()
        .iter()
        .map(|user_text| user_text.matches(text).count())
        .sum()
}

#[test]
fn crashed_agent_supervisor_leaves_accurate_receipt_and_resumable_run() {
    run_at_each_crash_point(|trial, env| {
        let id = env.launch_run(["::barrier busy ::say first"]);
        env.get_model_server().wait_for_barrier("busy");
        trial.trace_process(env.get_supervisor_pid(&id), || {
            env.run_command("sa-steer", [&id, "::say second"]).assert_success();
            env.get_model_server().open_barrier("busy");
        });
        let record = env.wait_for_record(&id);
        let receipt = record["messages"][0]["state"].as_str().unwrap();
        match get_outcome(&record) {
            "completed" => {
                assert_eq!(receipt, "delivered");
                assert_eq!(record["result"], "second");
            }
            "lost" => assert!(record["result"].is_null()),
            _ => panic!("{record}"),
        }
        env.run_command("sa-launch", ["-w", "--resume", &id, "::say third"])
            .assert_success()
            .assert_stdout_eq("third\n");
        let outcome = (receipt, count_user_text(env, "::say second"));
        assert!(
            matches!(outcome, ("delivered", 1) | ("missed", 0) | ("unknown", 0 | 1)),
            "{outcome:?}"
        );
    });
}

#[test]
fn crashed_steer_delivers_message_once_or_does_not_save_it() {
    run_at_each_crash_point(|trial, env| {
        let id = env.launch_run(["::barrier busy ::say first"]);
        env.get_model_server().wait_for_barrier("busy");
        let is_acknowledged =
            trial.run_traced(&["sa-steer", &id, "::say second"], "").exit_code == 0;
        env.get_model_server().open_barrier("busy");
        let record = env.wait_for_record(&id);
        let is_saved = record["messages"][0]["state"] == "delivered";
        assert!(is_saved || (!is_acknowledged && record["messages"].is_null()), "{record}");
        assert_eq!(record["result"], if is_saved { "second" } else { "first" });
        assert_eq!(count_user_text(env, "::say second"), usize::from(is_saved));
    });
}

#[test]
fn crashed_steer_resumes_completed_run_or_leaves_it_unchanged() {
    run_at_each_crash_point(|trial, env| {
        let id = env.launch_run(["::say first"]);
        env.wait_for_record(&id);
        trial.run_traced(&["sa-steer", &id, "::say second"], "");
        env.wait_for_no_processes();
        let record = env.wait_for_record(&id);
        assert_eq!(record["result"], if record["attempt"] == 2 { "second" } else { "first" });
        env.run_command("sa-steer", ["-w", &id, "::say third"])
            .assert_success()
            .assert_stdout_eq("delivered\n");
        env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("third\n");
        assert!(count_user_text(env, "::say second") <= 1);
    });
}

#[test]
fn repeated_reply_unblocks_asking_run_after_crash() {
    run_at_each_crash_point(|trial, env| {
        let id = env.launch_run(["--intercom", "--exec", "sa-steer", "--ask", "which?"]);
        env.wait_for_state(&id, "asking");
        trial.run_traced(&["sa-steer", "--reply", &id, "this"], "");
        env.run_command("sa-steer", ["--reply", &id, "this"]);
        assert_eq!(env.wait_for_state(&id, "completed")["result"], "this\n");
    });
}

#[test]
fn crashed_gc_leaves_each_run_intact_or_deleted() {
    run_at_each_crash_point(|trial, env| {
        let add_named_run = |age_days: u64| {
            let age = Duration::from_hours(age_days * 24);
            store_fixture::add_finished_runs_with(
                &env.get_store_directory(),
                1,
                age,
                |record, _| record.name = Some("job".into()),
            )[0]
        };
        add_named_run(40);
        let recent_id = add_named_run(1).to_string();
        let lost_id = env.launch_blocked_run("lost", &[]);
        send_signal(env.get_supervisor_pid(&lost_id), Signal::KILL);
        env.wait_for_record(&lost_id);
        trial.run_traced(&["sa-gc"], "");
        for record in wait_for_all_records(env).iter().filter(|record| record["id"] != lost_id) {
            assert_eq!(record["result"], store_fixture::ANSWER);
        }
        assert_eq!(env.read_record("job")["id"], recent_id);
        env.run_shell(r#"sa-gc && ls -A "$SA_HOME/trash""#).assert_success().assert_stdout_eq("");
        assert_eq!(
            env.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines(),
            [recent_id, lost_id]
        );
    });
}

#[test]
fn run_is_lost_when_supervisor_is_killed_at_startup() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["strace"]) {
        return;
    }

    // Only the supervisor calls `setsid`. Delay `sa-launch`, so that the supervisor has exited by
    // the time it is checked.
    let strace = "strace -f -o trace --inject=setsid:signal=KILL --inject=linkat:delay_enter=300ms";

    env.run_shell(format!("{strace} sa-launch -w -n job --exec true"))
        .assert_exit_code(1)
        .assert_error_line("lost");

    env.run_shell(format!("{strace} sa-launch -w --resume job"))
        .assert_exit_code(1)
        .assert_error_line("lost");
}
