//! The recipes for retention, searching and notifications.

use std::time::Duration;

use sa_store::RunState;

use super::*;

#[test]
fn retention_recipe_archives_each_run_before_deleting_it() {
    let mut env = TestEnvironment::new();
    let [script, crontab, ..] = <[String; 4]>::try_from(read_recipe("Retention")).unwrap();
    let script_path = env.install_script("retention.sh", &script);
    let tools_directory = get_tools_directory();
    env.run_shell(format!(
        "mkdir ~/.local && ln -s {} ~/.local/bin && ln -s {} ~",
        tools_directory.display(),
        script_path.display()
    ))
    .assert_success();
    env.unset_variable("SA_HOME");
    env.set_variable("PATH", "/usr/bin:/bin");

    let add_run = |age_days: u64, state, tag: &str| {
        let store_directory = env.resolve_path("~/.local/state/sa");
        let age = Duration::from_hours(24 * age_days);
        let run_ids =
            store_fixture::add_finished_runs_with(&store_directory, 1, age, |record, _| {
                record.state = state;
                record.tags = vec![tag.into()];
            });
        run_ids[0].to_string()
    };
    let expired_ids = [
        add_run(8, RunState::Completed, "ci"),
        add_run(31, RunState::Failed, "ci"),
        add_run(366, RunState::Completed, "release-1"),
    ];
    let kept_ids = [
        add_run(364, RunState::Failed, "release-2"),
        add_run(29, RunState::Failed, "ci"),
        add_run(6, RunState::Completed, "ci"),
    ];
    let list_run_ids =
        || env.run_shell("~/.local/bin/sa-status --all -q").assert_success().get_lines();
    let jobs: Vec<&str> = crontab.lines().map(|line| line.splitn(6, ' ').last().unwrap()).collect();

    env.run_shell(format!("TAR_OPTIONS=--invalid {}", jobs[0]))
        .assert_satisfies(|output| output.exit_code != 0, "a failure");
    assert_eq!(list_run_ids().len(), 6);
    env.run_shell(format!("rm ~/sa-archive/*; {}", jobs[1]))
        .assert_stdout_contains("no retention pass");

    for job in jobs {
        env.run_shell(job).assert_success().assert_stdout_eq("").assert_stderr_eq("");
    }
    assert_eq!(list_run_ids(), kept_ids);
    env.run_shell("for file in ~/sa-archive/*.tar.gz; do tar -xf $file; done").assert_success();
    for run_id in expired_ids {
        assert_eq!(env.read_file(format!("{run_id}/output.1")), store_fixture::ANSWER);
        assert!(env.read_file("~/sa-archive/deleted.jsonl").contains(&run_id));
    }
}

#[test]
fn retention_recipe_deletes_idle_cached_worktrees() {
    let env = TestEnvironment::new();
    env.write_file(".gitignore", "target\n");
    env.init_repository();
    env.run_shell("sa-launch -w --worktree --worktree-cache target --exec mkdir target")
        .assert_success();
    let list_trees = || env.run_shell(r#"ls "$SA_HOME/trees""#).assert_success().get_lines();
    assert_eq!(list_trees().len(), 1);

    env.run_shell(&read_recipe("Retention")[0]).assert_success();

    assert_eq!(list_trees(), Vec::<String>::new());
}

#[test]
fn retention_units_pass_systemd_verification() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["systemd-analyze"]) {
        return;
    }
    let [script, _, service, timer] = <[String; 4]>::try_from(read_recipe("Retention")).unwrap();
    env.write_file("~/.config/systemd/user/sa-retention.service", service);
    env.write_file("~/.config/systemd/user/sa-retention.timer", timer);
    env.write_file("~/retention.sh", script);

    env.run_shell("chmod +x ~/retention.sh && XDG_RUNTIME_DIR=$TMPDIR systemd-analyze --user verify ~/.config/systemd/user/*")
        .assert_success()
        .assert_stderr_excludes("sa-retention");
}

#[test]
fn find_recipe_shows_run_that_is_chosen_in_fzf() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["fzf"]) {
        return;
    }
    env.install_script("sa-find", &read_recipe("Finding a run")[0]);
    for (name, answer) in [
        ("parser", "a deadlock in the parser"),
        ("lexer", "a deadlock in the lexer"),
        ("parser-2", "no bug"),
    ] {
        env.write_file("answer", answer);
        env.run_command("sa-launch", ["-w", "-n", name, "--exec", "cat", "answer"])
            .assert_success();
    }

    env.run_shell("FZF_DEFAULT_OPTS=--filter=parser sa-find 'dead.ock'")
        .assert_success()
        .assert_stdout_contains("a deadlock in the parser")
        .assert_stdout_excludes("lexer")
        .assert_stdout_excludes("no bug");
}

#[test]
fn notification_recipe_reports_questions_and_failures() {
    let env = TestEnvironment::new();
    if !env.require_programs(&["jq"]) {
        return;
    }
    env.install_script("notify-send", r#"echo "$4""#);
    let notifier = env.spawn_command("sh", ["-c", &read_recipe("Desktop notifications")[0]]);
    env.launch_run(["-n", "asker", "--exec", "sa-steer", "--ask", "Which?"]);
    notifier.wait_for_stdout("asker asking: sa-steer --ask");

    env.run_shell("sa-launch -w --exec true; sa-launch -w -n broken --exec false")
        .assert_exit_code(1);
    notifier.wait_for_stdout("broken failed: ");
    assert_eq!(notifier.kill_group().get_lines().len(), 2);
}
