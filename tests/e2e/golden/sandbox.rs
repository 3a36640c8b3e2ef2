//! The stored form of a run's sandbox.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

#[test]
fn store_matches_golden_after_sandboxed_run_launches_child() {
    if !require_landlock() {
        return;
    }
    let env = TestEnvironment::new();
    env.write_file("~/readable", "");
    env.write_file("~/writable/.keep", "");

    env.run_shell(
        "sa-launch -w -n parent --sandbox --allow-read ~/readable --add-dir ~/writable --allow-env NPM_TOKEN \
         --allow-net example.invalid --exec sa-launch -w -n child --exec true",
    )
    .assert_success();

    StoreSnapshot::new(&env)
        .with_replacement(r#"("enforced":\["reads","writes")[^\]]*"#, "$1,<others>")
        .without_content("/log.jsonl")
        .assert_final_state("sandbox");
}
