//! The time from the end of a fan-out's first job until its answer is read, while the other jobs are running.

use std::time::Duration;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::sampling::sample_medians;
use crate::table::TableRow;

/// The first job ends after the others have started, and long before they end.
const SLEEP_SECONDS: [&str; 4] = ["0.3", "0.8", "0.8", "0.8"];
/// The builtin variable of bash needs no process, whose start would count toward the latency.
const JOB_SCRIPT: &str = "#!/usr/bin/env bash\nsleep \"$1\"; echo \"${EPOCHREALTIME/./}\"";
const READER_SCRIPT: &str =
    r#"{ read -r ended_at; echo $((${EPOCHREALTIME/./} - ended_at)); wc -l; }"#;

pub fn run_section(context: &BenchContext) {
    let env = context.create_environment();
    env.install_script("job", JOB_SCRIPT);

    let [sa_latency, parallel_latency] = sample_medians(
        context.select_by_mode(11, 1),
        [&|| measure_latency(&env, "sa-launch -w --each -j 4 --exec job {}"), &|| {
            measure_latency(&env, "parallel --keep-order -j 4 job {}")
        }],
    );
    TableRow::new("From the end of a fan-out's first job to its answer", sa_latency)
        .with_peer("`parallel -k`", parallel_latency)
        .with_max_value(Duration::from_millis(10))
        .print_row();
}

fn measure_latency(env: &BenchEnvironment, fan_out_command: &str) -> Duration {
    let (_, stdout) = env
        .prepare_command("bash -o pipefail -c")
        .with_arg(format!("{fan_out_command} | {READER_SCRIPT}"))
        .with_stdin_lines(SLEEP_SECONDS)
        .measure_with_output();

    let [latency_micros, remaining_count] =
        stdout.read_lines().try_into().expect("the reader prints two lines");
    assert_eq!(remaining_count.parse(), Ok(SLEEP_SECONDS.len() - 1));
    Duration::from_micros(latency_micros.parse().unwrap())
}
