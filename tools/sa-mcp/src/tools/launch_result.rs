//! Builds the result of a `launch` or `workflow` call whose runs have started.

use sa_cli::Result;
use sa_cli::client::launch::LaunchedRuns;
use sa_cli::render::record::format_short_label;

use super::context::ToolContext;
use super::result::{ToolResult, truncate_diagnostic};
use super::run_wait::RunWait;

/// Waits for the runs, and returns their answers followed by the warnings.
pub fn wait_for_launched_runs(
    context: &ToolContext,
    launched_runs: LaunchedRuns,
) -> Result<ToolResult> {
    let footer = format_warnings(&launched_runs);
    let wait = RunWait { run_ids: launched_runs.run_ids, footer, ..RunWait::default() };
    wait.wait_for_result(context)
}

/// Returns the labels of the runs followed by the warnings, without waiting.
pub fn list_launched_runs(
    context: &ToolContext,
    launched_runs: LaunchedRuns,
) -> Result<ToolResult> {
    let mut text = String::new();
    for &run_id in &launched_runs.run_ids {
        let record = context.session.store.get_run(run_id).read_record()?;
        text += &format!("Started run {}\n", format_short_label(&record));
    }
    text += &format_warnings(&launched_runs);
    Ok(ToolResult::from_text(text.trim_end()))
}

fn format_warnings(launched_runs: &LaunchedRuns) -> String {
    truncate_diagnostic(launched_runs.warnings.join("\n"))
}
