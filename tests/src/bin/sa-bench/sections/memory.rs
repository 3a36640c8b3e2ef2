//! The peak memory of the largest process while a large output passes from a run to its waiter.

use std::io::Write;
use std::process::{Command, ExitCode};

use nix::sys::resource::{UsageWho, getrusage};
use sa_tests::Runner;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::reap_descendants;
use crate::table::{Quantity, TableRow, format_count};

const MAX_RSS: Quantity = Quantity::Bytes(32 << 20);
const MEGABYTE: usize = 1_000_000;
/// The size of the event in which an agent reports one character to its supervisor.
const DELTA_EVENT_BYTES: usize = 84;

struct Workload {
    /// The arguments of `sa-launch -w`, quoted for the shell.
    launch_arguments: String,
    /// The expected length of stdout. An agent's answer is printed with an added newline.
    stdout_bytes: usize,
}

pub fn run_section(context: &BenchContext) {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    let link_path = env.get_bin_directory().join("sa-bench");
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), link_path).unwrap();

    compare_peak_rss(
        &env,
        "A command's output",
        context.select_by_mode(1000, 10),
        build_command_workload,
    )
    .with_max_value(MAX_RSS)
    .print_row();
    compare_peak_rss(
        &env,
        "An agent's event stream",
        context.select_by_mode(100, 2),
        build_stream_workload,
    )
    .with_max_value(MAX_RSS)
    .print_row();
    compare_peak_rss(
        &env,
        "An agent's single reply",
        context.select_by_mode(100, 2),
        build_reply_workload,
    )
    .print_row();
}

/// Runs `script` and prints the peak RSS of its largest descendant, in bytes.
///
/// This runs in a new process, because the kernel keeps one peak for all past children of a process.
pub fn print_peak_rss(script: &str) -> ExitCode {
    let status = Command::new("sh").args(["-c", script]).status().unwrap();
    reap_descendants();

    let peak_bytes = 1024 * getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
    let is_printed = writeln!(std::io::stdout(), "{peak_bytes}").is_ok();
    if is_printed && status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn build_command_workload(megabytes: usize) -> Workload {
    let stdout_bytes = megabytes * MEGABYTE;
    Workload { launch_arguments: format!("--exec head -c {stdout_bytes} /dev/zero"), stdout_bytes }
}

fn build_stream_workload(megabytes: usize) -> Workload {
    let delta_count = megabytes * MEGABYTE / DELTA_EVENT_BYTES;
    Workload {
        launch_arguments: format!("'::deltas {delta_count}'"),
        stdout_bytes: delta_count + 1,
    }
}

fn build_reply_workload(megabytes: usize) -> Workload {
    Workload {
        launch_arguments: format!("'::megabytes {megabytes}'"),
        stdout_bytes: megabytes * MEGABYTE + 1,
    }
}

/// Returns a row that compares a workload of `megabytes` with one of 1 MB.
fn compare_peak_rss(
    env: &BenchEnvironment,
    label: &str,
    megabytes: usize,
    build_workload: fn(usize) -> Workload,
) -> TableRow {
    let small_rss = measure_peak_rss(env, &build_workload(1));
    let large_rss = measure_peak_rss(env, &build_workload(megabytes));
    TableRow::new(format!("{label} of {} MB: peak RSS", format_count(megabytes)), large_rss)
        .with_peer("1 MB", small_rss)
}

fn measure_peak_rss(env: &BenchEnvironment, workload: &Workload) -> Quantity {
    let script =
        format!("{{ sa-launch -w {} || echo failed; }} | wc -c", workload.launch_arguments);
    let (_, stdout) =
        env.prepare_command("sa-bench --peak-of").with_arg(script).measure_with_output();

    let [stdout_bytes, peak_bytes] =
        stdout.read_lines().try_into().expect("the output has two lines");
    assert_eq!(stdout_bytes.trim(), workload.stdout_bytes.to_string());
    Quantity::Bytes(peak_bytes.parse().unwrap())
}
