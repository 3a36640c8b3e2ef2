//! Detects superlinear growth by running the remaining commands on two input sizes.

use std::cell::Cell;
use std::time::Duration;

use sa_tests::{Runner, json, store_fixture, wait_until};

use super::agents::create_environment_with_agents;
use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};

const SIZE_RATIO: usize = 10;
/// A linear command's time ratio is near `SIZE_RATIO`, and a quadratic one's near its square.
const MAX_TIME_RATIO: f64 = 15.0;

pub fn run_section(context: &BenchContext) {
    compare_store_queries(context);
    compare_log_readers(context);
    compare_launches(context);
    compare_queue_operations(context);
    compare_messages(context);
    compare_agent_discovery(context);
}

/// Returns the small and the large input size. `base_size` is the small size of a full benchmark.
fn compute_sizes(context: &BenchContext, base_size: usize) -> [usize; 2] {
    let small_size = context.select_by_mode(base_size, base_size.div_ceil(100));
    [small_size, small_size * SIZE_RATIO]
}

/// Prints a row that compares both sizes. `N` in `label` is replaced with the large size.
///
/// `prepare_input` creates an input of a given size, and returns a function that takes one sample on it.
fn compare_sizes<F: Fn() -> Duration>(
    context: &BenchContext,
    label: &str,
    base_size: usize,
    prepare_input: impl Fn(usize) -> F,
) {
    let [small_size, large_size] = compute_sizes(context, base_size);
    let measure_small = prepare_input(small_size);
    let measure_large = prepare_input(large_size);
    sync_filesystem();

    let round_count = context.select_by_mode(3, 2);
    let [small_time, large_time] = sample_medians(round_count, [&measure_small, &measure_large]);
    TableRow::new(label.replace('N', &format_count(large_size)), large_time)
        .with_peer(format_count(small_size), small_time)
        .with_max_ratio(MAX_TIME_RATIO)
        .print_row();
}

fn compare_store_queries(context: &BenchContext) {
    const BASE_RUN_COUNT: usize = 500;
    let stores = compute_sizes(context, BASE_RUN_COUNT).map(|run_count| {
        let env = context.create_environment();
        let run_ids = store_fixture::add_finished_runs_with(
            &env.get_store_directory(),
            run_count,
            Duration::from_hours(2),
            |record, _| record.tags = vec!["nightly".into()],
        );
        (env, run_ids)
    });
    let find_store =
        |run_count| stores.iter().find(|(_, run_ids)| run_ids.len() == run_count).unwrap();

    // Each command must print its text once per run. All receive the ids on stdin, but only some read it.
    let commands = [
        ("sa-status --all --json", "completed"),
        ("sa-status --all --tree", "completed"),
        ("sa-status -q --tag night*", "\n"),
        ("sa-status --format markdown", "| completed |"),
        ("sa-status --format junit", "<testcase"),
        ("sa-status --json -", "config.rs"),
        ("sa-wait -", "config.rs"),
        ("sa-wait --unordered --json -", "config.rs"),
        ("sa-gc --dry-run --max-size 1k", "\n"),
    ];
    for (command_line, expected_text) in commands {
        compare_sizes(context, &format!("`{command_line}`, N runs"), BASE_RUN_COUNT, |run_count| {
            let (env, run_ids) = find_store(run_count);
            move || {
                let command = env.prepare_command(command_line).with_stdin_lines(run_ids);
                command.measure_expecting(expected_text, run_count).wall_time
            }
        });
    }

    compare_sizes(context, "`sa-status --usage --json`, N runs", BASE_RUN_COUNT, |run_count| {
        let (env, _) = find_store(run_count);
        let expected_text = format!(r#""runs":{run_count},"#);
        move || {
            let command = env.prepare_command("sa-status --usage --json");
            command.measure_expecting(&expected_text, 1).wall_time
        }
    });
}

fn compare_log_readers(context: &BenchContext) {
    for command_line in ["sa-status --log noisy", "sa-status -f noisy"] {
        let label = format!("`{command_line}`, N lines of output");
        compare_sizes(context, &label, 50_000, |line_count| {
            let env = context.create_environment();
            let script = format!("yes warned | head -n {line_count} | tr w W");
            env.prepare_command("sa-launch -w -n noisy --exec sh -c")
                .with_arg(script)
                .run_to_exit();
            env.wait_for_descendants();
            move || {
                env.prepare_command(command_line).measure_expecting("Warned", line_count).wall_time
            }
        });
    }
}

fn compare_launches(context: &BenchContext) {
    compare_sizes(context, "`sa-launch -w --batch`, N lines", 50, |line_count| {
        let env = context.create_environment();
        move || {
            let lines = (0..line_count)
                .map(|index| json!({"exec": ["echo", "ready"], "name": index.to_string()}));
            let command =
                env.prepare_command("sa-launch -w --batch --trust").with_stdin_lines(lines);
            command.measure_expecting("ready", line_count).total_time
        }
    });

    compare_sizes(context, "`sa-launch -w --each --key`, N runs reused", 100, |run_count| {
        let env = context.create_environment();
        let measure_launch = move || {
            let command = env.prepare_command("sa-launch -w --each --key {} --exec echo ready {}");
            let usage =
                command.with_stdin_lines(0..run_count).measure_expecting("ready", run_count);
            env.assert_run_count("completed", run_count);
            usage.total_time
        };
        // The first launch creates the runs that the samples reuse.
        measure_launch();
        measure_launch
    });

    compare_sizes(context, "`sa-launch -w`, a task of N kB, native", 30, |kilobytes| {
        let env = context.create_agent_environment(Runner::NativeOpenai);
        move || {
            let command = env.prepare_command("sa-launch -w --stdin").with_arg("::say ready");
            command
                .with_stdin_lines(generate_lines(kilobytes))
                .measure_expecting("ready", 1)
                .total_time
        }
    });

    compare_sizes(context, "`sa-launch -w --worktree`, N files", 200, |file_count| {
        let env = context.create_environment();
        for index in 0..file_count {
            let path = format!("part{}/{index}.txt", index / 20);
            env.write_file(path, format!("File {index}\n").repeat(200));
        }
        env.init_repository();
        move || {
            let command = env.prepare_command("sa-launch -w -n edit --worktree --exec touch new");
            let usage = command.measure_usage();
            let patch = env.prepare_command("sa-status --patch edit").run_to_exit();
            patch.assert_match_count("new file", 1);
            usage.total_time
        }
    });
}

fn compare_queue_operations(context: &BenchContext) {
    compare_sizes(context, "`sa-launch` into a full pool, N times", 30, |run_count| {
        let env = context.create_environment();
        move || {
            let command = env.prepare_command("xargs -n 1 sa-launch -j 1 --exec sleep");
            let command = command.with_stdin_lines(vec![3600; run_count]);
            let (usage, _) = env.measure_work(|| command.run_untracked());
            env.assert_run_count("queued,running", run_count);
            env.prepare_command("sa-steer --stop --state queued,running").run_to_exit();
            usage.wall_time
        }
    });

    for (state, base_run_count) in [("running", 20), ("queued", 100)] {
        let label = format!("`sa-steer --stop`, N {state} commands");
        compare_sizes(context, &label, base_run_count, |run_count| {
            let env = context.create_environment();
            let stopped_count = Cell::new(0);
            let slot_count = if state == "running" { run_count } else { 1 };
            move || {
                let stop_time = measure_stop(&env, run_count, slot_count);
                stopped_count.update(|count| count + run_count);
                env.assert_run_count("stopped", stopped_count.get());
                stop_time
            }
        });
    }
}

/// Launches `run_count` commands into a pool of `slot_count`, and measures stopping all of them.
fn measure_stop(env: &BenchEnvironment, run_count: usize, slot_count: usize) -> Duration {
    let launch =
        env.prepare_command(&format!("sa-launch --each -j {slot_count} --exec sleep {{}}"));
    let run_ids = launch.with_stdin_lines(vec![3600; run_count]).run_untracked().read_lines();
    wait_until("the pool is full", || env.find_pids("sleep").len() == slot_count);

    let usage = env.prepare_command("sa-steer --stop -").with_stdin_lines(run_ids).measure_usage();
    assert_eq!(env.find_pids("sleep").len(), 0);
    usage.wall_time
}

fn compare_messages(context: &BenchContext) {
    compare_sizes(context, "`sa-steer --tag`, N agents", 10, |agent_count| {
        let env = launch_blocked_agents(context, agent_count);
        move || {
            let command = env.prepare_command("sa-steer --tag busy hello");
            command.measure_expecting("queued", agent_count).wall_time
        }
    });

    compare_sizes(context, "`sa-steer`, a message of N kB", 100, |kilobytes| {
        let env = launch_blocked_agents(context, 1);
        move || {
            let command = env.prepare_command("sa-steer --tag busy -");
            command
                .with_stdin_lines(generate_lines(kilobytes))
                .measure_expecting("queued", 1)
                .wall_time
        }
    });
}

/// Creates an environment with `agent_count` agents that have the tag `busy` and wait for the model.
fn launch_blocked_agents(context: &BenchContext, agent_count: usize) -> BenchEnvironment {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    let launch = env.prepare_command(&format!("sa-launch --each -t busy -j {agent_count}"));
    launch.with_arg("{} ::barrier held").with_stdin_lines(0..agent_count).run_untracked();
    env.get_model_server().wait_for_arrivals("held", agent_count);
    env
}

fn compare_agent_discovery(context: &BenchContext) {
    compare_sizes(context, "`sa-agents check`, N files", 100, |file_count| {
        let env = create_environment_with_agents(context, file_count);
        move || {
            let agents_directory = env.resolve_path("~/.config/sa/agents");
            let command = env.prepare_command("sa-agents check --json").with_arg(agents_directory);
            command.measure_expecting(r#""ok":true"#, file_count).wall_time
        }
    });

    let label = "`sa-mcp` starts and lists its tools, N agent files";
    compare_sizes(context, label, 100, |file_count| {
        let env = create_environment_with_agents(context, file_count);
        let client_info = json!({"name": "sa-bench", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info});
        let messages = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
        ];
        move || {
            let command = env.prepare_command("sa-mcp").with_stdin_lines(&messages);
            command.measure_expecting(r#""name":"launch""#, 1).wall_time
        }
    });
}

/// Generates `kilobytes` of text, in lines of 100 bytes.
fn generate_lines(kilobytes: usize) -> impl Iterator<Item = String> {
    (0..10 * kilobytes).map(|index| format!("Line {index:.<94}"))
}
