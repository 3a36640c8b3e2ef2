//! The CPU time, memory, startup latency and grep speed of the built-in agent.

use std::time::{Duration, Instant};

use sa_tests::{Runner, json};

use crate::agent_group::AgentGroup;
use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{Quantity, TableRow, format_count};

const RUNNER: Runner = Runner::NativeOpenai;
/// Less than one page of grep results, so that the search cannot stop early.
const MATCH_COUNT: usize = 20;
const SEARCH_PATTERN: &str = "needle_[0-9]+";

pub fn run_section(context: &BenchContext) {
    report_comparison_with_pi(context);
    report_first_request_latency(context);
    report_grep(context);
}

fn report_comparison_with_pi(context: &BenchContext) {
    let agent_count = context.select_by_mode(16, 1);
    let native_group = AgentGroup::with_sa(context, RUNNER, agent_count);
    let pi_group = AgentGroup::with_standalone_pi(context, agent_count);

    let [native_usage, pi_usage] = sample_medians(
        context.select_by_mode(3, 1),
        [&|| native_group.measure_usage(), &|| pi_group.measure_usage()],
    );
    TableRow::new(
        format!("{agent_count} native agents, one tool call each: CPU"),
        native_usage.cpu_time,
    )
    .with_peer("`pi -p`", pi_usage.cpu_time)
    .with_max_ratio(0.02)
    .print_row();
    TableRow::new("… time", native_usage.total_time)
        .with_peer("`pi -p`", pi_usage.total_time)
        .print_row();
    TableRow::new("… PSS", native_group.measure_memory())
        .with_peer("`pi -p`", pi_group.measure_memory())
        .with_max_value(Quantity::Bytes(64 << 20))
        .print_row();
}

fn report_first_request_latency(context: &BenchContext) {
    let env = context.create_agent_environment(RUNNER);
    let measure_latency = || {
        let command = env.prepare_command("sa-launch -w").with_arg("::say ready");
        let started_at = Instant::now();
        let stdout = command.run_to_exit();
        env.wait_for_descendants();
        stdout.assert_match_count("ready", 1);
        env.get_model_server().get_last_request().received_at - started_at
    };

    let [latency] = sample_medians(context.select_by_mode(41, 1), [&measure_latency]);
    TableRow::new("From launch to the first request", latency)
        .with_max_value(Duration::from_millis(20))
        .print_row();
}

fn report_grep(context: &BenchContext) {
    let file_count = context.select_by_mode(10_000, 100);
    let env = context.create_agent_environment(RUNNER);
    let megabytes = write_source_tree(&env, file_count) / 1_000_000;
    sync_filesystem();

    // The tool's duration is the time between the request that triggers the call and the next one.
    let measure_tool = || {
        let task = format!("::tool grep {}", json!({"pattern": SEARCH_PATTERN}));
        env.prepare_command("sa-launch -w")
            .with_arg(task)
            .measure_expecting("needle_", MATCH_COUNT);
        let [.., task_request, result_request] = &env.get_model_server().get_requests()[..] else {
            panic!("expected two model requests for one tool call");
        };
        result_request.received_at - task_request.received_at
    };
    let measure_rg = || {
        let command = env.prepare_command("rg --line-number --hidden").with_arg(SEARCH_PATTERN);
        command.with_arg(".").measure_expecting("needle_", MATCH_COUNT).wall_time
    };

    let [tool_time, rg_time] =
        sample_medians(context.select_by_mode(9, 1), [&measure_tool, &measure_rg]);
    TableRow::new(
        format!("The grep tool over {} files, {megabytes} MB", format_count(file_count)),
        tool_time,
    )
    .with_peer("`rg`", rg_time)
    .with_max_ratio(1.5)
    .print_row();
}

/// Writes `file_count` source files with `MATCH_COUNT` evenly spaced matches. Returns the total bytes.
fn write_source_tree(env: &BenchEnvironment, file_count: usize) -> usize {
    let mut filler = String::new();
    for index in 0..300 {
        filler += &format!(
            "    let value_{index} = table.lookup(\"needed field {index}\").or(next_{index})?;\n"
        );
    }

    for index in 0..file_count {
        let mut content = filler.clone();
        if index % (file_count / MATCH_COUNT) == 0 {
            content += &format!("    needle_{index}();\n");
        }
        env.write_file(format!("crate{}/module{}/{index}.rs", index / 400, index / 20), content);
    }
    file_count * filler.len()
}
