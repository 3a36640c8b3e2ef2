//! `--worktree-cache`: what passes from one worktree to the next, and what must not.

use super::*;

const CACHE_OPTIONS: [&str; 2] = ["--worktree-cache", "build"];
/// Copies each source file to `build/`, and concatenates the copies.
const MAKEFILE: &str = "\
build/all: build/a.o $(patsubst src/%.txt,build/%.o,$(wildcard src/*.txt))
\t@cat $^ > $@
build/%.o: src/%.txt
\t@mkdir -p build; cp $< $@; echo compiled $<
";

fn create_make_project() -> Option<TestEnvironment> {
    let env = TestEnvironment::new();
    env.write_file("Makefile", MAKEFILE);
    commit_initial_files(&env);
    env.require_programs(&["make"]).then_some(env)
}

/// Returns the stdout of `script`, which must complete in a worktree with the cache and `options`.
#[track_caller]
fn read_cached_output(env: &TestEnvironment, options: &[&str], script: &str) -> String {
    let run_id = run_script(env, &[&CACHE_OPTIONS, options].concat(), script);
    env.run_command("sa-wait", [&run_id]).assert_success().stdout
}

fn count_slots(env: &TestEnvironment) -> usize {
    env.get_store_directory().join("trees").read_dir().unwrap().count()
}

#[test]
fn next_run_rebuilds_only_files_that_previous_run_touched() {
    let Some(env) = create_make_project() else { return };
    let build_script = "make -s; cat build/all";

    let first_output = read_cached_output(&env, &[], "echo edited > src/b.txt; make -s");
    assert_eq!(first_output, "compiled src/a.txt\ncompiled src/b.txt\n");
    assert_eq!(read_cached_output(&env, &[], build_script), "compiled src/b.txt\na\nb\n");
    assert_eq!(read_cached_output(&env, &[], build_script), "a\nb\n");

    read_shell(&env, "echo committed > src/a.txt; git commit -qam a");
    assert_eq!(read_cached_output(&env, &[], build_script), "compiled src/a.txt\ncommitted\nb\n");
    assert_eq!(count_slots(&env), 1);
}

#[test]
fn next_run_sees_no_file_or_git_state_of_previous_run() {
    let env = create_repository();
    let describe_tree =
        "find . -path ./.git -prune -o -path ./build -prune -o -printf '%p %y %m\\n' | sort;
        cat lines.txt src/*; git status --short; git for-each-ref refs/heads; git config user.name";
    let fresh_output = read_cached_output(&env, &[], describe_tree);

    for script in [
        "echo x >> lines.txt; rm src/a.txt; mkdir -p empty/nested; touch new run.log; chmod +x src/b.txt",
        "mv src moved; ln -s moved src; git switch -qc topic; git config user.name other",
        "git update-index --skip-worktree lines.txt; echo x > lines.txt; echo /new > .gitignore; touch new",
        "mkdir src/.git src/locked; touch src/.git/x src/locked/x; chmod 500 src/locked",
    ] {
        read_cached_output(&env, &[], script);
        assert_eq!(read_cached_output(&env, &[], describe_tree), fresh_output, "{script}");
    }
}

#[test]
fn artifacts_of_previous_run_do_not_reach_next_build() {
    let Some(env) = create_make_project() else { return };
    for script in [
        "echo added > src/c.txt; make",
        "cp -p src/a.txt build/saved; echo x > src/a.txt; make; cp -p build/saved src/a.txt",
        "sed -i 's/cat /echo /' Makefile; make -B",
        "echo forged > build/all; touch -d tomorrow build/all",
    ] {
        read_cached_output(&env, &[], "make");
        read_cached_output(&env, &[], script);
        assert_eq!(
            read_cached_output(&env, &[], "make > make.log; cat build/all"),
            "a\nb\n",
            "{script}"
        );
    }
}

#[test]
fn inherited_artifacts_do_not_make_gate_pass() {
    let Some(env) = create_make_project() else { return };
    let options = [&CACHE_OPTIONS[..], &["--gate", "make && ! grep broken build/all"]].concat();
    for script in ["rm src/a.txt", "echo broken > src/b.txt; touch -d 2001-01-01 src/b.txt"] {
        read_cached_output(&env, &[], "make");
        assert_eq!(
            env.read_record(&run_script(&env, &options, script))["reason"],
            "gate",
            "{script}"
        );
    }
}

#[test]
fn installed_packages_survive_added_file_and_stay_out_of_patch() {
    let env = create_repository();
    let script = "mkdir -p build/node_modules; touch build/node_modules/package build/artifact new; : > .gitignore";
    let run_id = run_script(&env, &CACHE_OPTIONS, script);

    env.run_command("sa-status", ["--patch", &run_id])
        .assert_success()
        .assert_stdout_excludes("build/artifact");
    assert_eq!(read_cached_output(&env, &[], "find build -type f"), "build/node_modules/package\n");
}

#[test]
fn invalidation_does_not_follow_links_out_of_worktree() {
    let env = create_repository();
    let outside_directory = env.get_root_directory().join("outside");
    env.write_file("../outside/file", "");
    // The user's own build directory may be a link too.
    read_shell(&env, "ln -s ../outside build; echo /build > .gitignore; git commit -qam link");
    let options = ["--gate", "true"];

    for command in ["ln -s DIRECTORY build", "mkdir build; ln -s DIRECTORY build/link"] {
        let script = command.replace("DIRECTORY", &outside_directory.to_string_lossy());
        read_cached_output(&env, &options, &script);
    }
    read_cached_output(&env, &options, "rm lines.txt; touch new");

    assert!(env.has_file("../outside/file"));
    assert_eq!(read_cached_output(&env, &[], "ls build"), "");
}

#[test]
fn worktree_with_uncaptured_work_is_not_reused_until_its_run_releases_it() {
    let env = create_repository();
    let script = "test -e started || { echo unsaved > started; exec sleep 600; }";
    let lost_id = env.launch_run(
        [&["--worktree"], &CACHE_OPTIONS[..], &["--exec", "sh", "-c", script]].concat(),
    );
    let get_path = || env.read_record(&lost_id)["worktree"]["path"].as_str().map(String::from);
    wait_until("the run has written its file", || {
        get_path().is_some_and(|path| env.has_file(format!("{path}/started")))
    });
    env.kill_supervisor(&lost_id);

    read_cached_output(&env, &[], "! test -e started");
    assert_eq!(count_slots(&env), 2);
    env.run_shell("sa-gc --older-than 0");
    assert_eq!(count_slots(&env), 1);

    read_shell(&env, format!("sa-launch -w --resume {lost_id}"));
    env.run_command("sa-status", ["--patch", &lost_id]).assert_stdout_contains("+unsaved");
    let stash_id = run_script(&env, &CACHE_OPTIONS, "echo x > lines.txt; git stash");
    read_shell(&env, format!("sa-gc --force {stash_id}"));
    assert_eq!(count_slots(&env), 0);
}

#[test]
fn slots_belong_to_one_pool_and_gc_keeps_those_of_active_pool() {
    let env = create_repository();
    read_cached_output(&env, &["--pool", "first"], "mkdir build");
    read_cached_output(&env, &["--pool", "second"], "mkdir build");
    env.launch_run(["--pool", "first", "--exec", "sleep", "600"]);

    read_shell(&env, "sa-gc --dry-run; sa-gc --tag other");
    assert_eq!(count_slots(&env), 2);
    read_shell(&env, "sa-gc");
    assert_eq!(count_slots(&env), 1);
    read_cached_output(&env, &["--pool", "first"], "test -d build");
}

#[test]
fn fan_out_uses_one_slot_per_job_and_child_run_reaches_user_repository() {
    let env = create_repository();
    let launch_command = r#"seq 6 | sa-launch --each -j 2 --worktree --worktree-cache build \
        --exec sh -c 'test "$(cat src/a.txt)" = a && echo $SA_ITEM > src/a.txt' | sa-wait"#;
    read_shell(&env, launch_command);
    assert!(count_slots(&env) <= 2);

    read_cached_output(&env, &[], "sa-launch -w -n child --worktree --exec touch nested");
    assert_outcomes(merge_runs(&env, &["child"], &[]), &["merged"]);
}

test_each_runner!(resumed_agent_works_in_its_new_slot, [Pi, NativeOpenai, Claude, Codex], |env| {
    commit_initial_files(env);
    let options = [&["--write", "--worktree"], &CACHE_OPTIONS[..]].concat();
    let run_id = crate::support::launch_and_wait(
        env,
        &[&options[..], &["::sh touch first ::say One."]].concat(),
    );
    let other_id = run_script(env, &CACHE_OPTIONS, "echo x > lines.txt; git stash");

    env.run_command("sa-launch", ["-w", "--resume", &run_id, "::sh cp first second ::say Two."])
        .assert_success();

    env.run_command("sa-status", ["--patch", &run_id]).assert_stdout_contains("b/second");
    let other_path = env.read_record(&other_id)["worktree"]["path"].as_str().unwrap().to_owned();
    assert!(!env.has_file(format!("{other_path}/second")));
    env.run_shell("grep -rs trust_level ~/.codex/config.toml").assert_stdout_eq("");
});
