//! The latency, wakeups and start time of `sa-status --watch`.

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use sa_store::Timestamp;
use sa_tests::Value;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::procfs::count_context_switches;
use crate::sampling::sample_medians;
use crate::table::{Quantity, TableRow, format_count};

const MAX_LATENCY: Duration = Duration::from_millis(10);
/// The command outlasts the start of a waiter.
const LAUNCH_COMMAND_LINE: &str = "sa-launch --exec sleep 0.05";
const LIVE_RUN_COUNT: usize = 16;
/// The time that a process gets to block after its last observable action.
const IDLE_DELAY: Duration = Duration::from_millis(300);

/// A tool whose `--json` records are read as it prints them. Dropping it kills the tool.
struct RecordStream {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl RecordStream {
    fn spawn_tool(env: &BenchEnvironment, tool: &str, arguments: &[&str]) -> Self {
        let mut command = env.build_std_command(sa_tests::get_tools_directory().join(tool));
        command.arg("--json").args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Self { child, stdout }
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stdout.read_line(&mut line).unwrap() > 0, "the tool exited");
        line
    }

    /// Returns the time from the end of the run `run_id` to the arrival of its final record.
    fn measure_latency(&mut self, run_id: &str) -> Duration {
        loop {
            let line = self.read_line();
            let received_at = Timestamp::from_current_time();
            let record: Value = serde_json::from_str(&line).unwrap();
            if record["id"] == run_id
                && let Some(ended_at) = record["ended_at"].as_str()
            {
                return received_at.duration_since(ended_at.parse().unwrap());
            }
        }
    }
}

impl Drop for RecordStream {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn run_section(context: &BenchContext) {
    let env = context.create_environment();
    let watcher = RefCell::new(RecordStream::spawn_tool(&env, "sa-status", &["--watch"]));
    let measure_waiter = || {
        let run_id = launch_run(&env);
        RecordStream::spawn_tool(&env, "sa-wait", &[&run_id]).measure_latency(&run_id)
    };
    let [watch_latency, wait_latency] = sample_medians(
        context.select_by_mode(41, 1),
        [&|| watcher.borrow_mut().measure_latency(&launch_run(&env)), &measure_waiter],
    );
    TableRow::new("From a run's end to its `sa-status --watch` record", watch_latency)
        .with_peer("`sa-wait`", wait_latency)
        .with_max_value(MAX_LATENCY)
        .print_row();

    report_idle_wakeups(context, &env, watcher.borrow().child.id());
}

/// Half of the live runs are queued.
fn report_idle_wakeups(context: &BenchContext, env: &BenchEnvironment, watcher_pid: u32) {
    env.prepare_command(&format!("sa-launch --each -j {} --exec sleep 3600", LIVE_RUN_COUNT / 2))
        .with_stdin_lines(0..LIVE_RUN_COUNT)
        .run_untracked();
    sa_tests::wait_until("the pool is full", || env.find_pids("sleep").len() == LIVE_RUN_COUNT / 2);
    sleep(IDLE_DELAY);

    let observation_time = Duration::from_secs(context.select_by_mode(3, 1));
    let previous_switch_count = count_context_switches(watcher_pid);
    sleep(observation_time);
    let wakeup_count = count_context_switches(watcher_pid) - previous_switch_count;
    let label =
        format!("… wake-ups in {} s, with {LIVE_RUN_COUNT} idle runs", observation_time.as_secs());
    TableRow::new(label, Quantity::Count(wakeup_count))
        .with_max_value(Quantity::Count(0))
        .print_row();
}

/// Compares `large_env`, whose store has `run_count` finished runs, with an empty store.
pub fn report_large_store(context: &BenchContext, large_env: &BenchEnvironment, run_count: usize) {
    let empty_env = context.create_environment();
    let envs = [large_env, &empty_env];
    let round_count = context.select_by_mode(41, 1);

    let watchers =
        envs.map(|env| RefCell::new(RecordStream::spawn_tool(env, "sa-status", &["--watch"])));
    let measure_latency =
        |index: usize| watchers[index].borrow_mut().measure_latency(&launch_run(envs[index]));
    let [large_latency, empty_latency] =
        sample_medians(round_count, [&|| measure_latency(0), &|| measure_latency(1)]);
    let label =
        format!("`sa-status --watch` with {} finished runs: latency", format_count(run_count));
    TableRow::new(label, large_latency)
        .with_peer("empty store", empty_latency)
        .with_max_ratio(1.5)
        .print_row();

    let run_ids = envs.map(launch_run);
    let measure_start = |index: usize| {
        let started_at = Instant::now();
        let mut watcher =
            RecordStream::spawn_tool(envs[index], "sa-status", &["--watch", &run_ids[index]]);
        watcher.read_line();
        started_at.elapsed()
    };
    let [large_time, empty_time] =
        sample_medians(round_count, [&|| measure_start(0), &|| measure_start(1)]);
    TableRow::new("… from its start to its first line", large_time)
        .with_peer("empty store", empty_time)
        .with_max_ratio(1.5)
        .print_row();
}

fn launch_run(env: &BenchEnvironment) -> String {
    env.prepare_command(LAUNCH_COMMAND_LINE).run_to_exit().read_single_line()
}
