//! Supervised agents as parents: the `subagent` tool, and notifications from their children.

use super::*;

const REPORT_PREFIX: &str = "Update on work";

fn launch_parent(env: &TestEnvironment, tools: &str, script: &str) -> String {
    env.launch_run(["--tools", tools, script])
}

/// Returns the text of each message that was sent to `parent_id`.
pub fn list_parent_reports(env: &TestEnvironment, parent_id: &str) -> Vec<String> {
    let record = env.read_record(parent_id);
    let messages = record["messages"].as_array().into_iter().flatten();
    messages.map(|message| message["text"].as_str().unwrap().into()).collect()
}

/// Waits until every child has sent its notification, so that only the parent's supervisor remains.
pub fn wait_for_child_notifications(env: &TestEnvironment) {
    wait_for_supervisor_count(env, 1);
}

/// The count includes the processes that deliver notifications.
fn wait_for_supervisor_count(env: &TestEnvironment, count: usize) {
    let list_supervisors = || {
        env.list_processes().into_iter().filter(|process| {
            process.command_line.starts_with("sa-launch")
                || process.command_line.contains("/sa-launch")
        })
    };
    wait_until(&format!("{count} supervisors remain"), || list_supervisors().count() == count);
}

test_each_runner!(
    parent_replies_to_child_and_receives_its_result,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        let child_task = format_tool_call("ask_parent", json!({"question": "Which port?"}));
        let script = format_tool_call(
            "launch",
            json!({"task": child_task, "name": "child", "intercom": true}),
        ) + &format_tool_call("reply", json!({"run": "child", "message": "8080"}))
            + &format_tool_call("wait", json!({}));
        let parent_record = env
            .run_command(
                "sa-launch",
                ["-w", "--json", "--tools", "read,grep,find,ls,subagent", &script],
            )
            .assert_success()
            .parse_json();
        assert_contains_all(
            parent_record["result"].as_str().unwrap(),
            &["(child) has completed", "8080"],
        );
        let child_record = env.read_record("child");
        assert_eq!(child_record["parent"], parent_record["id"]);
        assert_eq!(child_record["runner"], parent_record["runner"]);
        assert!(env.get_model_server().get_last_request().contains_text("Which port?"));
    }
);

test_each_runner!(
    background_child_notifies_parent_once,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        let launch_call = format_tool_call(
            "launch",
            json!({"task": "::barrier child ::say the child's answer", "background": true}),
        );
        env.get_model_server().add_rule(REPORT_PREFIX, "::say woken");
        let parent_id = launch_parent(
            env,
            "read,grep,find,ls,subagent",
            &(launch_call + "::barrier parent ::say unaware"),
        );
        env.get_model_server().wait_for_barrier("parent");
        env.get_model_server().open_barrier("child");
        wait_until("the parent has a report", || !list_parent_reports(env, &parent_id).is_empty());
        env.get_model_server().open_barrier("parent");
        env.run_command("sa-wait", [&parent_id]).assert_success().assert_stdout_eq("woken\n");
        let reports = list_parent_reports(env, &parent_id);
        assert_eq!(reports.len(), 1);
        assert_contains_all(&reports[0], &["the child's answer", "Usage: 100 tokens in"]);
    }
);

#[test]
fn delegation_tools_are_offered_only_with_subagent_grant() {
    let env = TestEnvironment::with_native_runner();
    let list_offered_tools = |options: &[&str]| {
        env.run_command("sa-launch", [options, &["-w", "hi"]].concat()).assert_success();
        env.get_model_server().get_last_request().get_tool_names().join(" ")
    };
    assert!(!list_offered_tools(&["--write"]).contains("mcp__"));
    assert!(!list_offered_tools(&["--intercom"]).contains("launch"));
    env.write_file("boss.md", "---\nname: boss\ndescription: d\ntools: subagent\n---\nLead.\n");
    assert!(list_offered_tools(&["-a", "boss.md"]).contains("mcp__sa__launch"));
    env.write_file(
        "last.md",
        "---\nname: last\ndescription: d\ntools: read, subagent\nmaxSubagentDepth: 1\n---\n",
    );
    assert_eq!(list_offered_tools(&["-a", "last.md"]), "read");
}

#[test]
fn parent_with_write_grant_can_launch_writing_child() {
    let env = TestEnvironment::with_native_runner();
    let script = format_tool_call("launch", json!({"task": "::write new.txt hi", "write": true}));
    env.run_command("sa-launch", ["-w", "--tools", "all,subagent", &script]).assert_success();
    assert_eq!(env.read_file("new.txt"), "hi");
}

#[test]
fn child_does_not_notify_parent_that_awaited_or_stopped_it() {
    let env = TestEnvironment::with_native_runner();
    let script = format_tool_call("launch", json!({"tasks": ["one", "two", "three"]}))
        + &format_tool_call(
            "launch",
            json!({"task": "::hang", "name": "stuck", "background": true}),
        )
        + &format_tool_call("stop", json!({"runs": ["stuck"]}))
        + "::sh sa-launch -w --exec true; sa-steer --stop $(sa-launch --exec sleep 999) ::barrier end";
    let parent_id = launch_parent(&env, "all,subagent", &script);
    env.get_model_server().wait_for_barrier("end");
    wait_for_child_notifications(&env);
    assert_eq!(list_parent_reports(&env, &parent_id), [""; 0]);
    assert_eq!(count_runs(&env), 7);
}

#[test]
fn child_notifies_parent_despite_other_waiter_or_timed_out_wait() {
    let env = TestEnvironment::with_native_runner();
    let script = "::sh sa-wait --timeout 0 $(sa-launch -n child '::barrier child ::megabytes 1') ::barrier end";
    let parent_id = launch_parent(&env, "all", script);
    env.get_model_server().wait_for_barrier("end");
    let other_waiter = env.spawn_command("sa-wait", ["-q", "child", &parent_id]);
    env.get_model_server().open_barrier("child");
    wait_for_child_notifications(&env);
    let reports = list_parent_reports(&env, &parent_id);
    assert!(reports.len() == 1, "{}", reports.len());
    assert!(reports[0].len() <= 16 << 10, "{}", reports.len());
    assert_contains_all(&reports[0], &["of 1000000. To continue, wait for run"]);
    other_waiter.kill_group();
}

#[test]
fn background_chain_notifies_parent_once_with_all_steps() {
    let env = TestEnvironment::with_native_runner();
    let chain = json!({"tasks": ["::barrier child ::say seed", "::empty", "last"], "chain": true, "background": true});
    let parent_id = launch_parent(
        &env,
        "read,grep,find,ls,subagent",
        &(format_tool_call("launch", chain) + "::barrier end"),
    );
    env.get_model_server().wait_for_barrier("end");
    env.get_model_server().open_barrier("child");
    wait_for_child_notifications(&env);
    let reports = list_parent_reports(&env, &parent_id);
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_contains_all(
        &reports[0],
        &["(step-1) has completed", "(step-2) failed (empty)", "(step-3) failed (dependency)"],
    );
}

#[test]
fn child_question_notifies_parent_and_not_its_waiter() {
    let env = TestEnvironment::with_native_runner();
    let child_task = "::barrier child ".to_owned()
        + &format_tool_call("ask_parent", json!({"question": "Which port?"}));
    let launch_call = format_tool_call(
        "launch",
        json!({"task": child_task, "name": "child", "intercom": true, "background": true}),
    );
    let reply_script = format_tool_call("reply", json!({"run": "child", "message": "8080"}))
        + &format_tool_call("wait", json!({"runs": ["child"]}));
    env.get_model_server().add_rule("is waiting for your reply", &reply_script);
    let parent_id = launch_parent(
        &env,
        "read,grep,find,ls,subagent",
        &(launch_call + "::barrier parent ::say unaware"),
    );
    let waiter = env.spawn_command("sa-wait", [&parent_id]);
    env.get_model_server().wait_for_barrier("parent");
    env.get_model_server().open_barrier("child");
    wait_until("the parent has the question", || !list_parent_reports(&env, &parent_id).is_empty());
    env.run_command("sa-wait", ["--timeout", "0", &parent_id]).assert_exit_code(124);
    env.get_model_server().open_barrier("parent");
    waiter.wait_for_exit().assert_success().assert_stdout_contains("has completed");
    assert_eq!(env.read_record("child")["result"], "result: 8080");
}

#[test]
fn question_shown_by_wait_does_not_also_notify_parent() {
    let env = TestEnvironment::with_native_runner();
    let child_task = format_tool_call("ask_parent", json!({"question": "Which port?"}));
    let script =
        format_tool_call("launch", json!({"task": child_task, "name": "child", "intercom": true}))
            + "::sh sa-launch -w --exec sa-steer --ask why ::barrier end";
    let parent_id = launch_parent(&env, "all,subagent", &script);
    env.get_model_server().wait_for_barrier("end");
    let tool_output = env.get_model_server().get_last_request().get_tool_results().concat();
    assert_contains_all(&tool_output, &["\twhy", "Which port?"]);
    wait_for_supervisor_count(&env, 3);
    assert_eq!(list_parent_reports(&env, &parent_id), [""; 0]);
}

#[test]
fn question_is_not_delivered_when_it_times_out_during_parent_wait() {
    let env = TestEnvironment::with_native_runner();
    let child_task = "::barrier child ".to_owned()
        + &format_tool_call("ask_parent", json!({"question": "Which port?"}));
    env.write_file("task", child_task);
    // The report may arrive before or after the parent's next request.
    env.get_model_server().add_rule(REPORT_PREFIX, "::barrier end");
    env.install_script("wait-for-child", "until sa-wait -q child; do sleep 0.02; done");
    let script = "::sh sa-launch -n child --intercom --ask-timeout 200ms < task; \
                  sa-launch -w -n next --exec wait-for-child ::barrier end";
    let parent_id = launch_parent(&env, "all", script);
    wait_until("the parent waits", || count_runs(&env) == 3);
    env.get_model_server().open_barrier("child");
    env.get_model_server().wait_for_barrier("end");
    wait_for_child_notifications(&env);
    let reports = list_parent_reports(&env, &parent_id);
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_contains_all(&reports[0], &["(child) has completed", "no answer"]);
}

#[test]
fn children_start_when_eight_parents_fill_the_pool() {
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("SA_POOL", "shared");
    let script = "::barrier full ".to_owned()
        + &format_tool_call("launch", json!({"tasks": ["::say one", "::say two"]}));
    let parent_ids: Vec<String> =
        (0..8).map(|_| launch_parent(&env, "read,subagent", &script)).collect();
    env.get_model_server().wait_for_arrivals("full", 8);
    let ninth_id = env.launch_run(["waits its turn"]);
    assert_eq!(env.read_record(&ninth_id)["state"], "queued");
    env.get_model_server().open_barrier("full");
    let answers = env.run_command("sa-wait", &parent_ids).assert_success().stdout;
    assert_eq!([answers.matches("\none\n").count(), answers.matches("\ntwo\n").count()], [8, 8]);
}
