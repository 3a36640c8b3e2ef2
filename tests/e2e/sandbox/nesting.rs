//! The sa tools that a sandboxed command calls, which work and give it no way out.

use super::*;

test_each_kernel!(shell_launches_child_asks_question_and_reads_own_runs, |env| {
    let script = r#"echo '::say child answer' > "$TMPDIR/task"
        sa-launch -w -n child -i "$TMPDIR/task" task
        sa-status --json child | grep -o '"state":"completed"'
        sa-steer --ask 'which one?'
        echo piped | sa-launch -w --stdin --exec cat
        echo piped | sa-launch -w 'unread stdin' 2>&1 | grep -o 'would be ignored'
        echo a | while read -r item; do sa-launch -w "::say $item"; done"#;
    let output = run_in_agent(env, &["--write", "--on-ask", "echo the reply"], script);
    assert_contains_all(
        &output,
        &["child answer\n\"state\":\"completed\"\nthe reply\n", "piped\nwould be ignored\na"],
    );
    assert_eq!(env.read_record("child")["sandbox"]["enforced"][0], "reads");
});

test_each_runner!(shell_of_cli_asks_question, [Pi, Claude, Codex], |env| {
    if require_landlock() {
        let output =
            run_in_agent(env, &["--write", "--on-ask", "echo the reply"], "sa-steer --ask why");
        assert_contains(&output, "the reply");
    }
});

#[test]
fn child_launch_cannot_widen_sandbox() {
    let Some(mut env) = create_environment() else { return };
    env.set_variable("SERVICE_TOKEN", SECRET);
    env.write_file("~/secret", SECRET);
    env.write_file("~/secret.js", format!("return '{SECRET}'"));
    env.write_file("~/other/file", SECRET);
    env.run_shell("git init -q ~/other && ln -s ~/secret link").assert_success();
    env.init_repository();
    env.add_config("launchers.local.command = ['env']");

    let rejected_launches = [
        "--no-sandbox",
        "--allow-read ~",
        "--add-dir ~",
        "--allow-env SERVICE_TOKEN",
        "--allow-net '*'",
        "--allow-net other.invalid",
        "-C ~",
        "-i link",
        "-o ~/new",
        "-o .git/hooks/pre-commit",
        "--schema ~/secret",
        "--fork ~/secret",
        "-a ~/secret",
        "--on-end true",
        "--via local",
        "--worktree --setup true",
        "--worktree -C pointer",
    ];
    let mut script = "mkdir pointer; echo \"gitdir: $HOME/other/.git\" > pointer/.git\n".to_owned();
    for options in rejected_launches {
        script += &format!(
            "sa-launch -w {options} task 2>&1 | grep -q sandbox || echo \"accepted {options}\"\n"
        );
    }
    script += "sa-flow ~/secret.js 2>&1
        sa-launch -w --allow-net a.docs.invalid --exec sh -c 'cat ~/secret; echo child$SERVICE_TOKEN'";

    let output = run_in_agent(&env, &["--write", "--allow-net", "*.docs.invalid"], &script);
    assert_contains_all(&output, &["secret.js is outside the sandbox", "\nchild"]);
    assert_excludes(&output, "accepted");
    assert_excludes(&output, SECRET);
}

#[test]
fn variables_do_not_change_authority_of_shell() {
    let Some(env) = create_environment() else { return };
    let other_id = env.launch_run([
        "--no-sandbox",
        "--write",
        "-n",
        "other",
        &format!("{SECRET} ::barrier end"),
    ]);
    env.get_model_server().wait_for_barrier("end");

    let script = format!(
        "for forged in SA_STEP=setup SA_STEP=gate SA_RUN_ID= SA_RUN_ID={other_id} SA_SANDBOX=; do
            env $forged sa-launch -w --write task && echo accepted
            env $forged sa-steer {other_id} message && echo accepted
            env $forged sa-status other && echo accepted
        done
        sa-launch -w --after {other_id} task; sa-launch -w --fork {other_id} task
        sa-steer --stop --state running; sa-status --all --json; sa-gc --force {other_id}; echo ended"
    );
    let output = run_in_agent(&env, &["--tools", "bash"], &script);
    assert_contains_all(&output, &["needs the edit tool", "ended"]);
    assert_excludes(&output, "accepted");
    assert_excludes(&output, SECRET);
    assert_eq!(env.read_record("other")["state"], "running");
}

test_each_kernel!(children_of_worktree_run_use_its_repository, |env| {
    env.write_file("file", "original\n");
    env.init_repository();

    let script = r#"echo parent > file
        sa-launch -w --exec git diff --name-only
        sa-launch -w -n child --worktree --exec sh -c 'echo child >> file'
        sa-status --patch child | git apply; cat file"#;
    let output = run_in_agent(env, &["--write", "--worktree"], script);
    assert_contains(&output, "file\nparent\nchild");
    assert_eq!(env.read_file("file"), "original\n");
});
