//! The stored form of pools, batches and the leases of waiters.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

#[test]
fn store_matches_golden_while_runs_are_queued() {
    let env = TestEnvironment::new();
    env.run_shell(
        r"printf '999\n998\n997\n' | sa-launch --each -n 'item-{}' --pool p -j 1 --exec sleep {}",
    )
    .assert_success();
    env.wait_for_state("item-999", "running");
    env.launch_run(["-n", "queued", "--pool", "p", "--exec", "true"]);
    let _waiter = env.spawn_command("sa-wait", ["queued", "item-999"]);

    StoreSnapshot::new(&env).assert_live_state("queue");
}

#[test]
fn store_matches_golden_after_pool_exceeds_budget() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.run_shell(
        "sa-launch -w -n first --pool p -j 1 --total-cost 2.5 --total-tokens 1000 \
         '::usage 1000 200 ::say Done.'",
    )
    .assert_success();
    env.run_shell("sa-launch -w -n second --pool p '::say Never.'").assert_exit_code(1);

    StoreSnapshot::new(&env).assert_final_state("pool-budget");
}

#[test]
fn store_matches_golden_after_auth_failure_halts_pool() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.launch_run(["-n", "first", "--pool", "p", "-j", "1", "::barrier login ::http 401"]);
    env.get_model_server().wait_for_barrier("login");
    env.launch_run(["-n", "second", "--pool", "p", "::say Never."]);
    env.get_model_server().open_barrier("login");
    env.run_command("sa-wait", ["first", "second"]).assert_exit_code(1);

    StoreSnapshot::new(&env)
        .with_replacement(r#""account":STRING"#, r#""account":"<account id>""#)
        .assert_final_state("pool-halted");
}
