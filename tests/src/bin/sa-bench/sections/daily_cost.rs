//! The requests that parallel agents send beyond `max_daily_cost`.

use sa_tests::Runner;

use crate::context::BenchContext;
use crate::table::{Quantity, TableRow};

const REPLIES_PER_RUN: usize = 8;
/// The limit is reached when the runs have had this many replies on average.
const AFFORDABLE_REPLIES_PER_RUN: usize = 3;
/// With 900 input and 20 output tokens, on the small model.
const REPLY_COST: f64 = 0.001;

pub fn run_section(context: &BenchContext) {
    let run_count = context.select_by_mode(64, 4);
    let affordable_count = run_count * AFFORDABLE_REPLIES_PER_RUN;
    // Half a reply less, so that rounding does not decide whether the limit is reached.
    let limit = (affordable_count as f64 - 0.5) * REPLY_COST;

    let count_excess_requests = |config: &str, flags: &str| {
        let env = context.create_agent_environment(Runner::NativeOpenai);
        env.add_config(config);
        let mut task = String::from("item {}");
        for index in 0..REPLIES_PER_RUN {
            task += &format!(" ::usage 900 20 ::sleep 200 ::read file-{index}");
        }

        let script = format!("sa-launch -w --each -j {run_count} {flags} '{task}'; [ $? -le 1 ]");
        env.prepare_command("sh -c").with_arg(script).with_stdin_lines(0..run_count).run_to_exit();
        env.wait_for_descendants();
        let request_count = env.get_model_server().get_requests().len();
        let excess_count = request_count.checked_sub(affordable_count);
        Quantity::Count(excess_count.expect("the runs continue until the limit") as u64)
    };

    TableRow::new(
        format!("Requests beyond `max_daily_cost`, {run_count} agents at once"),
        count_excess_requests(&format!("max_daily_cost = {limit}"), ""),
    )
    .with_peer("`--total-cost`", count_excess_requests("", &format!("--total-cost {limit}")))
    .with_max_value(Quantity::Count(run_count as u64))
    .print_row();
}
