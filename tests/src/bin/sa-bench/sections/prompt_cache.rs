//! How much of a fan-out's requests is a shared prefix, and what a provider with a prompt cache bills.

use std::time::Duration;

use sa_tests::Runner;

use crate::context::BenchContext;
use crate::table::{Quantity, TableRow};

const INPUT_BYTES: usize = 100_000;
/// The time from a request to the start of its reply. Only then can other requests read its prefix.
const PREFILL_TIME: Duration = Duration::from_millis(300);
const CACHE_READ_DIVISOR: usize = 10;

struct CacheUsage {
    /// The largest share of a request that is not a prefix of all others.
    max_unshared_percent: u64,
    billed_bytes: u64,
}

pub fn run_section(context: &BenchContext) {
    let agent_count = context.select_by_mode(32, 8);
    let input = "One line of a long specification.\n".repeat(INPUT_BYTES / 34);
    let task = format!("Check part {{}} ::sleep {} ::say done", PREFILL_TIME.as_millis());

    let usage = measure_fan_out(context, agent_count, &input, &["-i", "spec.md", &task]);
    let peer_usage =
        measure_fan_out(context, agent_count, &input, &[&format!("{task}\n\n{input}")]);

    let label = format!(
        "{agent_count} agents in worktrees over one 100 kB input: % outside the shared prefix"
    );
    TableRow::new(label, Quantity::Count(usage.max_unshared_percent))
        .with_peer("input after the task", Quantity::Count(peer_usage.max_unshared_percent))
        .with_max_value(Quantity::Count(5))
        .print_row();
    TableRow::new(
        "… billed input, with a cached byte at a tenth",
        Quantity::Bytes(usage.billed_bytes),
    )
    .with_peer("input after the task", Quantity::Bytes(peer_usage.billed_bytes))
    .with_max_ratio(0.2)
    .print_row();
}

fn measure_fan_out(
    context: &BenchContext,
    agent_count: usize,
    input: &str,
    task_args: &[&str],
) -> CacheUsage {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    env.write_file("spec.md", input);
    env.write_file("AGENTS.md", "Follow the specification.\n");
    env.init_repository();

    let mut command =
        env.prepare_command(&format!("sa-launch -w --each -j {agent_count} --worktree"));
    for argument in task_args {
        command = command.with_arg(argument);
    }
    command.with_stdin_lines(0..agent_count).measure_expecting("done", agent_count);

    let requests = env.get_model_server().get_requests();
    let bodies = Vec::from_iter(requests.iter().map(|request| request.body.to_string()));
    let mut usage = CacheUsage { max_unshared_percent: 0, billed_bytes: 0 };
    for (request, body) in requests.iter().zip(&bodies) {
        let mut shared_bytes = body.len();
        let mut cached_bytes = 0;
        for (other_request, other_body) in requests.iter().zip(&bodies) {
            let common_bytes = count_common_bytes(body, other_body);
            shared_bytes = shared_bytes.min(common_bytes);
            if other_request.received_at + PREFILL_TIME <= request.received_at {
                cached_bytes = cached_bytes.max(common_bytes);
            }
        }

        let unshared_percent = (100 * (body.len() - shared_bytes)).div_ceil(body.len());
        usage.max_unshared_percent = usage.max_unshared_percent.max(unshared_percent as u64);
        usage.billed_bytes +=
            (body.len() - cached_bytes + cached_bytes / CACHE_READ_DIVISOR) as u64;
    }
    usage
}

fn count_common_bytes(left: &str, right: &str) -> usize {
    left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count()
}
