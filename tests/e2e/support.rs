//! Helpers shared by the tests of sa-status, sa-top, sa-mcp, sa-native and the intercom.

use sa_tests::*;

/// Launches a run, waits for it to complete or fail, and returns its id.
pub fn launch_and_wait(env: &TestEnvironment, args: &[&str]) -> String {
    let run_id = env.launch_run(args);
    env.run_command("sa-wait", ["-q", &run_id])
        .assert_satisfies(|output| output.exit_code <= 1, "exit code 0 or 1");
    run_id
}

pub fn overwrite_run_file(env: &TestEnvironment, run_id: &str, file_name: &str, content: &str) {
    let path = env.get_store_directory().join("runs").join(run_id).join(file_name);
    std::fs::write(path, content).unwrap();
}

/// Returns the mock model's directive that calls the tool `name`.
pub fn format_tool_call(name: &str, arguments: Value) -> String {
    format!("::tool {name} {arguments} ")
}

#[track_caller]
pub fn assert_contains(text: &str, substring: &str) {
    assert!(text.contains(substring), "expected {substring:?} in:\n{text:.3000}");
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert_contains(text, substring);
    }
}
