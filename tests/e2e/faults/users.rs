//! Unprivileged users, limits on descriptors and processes, and read-only stores.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::*;

/// A test environment that is owned by a uid with no other processes.
struct UnprivilegedUser {
    env: TestEnvironment,
    uid: String,
}

impl UnprivilegedUser {
    fn new() -> Option<Self> {
        static USER_COUNT: AtomicU32 = AtomicU32::new(0);
        let uid = (1 << 28) + std::process::id() * 16 + USER_COUNT.fetch_add(1, Relaxed);
        let env = TestEnvironment::with_native_runner().with_marker_commands();
        // Copy the tools, because the user may have no access to the build directory.
        let tools_directory = quote_for_shell(&get_tools_directory().to_string_lossy());
        let copy_command = format!(
            "cp {tools_directory}/sa-launch {tools_directory}/sa-native \
             {tools_directory}/sa-s[t]*[rs] ../bin"
        );
        if env.run_shell(format!("chown {uid} marks")).exit_code != 0 {
            skip_test("permission to switch to another uid");
            return None;
        }
        env.run_shell(format!(
            "{copy_command} && cp {tools_directory}/sa-wait {tools_directory}/sa-gc ../bin \
             && chown -R {uid} .."
        ))
        .assert_success();
        Some(Self { env, uid: uid.to_string() })
    }

    #[track_caller]
    fn run_shell(&self, script: &str) -> CommandOutput {
        self.build_shell_command(script).run_to_exit()
    }

    fn build_shell_command(&self, script: &str) -> CommandBuilder {
        let setpriv_options = ["--reuid", &self.uid, "--regid", &self.uid, "--clear-groups"];
        self.env.build_command("setpriv", [&setpriv_options[..], &["sh", "-c", script]].concat())
    }
}

#[test]
fn unprivileged_user_can_launch_steer_stop_and_delete_runs() {
    let Some(user) = UnprivilegedUser::new() else { return };
    let script = r#"set -e; umask 0
        sa-launch -w -n agent '::say first'
        sa-steer -w agent '::say second'; sa-wait agent
        sa-launch -n job --exec sh -c 'setsid sleep 999 & block a' >/dev/null
        find "$SA_HOME" -perm /077 || true"#;
    user.run_shell(script).assert_success().assert_stdout_eq("first\ndelivered\nsecond\n");

    wait_until("the run has started", || user.env.count_starts("a") == 1);
    send_signal(user.env.get_supervisor_pid("job"), Signal::KILL);
    user.run_shell("sa-wait job").assert_exit_code(1).assert_error_line("lost");

    user.run_shell("sa-steer --stop job").assert_success();
    user.env.wait_for_no_processes();

    user.run_shell("sa-gc --older-than 0 && sa-status --all -q")
        .assert_success()
        .assert_stdout_eq("");
}

#[test]
fn read_only_store_allows_reads_and_reports_permission_error_on_writes() {
    let Some(user) = UnprivilegedUser::new() else { return };
    user.run_shell("sa-launch -w -n agent '::say first'").assert_success();
    user.env.wait_for_no_processes();
    user.run_shell(r#"rm "$SA_HOME/index.jsonl"; chmod -R a-w "$SA_HOME""#).assert_success();

    user.run_shell("sa-wait agent")
        .assert_success()
        .assert_stdout_eq("first\n")
        .assert_stderr_eq("");

    user.run_shell("sa-status --all && sa-status agent")
        .assert_success()
        .assert_stdout_contains("first")
        .assert_stderr_eq("");

    for write_command in [
        "sa-launch --exec mark a",
        "sa-launch --resume agent more",
        "sa-steer agent more",
        "sa-gc --older-than 0",
    ] {
        user.run_shell(write_command)
            .assert_exit_code(125)
            .assert_stdout_eq("")
            .assert_stderr_contains("Permission denied");
    }

    user.run_shell(r#"chmod 0 "$SA_HOME"; sa-status"#)
        .assert_exit_code(125)
        .assert_error_line("Permission denied");
    assert_eq!(user.env.count_starts("a"), 0);
}

#[test]
fn root_reads_store_of_other_user_but_never_changes_it() {
    let Some(user) = UnprivilegedUser::new() else { return };
    let env = &user.env;
    user.run_shell("sa-launch -w -n agent '::say first' && sa-launch -n job --exec block a")
        .assert_success();
    wait_until("the run has started", || env.count_starts("a") == 1);
    // A listing by the owner would rebuild the index.
    user.run_shell(r#"rm "$SA_HOME/index.jsonl""#).assert_success();

    for write_command in [
        "sa-gc --older-than 0",
        "sa-gc --pin agent",
        "sa-steer agent more",
        "sa-steer --stop job",
        "sa-launch --resume agent more",
        "sa-launch --exec true",
    ] {
        env.run_shell(write_command)
            .assert_exit_code(2)
            .assert_error_line(&format!("belongs to uid {}", user.uid));
    }
    env.run_shell("sa-status --all && sa-gc --dry-run --older-than 0").assert_success();
    env.run_shell("sa-wait agent").assert_success().assert_stdout_eq("first\n");

    env.run_shell(r#"find "$SA_HOME" -user root"#).assert_success().assert_stdout_eq("");
    assert_eq!(env.read_record("job")["state"], "running");
}

#[test]
fn user_creates_store_in_writable_directory_of_root() {
    let Some(user) = UnprivilegedUser::new() else { return };
    user.env.run_shell(r#"mkdir -m 777 "$SA_HOME""#).assert_success();
    user.run_shell("sa-launch -w --exec true && sa-launch -w --exec true").assert_success();
}

/// The C library opens `nsswitch.conf` for an account lookup, which crashes a static binary for such a uid.
#[test]
fn tools_look_up_no_account_for_unknown_uid_without_home() {
    let Some(user) = UnprivilegedUser::new() else { return };
    if !user.env.require_programs(&["strace"]) {
        return;
    }
    let trace_command = "strace -f -A -o trace --trace=%file env -u HOME -u XDG_CONFIG_HOME";

    user.run_shell(&format!("{trace_command} -i ../bin/sa-status"))
        .assert_exit_code(2)
        .assert_error_line("set SA_HOME or HOME");
    user.run_shell(&format!(r#"{trace_command} -i SA_HOME="$SA_HOME" ../bin/sa-status"#))
        .assert_success();
    let task = r#"::tool grep {"pattern": "execve"} ::result"#;
    user.run_shell(&format!("{trace_command} sa-launch -w '{task}'"))
        .assert_success()
        .assert_stdout_contains("execve");

    assert!(!user.env.read_file("trace").contains("nsswitch.conf"));
}

#[test]
fn process_limit_fails_launch_or_delays_command() {
    let Some(user) = UnprivilegedUser::new() else { return };
    for each_flag in ["", "--each"] {
        let launch_command =
            format!("exec prlimit --nproc=1 sa-launch {each_flag} --exec mark {{}} <items");
        user.env.write_file("items", "a\n");
        user.run_shell(&launch_command)
            .assert_exit_code(125)
            .assert_error_line("limits on processes");
        user.run_shell("sa-status --all -q").assert_success().assert_stdout_eq("");
    }

    // The limit admits `sa-launch`, its watchdog and the supervisor. The command can start only after
    // the supervisor's limit is raised.
    let launch_command = "exec prlimit --nproc=3:64 sa-launch -w -n job --exec echo a";
    let launcher = user.build_shell_command(launch_command).spawn_background();
    wait_until("the run has a supervisor", || {
        user.env.run_shell("sa-status --json job").stdout.contains("pid")
    });
    user.env.run_shell("sa-wait --timeout 0.3 job").assert_exit_code(124);

    let supervisor_pid = user.env.get_supervisor_pid("job");
    user.run_shell(&format!("prlimit --pid {supervisor_pid} --nproc=64")).assert_success();
    launcher.wait_for_exit().assert_success().assert_stdout_eq("a\n");
}

#[test]
fn descriptor_limit_gives_answer_or_error() {
    let env = TestEnvironment::with_native_runner().with_marker_commands();
    env.run_command("sa-launch", ["-w", "-n", "agent", "::say a"]).assert_success();
    let launch_options = [
        "-j 1 -o out --gate cat task --exec mark a && cat out",
        "--each --exec mark {} <items",
        "--resume agent '::say a'",
    ];
    env.write_file("items", "a\n");

    for max_descriptors in (4..=34).step_by(3) {
        for options in launch_options {
            let prefix = format!("SA_FS_RETRY_MAX_TOTAL_MS=20 prlimit --nofile={max_descriptors}");
            let output = env.run_shell(format!("{prefix} sa-launch -w {options}"));
            if matches!(output.exit_code, 1 | 125) && max_descriptors < 34 {
                output.assert_error_line("open files");
            } else {
                output.assert_success().assert_stdout_eq("a\n");
            }
        }
    }

    env.assert_store_is_usable();
}

#[test]
fn wait_and_stop_handle_more_runs_than_descriptor_limit() {
    let env = TestEnvironment::new().with_marker_commands();
    let script = "ulimit -n 32; seq 40 | sa-launch --each -j 35 --exec sh -c 'mark a; \
         exec sleep 999' {}";
    let ids = env.run_shell(script).assert_success().stdout;
    wait_until("the pool is full", || env.count_starts("a") == 35);

    let build_limited_command = |command: &[&str]| {
        env.build_command("prlimit", [&["--nofile=12"], command].concat()).with_stdin(&ids)
    };
    let waiter = build_limited_command(&["sa-wait", "--json"]).spawn_background();
    build_limited_command(&["sa-steer", "--stop", "-"]).run_to_exit().assert_success();
    let records = waiter.wait_for_exit().assert_exit_code(1).parse_json_lines();
    assert_eq!(records.iter().map(get_outcome).collect::<Vec<_>>(), ["stopped"; 40]);

    env.assert_store_is_usable();
}
