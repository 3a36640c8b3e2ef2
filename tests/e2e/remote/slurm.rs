//! `--via srun` and `sa-provider-slurm`, with a real single-node Slurm without accounting.

use super::host::{run_in_namespaces, spawn_daemon, wait_for_service};
use super::*;

const SLURM_CONFIG: &str = "ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
ReturnToService=2
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=ALL Default=YES
";
const RUN_TIMEOUT: Duration = Duration::from_secs(10);

fn run_with_slurm(body: impl FnOnce(&TestEnvironment)) {
    run_in_namespaces(&["munged", "slurmctld", "slurmd", "srun"], |env| {
        let config_path = env.write_file("/run/slurm.conf", SLURM_CONFIG);
        env.set_variable("SLURM_CONF", config_path);
        env.run_shell(
            "cd /run && mkdir state spool && umask 77 && head -c 64 /dev/urandom > munge.key",
        )
        .assert_success();
        spawn_daemon(
            "munged --foreground --force --key-file=/run/munge.key --socket=/run/munge.socket \
             --pid-file=/run/munge.pid --seed-file=/run/munge.seed",
        );
        wait_for_service(env, "munge -n -S /run/munge.socket");
        start_controller(env);
        spawn_daemon("slurmd -D");
        wait_for_service(env, "sinfo -ho %t | grep -x idle");
        env.add_config("launchers.remote = { command = ['srun', '--ntasks=1'] }");
        body(env);
    });
}

/// Starts `slurmctld` with an empty job history.
fn start_controller(env: &TestEnvironment) {
    spawn_daemon("slurmctld -Dc");
    wait_for_service(env, "scontrol ping");
}

fn set_partition_state(env: &TestEnvironment, state: &str) {
    env.run_command("scontrol", ["update", "partition=main", &format!("state={state}")])
        .assert_success();
}

/// Returns the state of every job, oldest first.
fn list_job_states(env: &TestEnvironment) -> Vec<String> {
    env.run_shell("squeue -h -t all -S i -o %T").assert_success().get_lines()
}

fn wait_for_job_states(env: &TestEnvironment, states: &[&str]) {
    wait_until(&format!("the jobs are {states:?}"), || list_job_states(env) == states);
}

fn define_job(env: &TestEnvironment, script: &str, extra_options: &str) {
    env.install_script("work", script);
    define_remote_agent(
        env,
        &format!(
            "{{type: external-job, provider: slurm, options: {{command: work{extra_options}}}}}"
        ),
    );
}

#[test]
fn agent_can_be_launched_steered_stopped_and_resumed_via_srun() {
    run_with_slurm(|env| {
        check_agent_lifecycle(env);
        wait_until("no job is left", || {
            env.run_shell("squeue -h").assert_success().stdout.is_empty()
        });
        assert_eq!(list_job_states(env).len(), 4);
    });
}

#[test]
fn srun_preserves_bytes_arguments_and_exit_code() {
    run_with_slurm(check_command_transport);
}

#[test]
fn timeouts_exclude_queue_time_and_stop_cancels_pending_job() {
    run_with_slurm(|env| {
        set_partition_state(env, "down");
        let timeout_flags = format!("--timeout {0}s --idle-timeout {0}s", RUN_TIMEOUT.as_secs());
        let launch_pending_job = |options: &str, states: &[&str]| {
            let id =
                env.run_shell(format!("sa-launch {options}")).assert_success().get_single_line();
            wait_for_job_states(env, states);
            id
        };
        let stopped_id = launch_pending_job("--via remote hello", &["PENDING"]);
        wait_for_activity(env, &stopped_id, "waiting for srun");
        env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
        assert_eq!(list_job_states(env), ["CANCELLED"]);
        env.kill_supervisor(&launch_pending_job("--via remote hello", &["CANCELLED", "PENDING"]));
        wait_for_job_states(env, &["CANCELLED"; 2]);

        define_job(env, "echo job", "");
        let stopped_id =
            launch_pending_job("-a remote hello", &["CANCELLED", "CANCELLED", "PENDING"]);
        wait_for_activity(env, &stopped_id, "queued at the provider");
        env.run_command("sa-steer", ["--stop", &stopped_id]).assert_success();
        assert_eq!(list_job_states(env), ["CANCELLED"; 3]);

        let option_sets = [
            format!("--via remote {timeout_flags} '::say agent'"),
            format!("--via remote {timeout_flags} --exec echo command"),
            format!("-a remote --timeout {}s hello", RUN_TIMEOUT.as_secs()),
        ];
        let ids = option_sets.map(|options| {
            env.run_shell(format!("sa-launch {options}")).assert_success().get_single_line()
        });
        assert_running_after(env, &ids[2], RUN_TIMEOUT);
        set_partition_state(env, "up");
        env.run_command("sa-wait", &ids).assert_success().assert_stdout_eq("agent\ncommand\njob\n");
    });
}

#[test]
fn batch_job_result_survives_supervisor_kill_and_controller_restart() {
    run_with_slurm(|env| {
        let script = r#"echo once >> runs
            until [ -e go ]; do sleep 0.05; done
            echo "$1 $SLURM_CPUS_PER_TASK"; cat"#;
        define_job(env, script, r#", args: ["it's"], cpus_per_task: 2"#);
        let id = env.launch_run(["-a", "remote", "hello"]);
        wait_for_activity(env, &id, "running at the provider");
        env.kill_supervisor(&id);
        env.launch_run(["--resume", &id]);
        wait_for_activity(env, &id, "running at the provider");
        env.kill_supervisor(&id);
        env.write_file("go", "");
        wait_for_job_states(env, &["COMPLETED"]);

        send_signal(env.read_file("/run/slurmctld.pid").trim().parse().unwrap(), Signal::KILL);
        start_controller(env);
        assert!(list_job_states(env).is_empty());
        env.run_command("sa-launch", ["-w", "--resume", &id])
            .assert_success()
            .assert_stdout_eq("it's 2\nBe brief.\n\nhello\n");
        assert_eq!(env.read_file("runs"), "once\n");
    });
}

#[test]
fn job_is_submitted_once_when_supervisor_is_killed_during_sbatch() {
    run_with_slurm(|env| {
        define_job(env, "echo done", "");
        let sbatch_path = env.run_shell("command -v sbatch").assert_success().get_single_line();
        let delay_script = "trap '' TERM; touch called; until [ -e go ]; do sleep 0.05; done";
        env.install_script("sbatch", &format!("{delay_script}; exec {sbatch_path} \"$@\""));
        let id = env.launch_run(["-a", "remote", "hello"]);
        wait_until("sbatch is called", || env.has_file("called"));
        env.kill_supervisor(&id);
        env.launch_run(["--resume", &id]);
        wait_until("the provider is reattaching", || {
            env.list_processes()
                .iter()
                .any(|process| process.command_line.ends_with("slurm reattach"))
        });
        env.write_file("go", "");
        env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("done\n");
        assert_eq!(list_job_states(env), ["COMPLETED"]);
    });
}

#[test]
fn stop_cancels_batch_job_of_live_or_lost_run() {
    run_with_slurm(|env| {
        define_job(env, "trap 'echo half; exit 0' TERM; sleep 999", "");
        for is_lost in [false, true] {
            let id = env.launch_run(["-a", "remote", "hello"]);
            wait_until("the job is running", || count_sleep_processes(env) == 1);
            if is_lost {
                env.kill_supervisor(&id);
            }
            env.run_command("sa-steer", ["--stop", &id]).assert_success();
            assert_eq!(count_sleep_processes(env), 0);
            assert_run_fails(env, &env.launch_run(["--resume", &id]), "provider", "was cancelled");
        }
        assert_eq!(list_job_states(env), ["CANCELLED"; 2]);
    });
}

#[test]
fn failed_or_rejected_batch_job_reports_cause() {
    run_with_slurm(|env| {
        let launch_job = || env.launch_run(["-a", "remote", "hello"]);
        define_job(env, "echo half; echo 'no GPU' >&2; exit 3", "");
        let failed_id = launch_job();
        assert_eq!(
            assert_run_fails(env, &failed_id, "exit", "exited with 3: no GPU")["exit_code"],
            3
        );
        env.write_file(
            env.get_store_directory().join(format!("runs/{failed_id}/job/exit")),
            "\0\0",
        );
        assert_run_fails(
            env,
            &env.launch_run(["--resume", &failed_id]),
            "provider",
            "exit is corrupt",
        );

        for (extra_options, expected_error) in [
            (", partition: nonesuch", "nvalid partition"),
            (", nonesuch: 1", "unrecognized option"),
            (", array: 1-9", "the sbatch option --array is reserved"),
            (", cluster: other", "`cluster` abbreviates the reserved sbatch option --clusters"),
            (", job_n: other", "`job_n` abbreviates the reserved sbatch option --job-name"),
            (", 'array=1-9': true", "`array=1-9` is not an option name"),
        ] {
            define_job(env, "true", extra_options);
            assert!(
                assert_run_fails(env, &launch_job(), "provider", expected_error)["job"].is_null()
            );
        }
        assert_eq!(list_job_states(env), ["FAILED"]);
    });
}
