//! `sa-gc` with crashes, symlinks, full disks and concurrent processes.

use std::os::unix::fs::symlink;

use super::*;

/// Spawns a process that holds the lock on `path` in the store, as a suspended process would, until
/// it is dropped.
fn spawn_lock_process(env: &TestEnvironment, path: &str) -> BackgroundCommand {
    let path = env.get_store_directory().join(path).display().to_string();
    let lock_process =
        env.spawn_command("flock", ["--no-fork", &path, "sh", "-c", "echo locked; exec sleep 999"]);
    lock_process.wait_for_stdout("locked");
    lock_process
}

#[test]
fn gc_lock_excludes_second_pass_and_blocks_no_launch() {
    let env = TestEnvironment::new();
    let old_id = add_run(&env, 40 * DAY);
    let lock_processes =
        [spawn_lock_process(&env, "runs"), spawn_lock_process(&env, "index.jsonl")];
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&old_id]);
    let id = env.launch_run(["--exec", "echo", "hi"]);
    env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("hi\n");

    wait_until("the supervisor has exited", || env.list_processes().len() == lock_processes.len());
    env.run_command("sa-status", ["-q"]).assert_success().assert_stdout_contains(&id);

    for lock_process in lock_processes {
        lock_process.kill_group();
    }

    run_gc(&env, "");
    assert_remaining_runs(&env, &[&id]);
    assert_eq!(list_store_directory(&env, "live"), [""; 0]);
    assert!(env.read_file(env.get_store_directory().join("index.jsonl")).contains(&id));
}

#[test]
fn killed_pass_leaves_intact_runs_and_next_pass_finishes() {
    let env = TestEnvironment::new();
    store_fixture::add_finished_runs_with(
        &env.get_store_directory(),
        1500,
        40 * DAY,
        |record, _| record.name = Some("job".into()),
    );

    // The records fill a pipe that has no active reader, so the pass cannot finish.
    env.run_shell("mkfifo records").assert_success();
    let gc_process = env.spawn_command("sh", ["-c", "exec sa-gc --json 1<>records"]);
    wait_until("sa-gc has deleted a run", || list_store_directory(&env, "runs").len() < 1500);
    gc_process.send_signal(Signal::STOP);
    let id = env.launch_run(["-n", "job", "--exec", "echo", "hi"]);
    env.run_command("sa-wait", ["job"]).assert_success().assert_stdout_eq("hi\n");

    gc_process.kill_group().assert_exit_code(137);

    let remaining = list_store_directory(&env, "runs");
    assert!(remaining.len() > 1);

    env.build_command("sa-wait", ["-q"])
        .with_stdin(remaining.join("\n"))
        .run_to_exit()
        .assert_success();
    run_gc(&env, "");
    assert_remaining_runs(&env, &[&id]);
    assert_eq!(list_store_directory(&env, "trash"), [""; 0]);

    env.run_shell(r#"find "$SA_HOME/labels" -type f -exec cat {} +"#)
        .assert_stdout_eq(&format!("\"{id}\"\n"));
}

#[test]
fn label_added_during_pruning_is_preserved() {
    let env = TestEnvironment::new();
    add_run(&env, DAY);
    let _gc_loop = env.spawn_command("sh", ["-c", "while :; do sa-gc; done"]);
    let add_named_run =
        |age_days| add_run_with(&env, age_days * DAY, |record, _| record.name = Some("job".into()));
    let mut recent_ids = Vec::new();

    for _ in 0..400 {
        add_named_run(40);
        recent_ids.push(add_named_run(1));
    }

    let mut label =
        env.run_shell(r#"cat "$SA_HOME"/labels/????????????????????????"#).assert_success();

    for id in &recent_ids {
        label = label.assert_stdout_contains(id);
    }
}

#[test]
fn gc_terminates_orphans_of_lost_run_regardless_of_age() {
    let env = TestEnvironment::new();
    let script = r#"sa-launch --exec sleep 998 > child
        setsid sh -c '(trap "" TERM; exec env -u SA_RUN_ID sleep 999) & wait' & wait"#;
    let id = env.launch_run(["--exec", "sh", "-c", script]);
    let is_orphan_running =
        || env.list_processes().iter().any(|process| process.command_line == "sleep 999");
    wait_until("the command has started", is_orphan_running);
    env.kill_supervisor(&id);
    run_gc(&env, "--dry-run");
    assert!(is_orphan_running());

    run_gc(&env, "");
    assert!(!is_orphan_running());
    assert_eq!(env.read_record(&id)["reason"], "lost");
    assert_eq!(env.read_record(env.read_file("child").trim())["state"], "stopped");
    env.wait_for_no_processes();
    assert_eq!(list_store_directory(&env, "live"), [""; 0]);
}

#[test]
fn gc_on_store_copy_does_not_affect_original_runs() {
    let env = TestEnvironment::new();
    env.run_shell("mkfifo go").assert_success();
    let id = env.launch_run(["--exec", "cat", "go"]);
    wait_until("the command has started", || {
        env.list_processes().iter().any(|process| process.command_line == "cat go")
    });

    env.run_shell(r#"cp -a "$SA_HOME" copy && SA_HOME=copy sa-gc --older-than 0 && ls copy/runs"#)
        .assert_success()
        .assert_stdout_eq("");
    assert!(env.list_processes().iter().any(|process| process.command_line == "cat go"));

    env.run_shell("echo alive > go").assert_success();
    env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("alive\n");
}

#[test]
fn gc_removes_only_stale_unlocked_files() {
    let env = TestEnvironment::new();
    let id = add_run(&env, DAY);
    let create_files = |paths: &[&str]| {
        for path in paths {
            env.write_file(env.get_store_directory().join(path), "[]\n");
        }
    };
    let stale_paths = [
        "new/aaaaaaaaaa/request.json",
        "batches/eeeeeeeeee/departed.jsonl",
        "claims/aaaaaaaaaa",
        "live/aaaaaaaaaa.1",
        "pools/aaaaaaaaaaaaaaaaaaaaaaaa",
        "cache/aaaaaaaaaaaaaaaaaaaaaaaa",
        "trash/dddddddddd.sa-deleted/output.1",
        ".sa-draft-aaaaaa",
    ];
    let unknown_paths = ["new/photograph/cat.jpg", "trash/screenshot", "cache/notes"];
    let locked_paths = ["batches/cccccccccc/departed.jsonl", "claims/cccccccccc"];
    let recent_paths = [
        "new/bbbbbbbbbb/request.json",
        "live/bbbbbbbbbb.1",
        &format!("live/{id}.2"),
        "pools/bbbbbbbbbbbbbbbbbbbbbbbb",
        "cache/bbbbbbbbbbbbbbbbbbbbbbbb",
    ];
    create_files(&[&stale_paths[..], &unknown_paths, &locked_paths].concat());
    backdate_store_files(&env);
    create_files(&recent_paths);
    let _lock_processes = locked_paths.map(|path| spawn_lock_process(&env, path));
    run_gc(&env, "");
    let mut remaining = [&stale_paths[..], &unknown_paths, &locked_paths, &recent_paths].concat();
    remaining.retain(|path| env.get_store_directory().join(path).exists());
    assert_eq!(remaining, [&unknown_paths[..], &locked_paths, &recent_paths].concat());
}

#[test]
fn gc_result_is_unchanged_when_index_is_missing_or_corrupt() {
    let env = TestEnvironment::new();
    let recent_id = add_run(&env, DAY);

    for corrupt_command in [
        "rm index.jsonl",
        "echo junk >> index.jsonl",
        r#"sed -i 's/_at":"..../_at":"1996/g' index.jsonl"#,
    ] {
        add_run(&env, 40 * DAY);
        env.run_shell(format!(r#"cd "$SA_HOME" && {corrupt_command}"#)).assert_success();
        run_gc(&env, "");
        assert_remaining_runs(&env, &[&recent_id]);
    }
}

#[test]
fn gc_follows_no_symlink_out_of_store() {
    let env = TestEnvironment::new();
    let [id_with_link, symlinked_id] = [40, 50].map(|age_days| add_run(&env, age_days * DAY));
    let external_file = env.write_file("outside/aaaaaaaaaaaaaaaaaaaaaaaa", "external");
    env.write_file("outside/aaaaaaaaaa.sa-deleted", "external");
    symlink(env.resolve_path("outside"), get_run_directory(&env, &id_with_link).join("link"))
        .unwrap();
    symlink(env.resolve_path("outside"), env.get_store_directory().join("cache")).unwrap();
    fs::rename(get_run_directory(&env, &symlinked_id), env.resolve_path("outside/run")).unwrap();
    symlink(env.resolve_path("outside/run"), get_run_directory(&env, &symlinked_id)).unwrap();
    env.run_command("touch", ["-t".as_ref(), "200001010000".as_ref(), external_file.as_os_str()])
        .assert_success();
    let list_external_files = || env.run_shell("find outside | sort").assert_success().stdout;
    let initial_files = list_external_files();

    env.run_command("sa-gc", [""; 0]).assert_exit_code(125).assert_error_line("symbolic link");
    run_gc(&env, &format!("--force {symlinked_id}"));
    assert_remaining_runs(&env, &[]);
    env.run_shell(r#"rmdir "$SA_HOME/trash" && ln -s "$PWD/outside" "$SA_HOME/trash""#)
        .assert_success();
    env.run_command("sa-gc", [""; 0]).assert_exit_code(125).assert_error_line("symbolic link");
    assert_eq!(list_external_files(), initial_files);
}

#[test]
fn gc_succeeds_on_full_disk() {
    let env = TestEnvironment::new();
    if env.run_shell("mkdir disk && unshare -rm mount -t tmpfs none disk").exit_code != 0 {
        return skip_test("a mount namespace");
    }

    store_fixture::add_finished_runs_with(&env.get_store_directory(), 20, 40 * DAY, |record, _| {
        record.name = Some("job".into())
    });

    let lost_id = add_run_with(&env, DAY, |record, _| {
        record.state = RunState::Running;
        record.ended_at = None;
    });
    let script = r#"
        mount -t tmpfs -o size=1m,nr_inodes=300 none disk && cp -a "$SA_HOME" disk/store || exit
        cat /dev/zero > disk/blocks
        while touch "disk/$((n += 1))"; do :; done
        SA_HOME=disk/store SA_FS_RETRY_MAX_TOTAL_MS=999999 sa-gc 2>&1 && ls disk/store/runs"#;
    let output = env.run_command("unshare", ["-rm", "sh", "-c", script]);
    output
        .assert_success()
        .assert_stderr_contains("No space left")
        .assert_stdout_eq(&format!("{lost_id}\n"));
}

#[test]
fn gc_succeeds_with_low_descriptor_limit() {
    let env = TestEnvironment::new();
    store_fixture::add_finished_runs(&env.get_store_directory(), 100, 40 * DAY);
    env.run_shell("ulimit -n 16 && sa-gc").assert_success().assert_stderr_eq("");
    assert_remaining_runs(&env, &[]);
}

#[test]
fn gc_deletes_run_with_read_only_directory() {
    let env = TestEnvironment::new();
    // Permissions apply to root only without capabilities, as in a new user namespace.
    if env.run_shell("unshare -U true").exit_code != 0 {
        return skip_test("a user namespace");
    }

    let modules_directory = get_run_directory(&env, &add_run(&env, 40 * DAY)).join("modules");
    env.write_file(modules_directory.join("inner/file"), "");
    env.run_command("chmod", ["-R".as_ref(), "a-w".as_ref(), modules_directory.as_os_str()])
        .assert_success();
    env.run_command("unshare", ["-U", "sa-gc"]).assert_success().assert_stderr_eq("");
    assert_eq!(
        [list_store_directory(&env, "runs"), list_store_directory(&env, "trash")].concat(),
        [""; 0]
    );
}

#[test]
fn gc_deletes_deep_directories_with_low_descriptor_limit() {
    let env = TestEnvironment::new();
    for id in store_fixture::add_finished_runs(&env.get_store_directory(), 400, 40 * DAY) {
        fs::create_dir_all(get_run_directory(&env, id.as_str()).join("job/".repeat(8))).unwrap();
    }

    env.run_shell("ulimit -n 16 && sa-gc").assert_success().assert_stderr_eq("");
    assert_eq!(
        [list_store_directory(&env, "runs"), list_store_directory(&env, "trash")].concat(),
        [""; 0]
    );
}
