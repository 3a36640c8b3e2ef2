//! The runs that `sa-gc` keeps regardless of age, and the protections that `--force` overrides.

use sa_store::{RunKind, WorktreeRecord};

use super::*;

fn add_child_run(env: &TestEnvironment, age: Duration, ancestors: &[&String]) -> String {
    add_run_with(env, age, |record, request| {
        request.ancestor_ids = ancestors.iter().map(|id| id.parse().unwrap()).collect();
        record.parent_id = request.ancestor_ids.first().copied();
    })
}

/// Adds a 40-day-old run that has a ref in the environment's repository and, if `has_worktree` is
/// set, a worktree.
fn add_run_with_ref(env: &TestEnvironment, has_worktree: bool) -> String {
    let id = add_run_with(env, 40 * DAY, |record, _| {
        record.worktree = Some(Box::new(WorktreeRecord {
            repository: env.resolve_path(".git"),
            base: "HEAD".into(),
            git_ref: Some(format!("refs/sa/{}", record.id)),
            omitted_paths: Vec::new(),
            path: has_worktree.then(|| get_run_directory(env, record.id.as_str()).join("tree")),
            patch_checksum: None,
            patch_stats: None,
        }));
    });
    env.run_shell(format!("git update-ref refs/sa/{id} HEAD")).assert_success();
    if has_worktree {
        env.run_shell(format!(r#"git worktree add -q --detach "$SA_HOME/runs/{id}/tree""#))
            .assert_success();
    }
    id
}

#[test]
fn gc_keeps_live_run_with_old_files() {
    let env = TestEnvironment::new();
    env.run_shell("mkfifo go").assert_success();
    let running_id = env.launch_run(["-j", "1", "--exec", "cat", "go"]);
    let queued_id = env.launch_run(["--exec", "echo", "second"]);
    env.wait_for_state(&running_id, "running");
    backdate_store_files(&env);
    env.run_shell("sa-gc --older-than 0 --max-size 0")
        .assert_success()
        .assert_stderr_contains("2 live");

    for id in [&running_id, &queued_id] {
        env.run_command("sa-gc", ["--force", id])
            .assert_exit_code(2)
            .assert_error_line("still live");
    }
    assert_eq!(env.read_record(&queued_id)["state"], "queued");
    assert_eq!(list_store_directory(&env, "pools").len(), 1);

    env.run_shell("echo first > go").assert_success();
    env.run_command("sa-wait", [&running_id, &queued_id])
        .assert_success()
        .assert_stdout_eq("first\nsecond\n");
}

#[test]
fn gc_keeps_awaited_run_until_waiter_exits() {
    let env = TestEnvironment::new();
    let old_id = add_run(&env, 40 * DAY);
    let live_id = env.launch_run(["--exec", "sleep", "999"]);
    let waiter = env.spawn_command("sa-wait", [&old_id, &live_id]);
    wait_until("sa-wait holds a lease on the old run", || {
        env.run_shell(format!(r#"grep -r {old_id} "$SA_HOME/claims""#)).exit_code == 0
    });
    run_gc(&env, "--dry-run");
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&old_id, &live_id]);
    waiter.kill_group();
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&live_id]);
    assert_eq!(list_store_directory(&env, "claims"), [""; 0]);
}

#[test]
fn gc_keeps_dependency_of_queued_run() {
    let env = TestEnvironment::new();
    env.run_shell("mkfifo go").assert_success();
    let old_id = add_run(&env, 40 * DAY);
    let slow_id = env.launch_run(["--exec", "cat", "go"]);
    let dependent_id =
        env.launch_run(["--after", &old_id, "--after", &slow_id, "--exec", "echo", "{previous}"]);
    run_gc(&env, "");
    env.run_shell("echo done > go").assert_success();

    env.run_command("sa-wait", [&dependent_id])
        .assert_success()
        .assert_stdout_contains(store_fixture::ANSWER.trim());
}

#[test]
fn gc_keeps_ancestors_and_descendants_of_live_run() {
    let env = TestEnvironment::new();
    let grandparent_id = add_run(&env, 60 * DAY);
    let parent_id = add_child_run(&env, 50 * DAY, &[&grandparent_id]);

    // A sibling of `parent_id` is not related to the live run, and is deleted.
    add_child_run(&env, 50 * DAY, &[&grandparent_id]);

    let launch_command = env
        .build_command("sa-launch", ["--exec", "sleep", "999"])
        .with_variable("SA_RUN_ID", &parent_id);
    let live_id = launch_command.run_to_exit().assert_success().get_single_line();
    let child_id = add_child_run(&env, 40 * DAY, &[&live_id, &parent_id, &grandparent_id]);
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&grandparent_id, &parent_id, &live_id, &child_id]);
    env.run_command("sa-steer", ["--stop", &live_id]).assert_success();
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&live_id]);
}

#[test]
fn gc_keeps_descendants_of_retained_workflow() {
    let env = TestEnvironment::new();
    let workflow_id = add_run_with(&env, 20 * DAY, |record, _| record.kind = RunKind::Workflow);
    let child_id = add_child_run(&env, 50 * DAY, &[&workflow_id]);
    let grandchild_id = add_child_run(&env, 60 * DAY, &[&child_id, &workflow_id]);
    let command_id = add_run(&env, DAY);
    add_child_run(&env, 50 * DAY, &[&command_id]);
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&workflow_id, &child_id, &grandchild_id, &command_id]);

    let planned_ids =
        env.run_command("sa-gc", ["--older-than", "10d", "--dry-run"]).assert_success().get_lines();
    assert_eq!(planned_ids, [&*workflow_id, &*grandchild_id, &*child_id]);

    run_gc(&env, "--older-than 10d");
    assert_remaining_runs(&env, &[&command_id]);
}

#[test]
fn gc_keeps_pinned_run_until_unpinned_or_forced() {
    let env = TestEnvironment::new();
    let [unpinned_id, forced_id, pinned_id] =
        [40, 50, 60].map(|age_days| add_run(&env, age_days * DAY));
    env.build_command("sa-gc", ["--pin", &unpinned_id, "-"])
        .with_stdin(format!("{forced_id}\r\n{pinned_id}\r\n"))
        .run_to_exit()
        .assert_success();
    env.run_shell("sa-gc --max-size 0").assert_success().assert_stderr_contains("3 pinned");
    assert_remaining_runs(&env, &[&unpinned_id, &forced_id, &pinned_id]);
    run_gc(&env, &format!("--unpin {unpinned_id}"));
    run_gc(&env, &format!("--force {forced_id}"));
    assert_remaining_runs(&env, &[&unpinned_id, &pinned_id]);
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&pinned_id]);
}

#[test]
fn gc_reports_unreadable_runs_and_deletes_others() {
    let env = TestEnvironment::new();
    let [corrupt_id, recordless_id, _] = [40, 50, 60].map(|age_days| add_run(&env, age_days * DAY));
    env.write_file(get_run_directory(&env, &corrupt_id).join("record.jsonl"), "{\"format\":\n");
    fs::remove_file(get_run_directory(&env, &recordless_id).join("record.jsonl")).unwrap();
    let output = env.run_command("sa-gc", [""; 0]).assert_exit_code(125);
    output
        .assert_stderr_contains(&format!("--force {corrupt_id}"))
        .assert_stderr_contains(&format!("--force {recordless_id}"));

    assert_remaining_runs(&env, &[&corrupt_id, &recordless_id]);
    run_gc(&env, &format!("--force {corrupt_id} {recordless_id}"));
    assert_remaining_runs(&env, &[]);
}

#[test]
fn force_rejects_live_run_with_corrupt_record() {
    let env = TestEnvironment::new();
    let id = env.launch_run(["--exec", "sleep", "999"]);
    env.wait_for_state(&id, "running");
    env.write_file(get_run_directory(&env, &id).join("record.jsonl"), "garbage\n");
    env.run_command("sa-gc", ["--force", &id]).assert_exit_code(2).assert_error_line("still live");
    assert_remaining_runs(&env, &[&id]);
}

#[test]
fn gc_never_deletes_newer_format() {
    let env = TestEnvironment::new();
    let [newer_format_id, _] = [40, 50].map(|age_days| add_run(&env, age_days * DAY));
    env.write_file(
        get_run_directory(&env, &newer_format_id).join("record.jsonl"),
        "{\"format\":2}\n",
    );
    env.run_command("sa-gc", [""; 0]).assert_exit_code(125).assert_error_line("upgrade sa");

    env.run_command("sa-gc", ["--force", &newer_format_id])
        .assert_exit_code(125)
        .assert_error_line("upgrade sa");

    let old_id = add_run(&env, 40 * DAY);
    env.write_file(env.get_store_directory().join("format.json"), "{\"format\":2}\n");
    env.run_command("sa-gc", [""; 0]).assert_exit_code(125).assert_error_line("upgrade sa");
    assert_remaining_runs(&env, &[&newer_format_id, &old_id]);
}

#[test]
fn gc_keeps_uncaptured_worktree_and_reports_its_path() {
    let env = TestEnvironment::new();
    env.init_repository();
    let id = add_run_with_ref(&env, true);
    let worktree_path = get_run_directory(&env, &id).join("tree").display().to_string();
    env.run_command("sa-gc", [""; 0]).assert_success().assert_stderr_contains(&worktree_path);

    env.run_shell("mv ../store ../moved && SA_HOME=../moved sa-gc && mv ../moved ../store")
        .assert_success();
    assert_remaining_runs(&env, &[&id]);

    run_gc(&env, &format!("--force {id}"));
    assert_remaining_runs(&env, &[]);
    env.run_shell("git worktree list").assert_success().assert_stdout_excludes(&worktree_path);

    env.run_shell("git for-each-ref").assert_success().assert_stdout_contains(&id);
}

#[test]
fn gc_prunes_worktree_while_git_directory_is_locked() {
    let env = TestEnvironment::new();
    env.init_repository();
    let id = add_run_with_ref(&env, true);

    env.run_shell(format!("flock --close .git timeout 20 sa-gc --force {id}")).assert_success();
    env.run_shell("git worktree list").assert_success().assert_stdout_excludes(&id);
}

#[test]
fn refs_are_deleted_only_with_refs_flag_and_without_hooks() {
    let env = TestEnvironment::new();
    env.init_repository();
    let first_id = add_run_with_ref(&env, false);
    run_gc(&env, "");
    add_run_with_ref(&env, false);
    let pinned_id = add_run_with_ref(&env, false);
    run_gc(&env, &format!("--pin {pinned_id}"));

    fs::copy(
        env.install_script("failing-hook", "exit 1"),
        env.resolve_path(".git/hooks/reference-transaction"),
    )
    .unwrap();
    run_gc(&env, "--refs");

    let refs = env
        .run_shell("git for-each-ref refs/sa")
        .assert_success()
        .assert_stdout_contains(&first_id)
        .assert_stdout_contains(&pinned_id);
    assert_eq!(refs.get_lines().len(), 2);

    fs::remove_dir_all(env.resolve_path(".git")).unwrap();
    run_gc(&env, &format!("--refs --force {pinned_id}"));
    assert_remaining_runs(&env, &[]);
}

#[test]
fn gc_deletes_refs_and_prints_records_on_full_disk() {
    let env = TestEnvironment::new();
    if env.run_shell("mkdir disk && unshare -rm mount -t tmpfs none disk").exit_code != 0 {
        return skip_test("a mount namespace");
    }

    env.init_repository();
    let ids = [(); 3].map(|()| add_run_with_ref(&env, false));
    let script = format!(
        r#"git pack-refs --all && mount -t tmpfs -o size=1m none disk || exit
        cp -a "$SA_HOME" disk/store && mv .git disk && ln -s disk/.git .git || exit
        for which in '--force {}' ''; do
            cat /dev/zero >> disk/blocks
            SA_HOME=disk/store sa-gc --refs --json $which >> disk/list || exit
        done
        git for-each-ref refs/sa && wc -l < disk/list"#,
        ids[0]
    );
    env.run_command("unshare", ["-rm", "sh", "-c", &script])
        .assert_success()
        .assert_stdout_eq("3\n");
}
