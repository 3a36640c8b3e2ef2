//! Resuming a workflow whose supervisor was killed.

use super::resume::resume_workflow;
use super::*;

/// Sends SIGKILL to the workflow's supervisor once the workflow is running.
fn kill_workflow(env: &TestEnvironment) {
    env.wait_for_state("flow", "running");
    env.kill_supervisor("flow");
}

#[test]
fn resume_reattaches_to_agents_that_outlived_workflow() {
    let env = TestEnvironment::with_native_runner();
    let script = "return Promise.all(args.map(label => agent(`::barrier ${label} ::say ${label}`, { label })))";
    let workflow = spawn_workflow(&env, script, &["--args", r#"["early", "late", "dropped"]"#]);
    env.get_model_server().wait_for_requests(3);
    resume_workflow(&env, &[]).assert_exit_code(2);
    kill_workflow(&env);
    workflow.wait_for_exit().assert_exit_code(1).assert_stderr_contains("lost");
    env.get_model_server().open_barrier("early");
    env.wait_for_state("early", "completed");

    let run_id = resume_workflow(&env, &["-d", "--args", r#"["early", "late"]"#])
        .assert_success()
        .get_single_line();
    env.get_model_server().open_barrier("late");
    assert_eq!(
        env.run_command("sa-wait", [&run_id]).assert_success().parse_json(),
        json!(["early", "late"])
    );
    assert_eq!(env.read_record("dropped")["state"], "stopped");
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}

#[test]
fn resume_reruns_only_unfinished_calls_when_all_processes_were_killed() {
    let env = TestEnvironment::with_native_runner();
    let script = "return [await agent('::say one'), await agent('::barrier held ::say two')]";
    spawn_workflow(&env, script, &["-d"]).wait_for_exit().assert_success();
    env.get_model_server().wait_for_barrier("held");
    // Suspend all processes first, so that none can record the exit of another.
    for signal in [Signal::STOP, Signal::KILL] {
        for process in env.list_processes() {
            send_signal(process.pid, signal);
        }
    }
    env.wait_for_no_processes();
    env.get_model_server().open_barrier("held");
    assert_eq!(resume_workflow(&env, &[]).assert_success().parse_json(), json!(["one", "two"]));
    assert_eq!(
        [
            count_requests_containing(&env, "::say one"),
            count_requests_containing(&env, "::say two")
        ],
        [1, 2]
    );
}

#[test]
fn each_of_100_agents_runs_once_when_workflow_is_killed_repeatedly() {
    let env = TestEnvironment::with_native_runner();
    let script = "return pipeline([...Array(50).keys()],
        n => agent(`::barrier turn ::say <${n}>`, { label: `first${n}` }),
        first => agent(`::barrier turn ::say ${first}!`))";
    spawn_workflow(&env, script, &["-d"]).wait_for_exit().assert_success();
    let mut rng = fastrand::Rng::with_seed(6);
    let mut released_count = 0;
    while released_count < 88 {
        // The kill interrupts agents at different stages: launching, replying and being journaled.
        let release_count = rng.usize(1..12);
        env.get_model_server().release_requests("turn", release_count);
        env.get_model_server()
            .wait_for_arrivals("turn", released_count + rng.usize(1..=release_count));
        released_count += release_count;
        kill_workflow(&env);
        resume_workflow(&env, &["-d"]).assert_success();
    }
    env.get_model_server().open_barrier("turn");
    let expected: Vec<_> = (0..50).map(|index| format!("<{index}>!")).collect();
    assert_eq!(env.run_command("sa-wait", ["flow"]).assert_success().parse_json(), json!(expected));
    assert_eq!(env.get_model_server().get_requests().len(), 100);
    env.wait_for_no_processes();
}

#[test]
fn limits_set_on_resume_apply_to_reattached_agents() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel(Array(4).fill(() => agent('::barrier held ::say ok')))";
    spawn_workflow(&env, script, &["-d", "-j", "1"]).wait_for_exit().assert_success();
    env.get_model_server().wait_for_barrier("held");
    kill_workflow(&env);
    resume_workflow(&env, &["-d", "-j", "2", "--max-tokens", "100"]).assert_success();
    env.get_model_server().wait_for_arrivals("held", 2);
    env.get_model_server().open_barrier("held");
    assert_eq!(
        env.run_command("sa-wait", ["flow"]).assert_success().parse_json(),
        json!(["ok", "ok", null, null])
    );
}

#[test]
fn gc_keeps_killed_workflow_while_its_agent_is_live() {
    let env = TestEnvironment::with_native_runner();
    let script = "return [await agent('::say one'), await agent('::barrier held ::say two')]";
    spawn_workflow(&env, script, &["-d"]).wait_for_exit().assert_success();
    env.get_model_server().wait_for_barrier("held");
    kill_workflow(&env);
    env.run_command("sa-gc", ["--older-than", "0"]).assert_success();
    env.get_model_server().open_barrier("held");
    assert_eq!(resume_workflow(&env, &[]).assert_success().parse_json(), json!(["one", "two"]));
    assert_eq!(env.get_model_server().get_requests().len(), 2);
}

#[test]
fn resume_never_starts_queued_agents_of_removed_calls() {
    let env = TestEnvironment::with_native_runner();
    let script = "return parallel(args.map(label => () => agent(`::barrier held ::say ${label}`, { label })))";
    spawn_workflow(&env, script, &["-d", "-j", "1", "--args", r#"["busy", "dropped", "kept"]"#])
        .wait_for_exit()
        .assert_success();
    env.get_model_server().wait_for_barrier("held");
    env.wait_for_state("kept", "queued");
    kill_workflow(&env);
    resume_workflow(&env, &["-d", "--args", r#"["kept", "new"]"#]).assert_success();
    wait_until("the new call has an agent", || list_agent_records(&env).len() == 4);
    env.get_model_server().open_barrier("held");
    assert_eq!(
        env.run_command("sa-wait", ["flow"]).assert_success().parse_json(),
        json!(["kept", "new"])
    );
    assert_eq!(count_requests_containing(&env, "::barrier held ::say dropped"), 0);
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}
