//! The stored form of a workflow, its journal and its agents.

use sa_tests::*;

use super::snapshot::StoreSnapshot;

#[test]
fn store_matches_golden_after_workflow_fails_and_resumes() {
    let env = TestEnvironment::with_native_runner();
    env.disable_sandbox();
    env.write_file(
        "flow.js",
        "phase('Ask')\n\
         const answer = await agent('::say [1]', { label: 'step', schema: { type: 'array' } })\n\
         if (args.fail) throw new Error('failed')\n\
         log('Logged.')\n\
         return answer\n",
    );

    env.run_shell(
        r#"sa-flow flow.js -n flow -t nightly --write --trust -j 2 --max-agents 5 --max-cost 1.5 \
            --max-tokens 9000 --runner native -m openai/test-small --args '{"fail": true}'"#,
    )
    .assert_exit_code(1);
    env.run_shell("sa-flow --resume flow --args {}").assert_success();

    StoreSnapshot::new(&env)
        .with_replacement(r#"("append_system":)STRING"#, r#"$1"<prompt>""#)
        .without_content("<flow>/log.jsonl")
        .assert_final_state("workflow");
}
