//! The `status`, `steer` and `stop` tools, and how they resolve run names.

use super::*;

#[test]
fn running_child_can_be_inspected_steered_stopped_and_resumed() {
    let env = TestEnvironment::with_native_runner();
    let mut client = McpClient::start_server(&env, &[]);
    let tasks = json!([
        {"task": "::tool ls ::barrier busy ::say first", "name": "steered"}, {"task": "::hang", "name": "stuck"},
    ]);
    client.call_tool("launch", json!({"tasks": tasks, "background": true}));
    env.get_model_server().wait_for_barrier("busy");
    env.get_model_server().wait_for_requests(3);
    assert_contains_all(
        &client.call_tool("steer", json!({"run": "steered", "message": "::say second"})),
        &["queued"],
    );
    wait_until("status shows the tool call", || {
        client.call_tool("status", json!({"run": "steered"})).contains("ls:")
    });
    env.get_model_server().open_barrier("busy");
    assert_contains_all(
        &client.call_tool("wait", json!({"any": true})),
        &["second", "(stuck) is still running"],
    );

    assert_contains_all(
        &client.call_tool("stop", json!({"runs": ["stuck"]})),
        &["(stuck) was stopped"],
    );
    let mut steer_arguments = json!({"run": "stuck", "message": "::say back"});
    assert_contains_all(
        &client.call_failing_tool("steer", steer_arguments.clone()),
        &["pass resume"],
    );
    steer_arguments["resume"] = true.into();
    client.call_tool("steer", steer_arguments);
    assert_contains_all(&client.call_tool("wait", json!({})), &["back"]);
}

#[test]
fn run_name_resolves_only_among_own_children() {
    let env = TestEnvironment::with_native_runner();
    let [mut first_client, mut second_client] =
        [(); 2].map(|()| McpClient::start_server(&env, &[]));
    first_client.call_tool("launch", json!({"task": "::say mine", "name": "child"}));
    second_client.call_tool("launch", json!({"task": "::say theirs", "name": "child"}));
    assert_contains_all(&first_client.call_tool("wait", json!({"runs": ["child"]})), &["mine"]);

    let unrelated_id = env.launch_run(["-n", "nightly", "::hang"]);
    assert_contains_all(
        &first_client.call_failing_tool("stop", json!({"runs": ["nightly"]})),
        &["status lists"],
    );
    assert_contains_all(
        &first_client.call_tool("status", json!({"run": unrelated_id})),
        &["(nightly)"],
    );
}
