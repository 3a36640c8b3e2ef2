//! The deletion speed of sa-gc, and its effect on concurrent launches.

use std::time::{Duration, Instant};

use sa_tests::store_fixture;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::{Sample, sample_medians};
use crate::table::{TableRow, format_count};

const EXPIRED_AGE: Duration = Duration::from_hours(60 * 24);
/// Without this delay, the launches would create more runs than sa-gc deletes.
const LAUNCH_INTERVAL: Duration = Duration::from_millis(20);
const BASELINE_ROUND_COUNT: usize = 21;

pub fn run_section(context: &BenchContext) {
    let run_count = context.select_by_mode(10_000, 100);
    report_deletion(context, run_count);
    report_concurrent_launches(context, run_count);
}

fn report_deletion(context: &BenchContext, run_count: usize) {
    let measure_deletion = |command_line| {
        let env = create_expired_store(context, run_count);
        let usage = env.prepare_command(command_line).measure_usage();
        assert_eq!(count_run_directories(&env), 0);
        usage.total_time
    };

    let [gc_time, rm_time] = sample_medians(
        context.select_by_mode(3, 1),
        [&|| measure_deletion("sa-gc"), &|| measure_deletion("rm -rf ../store")],
    );
    TableRow::new(format!("`sa-gc` deletes {} runs", format_count(run_count)), gc_time)
        .with_peer("`rm -rf`", rm_time)
        .with_max_ratio(0.5)
        .print_row();
}

fn report_concurrent_launches(context: &BenchContext, run_count: usize) {
    let env = create_expired_store(context, run_count);
    let mut gc_command = env.prepare_command("sa-gc").spawn_background();
    let mut concurrent_times = vec![measure_launch(&env)];
    while gc_command.is_running() {
        std::thread::sleep(LAUNCH_INTERVAL);
        concurrent_times.push(measure_launch(&env));
    }
    gc_command.wait_for_exit();
    env.wait_for_descendants();
    let launch_count = concurrent_times.len();
    assert_eq!(count_run_directories(&env), launch_count);

    sync_filesystem();
    let measure_baseline = || {
        let launch_time = measure_launch(&env);
        env.wait_for_descendants();
        launch_time
    };
    let [baseline_time] = sample_medians(BASELINE_ROUND_COUNT, [&measure_baseline]);

    let max_time = *concurrent_times.iter().max().expect("at least one launch was measured");
    let median_time = Duration::compute_median(concurrent_times);
    TableRow::new("`sa-launch -w --exec true` during such a pass", median_time)
        .with_peer("after it", baseline_time)
        .print_row();
    TableRow::new(format!("… the slowest of {launch_count}"), max_time).print_row();
}

/// Measures one launch without waiting for descendants, which would include a running sa-gc.
fn measure_launch(env: &BenchEnvironment) -> Duration {
    let command = env.prepare_command("sa-launch -w --exec true");
    let started_at = Instant::now();
    command.run_to_exit();
    started_at.elapsed()
}

fn create_expired_store(context: &BenchContext, run_count: usize) -> BenchEnvironment {
    let env = context.create_environment();
    store_fixture::add_finished_runs(&env.get_store_directory(), run_count, EXPIRED_AGE);
    sync_filesystem();
    env
}

/// Counts `trash/` too, since a run that was only renamed is not deleted yet.
fn count_run_directories(env: &BenchEnvironment) -> usize {
    let mut directory_count = 0;
    for name in ["runs", "trash"] {
        if let Ok(entries) = env.get_store_directory().join(name).read_dir() {
            directory_count += entries.count();
        }
    }
    directory_count
}
