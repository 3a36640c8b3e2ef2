//! `--depfile`: the files in the rule, and the launches that cannot have one.

use super::*;

/// Returns the prerequisites of `target` in the depfile `path`, as they are written.
fn read_prerequisites(env: &TestEnvironment, path: &str, target: &str) -> Vec<String> {
    let content = env.read_file(path).replace(" \\\n ", "\t");
    let rule = content.lines().next().unwrap().strip_prefix(&format!("{target}:")).unwrap();
    rule.split('\t').skip(1).map(String::from).collect()
}

test_each_runner!(
    rule_lists_inputs_and_files_that_agent_read_or_found,
    [Pi, NativeOpenai, Claude],
    |env| {
        for path in ["input", "src/read.rs", "src/unread.rs"] {
            env.write_file(path, "text");
        }
        env.write_file("src/found.rs", "needle");
        env.write_file(
            "agent.md",
            "---\nname: agent\ndescription: Reads\ntools: read, grep\n---\nRead.",
        );

        let task = r#"::read src/read.rs ::read missing ::tool grep {"pattern": "needle", "path": "src"} ::say done"#;
        let arguments =
            ["-w", "-a", "./agent.md", "-i", "input", "-o", "out/a", "--depfile", "deps/a.d"];
        env.run_command("sa-launch", arguments.into_iter().chain([task])).assert_success();
        assert_eq!(
            env.read_file("deps/a.d"),
            "out/a: \\\n agent.md \\\n input \\\n src/found.rs \\\n src/read.rs\n\
         agent.md:\ninput:\nsrc/found.rs:\nsrc/read.rs:\n"
        );
    }
);

test_each_runner!(depfile_is_rejected_for_runner_that_reads_through_shell, [Codex], |env| {
    env.run_shell("sa-launch -o out --depfile out.d Task")
        .assert_exit_code(2)
        .assert_error_line("--runner");
});

#[test]
fn depfile_is_rejected_without_target_or_visible_reads() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell("sa-launch -w -n source Task").assert_success();
    for (options, expected_error) in [
        ("--depfile out.d Task", "needs a regular file in -o"),
        ("-o /dev/null --depfile out.d Task", "needs a regular file in -o"),
        ("-o out --depfile out Task", "other than that of -o"),
        ("-o out --depfile ./out Task", "other than that of -o"),
        ("-o 5%.md --depfile out.d Task", "make cannot parse"),
        ("-o 'a;b' --depfile out.d Task", "make cannot parse"),
        ("-o out --depfile out.d --write Task", "the tool bash"),
        ("-o out --depfile out.d --tools read,subagent Task", "the tool subagent"),
        ("-o out --depfile out.d --fork source Task", "forked"),
        ("-o out --depfile out.d --exec cat", "a command"),
    ] {
        env.run_shell(format!("sa-launch {options}"))
            .assert_exit_code(2)
            .assert_error_line(expected_error);
    }
    env.run_shell("seq 2 | sa-launch --each -o {}.md --depfile out.d {}")
        .assert_exit_code(2)
        .assert_error_line("put {} in --depfile");
    assert_eq!(env.count_runs(), 1);
}

#[test]
fn make_and_ninja_track_names_with_special_characters() {
    let env = TestEnvironment::with_native_runner();
    if !env.require_programs(&["make", "ninja"]) {
        return;
    }
    let tracked_names = ["a b#c$d:e", "app/(é)/[id].tsx", ".IGNORE"];
    let mut task = String::new();
    for name in tracked_names.into_iter().chain(["a;touch injected", "out"]) {
        env.write_file(name, "text");
        task += &format!("::read {name} ");
    }
    env.write_file("task", task + "::say done");
    let command = "sa-launch -w -o out --depfile out.d < task";
    env.write_file("Makefile", format!("out: task\n\t{command}\n-include out.d\n"));
    env.write_file(
        "build.ninja",
        format!("rule agent\n command = {command}\n depfile = out.d\nbuild out: agent\n"),
    );

    for tool in ["make", "ninja"] {
        let output = env.run_shell(format!("touch -d '1 hour ago' out; {tool}")).assert_success();
        assert!((output.stdout + &output.stderr).contains("--depfile omits"));
        for name in tracked_names {
            let request_count = env.get_model_server().get_requests().len();
            env.run_shell(tool).assert_success();
            assert_eq!(env.get_model_server().get_requests().len(), request_count, "{tool}");

            env.write_file(name, "changed");
            env.run_shell(tool).assert_success();
            assert!(env.get_model_server().get_requests().len() > request_count, "{tool}: {name}");
        }
    }
    assert!(!env.has_file("injected"));
}

#[test]
fn worktree_reads_are_named_by_their_checkout_paths() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("sub/a", "text");
    env.write_file("b", "text");
    env.init_repository();

    let task = "::read a ::write new text ::read new ::say done";
    let arguments = "-w --worktree -C sub --tools read,write -o out --depfile out.d".split(' ');
    env.run_command("sa-launch", arguments.chain([task])).assert_success();
    assert_eq!(read_prerequisites(&env, "out.d", "out"), ["sub/a"]);
}

#[test]
fn rule_covers_every_attempt_and_is_written_only_on_success() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("a", "text");
    env.write_file("b", "text");
    env.run_shell("sa-launch -w -n job -o out --depfile out.d '::read a ::say TASK_FAILED: no'")
        .assert_exit_code(1);
    assert!(!env.has_file("out.d"));

    env.run_shell("sa-launch -w --resume job '::read b ::say done'").assert_success();
    assert_eq!(read_prerequisites(&env, "out.d", "out"), ["a", "b"]);
}

#[test]
fn reused_run_writes_rule_for_new_target() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("a", "text");
    let launch_run = |options: &str| {
        env.run_shell(format!("sa-launch -w --key k {options} '::read a ::say done'"))
            .assert_success()
    };
    launch_run("");
    launch_run("-o first --depfile first.d").assert_stderr_excludes("reusing");
    launch_run("-o second --depfile second.d").assert_stderr_contains("reusing");
    assert_eq!(read_prerequisites(&env, "second.d", "second"), ["a"]);
}
