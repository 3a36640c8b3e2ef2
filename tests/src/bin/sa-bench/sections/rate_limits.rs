//! Batches against a provider whose limits sa is not told.

use std::time::Duration;

use sa_tests::Runner;
use sa_tests::mock_model::{ProviderLimits, TOKENS_PER_REQUEST};

use crate::agent_group::STANDALONE_PI_COMMAND;
use crate::context::BenchContext;
use crate::table::{Quantity, TableRow};

const JOB_COUNT: usize = 64;
const LATENCY: Duration = Duration::from_millis(250);
const MAX_CONCURRENCY: usize = 8;
const REQUESTS_PER_SECOND: f64 = 30.0;
/// The share of the batch that the token limit allows in one minute.
const TOKEN_LIMIT_SHARE: f64 = 0.9;
const MAX_TIME_RATIO: f64 = 1.15;
const MAX_REJECTION_COUNT: u64 = 80;

struct Scenario {
    label: String,
    limits: ProviderLimits,
    caller_count: usize,
    /// The time for a client that knows `limits` and has no overhead.
    ideal_time: Duration,
}

pub fn run_section(context: &BenchContext) {
    let run_count = context.select_by_mode(240, 16);
    let unlimited = ProviderLimits::default();
    let concurrency_limits = ProviderLimits { max_concurrency: Some(MAX_CONCURRENCY), ..unlimited };
    let concurrency_time = LATENCY * (run_count / MAX_CONCURRENCY) as u32;
    let request_count = run_count as f64;
    let token_limit_share = context.select_by_mode(TOKEN_LIMIT_SHARE, 0.99);

    for scenario in [
        Scenario {
            label: format!(
                "{run_count} runs at `-j {JOB_COUNT}`, {MAX_CONCURRENCY} served at once"
            ),
            limits: concurrency_limits,
            caller_count: 1,
            ideal_time: concurrency_time,
        },
        Scenario {
            label: "The same from four callers".into(),
            limits: concurrency_limits,
            caller_count: 4,
            ideal_time: concurrency_time,
        },
        Scenario {
            label: format!("The same at {REQUESTS_PER_SECOND} requests per second"),
            limits: ProviderLimits { requests_per_second: Some(REQUESTS_PER_SECOND), ..unlimited },
            caller_count: 1,
            ideal_time: LATENCY
                + Duration::from_secs_f64((request_count / REQUESTS_PER_SECOND - 1.0).max(0.0)),
        },
        Scenario {
            label: "The same under a limit on tokens per minute".into(),
            limits: ProviderLimits {
                tokens_per_minute: Some(request_count * token_limit_share * TOKENS_PER_REQUEST),
                ..unlimited
            },
            caller_count: 1,
            ideal_time: LATENCY + Duration::from_mins(1).mul_f64(1.0 / token_limit_share - 1.0),
        },
    ] {
        let BatchResult { time, rejection_count } =
            run_batch(context, scenario.limits, run_count, scenario.caller_count);
        TableRow::new(scenario.label, time)
            .with_peer("ideal", scenario.ideal_time)
            .with_max_ratio(MAX_TIME_RATIO)
            .print_row();
        TableRow::new("… rejected requests", Quantity::Count(rejection_count as u64))
            .with_max_value(Quantity::Count(MAX_REJECTION_COUNT))
            .print_row();
    }

    TableRow::new("The same with no limit", run_batch(context, unlimited, run_count, 1).time)
        .with_peer("ideal", LATENCY * run_count.div_ceil(JOB_COUNT) as u32)
        .print_row();
}

struct BatchResult {
    time: Duration,
    rejection_count: usize,
}

fn run_batch(
    context: &BenchContext,
    limits: ProviderLimits,
    run_count: usize,
    caller_count: usize,
) -> BatchResult {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    env.get_model_server().set_limits(limits);
    let command_line = format!("sa-launch -w --each -j {}", JOB_COUNT / caller_count);
    let task = format!("{{}} ::sleep {}", LATENCY.as_millis());

    let (usage, ()) = env.measure_work(|| {
        let mut launches = Vec::new();
        for _ in 0..caller_count {
            let command = env.prepare_command(&command_line).with_arg(&task);
            launches.push(command.with_stdin_lines(0..run_count / caller_count).spawn_background());
        }
        for launch in launches {
            launch.wait_for_exit();
        }
    });
    env.assert_run_count("completed", run_count);
    let rejection_count = env.get_model_server().get_request_counts().rejected_count;
    BatchResult { time: usage.wall_time, rejection_count }
}

pub fn run_pi_section(context: &BenchContext) {
    let agent_count = context.select_by_mode(24, 3);
    let count_failures = |launch_command_line: &str| {
        let env = context.create_agent_environment(Runner::Pi);
        let limits = ProviderLimits { max_concurrency: Some(2), ..ProviderLimits::default() };
        env.get_model_server().set_limits(limits);
        // The harness shortens pi's retry delays. Both candidates get the default ones here.
        let settings_path = "~/.pi/agent/settings.json";
        let mut settings: sa_tests::Value =
            serde_json::from_str(&env.read_file(settings_path)).unwrap();
        settings.as_object_mut().unwrap().remove("retry");
        env.write_file(settings_path, settings.to_string());

        let latency_ms = context.select_by_mode(2000, 100);
        let script = format!(
            "{launch_command_line} '{{}} ::sleep {latency_ms} ::say done ::repeat' || true"
        );
        let command = env.prepare_command("sh -c").with_arg(script);
        let answers = command.with_stdin_lines(0..agent_count).run_to_exit().read_lines();
        env.wait_for_descendants();
        Quantity::Count(
            (agent_count - answers.iter().filter(|line| *line == "done").count()) as u64,
        )
    };

    let sa_count = count_failures(&format!("sa-launch -w --each -j {agent_count}"));
    let standalone_count =
        count_failures(&format!("xargs -P {agent_count} -I {{}} {STANDALONE_PI_COMMAND}"));
    TableRow::new(format!("{agent_count} pi agents, 2 served at once: failed runs"), sa_count)
        .with_peer("`pi -p`", standalone_count)
        .with_max_value(Quantity::Count(0))
        .print_row();
}
