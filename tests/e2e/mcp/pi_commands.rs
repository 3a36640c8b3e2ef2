//! The footer, `/sa` and `/workflow` in an interactive pi on a real terminal.

use super::*;
use crate::top::pane::{LARGE_SIZE, TmuxPane};

fn submit_line(pane: &TmuxPane, line: &str) {
    pane.run_tmux(&["send-keys", "-l", "--", line]);
    pane.send_keys(&["Enter"]);
}

/// Opens `/sa`, and selects the entry at `action_index` in the menu of the first run.
fn select_action(pane: &TmuxPane, expected_texts: &[&str], action_index: usize) {
    submit_line(pane, "/sa ");
    pane.wait_for_texts(&[&["Runs of this conversation"], expected_texts].concat());
    pane.send_keys(&["Enter"]);
    pane.wait_for_texts(&["→ Read", "Steer", "Stop"]);
    for _ in 0..action_index {
        pane.send_keys(&["Down"]);
    }
    pane.send_keys(&["Enter"]);
}

test_each_runner!(user_watches_steers_and_stops_child_and_runs_workflow, [Pi], |env| {
    agent_clis::run_manual_command(env, "sa-mcp --install-pi");
    assert!(env.add_runner(Runner::NativeOpenai));
    let model_server = env.get_model_server();
    let task = "::tool ls ::barrier busy ::say first";
    let launch_call =
        format_tool_call("launch", json!({"task": task, "name": "scan", "background": true}));
    model_server.add_rule("Update on work", "::say noted by the parent");
    model_server.add_rule("Start a child", &(launch_call + "::say child started"));
    let script =
        "for (const n of [1, 2, 3]) await agent(`::usage 100000 0 ::say ${n}`, {runner: 'native'})";
    let workflow_call = format_tool_call("workflow", json!({"script": script, "max_cost": 0.15}));
    model_server.add_rule("Count to three", &workflow_call);

    let Some(pane) = TmuxPane::start_command(env, LARGE_SIZE, "pi --model test/test-large") else {
        return;
    };
    pane.wait_for_texts(&["sa.js", "test-large"]);
    submit_line(&pane, "Start a child");
    pane.wait_for_texts(&["child started", "/sa: 1 running, $0.0006"]);
    assert_eq!(env.read_record("scan")["model"], "test/test-large");

    select_action(&pane, &["(scan) | running", "thinking"], 0);
    pane.wait_for_texts(&["ls:"]);
    select_action(&pane, &[], 1);
    pane.wait_for_texts(&["Message for run"]);
    submit_line(&pane, "::barrier steered");
    pane.wait_for_texts(&["The message is queued"]);
    model_server.open_barrier("busy");
    model_server.wait_for_barrier("steered");

    select_action(&pane, &[], 2);
    let screen = pane.wait_for_texts(&["(scan) was stopped", "noted by the parent"]);
    assert!(!screen.contains("/sa: "), "{screen}");

    submit_line(&pane, "/workflow Count to three");
    pane.wait_for_texts(&["failed (budget)", "has reached --max-cost 0.15"]);
    assert!(model_server.get_last_request().contains_text("Writing a workflow for sa-flow"));
});
