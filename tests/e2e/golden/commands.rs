//! The stored form of `--exec` and external CLI runs.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

#[test]
fn store_matches_golden_after_command_with_every_option() {
    let env = TestEnvironment::new();
    env.install_script("launcher", r#"exec "$@""#);
    env.add_config("launchers.local = { command = ['launcher', 'env'] }");

    env.run_shell(
        r#"set -e
        sa-launch -w -n first --exec printf 1
        sa-launch -w -n full -t one -t two --key k --after first --via local --intercom \
            --timeout 1h --idle-timeout 600.5s --ask-timeout 20m --max-cost 1.5 --max-tokens 9000 \
            --schema '{"type": "array"}' --gate true -o answer.json \
            --on-start true --on-end : --on-ask cat \
            '{previous}]' --exec sh -c 'printf "$0"; cat' '[{previous},'
        sa-gc --pin full"#,
    )
    .assert_success();

    StoreSnapshot::new(&env).with_masked_field("full", "/key").assert_final_state("command");
}

#[test]
fn store_matches_golden_after_failure_stop_and_resume() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n failed --exec sh -c 'echo partial; echo problem >&2; exit 3'")
        .assert_exit_code(1);
    env.run_shell("sa-launch -w -n dependent --after failed --exec true").assert_exit_code(1);

    env.run_shell("sa-launch -n stopped --exec sh -c 'touch started; exec sleep 999'")
        .assert_success();
    wait_until("the command starts", || env.has_file("started"));
    env.run_shell("sa-steer --stop stopped").assert_success();

    env.run_shell("sa-launch -w -n resumed first --exec cat").assert_success();
    env.run_shell("sa-launch -w --resume resumed second").assert_success();

    StoreSnapshot::new(&env).assert_final_state("outcomes");
}

#[test]
fn store_matches_golden_after_nested_and_external_runs() {
    let env = TestEnvironment::new();
    env.disable_sandbox();
    env.install_script("echo-cli", "cat");
    env.write_file(
        "~/.config/sa/agents/cli.md",
        "---\nrunner: {type: external-cli, command: echo-cli, args: [-x]}\n---\nSystem prompt.\n",
    );

    env.run_shell(
        "sa-launch -w -n parent --exec sa-launch -w -n child --exec \
         sa-launch -w -n grandchild -a cli Task.",
    )
    .assert_success();

    StoreSnapshot::new(&env).assert_final_state("descendants");
}

#[test]
fn store_matches_golden_after_gc_and_index_rebuild() {
    let env = TestEnvironment::new();
    env.run_shell("sa-launch -w -n deleted --exec true && sa-launch -w -n kept --exec true")
        .assert_success();
    env.wait_for_no_processes();

    env.run_shell(
        r#"sa-gc --pin kept && sa-gc --older-than 0 && rm "$SA_HOME/index.jsonl" && sa-status --all"#,
    )
    .assert_success();

    StoreSnapshot::new(&env).assert_final_state("gc");
}
