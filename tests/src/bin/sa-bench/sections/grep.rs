//! The time of `sa-status --grep`, against ripgrep on the same files.

use std::time::Duration;

use sa_tests::store_fixture;

use crate::context::BenchContext;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};

const RUN_AGE: Duration = Duration::from_hours(24);
const PATTERN: &str = "dead(lock|line)";

pub fn run_section(context: &BenchContext) {
    let run_count = context.select_by_mode(10_000, 30);
    let env = context.create_environment();
    store_fixture::add_finished_runs(&env.get_store_directory(), run_count - 1, RUN_AGE);
    env.write_file("answer", "The two locks cause a deadlock.\n");
    let run_id =
        env.prepare_command("sa-launch --exec cat answer").run_to_exit().read_single_line();
    env.wait_for_descendants();
    sync_filesystem();

    let measure_search = |command_line: &str| {
        env.prepare_command(command_line).measure_expecting(&run_id, 1).wall_time
    };
    let [sa_time, rg_time] = sample_medians(
        context.select_by_mode(15, 1),
        [&|| measure_search(&format!("sa-status --grep {PATTERN}")), &|| {
            measure_search(&format!("rg -l {PATTERN} ../store"))
        }],
    );
    TableRow::new(format!("`sa-status --grep` over {} runs", format_count(run_count)), sa_time)
        .with_peer("`rg -l`", rg_time)
        .with_max_ratio(1.0)
        .print_row();
}
