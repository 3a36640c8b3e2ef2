//! The extension that confines pi's file tools, and sends its commands to the sandbox.

use serde_json::json;

use crate::process::ProcessContext;

/// pi reads these itself, so they would expose its own environment.
const PROCESS_PATHS: [&str; 2] = ["/proc", "/sys"];

/// Returns `None` if the run has no sandbox.
pub fn render_sandbox_extension(context: &ProcessContext) -> Option<String> {
    let mut policy = (context.build_file_policy)()?;
    policy
        .readable_paths
        .retain(|path| !PROCESS_PATHS.iter().any(|hidden| path.starts_with(hidden)));
    let directory = context.sandbox.map(|sandbox| sandbox.get_directory());
    policy.writable_paths.extend(directory.map(|directory| directory.get_temp_directory()));

    let settings = json!({
        "writablePaths": policy.writable_paths,
        "readablePaths": policy.readable_paths,
        "hiddenPaths": policy.hidden_paths,
        "shellPath": directory.map(|directory| directory.get_shell_path()),
    });
    Some(include_str!("sandbox.js").replacen("SETTINGS", &settings.to_string(), 1))
}
