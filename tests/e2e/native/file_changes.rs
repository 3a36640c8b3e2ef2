//! `edit` and `write` lose no change of another agent or of the user, and keep a file's identity.

use std::fs::{self, File};

use super::*;

const STALE_ERROR: &str = "has changed since you last read it";

fn read_file(agent: &mut NativeAgent, path: &str) {
    agent.call_tool("read", json!({"path": path})).unwrap();
}

fn write_file(agent: &mut NativeAgent, path: &str, content: &str) -> Result<String, String> {
    agent.call_tool("write", json!({"path": path, "content": content}))
}

fn edit_file(agent: &mut NativeAgent, path: &str, old_text: &str, new_text: &str) {
    agent
        .call_tool("edit", json!({"path": path, "oldText": old_text, "newText": new_text}))
        .unwrap();
}

/// Runs one agent for each of `scripts`, which all continue at once from `::barrier start`. Returns their answers.
fn run_concurrent_agents(env: &TestEnvironment, scripts: &[String]) -> Vec<String> {
    let ids: Vec<String> = scripts
        .iter()
        .map(|script| env.launch_run(["--pool", "writers", "-j", "32", "--write", script]))
        .collect();
    env.get_model_server().wait_for_arrivals("start", scripts.len());
    env.get_model_server().open_barrier("start");

    let get_answer = |id| env.run_command("sa-wait", [id]).assert_success().get_single_line();
    ids.iter().map(get_answer).collect()
}

#[test]
fn concurrent_agents_lose_no_edit() {
    let env = TestEnvironment::with_native_runner();
    let format_lines =
        |word: &str| String::from_iter((0..32).map(|index| format!("{word} {index};\n")));
    env.write_file("plain", format_lines("old"));
    env.write_file("linked0", format_lines("old"));
    fs::hard_link(env.resolve_path("linked0"), env.resolve_path("linked1")).unwrap();

    let mut scripts = Vec::new();
    for index in 0..32 {
        let format_call = |path: &str| {
            let edit =
                json!({"oldText": format!("old {index};"), "newText": format!("changed {index};")});
            format!("::tool edit {}", json!({"path": path, "edits": [edit]}))
        };
        let linked_call = format_call(&format!("linked{}", index % 2));
        scripts.push(format!(
            "::barrier start {} ::also {linked_call} ::say done",
            format_call("plain")
        ));
    }
    run_concurrent_agents(&env, &scripts);

    for path in ["plain", "linked0", "linked1"] {
        assert_eq!(env.read_file(path), format_lines("changed"), "{path}");
    }
}

#[test]
fn one_concurrent_write_succeeds_when_all_agents_read_same_version() {
    for is_existing_file in [true, false] {
        let env = TestEnvironment::with_native_runner();
        if is_existing_file {
            env.write_file("notes", "old");
        }
        let format_script = |index| format!("::read notes ::barrier start ::write notes {index}");
        let answers = run_concurrent_agents(&env, &Vec::from_iter((0..8).map(format_script)));

        let writer_index: usize = env.read_file("notes").trim().parse().unwrap();
        for (index, answer) in answers.iter().enumerate() {
            assert_contains(answer, if index == writer_index { "Wrote" } else { STALE_ERROR });
        }
    }
}

#[test]
fn wait_for_file_lock_can_be_aborted() {
    let env = TestEnvironment::with_native_runner();
    let lock = File::open(env.write_file("notes", "old")).unwrap();
    lock.lock().unwrap();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);

    agent.send_prompt("steer", "::write notes new");
    agent.read_events_until("tool_execution_start");
    agent.process.send_line(json!({"type": "abort"}));
    agent.read_events_until("agent_settled");
    assert_eq!(env.read_file("notes"), "old");
}

#[test]
fn write_is_rejected_until_changed_file_is_read_again() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes", "one\ntwo\n");
    env.run_shell("ln -s notes link").assert_success();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    read_file(&mut agent, "link");
    env.write_file("notes", "ONE\ntwo\n");
    assert_contains(&write_file(&mut agent, "notes", "agent").unwrap_err(), STALE_ERROR);

    // Neither an edit nor a later page shows the user's change to the model.
    edit_file(&mut agent, "notes", "two", "2");
    agent.call_tool("read", json!({"path": "notes", "offset": 2})).unwrap();
    assert_contains(&write_file(&mut agent, "notes", "agent").unwrap_err(), STALE_ERROR);
    assert_eq!(env.read_file("notes"), "ONE\n2\n");

    read_file(&mut agent, "notes");
    write_file(&mut agent, "notes", "agent").unwrap();
    agent.call_tool("bash", json!({"command": "echo generated >> notes"})).unwrap();
    assert_contains(&write_file(&mut agent, "notes", "agent").unwrap_err(), STALE_ERROR);
}

#[test]
fn write_succeeds_when_no_unseen_change_is_lost() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes", "never read");
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    write_file(&mut agent, "notes", "one").unwrap();
    write_file(&mut agent, "notes", "two").unwrap();
    edit_file(&mut agent, "notes", "two", "three");
    write_file(&mut agent, "notes", "four").unwrap();

    env.run_shell("cp notes copy && mv copy notes").assert_success();
    write_file(&mut agent, "notes", "five").unwrap();
    env.run_shell("rm notes").assert_success();
    write_file(&mut agent, "notes", "six").unwrap();
    assert_eq!(env.read_file("notes"), "six");
}

#[test]
fn agent_without_read_tool_can_overwrite_changed_file() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &["--tools", "write"]);
    write_file(&mut agent, "notes", "one").unwrap();
    env.write_file("notes", "user");
    write_file(&mut agent, "notes", "two").unwrap();
}

#[test]
fn resumed_agent_detects_change_made_after_compaction() {
    let env = TestEnvironment::with_native_runner();
    env.get_model_server().add_rule("<transcript>", "::say SUMMARY");
    env.write_file("changed", "old");
    env.write_file("unchanged", "BULK\n".repeat(1000));
    let task = "::usage 120000 10 ::read changed ::also ::read unchanged ::say done";
    assert_eq!(run_single_prompt(&env, &ALL_TOOLS, task).find_all("compaction_end").len(), 1);

    env.write_file("changed", "user");
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    assert_contains(&write_file(&mut agent, "changed", "agent").unwrap_err(), STALE_ERROR);
    write_file(&mut agent, "unchanged", "agent").unwrap();
}

#[test]
fn write_and_edit_preserve_hard_link() {
    let env = TestEnvironment::with_native_runner();
    fs::hard_link(env.write_file("notes", "a long text"), env.resolve_path("link")).unwrap();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    write_file(&mut agent, "notes", "one").unwrap();
    edit_file(&mut agent, "notes", "one", "two");
    assert_eq!(env.read_file("link"), "two");
    env.run_shell("ls -A").assert_stdout_eq("link\nnotes\n");
}

#[test]
fn write_and_edit_change_bind_mounted_file() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("~/source", "a long text");
    env.write_file("notes", "");
    if env.run_shell("unshare -rm mount --bind ~/source notes").exit_code != 0 {
        return skip_test("a mount namespace");
    }

    let task = r#"::write notes one ::tool edit {"path":"notes","oldText":"one","newText":"two"}"#;
    let script = r#"mount --bind ~/source notes && sa-launch -w --write "$0""#;
    env.run_command("unshare", ["-rm", "sh", "-c", script, task]).assert_success();
    assert_eq!(env.read_file("~/source").trim(), "two");
}
