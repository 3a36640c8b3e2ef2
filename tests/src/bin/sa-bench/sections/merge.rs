//! sa-merge against a loop of `git apply` and `git commit`, and the cost of its bisection.

use std::ops::Range;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::sync_filesystem;
use crate::sampling::sample_medians;
use crate::table::{Quantity, TableRow, format_count};

const FILES_PER_DIRECTORY: usize = 100;
const APPLY_LOOP: &str = r#"for patch in ../patches/*; do git apply --index "$patch" && git commit -qm "$patch" || exit; done"#;
/// Appends one byte to its log, and fails if the patch of `BAD_ITEM` is merged.
const GATE: &str = r#"echo >> "$GATE_LOG"; ! grep -rqx "edited $BAD_ITEM" ."#;

pub fn run_section(context: &BenchContext) {
    let patch_count = context.select_by_mode(200, 10);
    let env = context.create_environment();
    write_files(&env, 0..patch_count);
    env.init_repository();
    launch_runs(&env, patch_count);

    report_bisection(context, &env, patch_count);
    report_merge(context, &env, patch_count, patch_count, 0.5);

    // The runs keep their small base, because 200 checkouts of the large one would take minutes.
    let file_count = context.select_by_mode(20_000, 200);
    write_files(&env, patch_count..file_count);
    run_shell(&env, "git add -A && git commit -qm large");
    report_merge(context, &env, patch_count, file_count, 0.1);
}

fn write_files(env: &BenchEnvironment, indexes: Range<usize>) {
    for index in indexes {
        let content = format!("file {index}\n").repeat(20);
        env.write_file(format!("d{}/{index}.txt", index / FILES_PER_DIRECTORY), content);
    }
}

fn run_shell(env: &BenchEnvironment, script: &str) {
    env.prepare_command("sh -ec").with_arg(script).run_to_exit();
}

/// Launches runs that each edit one file, and saves their patches in `../patches`.
fn launch_runs(env: &BenchEnvironment, patch_count: usize) {
    let edit_script =
        format!("echo edited $SA_ITEM >> d$((SA_ITEM / {FILES_PER_DIRECTORY}))/$SA_ITEM.txt");
    env.prepare_command("sa-launch -w --each -j 2 -t patch --worktree --exec sh -c")
        .with_arg(edit_script)
        .with_stdin_lines(0..patch_count)
        .run_to_exit();
    run_shell(
        env,
        "mkdir ../patches; for id in $(sa-status -q --tag patch); do sa-status --patch $id > ../patches/$id; done",
    );
}

fn report_merge(
    context: &BenchContext,
    env: &BenchEnvironment,
    patch_count: usize,
    file_count: usize,
    max_ratio: f64,
) {
    let measure_merge = || {
        sync_filesystem();
        let command = env.prepare_command("sa-merge --branch merged --tag patch");
        let usage = command.measure_expecting("\tmerged\t", patch_count);
        run_shell(env, "git branch -M merged last-merged");
        usage.total_time
    };
    let measure_loop = || {
        run_shell(env, "git switch -qC applied");
        sync_filesystem();
        let usage = env.prepare_command("sh -c").with_arg(APPLY_LOOP).measure_usage();
        run_shell(env, "git switch -q main");
        usage.total_time
    };

    let round_count = if file_count > patch_count { 1 } else { context.select_by_mode(3, 1) };
    let [merge_time, loop_time] = sample_medians(round_count, [&measure_merge, &measure_loop]);
    run_shell(env, "git diff --exit-code applied last-merged");

    let label = format!("`sa-merge`, {patch_count} patches in {} files", format_count(file_count));
    TableRow::new(label, merge_time)
        .with_peer("`git apply` and `git commit`", loop_time)
        .with_max_ratio(max_ratio)
        .print_row();
}

fn report_bisection(context: &BenchContext, env: &BenchEnvironment, patch_count: usize) {
    // The gate counts its runs in a file outside its checkout.
    env.disable_sandbox();
    let log_path = env.write_file("../gate.log", "");
    let stdout = env
        .prepare_command("sh -c")
        .with_arg(r#"sa-merge --branch gated --tag patch --gate "$0"; test $? = 1"#)
        .with_arg(GATE)
        .with_variable("GATE_LOG", &log_path)
        .with_variable("BAD_ITEM", context.select_by_mode("137", "7"))
        .run_to_exit();
    stdout.assert_match_count("\tgate_failed\t", 1);
    stdout.assert_match_count("\tmerged\t", patch_count - 1);

    let gate_count = env.read_file(log_path).len() as u64;
    assert!(gate_count > 0, "the gate wrote nothing to its log");
    TableRow::new(
        format!("Gate runs to find one bad patch among {patch_count}"),
        Quantity::Count(gate_count),
    )
    .with_max_value(Quantity::Count(12))
    .print_row();
}
