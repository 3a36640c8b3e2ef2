//! Runs the recipes of sa-cookbook(7) for depfiles and patches verbatim.

use sa_tests::*;

use crate::cookbook::read_recipe;

#[test]
fn build_tools_rerun_only_agent_that_read_changed_file() {
    let [makefile, ninja_file] = <[String; 2]>::try_from(read_recipe("Rerunning")).unwrap();
    for tool in ["make", "ninja"] {
        let env = TestEnvironment::with_native_runner();
        if !env.require_programs(&[tool]) {
            return;
        }
        env.write_file("Makefile", &makefile);
        env.write_file("build.ninja", &ninja_file);
        for topic in ["config", "errors"] {
            env.write_file(format!("src/{topic}.rs"), "original");
            env.write_file(
                format!("questions/{topic}.txt"),
                format!("::read src/{topic}.rs\n::result\n"),
            );
        }
        let count_runs_after = |change: &str| {
            env.run_shell(format!("{change} && {tool}")).assert_success();
            env.run_shell("sa-status --all -q").get_lines().len()
        };

        assert_eq!(count_runs_after("true"), 2);
        assert_eq!(count_runs_after("echo unread > src/other.rs"), 2);
        assert_eq!(count_runs_after("echo changed > src/errors.rs"), 3);
        assert!(env.read_file("answers/errors.md").contains("changed"));
        assert_eq!(count_runs_after("rm src/config.rs"), 4);
        assert_eq!(count_runs_after("true"), 4);
    }
}

#[test]
fn patch_target_exists_only_after_agent_passes_gate() {
    let env = TestEnvironment::with_native_runner();
    if !env.require_programs(&["make"]) {
        return;
    }
    let recipe = &read_recipe("A patch")[0];
    env.write_file("Makefile", format!("{recipe}\ncheck:\n\ttest ! -e broken\n"));
    env.write_file(".gitignore", "patches/\n");
    env.write_file("tasks/fix.md", "::write fixed yes\n::say Done.\n");
    env.write_file("tasks/break.md", "::write broken yes\n::say Done.\n");
    env.write_file("tasks/idle.md", "::say Nothing to do.\n");
    env.init_repository();

    env.run_shell("make -k -j3").assert_exit_code(2);
    env.run_shell("ls patches/*.patch").assert_stdout_eq("patches/fix.patch\n");
    env.run_shell("git status --porcelain; make -q patches/fix.patch")
        .assert_success()
        .assert_stdout_eq("");
    env.run_shell("git apply patches/fix.patch").assert_success();
    assert_eq!(env.read_file("fixed"), "yes");
}
