//! `grep` and `find` include every tracked file, and exclude the store.

use super::*;

#[test]
fn search_finds_tracked_file_that_gitignore_matches() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(".gitignore", "build/\n*.log\n");
    env.init_repository();
    for path in ["a.txt", "src/build/plan.py", "kept.log", "deleted.log", "z.txt"] {
        env.write_file(path, "needle\n");
    }
    env.write_file("src/build/data.bin", "\0needle\n");
    env.run_shell("git add -f . && rm deleted.log").assert_success();
    env.write_file("src/build/untracked.py", "needle\n");
    env.write_file("untracked.log", "needle\n");
    let mut agent = NativeAgent::start_with_flags(&env, &[]);

    for (tool, arguments, expected) in [
        (
            "grep",
            json!({"pattern": "needle"}),
            "a.txt:1:needle\nkept.log:1:needle\nsrc/build/plan.py:1:needle\nz.txt:1:needle\n",
        ),
        ("grep", json!({"pattern": "needle", "path": "src"}), "src/build/plan.py:1:needle\n"),
        ("grep", json!({"pattern": "needle", "path": "src", "glob": "!build"}), "Nothing found"),
        (
            "grep",
            json!({"pattern": "needle", "offset": 1, "limit": 1}),
            "kept.log:1:needle\n[More results: use offset=2]",
        ),
        ("find", json!({"pattern": "*.{py,log}"}), "kept.log\nsrc/build/plan.py\n"),
        ("find", json!({"pattern": "{src,build}"}), "src/\nsrc/build/\n"),
    ] {
        assert_eq!(agent.call_tool(tool, arguments.clone()).unwrap(), expected, "{arguments}");
    }
}

#[test]
fn search_finds_tracked_ignored_file_in_nested_checkout() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("library/.gitignore", "*.log\n");
    env.write_file("library/kept.log", "needle\n");
    env.run_shell("cd library && git init -q && git add -f .").assert_success();

    let result =
        NativeAgent::start_with_flags(&env, &[]).call_tool("grep", json!({"pattern": "needle"}));
    assert_eq!(result.unwrap(), "library/kept.log:1:needle\n");
}

#[test]
fn search_does_not_follow_symlink_that_replaced_tracked_path() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(".gitignore", "build\n*.log\n");
    env.init_repository();
    env.write_file("build/key", "");
    env.write_file("~/private/key", "SECRET\n");
    env.run_shell(
        "ln -s ~/private/key a.log && git add -f . && rm -r build && ln -s ~/private build",
    )
    .assert_success();

    let result =
        NativeAgent::start_with_flags(&env, &[]).call_tool("grep", json!({"pattern": "SECRET"}));
    assert_eq!(result.unwrap(), "Nothing found");
}

#[test]
fn search_skips_store_inside_working_directory() {
    for is_checkout in [true, false] {
        let mut env = TestEnvironment::with_native_runner();
        env.write_file("notes", "needle\n");
        if is_checkout {
            env.init_repository();
        }
        env.set_variable("SA_HOME", env.resolve_path("state/sa"));

        env.run_command("sa-launch", ["-w", r#"::tool grep {"pattern":"needle"} ::result"#])
            .assert_success()
            .assert_stdout_eq("notes:1:needle\n");
        env.run_command("sa-launch", ["-w", r#"::tool find {"pattern":"*.json*"} ::result"#])
            .assert_success()
            .assert_stdout_eq("Nothing found\n");
    }
}
