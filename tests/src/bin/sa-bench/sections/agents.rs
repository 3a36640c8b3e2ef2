//! The cost of a large number of agent files.

use std::time::Duration;

use sa_tests::Runner;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{TableRow, format_count};

pub fn run_section(context: &BenchContext) {
    let round_count = context.select_by_mode(41, 1);
    let file_count = context.select_by_mode(1000, 10);
    let many_files_env = create_environment_with_agents(context, file_count);
    let one_file_env = create_environment_with_agents(context, 1);
    sync_filesystem();

    let measure_list = || {
        many_files_env
            .prepare_command("sa-agents list")
            .measure_expecting("Checks part", file_count)
    };
    let [list_usage] = sample_medians(round_count, [&measure_list]);
    TableRow::new(
        format!("`sa-agents list` over {} files", format_count(file_count)),
        list_usage.wall_time,
    )
    .with_max_value(Duration::from_millis(30))
    .print_row();

    let [many_files_time, one_file_time] = sample_medians(
        round_count,
        [&|| measure_launch(&many_files_env), &|| measure_launch(&one_file_env)],
    );
    TableRow::new("`sa-launch -w -a NAME` among them, native", many_files_time)
        .with_peer("one file", one_file_time)
        .with_max_ratio(1.2)
        .print_row();
}

/// Creates an environment with `file_count` user-level agent files of about 4 kB each.
pub fn create_environment_with_agents(
    context: &BenchContext,
    file_count: usize,
) -> BenchEnvironment {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    let instructions =
        "- Read the code and its tests before you judge, and cite each finding by line.\n"
            .repeat(50);
    for index in 0..file_count {
        let content = format!(
            "---\nname: checker-{index}\n\
             description: Checks part {index} for bugs. Use it after a change there.\n\
             tools: Read, Grep, Glob\nmodel: inherit\n---\n\nYou check part {index}.\n\n{instructions}"
        );
        env.write_file(format!("~/.config/sa/agents/checker-{index}.md"), content);
    }
    env
}

fn measure_launch(env: &BenchEnvironment) -> Duration {
    let command = env.prepare_command("sa-launch -w -a checker-0").with_arg("::say ready");
    let usage = command.measure_expecting("ready", 1);
    assert!(env.get_model_server().get_last_request().contains_text("You check part 0."));
    usage.wall_time
}
