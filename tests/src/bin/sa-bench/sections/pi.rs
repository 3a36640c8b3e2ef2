//! The overhead that sa adds to pi.

use sa_tests::Runner;

use crate::agent_group::AgentGroup;
use crate::context::BenchContext;
use crate::sampling::sample_medians;
use crate::table::TableRow;

pub fn run_section(context: &BenchContext) {
    let agent_count = context.select_by_mode(16, 1);
    let sa_group = AgentGroup::with_sa(context, Runner::Pi, agent_count);
    let standalone_group = AgentGroup::with_standalone_pi(context, agent_count);

    let [sa_usage, standalone_usage] = sample_medians(
        context.select_by_mode(9, 1),
        [&|| sa_group.measure_usage(), &|| standalone_group.measure_usage()],
    );
    TableRow::new(format!("{agent_count} pi agents, one tool call each: CPU"), sa_usage.cpu_time)
        .with_peer("`pi -p`", standalone_usage.cpu_time)
        .with_max_ratio(1.05)
        .print_row();
    TableRow::new("… time", sa_usage.total_time)
        .with_peer("`pi -p`", standalone_usage.total_time)
        .print_row();
}
