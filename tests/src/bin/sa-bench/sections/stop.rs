//! Stopping many runs, each of which has left a process in another session.

use std::time::Duration;

use sa_tests::wait_until;

use crate::context::BenchContext;
use crate::measure::get_children_cpu_time;
use crate::procfs::read_cpu_time;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};

pub fn run_section(context: &BenchContext) {
    let small_count = context.select_by_mode(100, 4);
    let large_count = 5 * small_count;
    let [small_cpu_time, large_cpu_time] = sample_medians(
        context.select_by_mode(3, 1),
        [&|| measure_stop(context, small_count), &|| measure_stop(context, large_count)],
    );

    let label = format!(
        "Stopping {} runs that each left a `setsid` process: CPU",
        format_count(large_count)
    );
    TableRow::new(label, large_cpu_time)
        .with_peer(format!("{} runs", format_count(small_count)), small_cpu_time)
        .with_max_ratio(7.0)
        .print_row();
}

/// Returns the CPU time of sa-steer and of the supervisors, from the stop request until they have exited.
fn measure_stop(context: &BenchContext, run_count: usize) -> Duration {
    let env = context.create_environment();
    let (usage, startup_cpu_time) = env.measure_work(|| {
        let previous_cpu_time = get_children_cpu_time();
        env.prepare_command(&format!("sa-launch --each -t job -j {run_count} --exec sh -c"))
            .with_arg("setsid sleep 3600 & exec sleep 3600")
            .with_stdin_lines(0..run_count)
            .run_to_exit();
        wait_until("every run has started, and the dispatcher has exited", || {
            env.find_pids("sleep").len() == 2 * run_count
                && env.find_pids("sa-supervisor").len() == run_count
        });

        sa_os::process::reap_zombies();
        let live_cpu_time: Duration =
            env.list_processes().iter().map(|process| read_cpu_time(process.pid)).sum();
        let startup_cpu_time = get_children_cpu_time() - previous_cpu_time + live_cpu_time;
        env.prepare_command("sa-steer --stop --tag job").run_to_exit();
        startup_cpu_time
    });

    env.assert_run_count("stopped", run_count);
    usage.cpu_time - startup_cpu_time
}
