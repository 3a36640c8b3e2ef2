//! The `-o` output file, and the schema and gate checks that precede writing it.

use super::*;

#[test]
fn output_file_is_written_only_on_success() {
    let env = TestEnvironment::new();
    env.run_shell(
        "umask 027; sa-launch -w -o new/dir/out --exec echo one && stat -c %a new/dir/out",
    )
    .assert_success()
    .assert_stdout_eq("640\n");

    env.run_shell("sa-launch -w -o new/dir/out --exec sh -c 'echo two; false'")
        .assert_exit_code(1)
        .assert_stdout_eq("");

    env.run_shell("sa-launch -w -o new/dir/out --gate false --exec echo three").assert_exit_code(1);
    env.run_shell("cat new/dir/out; ls -A new/dir").assert_stdout_eq("one\nout\n");
}

#[test]
fn output_follows_symlinks_and_never_replaces_special_files() {
    let env = TestEnvironment::new();
    env.run_shell(
        "mkdir sub; ln -s sub/real link; sa-launch -w -C sub -o link --exec echo one; \
         test -L link && cat sub/real",
    )
    .assert_success()
    .assert_stdout_eq("one\n");

    env.run_shell("chmod 600 sub/real; sa-launch -w -o link --exec echo two; stat -c %a sub/real")
        .assert_success()
        .assert_stdout_eq("600\n");

    env.run_shell(
        "mkfifo pipe; cat pipe & sa-launch -w -o pipe --exec echo three; wait; test -p pipe",
    )
    .assert_success()
    .assert_stdout_eq("three\n");

    env.run_shell("sa-launch -w -o /dev/stdout --exec echo four")
        .assert_success()
        .assert_stdout_eq("four\n");
}

#[test]
fn output_follows_symlink_to_directory_created_by_run() {
    let env = TestEnvironment::new();
    env.run_shell(
        "ln -s build latest; sa-launch -w -o latest/out --exec sh -c 'mkdir build; echo made'",
    )
    .assert_success();
    assert_eq!(env.read_file("build/out"), "made\n");
}

#[test]
fn output_to_descriptor_symlink_does_not_replace_target_file() {
    let env = TestEnvironment::new();
    env.run_shell(
        "ln -s /dev/stdout link; { echo one; sa-launch -w -o link --exec echo two; } > log",
    )
    .assert_success();

    env.run_shell("sa-launch -w -o /dev/stdin --exec true < log")
        .assert_exit_code(2)
        .assert_error_line("descriptors");
    assert_eq!(env.read_file("log"), "one\ntwo\n");
}

#[test]
fn invalid_output_path_starts_no_run() {
    let env = TestEnvironment::new();
    env.run_shell("printf 'a\nnew/../a' | sa-launch --each -o {} --exec true")
        .assert_exit_code(2)
        .assert_error_line("two runs");

    env.run_shell("ln -s loop loop").assert_success();
    for path in ["new/..", "loop/out", &"x".repeat(256)] {
        env.run_command("sa-launch", ["-o", path, "--exec", "true"])
            .assert_exit_code(2)
            .assert_error_line("-o ");
    }
}

#[test]
fn output_write_error_fails_run_and_preserves_answer() {
    let env = TestEnvironment::new();
    let record = env
        .run_shell("sa-launch -w --json -o dir/out --exec sh -c 'touch dir; echo kept'")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(record["reason"], "output");
    assert_eq!(record["partial"], "kept\n");
}

#[test]
fn make_rebuilds_output_when_source_changes_during_run() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(
        "Makefile",
        "%.md: %.rs ; @sa-launch -w -a scout -i $< -o $@ '::barrier g ::say summary'\n",
    );
    env.write_file("a.rs", "one");
    let make_process = env.spawn_command("make", ["a.md"]);
    env.get_model_server().wait_for_barrier("g");

    // File timestamps are coarser than the system clock, so repeat the write until it is newer.
    let launch_time = std::time::SystemTime::now();
    wait_until("the modification time of a.rs is after the launch time", || {
        env.write_file("a.rs", "two").metadata().unwrap().modified().unwrap() > launch_time
    });
    env.get_model_server().open_barrier("g");
    make_process.wait_for_exit().assert_success();
    env.run_shell("make -q a.md").assert_exit_code(1);

    env.run_shell("make a.md && make -q a.md").assert_success();
}

#[test]
fn schema_accepts_any_top_level_type() {
    let env = TestEnvironment::new();
    env.write_file("schema.json", "\u{feff}{\r\n\"type\": \"integer\", \"minimum\": 1\r\n}\r\n");
    let record = env
        .run_shell("sa-launch -w --json --schema schema.json --exec echo 3")
        .assert_success()
        .parse_json();
    assert_eq!(record["value"], 3);

    env.run_shell("sa-launch -w --schema schema.json --exec echo 0")
        .assert_exit_code(1)
        .assert_error_line("minimum");

    let nested_schema =
        r##"{"$defs": {"n": {"type": "null"}}, "type": "array", "items": {"$ref": "#/$defs/n"}}"##;
    env.run_command("sa-launch", ["-w", "--schema", nested_schema, "--exec", "echo", "[ null ]"])
        .assert_success()
        .assert_stdout_eq("[null]\n");

    env.run_command("sa-launch", ["-w", "--schema", nested_schema, "--exec", "echo", "[null, 1]"])
        .assert_exit_code(1)
        .assert_error_line("at /1");
}

#[test]
fn external_schema_reference_is_rejected_without_fetching() {
    let env = TestEnvironment::with_native_runner();
    let file_url = format!("file://{}", env.write_file("other.json", "{}").display());

    for reference in [file_url, "http://schemas.invalid/other.json".into()] {
        let schema = json!({"$ref": reference}).to_string();
        env.run_command("sa-launch", ["--schema", &schema, "task"])
            .assert_exit_code(2)
            .assert_error_line("JSON Schema");
    }

    // The mock server is the environment's HTTP proxy, so it records any fetch.
    assert!(env.get_model_server().get_blocked_requests().is_empty());
}

#[test]
fn gate_reads_answer_in_run_directory_within_timeout() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("sub/expected", "right\n");
    env.run_shell("sa-launch -w -C sub --gate 'cmp - expected' '::say right'")
        .assert_success()
        .assert_stdout_eq("right\n");

    env.run_shell("sa-launch -w -C sub --gate 'diff - expected' '::say wrong'")
        .assert_exit_code(1)
        .assert_error_line("(gate)")
        .assert_stderr_contains("> right");

    env.run_shell("sa-launch -w --timeout 1 --gate 'sleep 999' --exec true")
        .assert_exit_code(1)
        .assert_error_line("(timeout)");
    env.wait_for_no_processes();
}
