//! The files that sa-merge produces from overlapping patches.

use super::*;

#[test]
fn merge_combines_edits_of_one_file_and_reports_conflict() {
    let env = create_repository();
    let scripts = [
        "sed -i s/^10$/ten/ lines.txt",
        "sed -i s/^12$/twelve/ lines.txt",
        "sed -i s/^10$/TEN/ lines.txt; echo lost > src/a.txt",
        "true",
        "echo lost > src/b.txt; exit 1",
        "sed -i s/^10$/ten/ lines.txt",
        "sed -i s/^30$/thirty/ lines.txt; chmod +x lines.txt",
    ];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));

    let output = merge_runs(&env, &[], &run_ids.each_ref());

    let outcomes = ["merged", "merged", "conflict", "empty", "run_failed", "empty", "merged"];
    assert_outcomes(output, &outcomes)
        .assert_stderr_contains("conflicts with the branch in lines.txt");
    assert_eq!(
        read_shell(&env, "git show result:lines.txt | grep '[a-zA-Z]'"),
        "ten\ntwelve\nthirty\n"
    );
    assert_eq!(
        read_shell(
            &env,
            "git diff --name-only --summary main result; git diff --summary main result"
        ),
        "lines.txt\n mode change 100644 => 100755 lines.txt\n"
    );
    assert_eq!(read_shell(&env, "git rev-list --count main..result"), "3\n");
}

#[test]
fn merge_result_equals_cherry_picks_for_each_kind_of_change() {
    let env = create_repository();
    let scripts = [
        "git mv lines.txt numbers.txt",
        "sed -i s/^20$/twenty/ lines.txt",
        r"printf '\0\1\2' > binary; ln -s src/a.txt link",
        "rm src/a.txt; mkdir src/a.txt; echo nested > src/a.txt/file",
        "mkdir src/a.txt.d; echo other > src/a.txt.d/file; rm src/b.txt",
        r#"mkdir new; echo odd > "$(printf 'new/a "b"\\\n\377')""#,
        "mkdir new; echo plain > new/plain",
        "sed -i s/^35$/thirty-five/ lines.txt",
    ];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));

    assert_outcomes(merge_runs(&env, &[], &run_ids.each_ref()), &["merged"; 8]);

    for run_id in run_ids {
        read_shell(&env, format!("git cherry-pick refs/sa/{run_id}"));
    }
    let list_trees = |branch| read_shell(&env, format!("git log --format=%T {branch}"));
    assert_eq!(list_trees("result"), list_trees("main"));
    read_shell(&env, "git fsck --strict");
}

#[test]
fn merge_reports_conflicts_that_involve_several_paths() {
    let env = create_repository();
    let scripts = [
        "git mv lines.txt first.txt; git mv src lib; echo file > entry",
        "git mv lines.txt second.txt",
        "echo c > src/c.txt",
        "mkdir entry; echo nested > entry/file",
        "echo other > entry",
        "rm lines.txt",
    ];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));

    let output = merge_runs(&env, &[], &run_ids.each_ref());

    assert_outcomes(
        output,
        &["merged", "conflict", "conflict", "conflict", "conflict", "conflict"],
    );
    read_shell(&env, format!("git diff --exit-code result refs/sa/{}", run_ids[0]));
}

#[test]
fn merge_applies_merge_attribute_with_each_installed_git() {
    let mut env = create_repository();
    read_shell(
        &env,
        "echo 'a.txt merge=union' > src/.gitattributes; git add .; git commit -qm union",
    );
    let scripts = ["echo one >> src/a.txt", "echo two >> src/a.txt; rm lines.txt", "rm lines.txt"];
    let run_ids = scripts.map(|script| run_script(&env, &[], script));

    for directory in ["/usr/local/bin", "/usr/bin"] {
        env.set_variable(
            "PATH",
            format!("{}:{directory}:/usr/bin", get_tools_directory().display()),
        );
        assert_outcomes(merge_runs(&env, &[], &run_ids.each_ref()), &["merged", "merged", "empty"]);
        assert_eq!(
            read_shell(&env, "git show result:src/a.txt; git branch -qD result"),
            "a\none\ntwo\n"
        );
    }
}

#[test]
fn merge_keeps_filtered_content_and_gate_sees_smudged_file() {
    let env = create_repository();
    let configure_filter =
        "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'";
    read_shell(&env, configure_filter);
    read_shell(
        &env,
        "echo '*.large filter=rot' > .gitattributes; git add .; git commit -qm filter",
    );
    let run_id = run_script(&env, &[], "echo hello > a.large");

    assert_outcomes(merge_runs(&env, &["--gate", "grep hello a.large"], &[&run_id]), &["merged"]);
    assert_eq!(read_shell(&env, "git cat-file blob result:a.large"), "uryyb\n");
}

#[test]
fn merge_excludes_uncommitted_work_and_leaves_checkout_unchanged() {
    let env = create_repository();
    read_shell(&env, "sed -i s/^1$/private/ lines.txt; git add .; echo private > notes.txt");
    let separable_id = run_script(&env, &[], "sed -i s/^30$/thirty/ lines.txt");
    let dependent_id = run_script(&env, &[], "echo more >> notes.txt; echo partial > src/a.txt");
    let describe_checkout =
        || read_shell(&env, "cat .git/HEAD; cksum .git/index *.txt; git rev-parse HEAD");
    let initial_checkout = describe_checkout();

    let output =
        merge_runs(&env, &["--gate", "! grep -r private *"], &[&separable_id, &dependent_id]);

    assert_outcomes(output, &["merged", "conflict"])
        .assert_stderr_contains("its changes to notes.txt depend on uncommitted work");
    assert_eq!(read_shell(&env, "git diff --numstat main result"), "1\t1\tlines.txt\n");
    assert_eq!(describe_checkout(), initial_checkout);
}

#[test]
fn merge_takes_only_own_changes_of_runs_with_different_bases() {
    let env = create_repository();
    let old_id = run_script(&env, &[], "sed -i s/^5$/five/ lines.txt");
    read_shell(
        &env,
        "git switch -qc topic; touch topic.txt; git add .; git commit -qm topic; git switch -q main",
    );
    let topic_id = run_script(&env, &["--base", "topic"], "echo new > src/a.txt");
    read_shell(&env, "sed -i s/^7$/seven/ lines.txt; git commit -qam seven");

    assert_outcomes(merge_runs(&env, &[], &[&old_id, &topic_id]), &["merged", "merged"]);

    assert_eq!(
        read_shell(&env, "git diff --numstat main result"),
        "1\t1\tlines.txt\n1\t1\tsrc/a.txt\n"
    );
}

#[test]
fn run_with_base_run_follows_it_or_includes_its_changes() {
    let env = create_repository();
    let first_id = run_script(&env, &[], "echo first > src/a.txt; touch first.txt");
    let second_id = run_script(&env, &["--base", &first_id], "echo second > src/a.txt");
    let assert_files = |commit_count: &str| {
        read_shell(&env, format!("git diff --exit-code result refs/sa/{second_id}"));
        assert_eq!(read_shell(&env, "git rev-list --count main..result").trim(), commit_count);
    };

    assert_outcomes(merge_runs(&env, &[], &[&second_id, &first_id]), &["merged", "merged"]);
    assert_files("2");

    read_shell(&env, "git branch -D result");
    for run_id in [&first_id, &second_id] {
        assert_outcomes(merge_runs(&env, &[], &[run_id]), &["merged"]);
    }
    assert_files("2");

    read_shell(&env, "git branch -D result");
    for run_id in [&second_id, &first_id] {
        assert_outcomes(merge_runs(&env, &[], &[run_id]), &["merged"]);
    }
    assert_files("1");

    read_shell(&env, format!("git branch -D result; sa-gc --force {first_id}"));
    assert_outcomes(merge_runs(&env, &[], &[&second_id]), &["merged"]);
    assert_files("1");
}

#[test]
fn git_process_count_does_not_grow_with_patch_count() {
    let env = create_repository();
    read_shell(
        &env,
        "for n in 1 2 3 4 5 6; do cp lines.txt $n.txt; done; git add .; git commit -qm copies",
    );
    let launch_command = r#"for n in 1 2 3 4 5 6; do echo "5d $n.txt"; echo "25d $n.txt"; done |
        sa-launch --each -j 2 --worktree --exec sh -c 'sed -i $SA_ITEM' > ../ids"#;
    read_shell(&env, launch_command);
    let count_processes = |run_count: usize| {
        let script = format!(
            "head -{run_count} ../ids | GIT_TRACE=$PWD/../trace sa-merge --branch b{run_count} > /dev/null &&
             grep -c built-in ../trace && rm ../trace"
        );
        read_shell(&env, script)
    };

    assert_eq!(count_processes(12), count_processes(2));
    assert_eq!(
        read_shell(&env, "git diff --shortstat main b12"),
        " 6 files changed, 12 deletions(-)\n"
    );
}

#[test]
fn merge_excludes_uncommitted_work_in_renamed_file() {
    let env = create_repository();
    read_shell(&env, "sed -i s/^1$/private/ lines.txt; echo private > notes.txt");
    let modified_id = run_script(&env, &[], "mv lines.txt moved.txt; sed -i s/^30$/x/ moved.txt");
    let untracked_id = run_script(&env, &[], "mv notes.txt src/notes.txt");
    let overlapping_id =
        run_script(&env, &[], "mv lines.txt other.txt; sed -i s/private/privately/ other.txt");

    let output = merge_runs(&env, &[], &[&modified_id, &untracked_id, &overlapping_id]);

    assert_outcomes(output, &["merged", "conflict", "conflict"])
        .assert_stderr_contains("notes.txt, src/notes.txt depend on uncommitted work");
    assert_eq!(
        read_shell(&env, "git diff --numstat main result"),
        "1\t1\tlines.txt => moved.txt\n"
    );
    env.run_shell("git log --all -p").assert_success().assert_stdout_excludes("private");
    read_shell(&env, format!("git diff --exit-code main refs/sa/{overlapping_id}"));
}

#[test]
fn conflict_between_file_and_directory_names_their_path() {
    let env = create_repository();
    let file_id = run_script(&env, &[], "touch new");
    let directory_id = run_script(&env, &[], "mkdir new; touch new/file");

    assert_outcomes(merge_runs(&env, &[], &[&file_id, &directory_id]), &["merged", "conflict"])
        .assert_stderr_contains("conflicts with the branch in new\n");
}
