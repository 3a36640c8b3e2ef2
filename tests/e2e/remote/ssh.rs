//! `--via` with a real sshd.

use super::host::{run_in_namespaces, spawn_daemon, wait_for_service};
use super::*;

const SSH_CLIENT_CONFIG: &str = "Host remote
    HostName 127.0.0.1
    BatchMode yes
    IdentityFile /run/user
    IdentitiesOnly yes
    GlobalKnownHostsFile /run/known_hosts
    UserKnownHostsFile /dev/null
";

/// Runs `body` with an sshd on loopback. A remote session has its own PATH, and receives the
/// model's URL and API key from the sshd config.
fn run_with_sshd(body: impl FnOnce(&mut TestEnvironment)) {
    run_in_namespaces(&["sshd", "ssh", "ssh-keygen"], |env| {
        let session_variables = ["HOME", "TMPDIR", "OPENAI_BASE_URL", "OPENAI_API_KEY"]
            .map(|name| format!("{name}={}", env.get_variables()[name].display()));
        let server_config = format!(
            "ListenAddress 127.0.0.1\nHostKey /run/host\nAuthorizedKeysFile /run/user.pub\n\
             StrictModes no\nPermitUserRC no\nPidFile none\nSetEnv {}\n",
            session_variables.join(" ")
        );
        env.write_file("/run/sshd_config", server_config);
        env.write_file("/run/ssh_config", SSH_CLIENT_CONFIG);
        let generate_keys = r#"cd /run && mkdir sshd &&
            for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done &&
            echo "127.0.0.1 $(cat host.pub)" > known_hosts"#;
        env.run_shell(generate_keys).assert_success();
        spawn_daemon("$(command -v sshd) -De -f /run/sshd_config");
        wait_for_service(env, "ssh -F /run/ssh_config remote true");
        for (name, flags) in [("remote", ""), ("closed", "'-p', '9', "), ("tty", "'-tt', ")] {
            let command = format!("['ssh', '-F', '/run/ssh_config', {flags}'remote']");
            env.add_config(&format!("launchers.{name} = {{ command = {command}, shell = true }}"));
        }
        body(env);
    });
}

#[test]
fn agent_can_be_launched_steered_stopped_and_resumed_via_ssh() {
    run_with_sshd(|env| check_agent_lifecycle(env));
}

#[test]
fn run_continues_after_run_that_opened_its_ssh_connection_ends() {
    run_with_sshd(|env| {
        env.add_config(
            "launchers.shared = { command = ['ssh', '-F', '/run/ssh_config', '-oControlMaster=auto', \
             '-oControlPath=/run/master', '-oControlPersist=yes', 'remote'], shell = true }",
        );
        env.install_script(
            "block",
            r#"touch "$1.started"; until [ -e "$1" ]; do sleep 0.02; done"#,
        );
        let [first_id, second_id] = ["first", "second"].map(|name| {
            let id = env.launch_run(["--via", "shared", "--exec", "block", name]);
            wait_until("the run has started", || env.has_file(format!("{name}.started")));
            id
        });

        for (id, name) in [(first_id, "first"), (second_id, "second")] {
            env.write_file(name, "");
            env.run_command("sa-wait", [id]).assert_success();
        }
        env.run_shell("ssh -F /run/ssh_config -S /run/master -O exit remote").assert_success();
    });
}

#[test]
fn ssh_preserves_bytes_arguments_and_exit_code_despite_login_output() {
    run_with_sshd(|env| {
        env.write_file("~/.bashrc", "echo Welcome; printf 'no newline'");
        check_command_transport(env);
        define_remote_agent(env, "{type: external-cli, command: tr, args: [a-z, A-Z]}");
        env.run_shell("sa-launch -w -a remote --via remote hello")
            .assert_success()
            .assert_stdout_eq("BE BRIEF.\n\nHELLO\n");
    });
}

#[test]
fn remote_processes_and_temporary_files_are_removed_when_run_ends() {
    run_with_sshd(|env| {
        // The command never reads its stdin, whose size exceeds all the buffers between the two
        // hosts.
        let launch_with_timeout = |timeout| {
            let arguments = [
                "--via",
                "remote",
                "--timeout",
                timeout,
                "-",
                "--exec",
                "sh",
                "-c",
                IGNORE_TERM_SCRIPT,
            ];
            env.build_command("sa-launch", arguments)
                .with_stdin(vec![b'x'; 4 << 20])
                .run_to_exit()
                .assert_success()
                .get_single_line()
        };
        let stopped_id = launch_with_timeout("0");
        wait_until("both sleep processes are running", || count_sleep_processes(env) == 2);
        env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
        assert_eq!(count_sleep_processes(env), 0);

        assert_run_fails(env, &launch_with_timeout("2s"), "timeout", "still running after");
        assert_eq!(count_sleep_processes(env), 0);

        let lost_id = launch_with_timeout("0");
        wait_until("both sleep processes are running", || count_sleep_processes(env) == 2);
        env.kill_supervisor(&lost_id);
        env.wait_for_no_processes();

        let orphaning_script = "(trap '' TERM; setsid sleep 999 &); \
            sa-launch -n child --exec sleep 998 >&2; echo done";
        env.run_command(
            "sa-launch",
            ["-w", "--via", "remote", "--exec", "sh", "-c", orphaning_script],
        )
        .assert_success()
        .assert_stdout_eq("done\n");
        assert_eq!(count_sleep_processes(env), 0);
        env.wait_for_state("child", "running");
        env.run_shell("sa-steer --stop child && ls -A $TMPDIR")
            .assert_success()
            .assert_stdout_eq("");
        env.wait_for_no_processes();
    });
}

#[test]
fn caller_variables_are_not_sent_to_remote_host() {
    run_with_sshd(|env| {
        env.set_variable("OPENAI_API_KEY", "sk-only-here");
        let id = env.launch_run(["--via", "remote", "::barrier busy"]);
        env.get_model_server().wait_for_barrier("busy");
        let processes = env.list_processes();
        assert!(processes.iter().any(|process| process.name == "ssh"));
        assert!(processes.iter().all(|process| !process.command_line.contains("sk-only-here")));
        env.get_model_server().open_barrier("busy");
        env.run_command("sa-wait", [&id]).assert_success();
        assert!(
            env.get_model_server().get_last_request().headers["authorization"]
                .ends_with(Runner::API_KEY)
        );
    });
}

#[test]
fn each_agent_cli_is_steered_remotely_with_its_own_node() {
    run_with_sshd(|env| {
        env.run_shell("mkdir /run/old && ln -s /bin/false /run/old/node").assert_success();
        for runner in [Runner::Pi, Runner::Claude, Runner::Codex] {
            if !env.add_runner(runner) {
                continue;
            }
            let mut bashrc = String::new();
            for (name, value) in env.get_variables() {
                if name != "PATH" {
                    bashrc +=
                        &format!("export {name}={}\n", quote_for_shell(&value.to_string_lossy()));
                }
            }
            env.write_file("~/.bashrc", bashrc + "PATH=/run/old:$PATH");
            let barrier = runner.get_name();
            let id = env.launch_run(["--via", "remote", &format!("::barrier {barrier} ::say one")]);
            env.get_model_server().wait_for_barrier(barrier);
            env.run_command("sa-steer", [&id, "::say two"]).assert_success();
            env.get_model_server().open_barrier(barrier);
            env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("two\n");
            env.run_command("sa-launch", ["-w", "--resume", &id, "::say three"])
                .assert_success()
                .assert_stdout_eq("three\n");
        }
    });
}

#[test]
fn resume_terminates_orphans_of_broken_connection() {
    run_with_sshd(|env| {
        // Without `SA_RUN_ID`, local orphan cleanup cannot find the process, as if it were on
        // another host.
        let script =
            "[ -e once ] || { touch once; (env -u SA_RUN_ID setsid sleep 999 &); sleep 998; }";
        let id = env.launch_run(["--via", "remote", "--exec", "sh", "-c", script]);
        wait_until("the command is running", || {
            env.list_processes().iter().any(|process| process.command_line == "sleep 998")
        });
        wait_until("the orphan is running", || count_sleep_processes(env) == 1);
        for signal in [Signal::STOP, Signal::KILL] {
            for process in env.list_processes() {
                if process.command_line != "sleep 999" {
                    send_signal(process.pid, signal);
                }
            }
        }
        assert_run_fails(env, &id, "lost", "died");
        assert_eq!(count_sleep_processes(env), 1);
        env.run_command("sa-launch", ["-w", "--resume", &id]).assert_success();
        assert_eq!(count_sleep_processes(env), 0);
    });
}

#[test]
fn ssh_failure_is_distinguished_from_command_failure() {
    run_with_sshd(|env| {
        assert_run_fails(
            env,
            &env.launch_run(["--via", "closed", "hello"]),
            "launch",
            "Connection refused",
        );
        assert_run_fails(
            env,
            &env.launch_run(["--via", "closed", "--exec", "true"]),
            "launch",
            "ssh exited with 255",
        );
        assert_run_fails(
            env,
            &env.launch_run(["--via", "tty", "--exec", "true"]),
            "launch",
            "terminal",
        );
        let exit_255_id = env.launch_run(["--via", "remote", "--exec", "sh", "-c", "exit 255"]);
        assert_run_fails(env, &exit_255_id, "exit", "sh exited with 255");
        assert_run_fails(
            env,
            &env.launch_run(["--via", "remote", "--exec", "nonesuch"]),
            "exit",
            "not found",
        );

        let disconnected_id =
            env.launch_run(["--via", "remote", "--exec", "sh", "-c", "echo half; sleep 999"]);
        wait_until("the command is running", || count_sleep_processes(env) == 1);
        let ssh_process =
            env.list_processes().into_iter().find(|process| process.name == "ssh").unwrap();
        send_signal(ssh_process.pid, Signal::KILL);
        assert_run_fails(env, &disconnected_id, "exit", "signal 9");
        env.wait_for_no_processes();
    });
}
