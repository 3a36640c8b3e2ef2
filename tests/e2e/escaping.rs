//! Text that a terminal or a CI server would interpret is escaped in machine-readable output.

use sa_tests::*;

#[test]
fn json_escapes_control_characters_and_keeps_value() {
    let env = TestEnvironment::new();
    let text = "é\u{9b}2J\u{7f}\u{202e}語";
    let launch =
        env.run_command("sa-launch", ["-w", "--json", "-n", text, "--exec", "printf", text]);
    assert_eq!(launch.parse_json()["result"], text);

    let preview = env.run_command("sa-launch", ["--dry-run", "--json", text, "--exec", "cat"]);
    for output in [launch, preview, env.run_shell("sa-status --all --json")] {
        output
            .assert_success()
            .assert_stdout_contains(r"é\u009b2J\u007f\u202e語")
            .assert_stdout_excludes("\u{9b}");
    }
}

#[test]
fn junit_report_contains_no_attachment_marker() {
    let env = TestEnvironment::new();
    let marker = "[[ATTACHMENT|secret.txt]]";
    let script = format!("echo '{marker}'; echo '{marker}' >&2; exit 1");
    env.run_command("sa-launch", ["-w", "-n", marker, "--exec", "sh", "-c", &script])
        .assert_exit_code(1);

    env.run_shell("sa-status --all --format junit")
        .assert_success()
        .assert_stdout_contains("[[ATTACHMENT¦secret.txt]]</failure>")
        .assert_stdout_excludes("[[ATTACHMENT|");
}
