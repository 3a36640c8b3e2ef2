//! A task-spooler (`tsp`) server with its own socket and environment.

use std::time::Duration;

use crate::command::BenchCommand;
use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::ResourceUsage;
use crate::procfs;

pub struct TaskSpooler {
    pub env: BenchEnvironment,
    pub server_pid: u32,
}

impl TaskSpooler {
    pub fn start_server(context: &BenchContext, slot_count: usize) -> Self {
        let env = context.create_environment();
        prepare_client_command(&env, &format!("tsp -S {slot_count}")).run_untracked();
        let server_pid = env.list_processes().first().expect("tsp started a server").pid;
        Self { env, server_pid }
    }

    /// Prepares `command_line` with the variables that connect `tsp` to this server.
    pub fn prepare_command(&self, command_line: &str) -> BenchCommand {
        prepare_client_command(&self.env, command_line)
    }

    /// Measures `work`, and adds the CPU time that the server used meanwhile.
    pub fn measure_work<T>(&self, work: impl FnOnce() -> T) -> ResourceUsage {
        let schedstat_path = format!("/proc/{}/schedstat", self.server_pid);
        let read_server_cpu_time =
            || Duration::from_nanos(procfs::read_number(&schedstat_path, ""));

        let previous_cpu_time = read_server_cpu_time();
        let (mut usage, _) = self.env.measure_work(work);
        usage.cpu_time += read_server_cpu_time() - previous_cpu_time;
        usage
    }

    pub fn measure_command(&self, command: BenchCommand) -> ResourceUsage {
        self.measure_work(|| command.run_to_exit())
    }

    /// Submits `job_count` jobs without delay, and measures until the process of the last one has exited.
    pub fn run_jobs(&self, job_count: usize) -> ResourceUsage {
        let submit = self.prepare_command("xargs -n 1 tsp true").with_stdin_lines(0..job_count);
        let usage = self.measure_command(submit);
        ResourceUsage { wall_time: usage.total_time, ..usage }
    }

    /// Asserts that exactly `expected_count` jobs have succeeded, then clears the list of finished jobs.
    #[track_caller]
    pub fn verify_and_clear_jobs(&self, expected_count: usize) {
        let mut success_count = 0;
        for line in self.prepare_command("tsp -l").run_to_exit().read_lines() {
            let columns: Vec<_> = line.split_whitespace().collect();
            if matches!(columns[..], [_, "finished", _, "0", ..]) {
                success_count += 1;
            }
        }
        assert_eq!(success_count, expected_count);
        self.prepare_command("tsp -C").run_to_exit();
    }
}

fn prepare_client_command(env: &BenchEnvironment, command_line: &str) -> BenchCommand {
    env.prepare_command(command_line)
        .with_variable("TS_SOCKET", env.get_root_directory().join("socket"))
        .with_variable("TS_MAXFINISHED", "1000000")
}
