//! Launching one run: input, answer, validation and detaching from the caller.

use super::*;

#[test]
fn command_answer_equals_stdout_bytes() {
    let env = TestEnvironment::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(300_001).collect();
    let output = env
        .build_command("sa-launch", ["-w", "--stdin", "--exec", "cat"])
        .with_stdin(&bytes)
        .run_to_exit()
        .assert_success()
        .assert_stderr_eq("");
    assert!(output.stdout_bytes == bytes);

    env.run_shell("sa-launch -w 'as typed' --exec cat")
        .assert_success()
        .assert_stdout_eq("as typed");

    env.run_shell("sa-launch -w --exec printf '%s|' -w --json '' 'a b'")
        .assert_success()
        .assert_stdout_eq("-w|--json||a b|");
}

#[test]
fn command_outcome_depends_only_on_exit_status() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w --exec sh -c 'echo error: fatal >&2'")
        .assert_success()
        .assert_stderr_eq("");

    env.run_shell("sa-launch -w --exec sh -c 'echo some; echo diagnostic >&2; exit 7'")
        .assert_exit_code(1)
        .assert_stdout_eq("some\n")
        .assert_stderr_contains("exited with 7: diagnostic");

    let killed_record = env
        .run_shell("sa-launch -w --json --exec sh -c 'kill -9 $$'")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(killed_record["reason"], "exit");
    assert_eq!(killed_record["exit_code"], 137);
    assert_eq!(killed_record["result"], Value::Null);

    let record = env
        .run_shell("sa-launch -w --json --exec no-such-program")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(record["reason"], "launch");
}

#[test]
fn path_search_skips_non_executable_file_or_reports_permission_error() {
    let env = TestEnvironment::new();
    env.write_file("early/tool", "echo wrong");
    let launch_tool = || env.run_shell("PATH=early:$PATH sa-launch -w --exec tool");
    launch_tool().assert_exit_code(1).assert_error_line("tool: Permission denied");
    env.install_script("tool", "echo right");
    launch_tool().assert_success().assert_stdout_eq("right\n");
}

#[test]
fn launch_wait_and_status_print_same_record() {
    let env = TestEnvironment::new();
    let full_record = env
        .run_shell("sa-launch -w --json -n build -t ci --exec echo hi")
        .assert_success()
        .parse_json();
    let listed_record = env.run_shell("sa-status --json").assert_success().parse_json();
    let keys: Vec<&str> = listed_record.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "id state reason error name tags agent runner model cwd parent attempt \
         created_at started_at ended_at exit_code usage task_summary item pool output_path pinned"
    );

    for key in keys {
        assert_eq!(listed_record[key], full_record[key], "{key}");
    }
    assert_eq!(
        listed_record["usage"],
        json!({"input": 0, "output": 0, "cache_read": 0, "cache_write": 0, "cost": null})
    );
    assert_eq!(full_record["result"], "hi\n");
    assert_eq!(env.run_shell("sa-wait --json build").parse_json(), full_record);
    assert_eq!(env.read_record("build"), full_record);
}

#[test]
fn launch_does_not_consume_stdin_of_shell_loop() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("list", "a\nb\nc\n");
    let expected_answers = "echo: Audit a\necho: Audit b\necho: Audit c\n";
    env.run_shell(r#"while read f; do sa-launch "Audit $f"; done < list | sa-wait"#)
        .assert_success()
        .assert_stdout_eq(expected_answers);

    env.run_shell("while read f; do sa-launch --exec cat; done < list | wc -l")
        .assert_success()
        .assert_stdout_eq("3\n");
}

#[test]
fn launch_closes_inherited_descriptors() {
    let env = TestEnvironment::new().with_block_command();
    env.write_file(
        "Makefile",
        "all: a b\na b: ; +@id=$$(sa-launch --exec sh -c 'echo \"$$MAKEFLAGS\" > \
         $@.flags; block $@')\n",
    );
    env.run_shell("make -j4").assert_success();
    env.run_shell("flock lock sa-launch --exec block c && flock -n lock true").assert_success();
    env.run_shell("id=$(sa-launch --exec block d 3>&1 9>&1)").assert_success();

    for name in ["a", "b", "c", "d"] {
        env.wait_for_start(name);
    }
    assert!(!env.read_file("a.flags").contains("jobserver"));
}

#[test]
fn run_outlives_shell_and_resets_ignored_signals() {
    let env = TestEnvironment::new().with_block_command();
    env.run_shell(
        "trap '' TERM INT; sa-launch -n job --exec sh -c 'block a; kill -TERM $$; \
         echo survived'; kill -KILL 0",
    )
    .assert_exit_code(137);

    env.unblock_command("a");
    env.run_shell("sa-wait job")
        .assert_exit_code(1)
        .assert_stdout_eq("a\n")
        .assert_stderr_contains("signal 15");
}

#[test]
fn invalid_arguments_print_one_error_line_and_start_no_run() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("file", "");

    for (command, expected_error) in [
        ("sa-launch --wirte task", "--write"),
        ("sa-launch one two", "two"),
        ("sa-launch --timeout soon task", "duration"),
        ("sa-launch -j 0 task", "--jobs"),
        ("sa-launch ' '", "--allow-empty"),
        ("sa-launch </dev/null", "TASK is missing"),
        ("false | sa-launch --stdin task", "--allow-empty"),
        ("sa-launch -a nobody task", "nobody"),
        ("sa-launch -m nowhere/model task", "nowhere"),
        ("sa-launch --runner pi task", "npm install"),
        ("sa-launch -i missing task", "missing"),
        ("sa-launch -C file task", "not a directory"),
        ("sa-launch -o file/out task", "not a writable directory"),
        ("sa-launch --after nobody task", "nobody"),
        ("sa-launch --resume nobody task", "nobody"),
        ("sa-launch --fork caller task", "caller"),
        ("sa-launch --via nowhere task", "launcher"),
        ("sa-launch --worktree task", "not a git repository"),
        ("sa-launch --schema '{\"type\": 3}' task", "JSON Schema"),
        ("sa-launch --schema '{\"$ref\": \"other.json\"}' task", "JSON Schema"),
        ("sa-launch --gate '' task", "--gate"),
        ("sa-launch --unique task", "--name"),
        ("sa-launch --total-cost 1 task", "--pool"),
        ("sa-launch --tools 'Bash(git diff:*)' task", "no tool is left"),
        ("sa-launch -m openai/unpriced --max-cost 1 task", "prices"),
        ("sa-launch --tools read --exec true", "--tools"),
        ("SA_JOBS=many sa-launch task", "SA_JOBS"),
        ("sa-wait nobody", "nobody"),
        ("sa-steer nobody hello", "nobody"),
    ] {
        env.run_shell(command).assert_exit_code(2).assert_error_line(expected_error);
    }
    assert!(!env.get_store_directory().exists());

    env.run_shell("SA_HOME=file/store sa-launch task")
        .assert_exit_code(125)
        .assert_error_line("SA_HOME");
    assert!(env.get_model_server().get_requests().is_empty());
}

#[test]
fn unknown_pi_model_is_rejected_before_run_is_created() {
    let Some(env) = TestEnvironment::new().with_runner(Runner::Pi) else { return };
    env.run_shell("sa-launch -m test/test-huge task")
        .assert_exit_code(2)
        .assert_error_line("test/test-huge");

    env.run_shell("sa-launch -m 'test-*' task").assert_exit_code(2).assert_error_line("matches 2");
    assert_eq!(env.count_runs(), 0);
    let plan =
        env.run_shell("sa-launch --dry-run --json -m LARGE task").assert_success().parse_json();
    assert_eq!(plan["model"], "test/test-large");
}

#[test]
fn dry_run_prints_plan_and_creates_no_files() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes", "\u{feff}first\n");
    let plan = env
        .run_shell(
            "echo piped | sa-launch --dry-run --json -a delegate --stdin -i notes -o out/a Look",
        )
        .assert_success()
        .parse_json();
    assert_eq!(plan["task"], "Look\n\npiped\n\n<file path=\"notes\">\nfirst\n</file>");
    assert_eq!(plan["timeout"], "30m");
    assert_eq!(plan["idle_timeout"], "10m");
    assert_eq!(plan["tools"], json!(["find", "grep", "ls", "read"]));

    env.run_shell("sa-launch --dry-run --exec echo hi")
        .assert_success()
        .assert_stdout_contains("echo")
        .assert_stdout_excludes("timeout");
    assert!(!env.get_store_directory().exists());
    assert!(!env.has_file("out"));
}

#[test]
fn store_is_owner_only_and_contains_no_environment_values() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell(
        "umask 0; SECRET=hunter2 sa-launch -w -j1 -n ../../name -t /tag --key ../key \
         '::say hi'",
    )
    .assert_success();
    env.wait_for_no_processes();

    env.run_shell(r#"find "$SA_HOME" -perm /077 -o -name '*name*' -o -name '*key*'"#)
        .assert_success()
        .assert_stdout_eq("");

    env.run_shell(format!(r#"grep -r -e hunter2 -e {} "$SA_HOME""#, Runner::API_KEY))
        .assert_exit_code(1);
}

#[test]
fn run_reference_resolves_by_id_then_name_then_prefix() {
    let env = TestEnvironment::new();
    let first_id = env.launch_run(["-n", "job", "--exec", "echo", "first"]);
    env.launch_run(["-n", "job", "--exec", "echo", "second"]);

    env.run_command("sa-wait", ["job", &first_id, &first_id[..4]])
        .assert_success()
        .assert_stdout_eq("second\nfirst\nfirst\n");

    env.run_command("sa-wait", [&first_id[..3]]).assert_exit_code(2);
    env.launch_run(["-n", &first_id[..4], "--exec", "echo", "named"]);
    env.launch_run(["-n", &first_id, "--exec", "echo", "same-name-as-id"]);

    env.run_command("sa-wait", [&first_id[..4], &first_id])
        .assert_success()
        .assert_stdout_eq("named\nfirst\n");
}
