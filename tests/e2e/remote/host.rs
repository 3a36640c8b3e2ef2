//! Runs a test in private namespaces, so that its daemons, ports and files under `/run` are
//! isolated and are removed when it ends.

use std::process::{Command, Stdio};
use std::time::Duration;

use sa_tests::*;

/// Set in the test process that runs inside the namespaces.
const IN_NAMESPACES_VARIABLE: &str = "SA_TEST_HOST";
const UNSHARE_OPTIONS: [&str; 6] =
    ["--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"];
/// Slurm's address lookups fail unless an address other than 127.0.0.1 exists. The shell does not
/// exec the test, because it must reap orphans as pid 1.
const INIT_SCRIPT: &str = r#"mount -t tmpfs -o mode=755 none /run && hostname localhost &&
    ip link set lo up && ip address add 127.0.0.2/8 dev lo && "$@"; exit"#;

/// Re-executes the calling test in new namespaces, and calls `body` there. Skips the test if any of
/// `programs` is missing.
pub fn run_in_namespaces(programs: &[&str], body: impl FnOnce(&mut TestEnvironment)) {
    if std::env::var_os(IN_NAMESPACES_VARIABLE).is_some() {
        return body(&mut TestEnvironment::with_native_runner());
    }
    let outer_env = TestEnvironment::new();
    if !outer_env.require_programs(&[&["unshare", "ip"], programs].concat()) {
        return;
    }
    if outer_env.run_shell("[ $(id -u) = 0 ]").exit_code != 0
        || outer_env.run_command("unshare", [&UNSHARE_OPTIONS[..], &["true"]].concat()).exit_code
            != 0
    {
        return skip_test("root with permission to create namespaces");
    }
    let test_executable = std::env::current_exe().unwrap();
    let thread = std::thread::current();
    let test_command = [
        "sh",
        "-c",
        INIT_SCRIPT,
        "sh",
        test_executable.to_str().unwrap(),
        "--exact",
        thread.name().unwrap(),
    ];
    outer_env
        .build_command("unshare", [&UNSHARE_OPTIONS[..], &test_command].concat())
        .with_variable(IN_NAMESPACES_VARIABLE, "1")
        .with_variable("SA_TEST_BIN", get_tools_directory())
        .with_timeout(Duration::from_mins(10))
        .run_to_exit()
        .assert_success()
        .assert_stdout_contains("1 passed");
}

/// Starts `script` in the background with a cleared environment, so that
/// `TestEnvironment::list_processes` excludes it.
pub fn spawn_daemon(script: &str) {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{script} >>/run/daemons.log 2>&1 &")]).env_clear();
    command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("SLURM_CONF", "/run/slurm.conf");
    assert!(command.stdin(Stdio::null()).status().unwrap().success());
}

/// Waits until the shell command `probe` succeeds. Prints the daemons' logs on timeout.
pub fn wait_for_service(env: &TestEnvironment, probe: &str) {
    let script =
        format!("for _ in $(seq 600); do {probe} && exit; sleep 0.1; done; cat /run/*.log; false");
    env.run_shell(script).assert_success();
}
