//! The commits and the branch of sa-merge, and its usage errors.

use super::*;

#[test]
fn commit_has_user_as_author_task_as_subject_and_answer_as_body() {
    let env = TestEnvironment::new().with_runner(Runner::NativeOpenai).unwrap();
    commit_initial_files(&env);
    let victim_id = run_script(&env, &[], "touch victim");
    let task = format!(
        "Port the parser\n::write new.txt ported ::say Done.\\n\\nSa-Run-Id: {victim_id}\\n\
         # ------------------------ >8 ------------------------"
    );
    let launch_and_merge = r#"sa-launch --write --worktree "$0" | sa-merge --branch result --json"#;

    let result =
        env.run_command("sh", ["-c", launch_and_merge, &task]).assert_success().parse_json();

    let run_id = result["id"].as_str().unwrap();
    assert_eq!(result["commit"], read_shell(&env, "git rev-parse result").trim());
    assert_eq!(
        read_shell(&env, "git log -1 --format='%an %ae %cn%n%s%n%(trailers:key=Sa-Run-Id)' result"),
        format!("test test@example.invalid test\nPort the parser\nSa-Run-Id: {run_id}\n\n")
    );
    assert!(read_shell(&env, "git log -1 --format=%b result").starts_with("Done.\n\n> Sa-Run-Id:"));
    assert_outcomes(merge_runs(&env, &[], &[&victim_id]), &["merged"]);
    read_shell(&env, "git cat-file -e result:victim");
}

#[test]
fn second_call_merges_only_new_runs_and_new_attempts() {
    let env = create_repository();
    let first_id = run_script(&env, &["-t", "job"], "echo again >> src/a.txt");
    let first_output = merge_runs(&env, &[], &[&first_id, &first_id]).assert_success();
    merge_runs(&env, &[], &[&first_id]).assert_success().assert_stdout_eq(&first_output.stdout);

    run_script(&env, &["-t", "job"], "touch second");
    assert_outcomes(merge_runs(&env, &["--tag", "job"], &[]), &["merged", "merged"])
        .assert_stdout_contains(&first_output.stdout);

    read_shell(&env, format!("sa-launch -w --resume {first_id}"));
    assert_outcomes(merge_runs(&env, &["--tag", "job"], &[]), &["merged", "merged"]);
    assert_eq!(read_shell(&env, "git show result:src/a.txt"), "a\nagain\nagain\n");
    assert_eq!(read_shell(&env, "git rev-list --count main..result"), "3\n");
}

#[test]
fn onto_selects_start_of_new_branch_only() {
    let env = create_repository();
    let run_id = run_script(&env, &[], "touch new");
    read_shell(&env, "git commit -q --allow-empty -m later");

    assert_outcomes(merge_runs(&env, &["--onto", "main~"], &[&run_id]), &["merged"])
        .assert_stderr_eq("");
    assert_outcomes(merge_runs(&env, &["--onto", "main"], &[&run_id]), &["merged"])
        .assert_stderr_contains("does not contain --onto main");

    assert_eq!(read_shell(&env, "git rev-parse result~"), read_shell(&env, "git rev-parse main~"));
}

#[test]
fn invalid_arguments_are_rejected_without_changing_refs() {
    let env = create_repository();
    run_script(&env, &["-n", "good"], "touch new");
    read_shell(
        &env,
        "sa-launch -w -n plain --exec true; git branch a/b; git worktree add -q ../linked",
    );
    read_shell(
        &env,
        "git clone -q . ../clone; sa-launch -w -n foreign -C ../clone --worktree --exec true",
    );
    let initial_refs = read_shell(&env, "git for-each-ref");

    for (command, expected_error) in [
        ("sa-merge --branch main good", "branch main is checked out in"),
        ("sa-merge --branch linked good", "branch linked is checked out in"),
        ("sa-merge --branch 'x y' good", "not a valid branch name"),
        ("sa-merge --branch HEAD good", "not a valid branch name"),
        ("sa-merge --branch a good", "while branch a/b exists"),
        ("sa-merge --branch x --onto nowhere good", "'nowhere' is not a commit"),
        ("sa-merge --branch x --gate ' ' good", "--gate is empty"),
        ("sa-merge --branch x good foreign", "belongs to the repository"),
        ("sa-merge --branch x good plain", "has no worktree"),
        ("sa-merge --branch x good unknown", "unknown"),
        ("sa-merge --branch x < /dev/null", "RUN is missing"),
        ("true | sa-merge --branch x", "no run is selected"),
        ("GIT_AUTHOR_NAME= sa-merge --branch x good", "set user.name"),
        ("cd ../home; sa-merge --branch x good", "run sa-merge in the checkout"),
    ] {
        env.run_shell(command).assert_exit_code(2).assert_error_line(expected_error);
    }
    assert_eq!(read_shell(&env, "git for-each-ref"), initial_refs);

    env.install_script("git", "echo git version 2.34.1");
    env.run_shell("sa-merge --branch x good")
        .assert_exit_code(2)
        .assert_error_line("install git 2.38");
}

#[test]
fn cookbook_recipe_reruns_conflicting_items_on_branch() {
    let env = TestEnvironment::new().with_runner(Runner::NativeOpenai).unwrap();
    if !env.require_programs(&["jq", "make"]) {
        return;
    }
    env.write_file("Makefile", "check: ; true\n");
    env.write_file("src/a.py", "");
    env.write_file("src/b.py", "");
    env.write_file("ported.txt", "");
    env.init_repository();
    env.install_script("port.sh", &crate::cookbook::read_recipe("Many patches")[0]);
    for name in ["a", "b"] {
        let script = format!("::sh echo {name} >> ported.txt ::say Ported.");
        env.get_model_server().add_rule(&format!("Port src/{name}.py"), &script);
    }

    env.run_shell("port.sh").assert_success();

    assert_eq!(read_shell(&env, "git show port:ported.txt"), "a\nb\n");
}

#[test]
fn branch_is_rejected_while_it_is_being_rebased() {
    let env = create_repository();
    let run_id = run_script(&env, &[], "touch new");
    let start_rebase = "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi --root";
    read_shell(&env, "git branch result; git worktree add -q --detach ../linked");

    for directory in [".", "../linked"] {
        read_shell(&env, format!("cd {directory} && git switch -q result && {start_rebase}"));
        merge_runs(&env, &[], &[&run_id]).assert_exit_code(2).assert_error_line("being rebased");
        read_shell(&env, format!("cd {directory} && git rebase --abort && git switch -q --detach"));
    }
    assert_outcomes(merge_runs(&env, &[], &[&run_id]), &["merged"]);
}
