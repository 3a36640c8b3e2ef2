//! The overhead that sa-flow adds to its agents.

use std::time::Duration;

use sa_tests::Runner;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::sampling::sample_medians;
use crate::table::TableRow;

/// Makes `args.calls` calls sequentially, so that no overhead overlaps with another agent.
const WORKFLOW_SCRIPT: &str = "\
let answers = '';
for (let n = 0; n < args.calls; n++) answers += await agent(`Call ${n} ::say ready`);
return answers + 'done';
";

/// The answers that a command must print, and the model requests that it must send.
struct ExpectedCounts {
    answer_count: usize,
    request_count: usize,
}

pub fn run_section(context: &BenchContext) {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    env.write_file("calls.js", WORKFLOW_SCRIPT);

    report_startup(&env, context.select_by_mode(41, 1));
    report_call_overhead(&env, context.select_by_mode(5, 1), context.select_by_mode(50, 2));
    report_replay(&env, context.select_by_mode(11, 2), context.select_by_mode(200, 2));
}

fn report_startup(env: &BenchEnvironment, round_count: usize) {
    let [startup_time] = sample_medians(round_count, [&|| measure_workflow(env, 0)]);
    TableRow::new("A workflow with no calls, from start to exit", startup_time)
        .with_max_value(Duration::from_millis(10))
        .print_row();
}

fn report_call_overhead(env: &BenchEnvironment, round_count: usize, call_count: usize) {
    let launches: String =
        (0..call_count).map(|index| format!("sa-launch -w 'Call {index} ::say ready'\n")).collect();
    env.write_file("calls.sh", launches + "echo done\n");
    let measure_shell = || {
        let expected = ExpectedCounts { answer_count: call_count, request_count: call_count };
        measure_command(env, "sh -e calls.sh", expected)
    };

    let times =
        sample_medians(round_count, [&|| measure_workflow(env, call_count), &measure_shell]);
    let [workflow_call_time, shell_call_time] = times.map(|time| time / call_count as u32);
    TableRow::new(format!("Each of {call_count} calls in a row, native"), workflow_call_time)
        .with_peer("`sa-launch -w` from `sh`", shell_call_time)
        .print_row();
    TableRow::new("… overhead", workflow_call_time.saturating_sub(shell_call_time))
        .with_max_value(Duration::from_millis(3))
        .print_row();
}

fn report_replay(env: &BenchEnvironment, round_count: usize, call_count: usize) {
    measure_workflow(env, call_count);
    let measure_replay = || {
        let expected = ExpectedCounts { answer_count: call_count, request_count: 0 };
        measure_command(env, "sa-flow --resume flow", expected)
    };

    let [replay_time] = sample_medians(round_count, [&measure_replay]);
    TableRow::new(format!("A full replay of {call_count} calls"), replay_time)
        .with_max_value(Duration::from_millis(50))
        .print_row();
}

fn measure_workflow(env: &BenchEnvironment, call_count: usize) -> Duration {
    let command_line = format!(r#"sa-flow calls.js -n flow --args {{"calls":{call_count}}}"#);
    let expected = ExpectedCounts { answer_count: call_count, request_count: call_count };
    measure_command(env, &command_line, expected)
}

fn measure_command(
    env: &BenchEnvironment,
    command_line: &str,
    expected: ExpectedCounts,
) -> Duration {
    let model_server = env.get_model_server();
    let previous_request_count = model_server.get_requests().len();

    let (usage, stdout) = env.prepare_command(command_line).measure_with_output();
    stdout.assert_match_count("ready", expected.answer_count);
    stdout.assert_match_count("done", 1);
    assert_eq!(model_server.get_requests().len() - previous_request_count, expected.request_count);
    usage.wall_time
}
