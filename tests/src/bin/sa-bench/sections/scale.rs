//! The effect of a large number of finished runs on common commands.

use std::time::Duration;

use sa_model::Usage;
use sa_store::{Record, RunKind};
use sa_tests::{Runner, store_fixture};

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::sections::watch;
use crate::table::{TableRow, format_count};
use crate::task_spooler::TaskSpooler;

const RUN_AGE: Duration = Duration::from_hours(24);

pub fn run_section(context: &BenchContext) {
    let listed_count = context.select_by_mode(10_000, 30);
    let total_count = 10 * listed_count;
    let large_env = context.create_agent_environment(Runner::NativeOpenai);
    let store_directory = large_env.get_store_directory();

    store_fixture::add_finished_runs(&store_directory, listed_count, RUN_AGE);
    report_full_listing(context, &large_env, listed_count);

    store_fixture::add_finished_runs(&store_directory, total_count - listed_count, RUN_AGE);
    sync_filesystem();
    report_idle_gc(context, &large_env, total_count);
    watch::report_large_store(context, &large_env, total_count);
    report_common_commands(context, &large_env, total_count);

    // This is also the fastest way to delete the store.
    let deletion_usage = large_env.prepare_command("sa-gc --older-than 1h").measure_usage();
    assert!(store_directory.join("runs").read_dir().unwrap().count() < listed_count);
    TableRow::new(
        format!("`sa-gc` deletes all {}", format_count(total_count)),
        deletion_usage.total_time,
    )
    .print_row();
}

fn report_full_listing(context: &BenchContext, commands_env: &BenchEnvironment, run_count: usize) {
    let agents_env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, 4);
    store_fixture::add_finished_runs_with(
        &agents_env.get_store_directory(),
        run_count,
        RUN_AGE,
        |record, _| set_agent_fields(record),
    );
    spooler.run_jobs(run_count);
    sync_filesystem();

    let measure_sa = |env: &BenchEnvironment| {
        env.prepare_command("sa-status --all").measure_expecting("completed", run_count).wall_time
    };
    let measure_tsp =
        || spooler.prepare_command("tsp -l").measure_expecting("finished", run_count).wall_time;
    let [commands_time, agents_time, tsp_time] = sample_medians(
        context.select_by_mode(31, 1),
        [&|| measure_sa(commands_env), &|| measure_sa(&agents_env), &measure_tsp],
    );

    TableRow::new(
        format!("`sa-status --all` over {} runs", format_count(run_count)),
        commands_time,
    )
    .with_peer("`tsp -l`", tsp_time)
    .with_max_ratio(0.3)
    .print_row();
    TableRow::new("… with agents' records, twice as long", agents_time)
        .with_peer("`tsp -l`", tsp_time)
        .print_row();
}

/// Sets the fields that the record of a typical agent has.
fn set_agent_fields(record: &mut Record) {
    record.kind = RunKind::Agent;
    record.runner = "pi".into();
    record.turn_count = 12;
    record.agent = Some("reviewer".into());
    record.model = Some("anthropic/claude-sonnet-4-5".into());
    record.name = Some(format!("audit-{}", record.id));
    record.tags = vec!["nightly".into()];
    record.title = "Audit the parser for unchecked lengths, and cite each finding by line".into();
    record.usage = Usage {
        input: 8_214,
        output: 1_930,
        cache_read: 61_400,
        cache_write: 5_120,
        cost: Some(0.0912),
    };
    record.context_tokens = Some(14_300);
}

fn report_idle_gc(context: &BenchContext, env: &BenchEnvironment, run_count: usize) {
    let measure_gc = || env.prepare_command("sa-gc").measure_usage().wall_time;
    let [gc_time] = sample_medians(context.select_by_mode(11, 1), [&measure_gc]);
    env.assert_run_count("completed", run_count);

    TableRow::new(
        format!("`sa-gc` with nothing due among {} runs", format_count(run_count)),
        gc_time,
    )
    .with_max_value(Duration::from_millis(75))
    .print_row();
}

fn report_common_commands(context: &BenchContext, large_env: &BenchEnvironment, run_count: usize) {
    let empty_env = context.create_agent_environment(Runner::NativeOpenai);
    for env in [large_env, &empty_env] {
        env.prepare_command("sa-launch -w -n ended --exec echo ready").run_to_exit();
        env.wait_for_descendants();
        env.prepare_command("sa-launch -n busy").with_arg("::barrier held").run_untracked();
        env.get_model_server().wait_for_barrier("held");
    }

    // The launch is last, because it adds runs to the empty store.
    let commands = [
        ("sa-status", "running"),
        ("sa-wait ended", "ready"),
        ("sa-steer busy hello", "queued"),
        ("sa-launch -w --exec echo ready", "ready"),
    ];
    for (command_line, expected_text) in commands {
        let measure_command = |env: &BenchEnvironment| {
            env.prepare_command(command_line).measure_expecting(expected_text, 1).wall_time
        };
        let [large_store_time, empty_store_time] = sample_medians(
            context.select_by_mode(101, 2),
            [&|| measure_command(large_env), &|| measure_command(&empty_env)],
        );
        TableRow::new(
            format!("`{command_line}` with {} finished runs", format_count(run_count)),
            large_store_time,
        )
        .with_peer("empty store", empty_store_time)
        .with_max_ratio(1.5)
        .print_row();
    }
}
