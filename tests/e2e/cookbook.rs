//! Runs the recipes of sa-cookbook(7) verbatim, with the real pi.

mod ci_jobs;
mod operations;

use sa_tests::*;

/// Returns the code blocks under `heading`.
pub fn read_recipe(heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(get_repository_root().join("man/sa-cookbook.7.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .expect("the recipe is in the cookbook");
    section
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap().1.into())
        .collect()
}

/// Creates a checkout with two source files. Returns `None` if a required program is missing.
fn create_project() -> Option<TestEnvironment> {
    let env = TestEnvironment::new().with_runner(Runner::Pi)?;
    env.write_file("src/a.rs", "fn run_a() {}\n");
    env.write_file("src/b.rs", "fn run_b() {}\n");
    env.init_repository();
    env.require_programs(&["jq", "make", "tmux"]).then_some(env)
}

#[test]
fn ci_review_exit_code_distinguishes_finding_from_provider_error() {
    let Some(env) = create_project() else { return };
    env.install_script("review.sh", &read_recipe("Three reviewers")[0]);
    let run_review = || env.run_shell("GITHUB_STEP_SUMMARY=summary.md review.sh");
    run_review().assert_exit_code(2);

    env.write_file("src/a.rs", "fn run_a() { panic!() }\n");
    env.get_model_server().add_rule("real and severe", r#"::say ["a always panics"]"#);
    env.get_model_server().add_rule("security holes", "::times 1 ::http 404 ::say It panics.");
    run_review().assert_exit_code(2).assert_stderr_contains("(dependency)");
    run_review().assert_exit_code(1).assert_stdout_eq("a always panics\n");
    assert!(env.get_model_server().get_last_request().contains_text("## security\n\nIt panics."));
    assert!(env.read_file("summary.md").contains("a always panics"));
}

#[test]
fn ci_review_succeeds_when_there_are_no_findings() {
    let Some(env) = create_project() else { return };
    env.install_script("review.sh", &read_recipe("Three reviewers")[0]);
    env.write_file("src/a.rs", "fn run_safely() {}\n");
    env.get_model_server().add_rule("real and severe", "::say []");
    env.run_shell("review.sh").assert_success().assert_stdout_eq("");
}

#[test]
fn make_rebuilds_only_summary_of_changed_file() {
    let Some(env) = create_project() else { return };
    env.write_file("Makefile", &read_recipe("Summaries")[0]);
    env.run_shell("make -j16 && make -q notes/a.md notes/b.md").assert_success();
    env.write_file("src/b.rs", "fn run_changed() {}\n");
    env.run_shell("make -j16").assert_success();
    assert_eq!(env.get_model_server().get_requests().len(), 3);
    assert!(env.read_file("notes/a.md").contains("fn run_a()"));
    assert!(env.read_file("notes/b.md").contains("fn run_changed()"));
}

#[test]
fn nightly_job_runs_under_cron_without_overlapping() {
    let Some(mut env) = create_project() else { return };
    let [script, config, crontab] = <[String; 3]>::try_from(read_recipe("A nightly")).unwrap();
    env.write_file("Makefile", "check: ; test -e fixed\n");
    env.install_script("nightly.sh", &script);
    env.add_config(&config);
    let install_command = format!(
        "mkdir -p ~/.local ~/.npm-global && ln -s {} ~/.local/bin && ln -s {} ~/.npm-global/bin && ln -s {}/nightly.sh ~ && ln -s $PWD ~/project",
        get_tools_directory().display(),
        get_agents_directory().join("bin").display(),
        env.get_bin_directory().display()
    );
    env.run_shell(install_command).assert_success();
    // Keep only cron's own variables and those that prevent pi from using the network.
    for name in ["SA_HOME", "SA_RUNNER", "XDG_CONFIG_HOME", "LANG", "TMPDIR"] {
        env.unset_variable(name);
    }
    env.set_variable("PATH", "/usr/bin:/bin");
    let jobs: Vec<&str> = crontab.lines().map(|line| line.splitn(6, ' ').last().unwrap()).collect();
    let build_cron_command =
        |job: &str| env.build_command("sh", ["-c", job]).with_directory(env.get_home_directory());

    env.get_model_server().add_rule("Make the checks pass", "::barrier night ::say Nothing to do.");
    env.get_model_server().add_rule("does not pass its check", "::write fixed yes ::say Fixed.");
    let first_job = build_cron_command(jobs[0]).spawn_background();
    env.get_model_server().wait_for_barrier("night");
    build_cron_command(jobs[0])
        .run_to_exit()
        .assert_success()
        .assert_stdout_eq("")
        .assert_stderr_contains("still live");
    // The second project's run is not skipped.
    env.run_shell("git clone -q . ~/website && cp Makefile ~/website").assert_success();
    let second_job = build_cron_command(jobs[1]).spawn_background();
    env.get_model_server().wait_for_arrivals("night", 2);

    env.get_model_server().open_barrier("night");
    for job in [first_job, second_job] {
        job.wait_for_exit()
            .assert_success()
            .assert_stdout_contains("Fixed.\ndiff --git a/fixed b/fixed");
    }
    assert!(!env.has_file("fixed"));
}

#[test]
fn review_loop_ends_when_review_has_no_findings() {
    let Some(env) = create_project() else { return };
    env.install_script("until-clean.sh", &read_recipe("Review until")[0]);
    env.get_model_server().add_rule("A reviewer found these", "::write new.rs fixed ::say Done.");
    env.get_model_server().add_rule("+flawed", r#"::say ["it is flawed"]"#);
    env.get_model_server().add_rule("+fixed", "::say []");
    env.run_command("until-clean.sh", ["::write new.rs flawed ::say Done."])
        .assert_success()
        .assert_stdout_eq("");
    assert_eq!(env.read_file("new.rs"), "fixed");
}

#[test]
fn tmux_recipe_opens_one_pane_per_run() {
    let Some(env) = create_project() else { return };
    env.write_file("panes.sh", &read_recipe("A tmux pane")[0]);
    env.get_model_server().add_rule("Find bugs", "::barrier seen ::say None.");
    let run_tmux = |command: &str| {
        env.run_shell(format!("tmux -S {}/tmux {command}", env.get_root_directory().display()))
            .assert_success()
    };
    run_tmux("new-session -d -x 200 -y 50 'sh panes.sh; cat'");
    env.get_model_server().wait_for_arrivals("seen", 2);
    assert_eq!(run_tmux("list-panes").get_lines().len(), 3);
    wait_until("a pane shows its run", || {
        run_tmux("capture-pane -p -t .1").stdout.contains("Find bugs")
    });
    env.get_model_server().open_barrier("seen");
    wait_until("the panes have closed", || run_tmux("list-panes").get_lines().len() == 1);
}
