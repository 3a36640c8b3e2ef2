//! The placeholders of `--each` for the parts of a path.

use super::*;

#[test]
fn path_placeholders_are_replaced_in_input_output_directory_name_and_key() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("src/a b.h", "header");
    let command = "echo 'src/a b.c' | sa-launch -w --json --each -i {.}.h -o ../out/{/.}.md -C {//} -n {/} Review";

    let record = env.run_shell(format!("{command} --key {{/.}}")).assert_success().parse_json();
    assert_eq!(record["name"], "a b.c");
    assert_eq!(record["cwd"], json!(env.resolve_path("src")));
    assert!(env.read_file("../out/a b.md").contains("header"));

    let reused_record =
        env.run_shell(format!("{command} --key 'a b'")).assert_success().parse_json();
    assert_eq!(reused_record["id"], record["id"]);
}

#[test]
fn path_placeholder_stays_literal_in_task_and_command() {
    let env = TestEnvironment::new();
    env.run_shell("echo a.c | sa-launch -w --each --exec echo {} {.}")
        .assert_stdout_eq("a.c {.}\n")
        .assert_stderr_contains("{.} is not replaced");
}

#[test]
fn unknown_placeholder_starts_no_run_but_name_in_braces_is_literal() {
    let env = TestEnvironment::new();
    let launch_each = |options: &str| {
        env.run_shell(format!("echo a.c | sa-launch -w --each {options} --exec true"))
    };
    for (options, expected_error) in [
        ("-o '{#}.md'", "unknown placeholder {#}"),
        ("-i '{./}'", "unknown placeholder {./}"),
        ("-n '{}-{1}'", "unknown placeholder {1}"),
        ("--key '{= s/a/b/ =}'", "unknown placeholder {="),
        ("--gate 'test -f {.}.o'", "\"$SA_ITEM\""),
    ] {
        launch_each(options).assert_exit_code(2).assert_error_line(expected_error);
    }
    assert_eq!(env.count_runs(), 0);

    launch_each("-o '{{project}}/{.}'").assert_success();
    launch_each("-I % -o '{1}/%'").assert_success();
    assert!(env.has_file("{{project}}/a") && env.has_file("{1}/a.c"));
}
