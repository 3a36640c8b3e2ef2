//! The cost of launching one command, and the latency of its waiter.

use std::time::{Duration, SystemTime};

use crate::command::CapturedOutput;
use crate::context::BenchContext;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};
use crate::task_spooler::TaskSpooler;

const TWO_CALL_PEER_NAME: &str = "`tsp`, `tsp -w`";
const GIT_PEER_NAME: &str = "`git status`";
const FILES_PER_DIRECTORY: usize = 20;
const BATCH_RUN_COUNT: usize = 20;

pub fn run_section(context: &BenchContext) {
    report_single_launch(context);
    report_shell_launch(context);
    report_consecutive_launches(context);
    report_waiter_latency(context);
    report_key_cost(context);
}

fn report_single_launch(context: &BenchContext) {
    let round_count = context.select_by_mode(301, 3);
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, 1);

    let measure_sa = || env.prepare_command("sa-launch -w --exec true").measure_usage();
    let measure_tsp = || {
        let submit = spooler.prepare_command("tsp true");
        let wait = spooler.prepare_command("tsp -w");
        spooler.measure_work(|| {
            let job_id = submit.run_to_exit().read_single_line();
            wait.with_arg(job_id).run_to_exit()
        })
    };
    let measure_foreground = || spooler.measure_command(spooler.prepare_command("tsp -f true"));
    let [sa_usage, tsp_usage, foreground_usage] =
        sample_medians(round_count, [&measure_sa, &measure_tsp, &measure_foreground]);
    env.assert_run_count("completed", round_count);
    spooler.verify_and_clear_jobs(2 * round_count);

    TableRow::new("`sa-launch -w --exec true`", sa_usage.wall_time)
        .with_peer(TWO_CALL_PEER_NAME, tsp_usage.wall_time)
        .with_max_ratio(1.0)
        .print_row();
    TableRow::new("… against tsp's one-call form", sa_usage.wall_time)
        .with_peer("`tsp -f`", foreground_usage.wall_time)
        .print_row();
    TableRow::new("… until the supervisor has synced and left", sa_usage.total_time)
        .with_peer(TWO_CALL_PEER_NAME, tsp_usage.total_time)
        .print_row();
    TableRow::new("… CPU", sa_usage.cpu_time)
        .with_peer(TWO_CALL_PEER_NAME, tsp_usage.cpu_time)
        .print_row();
}

/// Measures the form that scripts use, in which the shell passes the job id from `tsp` to `tsp -w`.
fn report_shell_launch(context: &BenchContext) {
    let round_count = context.select_by_mode(301, 3);
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, 1);

    let measure_sa =
        || env.prepare_command("sh -c").with_arg("sa-launch -w --exec true").measure_usage();
    let measure_tsp =
        || spooler.measure_command(spooler.prepare_command("sh -c").with_arg("tsp -w $(tsp true)"));
    let [sa_usage, tsp_usage] = sample_medians(round_count, [&measure_sa, &measure_tsp]);
    env.assert_run_count("completed", round_count);
    spooler.verify_and_clear_jobs(round_count);

    TableRow::new("… both through `sh -c`", sa_usage.wall_time)
        .with_peer("`tsp -w $(tsp true)`", tsp_usage.wall_time)
        .with_max_ratio(1.0)
        .print_row();
}

/// Without a delay between launches, a supervisor's work after waking its waiter slows the next launch.
fn report_consecutive_launches(context: &BenchContext) {
    let round_count = context.select_by_mode(5, 1);
    let launch_count = context.select_by_mode(100, 3);
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, 1);

    let sa_script = format!("set -e; {}", "sa-launch -w --exec true;".repeat(launch_count));
    let tsp_script = format!("set -e; {}", "tsp true; tsp -w;".repeat(launch_count));
    let measure_sa = || env.prepare_command("sh -c").with_arg(&sa_script).measure_usage();
    let measure_tsp =
        || spooler.measure_command(spooler.prepare_command("sh -c").with_arg(&tsp_script));
    let usages = sample_medians(round_count, [&measure_sa, &measure_tsp]);
    env.assert_run_count("completed", round_count * launch_count);
    spooler.verify_and_clear_jobs(round_count * launch_count);

    let [sa_time, tsp_time] = usages.map(|usage| usage.total_time / launch_count as u32);
    TableRow::new(format!("… each of {launch_count} in a row, until all have left"), sa_time)
        .with_peer(TWO_CALL_PEER_NAME, tsp_time)
        .print_row();
}

/// Measures from the timestamp that a command prints as its last action to the exit of its waiter.
fn report_waiter_latency(context: &BenchContext) {
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, 1);
    let sleep_seconds = context.select_by_mode("0.03", "1");
    let script = format!("sleep {sleep_seconds}; exec date +%s%N");

    let measure_sa = || {
        let launch = env.prepare_command("sa-launch --exec sh -c").with_arg(&script);
        let run_id = launch.run_to_exit().read_single_line();
        let stdout = env.prepare_command("sa-wait").with_arg(run_id).run_to_exit();
        let returned_at = get_unix_time();
        env.wait_for_descendants();
        returned_at - parse_unix_time(&stdout)
    };
    let measure_tsp = || {
        let submit = spooler.prepare_command("tsp sh -c").with_arg(&script);
        let job_id = submit.run_to_exit().read_single_line();
        spooler.prepare_command("tsp -w").with_arg(&job_id).run_to_exit();
        let returned_at = get_unix_time();
        spooler.env.wait_for_descendants();
        let stdout = spooler.prepare_command("tsp -c").with_arg(&job_id).run_to_exit();
        returned_at - parse_unix_time(&stdout)
    };

    let [sa_latency, tsp_latency] =
        sample_medians(context.select_by_mode(41, 1), [&measure_sa, &measure_tsp]);
    TableRow::new("From a command's last instant to `sa-wait`'s exit", sa_latency)
        .with_peer("`tsp -w`", tsp_latency)
        .with_max_value(Duration::from_millis(5))
        .print_row();
}

fn get_unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// Parses the output of `date +%s%N`.
fn parse_unix_time(stdout: &CapturedOutput) -> Duration {
    Duration::from_nanos(stdout.read_single_line().parse().unwrap())
}

/// Measures `--key` in a large, clean checkout.
fn report_key_cost(context: &BenchContext) {
    let file_count = context.select_by_mode(20_000, 200);
    let env = context.create_environment();
    for index in 0..file_count {
        env.write_file(
            format!("part{}/{index}.txt", index / FILES_PER_DIRECTORY),
            index.to_string(),
        );
    }
    // Git hashes a file again at each status if it is as new as the index.
    env.run_shell("find . -type f -exec touch -d '1 hour ago' {} +").assert_success();
    env.init_repository();

    let measure_single =
        || env.prepare_command("sa-launch -w --key k --exec true").measure_usage().wall_time;
    let measure_batch = || {
        let command = env.prepare_command("sa-launch -w --each --key k --exec echo ready {}");
        command
            .with_stdin_lines(0..BATCH_RUN_COUNT)
            .measure_expecting("ready", BATCH_RUN_COUNT)
            .wall_time
    };
    let measure_git = || env.prepare_command("git status").measure_usage().wall_time;

    // The first launches create the runs that the samples reuse.
    measure_single();
    measure_batch();
    sync_filesystem();
    let [single_time, batch_time, git_time] = sample_medians(
        context.select_by_mode(21, 2),
        [&measure_single, &measure_batch, &measure_git],
    );
    env.assert_run_count("completed", 1 + BATCH_RUN_COUNT);

    let label = format!("`sa-launch -w --key`, reused, {} files", format_count(file_count));
    TableRow::new(label, single_time)
        .with_peer(GIT_PEER_NAME, git_time)
        .with_max_ratio(2.0)
        .print_row();
    TableRow::new(format!("… with `--each`, {BATCH_RUN_COUNT} runs"), batch_time)
        .with_peer(GIT_PEER_NAME, git_time)
        .with_max_ratio(2.0)
        .print_row();
}
