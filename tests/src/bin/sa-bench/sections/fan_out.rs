//! Thousands of commands through `--each`, measured until the last supervisor has exited.

use std::cell::Cell;

use crate::context::BenchContext;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};
use crate::task_spooler::TaskSpooler;

const SLOT_COUNT: usize = 4;

pub fn run_section(context: &BenchContext) {
    let small_count = context.select_by_mode(1000, 10);
    let large_count = 10 * small_count;
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, SLOT_COUNT);

    let launched_count = Cell::new(0);
    let measure_sa = |job_count: usize| {
        let command_line =
            format!("sa-launch -w --each -j {SLOT_COUNT} --max-runs {job_count} --exec true {{}}");
        sync_filesystem();
        let usage =
            env.prepare_command(&command_line).with_stdin_lines(0..job_count).measure_usage();
        launched_count.update(|count| count + job_count);
        env.assert_run_count("completed", launched_count.get());
        usage
    };
    let measure_tsp = || {
        sync_filesystem();
        let usage = spooler.run_jobs(small_count);
        spooler.verify_and_clear_jobs(small_count);
        usage
    };
    let measure_xargs = || {
        sync_filesystem();
        let command = env.prepare_command(&format!("xargs -n 1 -P {SLOT_COUNT} true"));
        command.with_stdin_lines(0..small_count).measure_usage()
    };

    let round_count = context.select_by_mode(5, 2);
    let [sa_usage, tsp_usage, xargs_usage] =
        sample_medians(round_count, [&|| measure_sa(small_count), &measure_tsp, &measure_xargs]);
    let label = format!("{} `true` jobs on {SLOT_COUNT} slots", format_count(small_count));
    TableRow::new(label, sa_usage.total_time)
        .with_peer("`tsp`", tsp_usage.total_time)
        .with_max_ratio(0.85)
        .print_row();
    TableRow::new("… against keeping no record", sa_usage.total_time)
        .with_peer("`xargs`", xargs_usage.total_time)
        .print_row();
    TableRow::new("… CPU", sa_usage.cpu_time).with_peer("`tsp`", tsp_usage.cpu_time).print_row();

    // The large sample is between two small ones, so that a drift in the machine's speed cancels out.
    let first_small_time = measure_sa(small_count).total_time;
    let large_time = measure_sa(large_count).total_time;
    let second_small_time = measure_sa(small_count).total_time;
    let small_time_per_job = (first_small_time + second_small_time) / (2 * small_count) as u32;
    TableRow::new(
        format!("Each of {} jobs", format_count(large_count)),
        large_time / large_count as u32,
    )
    .with_peer(format!("each of {}", format_count(small_count)), small_time_per_job)
    .with_max_ratio(1.0)
    .print_row();
}
