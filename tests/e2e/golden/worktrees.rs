//! The stored form of a worktree and its patch.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

fn create_snapshot(env: &TestEnvironment) -> StoreSnapshot<'_> {
    StoreSnapshot::new(env).with_masked_field("worker", "/worktree/base")
}

#[test]
fn store_matches_golden_during_and_after_worktree_run() {
    let env = TestEnvironment::new();
    env.write_file("sub/notes.txt", "First.\n");
    env.init_repository();
    env.install_script(
        "edit-notes",
        r#"echo Second. >> notes.txt; touch ~/edited; read -r _ < ~/fifo"#,
    );

    env.run_shell(
        "mkfifo ~/fifo && sa-launch -n worker -C sub --worktree --setup true --exec edit-notes",
    )
    .assert_success();
    wait_until("the file is edited", || env.has_file("~/edited"));
    create_snapshot(&env).assert_live_state("worktree-running");

    env.run_shell("echo > ~/fifo && sa-wait worker").assert_success();
    env.run_shell("sa-launch -w -n successor --base worker --worktree --exec true")
        .assert_success();
    create_snapshot(&env)
        .with_masked_field("successor", "/worktree/base")
        .assert_final_state("worktree-captured");
}
