//! Batches during which the provider rejects every request for a while.

use std::thread;
use std::time::{Duration, Instant};

use sa_tests::Runner;
use sa_tests::mock_model::ProviderFault;

use crate::context::BenchContext;
use crate::table::{Quantity, TableRow};

const JOB_COUNT: usize = 64;
const MAX_RECOVERY_TIME: Duration = Duration::from_secs(5);

pub fn run_section(context: &BenchContext) {
    let outage_time = Duration::from_secs(context.select_by_mode(60, 1));
    measure_fault(context, "An outage", outage_time, |_| ProviderFault::Outage { status: 502 });

    let quota_time = Duration::from_secs(context.select_by_mode(10, 1));
    measure_fault(context, "An exhausted quota", quota_time, |reset_at| {
        ProviderFault::ExhaustedQuota { reset_at }
    });
}

/// Starts the fault that `create_fault` returns for its end time, while the batch's first requests are served.
fn measure_fault(
    context: &BenchContext,
    label: &str,
    duration: Duration,
    create_fault: fn(Instant) -> ProviderFault,
) {
    let run_count = context.select_by_mode(240, JOB_COUNT + 4);
    let env = context.create_agent_environment(Runner::NativeOpenai);
    let server = env.get_model_server();
    let launch = env
        .prepare_command(&format!("sa-launch -w --each -j {JOB_COUNT}"))
        .with_arg("{} ::barrier start")
        .with_stdin_lines(0..run_count)
        .spawn_background();

    server.wait_for_arrivals("start", JOB_COUNT);
    let end_time = Instant::now() + duration;
    server.set_fault(Some(create_fault(end_time)));
    server.open_barrier("start");
    thread::sleep(duration);
    server.set_fault(None);

    server.wait_for_arrivals("start", JOB_COUNT + 1);
    let recovery_time = end_time.elapsed();
    launch.wait_for_exit();
    env.wait_for_descendants();
    env.assert_run_count("completed", run_count);

    let label = format!(
        "{label} of {} s in {run_count} runs, all completed: time to resume",
        duration.as_secs()
    );
    TableRow::new(label, recovery_time).with_max_value(MAX_RECOVERY_TIME).print_row();
    let rejected_count = server.get_request_counts().rejected_count as u64;
    TableRow::new("… rejected requests", Quantity::Count(rejected_count)).print_row();
}
