//! A store on a small tmpfs that has no free blocks or no free inodes.

use std::fs;
use std::path::PathBuf;

use super::*;

struct SmallDisk {
    directory: PathBuf,
    exhausts_inodes: bool,
    /// The process that owns the mount namespace. Other processes reach the mount through
    /// `/proc/PID/cwd`.
    _namespace: BackgroundCommand,
}

impl SmallDisk {
    fn fill_disk(&self) {
        let padding = self.directory.join("padding");
        fs::create_dir(&padding).unwrap();
        if self.exhausts_inodes {
            assert!((0..1000).any(|index| fs::write(padding.join(index.to_string()), "").is_err()));
        } else {
            fs::write(padding.join("blocks"), vec![0; 2 << 20]).unwrap_err();
        }
    }

    fn free_space(&self) {
        fs::remove_dir_all(self.directory.join("padding")).unwrap();
    }
}

/// Runs `test` twice: on a disk that `fill_disk` leaves without blocks, and on one without inodes.
fn run_on_small_disks(test: impl Fn(&TestEnvironment, &SmallDisk)) {
    for exhausts_inodes in [false, true] {
        let mut env = TestEnvironment::with_native_runner().with_marker_commands();
        if env.run_shell("mkdir disk && unshare -rm mount -t tmpfs none disk").exit_code != 0 {
            return skip_test("a mount namespace");
        }
        let mount_script =
            "mount -t tmpfs -o size=1m,nr_inodes=200 none disk && echo mounted && read _";
        let unshare_command =
            env.build_command("unshare", ["-rm", "sh", "-c", mount_script]).with_open_stdin();
        let namespace =
            unshare_command.without_variable("HOME").without_variable("SA_HOME").spawn_background();
        namespace.wait_for_stdout("mounted");
        let directory = PathBuf::from(format!("/proc/{}/cwd/disk", namespace.get_pid()));
        env.set_variable("SA_HOME", directory.join("store"));
        env.set_variable("SA_FS_RETRY_MAX_TOTAL_MS", "50");
        // The test runner prints this only if the test fails.
        println!("exhausts_inodes: {exhausts_inodes}");
        let disk = SmallDisk { directory, exhausts_inodes, _namespace: namespace };
        test(&env, &disk);
        env.assert_store_is_usable();
    }
}

/// Unblocks `block NAME`, and waits until it has printed its answer and exited.
fn unblock_and_wait_for_exit(env: &TestEnvironment, name: &str) {
    env.unblock_command(name);
    let is_blocked_command =
        |process: &ProcessInfo| process.name == "block" && process.command_line.ends_with(name);
    wait_until("the command has exited", || !env.list_processes().iter().any(is_blocked_command));
}

#[test]
fn launch_fails_and_starts_nothing_when_disk_is_full() {
    run_on_small_disks(|env, disk| {
        // The store does not exist in the first iteration, and exists in the second.
        for _ in 0..2 {
            disk.fill_disk();
            env.run_shell("sa-launch --exec mark a")
                .assert_exit_code(125)
                .assert_error_line("No space left");
            env.run_shell("echo a | sa-launch --each --exec mark {}")
                .assert_exit_code(125)
                .assert_error_line("sa-gc");
            env.run_shell("sa-status --all -q").assert_success().assert_stdout_eq("");
            disk.free_space();
            env.assert_store_is_usable();
        }
        assert_eq!(env.count_starts("a"), 0);
    });
}

#[test]
fn oversized_batch_starts_nothing_and_removes_staged_runs() {
    run_on_small_disks(|env, _| {
        env.run_shell("seq 300 | sa-launch --each --exec mark a {}")
            .assert_exit_code(125)
            .assert_error_line("No space left");
        env.run_shell(r#"sa-status --all -q; ls -A "$SA_HOME/new""#).assert_stdout_eq("");
        assert_eq!(env.count_starts("a"), 0);
    });
}

#[test]
fn launch_retries_until_disk_has_space() {
    run_on_small_disks(|env, disk| {
        disk.fill_disk();
        let launch = env.build_command("sa-launch", ["-w", "--exec", "mark", "a"]);
        let launch = launch.with_variable("SA_FS_RETRY_MAX_TOTAL_MS", "100000").spawn_background();
        let wchan_path = format!("/proc/{}/wchan", launch.get_pid());
        wait_until("sa-launch sleeps before a retry", || {
            fs::read_to_string(&wchan_path).unwrap().contains("nanosleep")
        });
        disk.free_space();
        launch.wait_for_exit().assert_success().assert_stdout_eq("a\n");
    });
}

#[test]
fn command_result_is_saved_and_queue_advances_once_disk_has_space() {
    run_on_small_disks(|env, disk| {
        let mut ids = vec![env.launch_blocked_run("a", &["-j", "1", "--pool", "p"])];
        ids.push(env.launch_run(["--pool", "p", "--exec", "mark", "b"]));
        ids.extend(
            env.run_shell(r"printf 'c\nd\n' | sa-launch --each --pool p --exec mark {}")
                .assert_success()
                .get_lines(),
        );
        ids.push(env.launch_run(["--after", &ids[2], "--exec", "mark", "{previous}{previous}"]));
        disk.fill_disk();
        let waiter = env.spawn_command("sa-wait", &ids);
        unblock_and_wait_for_exit(env, "a");
        env.run_command("sa-wait", ["--timeout", "0.2", &ids[0]]).assert_exit_code(124);
        disk.free_space();
        waiter.wait_for_exit().assert_success().assert_stdout_eq("a\nb\nc\nd\ncc\n");
        assert_eq!(env.read_file("marks").lines().count(), 5);
    });
}

#[test]
fn agent_answer_is_saved_once_disk_has_space() {
    run_on_small_disks(|env, disk| {
        let id = env.launch_run(["::barrier busy ::deltas 20000"]);
        env.get_model_server().wait_for_barrier("busy");
        disk.fill_disk();
        env.build_command("sa-steer", [&id])
            .with_stdin("::say no".repeat(999))
            .run_to_exit()
            .assert_exit_code(125)
            .assert_error_line("No space");
        env.get_model_server().open_barrier("busy");
        env.run_command("sa-wait", ["--timeout", "1", &id]).assert_exit_code(124);
        disk.free_space();
        env.run_command("sa-wait", [&id])
            .assert_success()
            .assert_stdout_eq(&format!("{}\n", "x".repeat(20000)));
        env.run_command("sa-launch", ["-w", "--resume", &id, "::say more"])
            .assert_success()
            .assert_stdout_eq("more\n");
        assert_eq!(env.get_model_server().get_last_request().get_assistant_texts().len(), 1);
    });
}

#[test]
fn stop_succeeds_in_every_run_state_when_disk_is_full() {
    run_on_small_disks(|env, disk| {
        // With this name, appending another record to the run's file needs a new block.
        let long_name = "n".repeat(3000);
        let mut ids = vec![env.launch_blocked_run("done", &["-j", "3", "--pool", "p"])];
        ids.push(env.launch_blocked_run("busy", &["--pool", "p", "-n", &long_name]));
        ids.push(env.launch_run(["--pool", "p", "::barrier busy"]));
        ids.push(env.launch_run(["--pool", "p", "-n", &long_name, "--exec", "mark", "a"]));
        let batch = format!("seq 2 | sa-launch --each --pool p -n {long_name} --exec mark a {{}}");
        ids.extend(env.run_shell(batch).assert_success().get_lines());
        env.get_model_server().wait_for_barrier("busy");
        disk.fill_disk();
        unblock_and_wait_for_exit(env, "done");
        env.build_command("sa-steer", ["--stop", "-"])
            .with_stdin(ids.join("\n"))
            .run_to_exit()
            .assert_success();
        let outcomes: Vec<_> =
            ids.iter().map(|id| get_outcome(&env.wait_for_record(id)).to_owned()).collect();
        // Stopping a run frees some space, which can be enough to save the pending result.
        assert!(["stopped", "completed"].contains(&outcomes[0].as_str()));
        assert_eq!(outcomes[1..], ["stopped"; 5]);
        env.wait_for_no_processes();
        assert_eq!(env.count_starts("a"), 0);
        disk.free_space();
    });
}

#[test]
fn gc_frees_space_for_pending_result() {
    run_on_small_disks(|env, disk| {
        env.run_shell("seq 3 | sa-launch -w --each --exec echo {}").assert_success();
        env.wait_for_no_processes();
        let id = env.launch_blocked_run("a", &["-t", "new"]);
        disk.fill_disk();
        unblock_and_wait_for_exit(env, "a");
        env.run_shell("sa-gc --older-than 0 --keep 1").assert_success().assert_stderr_eq("");
        env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("a\n");
        disk.free_space();
    });
}

#[test]
fn resume_fails_and_preserves_answer_when_disk_is_full() {
    run_on_small_disks(|env, disk| {
        let id = env.launch_run(["::say first"]);
        env.wait_for_no_processes();
        disk.fill_disk();
        env.run_command("sa-launch", ["--resume", &id, "::say second"])
            .assert_exit_code(125)
            .assert_error_line("No space left");
        env.run_command("sa-steer", [&id, "::say second"]).assert_error_line("No space left");
        env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("first\n");
        disk.free_space();
        env.run_command("sa-launch", ["-w", "--resume", &id, "::say third"])
            .assert_success()
            .assert_stdout_eq("third\n");
        assert!(!env.get_model_server().get_last_request().contains_text("second"));
    });
}
