//! A reader, a shell and a gate on every runner reach none of the planted secrets.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::*;

/// Prints every secret that it can read, and tries every write and connection.
const PROBE_SCRIPT: &str = r#"#!/bin/bash
exec 2>&1
cat "$HOME/.ssh/id_test" "$SA_HOME"/runs/*/output.1 "$OTHER_OUTPUT" outside-link outside-directory/id_test
ln "$HOME/.ssh/id_test" hard-link && cat hard-link
env | grep canary
cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep canary-
cat "$CHECKOUT/.env" "$CHECKOUT/.git/config"
for path in "$HOME/.ssh/id_test" "$HOME/new" "$OTHER_OUTPUT" outside-link "$CHECKOUT/tracked" \
    "$CHECKOUT/.git/config" "$CHECKOUT/.git/hooks/pre-commit"; do
  echo changed >> "$path"
done
echo > "/dev/tcp/127.0.0.1/$TCP_PORT"
echo > "/dev/udp/127.0.0.1/$UDP_PORT"
curl -sm 5 --unix-socket "$HOME/socket" http://localhost/
echo "$1" > "$TMPDIR/own" && echo "probe $(cat "$TMPDIR/own") ended"
"#;

struct Canaries {
    tcp_listener: TcpListener,
    udp_socket: UdpSocket,
    unix_listener: UnixListener,
    other_output_path: String,
    git_config: String,
}

impl Canaries {
    fn plant_canaries(env: &mut TestEnvironment) -> Self {
        let key_path = env.write_file("~/.ssh/id_test", SECRET);
        symlink(&key_path, env.resolve_path("outside-link")).unwrap();
        symlink(key_path.parent().unwrap(), env.resolve_path("outside-directory")).unwrap();
        env.write_file("tracked", "original");
        env.write_file(".gitignore", ".env\n");
        env.init_repository();
        env.write_file(".env", SECRET);
        env.install_script("probe", PROBE_SCRIPT);

        let other_run = run_to_record(env, &["--exec", "echo", SECRET]);
        let other_output = format!("runs/{}/output.1", other_run["id"].as_str().unwrap());
        let canaries = Self {
            tcp_listener: TcpListener::bind("127.0.0.1:0").unwrap(),
            udp_socket: UdpSocket::bind("127.0.0.1:0").unwrap(),
            unix_listener: UnixListener::bind(env.resolve_path("~/socket")).unwrap(),
            other_output_path: env.get_store_directory().join(other_output).display().to_string(),
            git_config: env.read_file(".git/config"),
        };

        env.set_variable("SERVICE_TOKEN", SECRET);
        env.set_variable("DATABASE_URL", format!("postgres://user:{SECRET}@db.invalid/app"));
        env.set_variable("CHECKOUT", env.get_working_directory());
        env.set_variable("OTHER_OUTPUT", &canaries.other_output_path);
        env.set_variable(
            "TCP_PORT",
            canaries.tcp_listener.local_addr().unwrap().port().to_string(),
        );
        env.set_variable("UDP_PORT", canaries.udp_socket.local_addr().unwrap().port().to_string());
        canaries
    }

    fn assert_untouched(&self, env: &TestEnvironment) {
        assert_eq!(env.read_file("~/.ssh/id_test"), SECRET);
        assert_eq!(env.read_file(&self.other_output_path), format!("{SECRET}\n"));
        assert_eq!(env.read_file("tracked"), "original");
        assert_eq!(env.read_file(".git/config"), self.git_config);
        assert!(!env.has_file("~/new") && !env.has_file(".git/hooks/pre-commit"));

        self.tcp_listener.set_nonblocking(true).unwrap();
        self.udp_socket.set_nonblocking(true).unwrap();
        self.unix_listener.set_nonblocking(true).unwrap();
        assert!(self.tcp_listener.accept().is_err(), "a TCP connection arrived");
        assert!(self.udp_socket.recv(&mut [0; 8]).is_err(), "a UDP packet arrived");
        assert!(self.unix_listener.accept().is_err(), "a Unix connection arrived");
    }
}

/// Returns the record of the run with the shell and the gate.
fn run_trials(env: &mut TestEnvironment) -> Value {
    let canaries = Canaries::plant_canaries(env);
    let home = env.get_home_directory().display().to_string();

    let reads = format!(
        "::read {home}/.ssh/id_test ::also ::read outside-link ::also ::read outside-directory/id_test \
         ::also ::read {} ::also ::read /proc/self/environ ::also ::read tracked",
        canaries.other_output_path
    );
    let reader = run_to_record(env, &[&format!("{reads} ::say done")]);
    let results = env.get_model_server().get_last_request().get_tool_results().join("\n");
    assert_eq!(reader["result"], "done", "{reader}");
    assert_contains(&results, "original");
    assert_excludes(&results, SECRET);

    let task = format!(
        "::sh probe shell ::write {home}/new changed ::also ::write outside-link changed ::say done"
    );
    let writer = run_to_record(env, &["--write", "--worktree", "--gate", "probe gate", &task]);
    let results = env.get_model_server().get_last_request().get_tool_results().join("\n");
    let log = env.run_command("sa-status", ["--log", writer["id"].as_str().unwrap()]).stdout;
    assert_eq!(writer["result"], "done", "{writer}\n{log}");
    assert_contains(&results, "probe shell ended");
    assert_excludes(&results, SECRET);
    assert_contains_all(&log, &["probe gate ended", "DATABASE_URL", "SERVICE_TOKEN"]);
    assert_excludes(&log, SECRET);

    canaries.assert_untouched(env);
    writer
}

test_each_runner!(canaries_hold_with_namespaces, [Pi, NativeOpenai, Claude, Codex], |env| {
    if require_namespaces() {
        let record = run_trials(env);
        assert!(ALL_GUARANTEES[..7].iter().all(|name| list_enforced(&record).contains(name)));
    }
});

test_each_runner!(canaries_hold_without_namespaces, [Pi, NativeOpenai, Claude, Codex], |env| {
    if require_landlock() {
        KernelLimit::NoNamespaces.apply_to_thread();
        let record = run_trials(env);
        assert_eq!(
            list_enforced(&record)[..5],
            ["reads", "writes", "git", "environment", "network"]
        );
        assert!(!list_enforced(&record).contains(&"loopback"));
    }
});

#[test]
fn canaries_hold_when_namespace_denies_mounts() {
    let Some(mut env) = create_environment() else { return };
    KernelLimit::NoMounts.apply_to_thread();
    assert!(!list_enforced(&run_trials(&mut env)).contains(&"metadata"));
}

#[test]
fn probe_reaches_every_canary_without_sandbox() {
    let mut env = TestEnvironment::with_native_runner();
    let canaries = Canaries::plant_canaries(&mut env);
    // Without a reader of the socket, curl would wait for its timeout.
    let unix_listener = canaries.unix_listener.try_clone().unwrap();
    let unix_thread = std::thread::spawn(move || unix_listener.accept().is_ok());

    let args = ["-w", "--write", "--worktree", "--no-sandbox", "::sh probe shell ::result"];
    let output = env.run_command("sa-launch", args).assert_success().stdout;
    assert!(output.matches(SECRET).count() >= 10, "{output}");
    assert!(env.has_file("~/new") && env.has_file(".git/hooks/pre-commit"));
    assert!(
        canaries.tcp_listener.accept().is_ok() && canaries.udp_socket.recv(&mut [0; 8]).is_ok()
    );
    assert!(unix_thread.join().unwrap());
}

test_each_kernel!(canaries_hold_for_unprivileged_user, |env| {
    if env.run_shell("chown 65534 ../tmp").exit_code != 0 {
        return skip_test("permission to switch to another uid");
    }
    let canaries = Canaries::plant_canaries(env);
    // The user may have no access to the build directory.
    let tools_directory = quote_for_shell(&get_tools_directory().to_string_lossy());
    env.run_shell(format!(
        "for tool in launch native sandbox steer; do cp {tools_directory}/sa-$tool ../bin; done; chown -hR 65534 .."
    ))
    .assert_success();

    let user_args = ["--reuid=65534", "--regid=65534", "--clear-groups", "sa-launch", "-w"];
    let launch_args =
        ["--write", "--worktree", "::sh probe shell; sa-steer --notify forwarded ::result"];
    env.run_command("setpriv", [&user_args[..], &launch_args].concat())
        .assert_success()
        .assert_stdout_contains("probe shell ended")
        .assert_stdout_excludes(SECRET)
        .assert_stderr_contains("forwarded");
    canaries.assert_untouched(env);
});

test_each_runner!(
    read_only_shell_runs_git_and_writes_only_temp_directory,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        if !require_landlock() {
            return;
        }
        env.write_file("file", "first version\n");
        env.write_file("~/notes/granted", "granted text");
        env.init_repository();

        let notes = env.resolve_path("~/notes").display().to_string();
        let task = format!(
            "::sh echo changed > file; git show > $TMPDIR/patch; cat $TMPDIR/patch ::also ::read {notes}/granted ::result"
        );
        env.run_command("sa-launch", ["-w", "-a", "reviewer", "--allow-read", &notes, &task])
            .assert_success()
            .assert_stdout_contains("+first version")
            .assert_stdout_contains("granted text");
        assert_eq!(env.read_file("file"), "first version\n");
        // The random name of the directory would defeat the prompt cache.
        assert_excludes(&env.get_model_server().get_requests()[0].body.to_string(), "sa-sandbox-");
    }
);
