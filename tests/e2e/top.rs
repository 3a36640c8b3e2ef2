//! sa-top, and the table of sa-status, on a real terminal.

pub mod pane;

use pane::{DEFAULT_SIZE, LARGE_SIZE, PaneSize, TmuxPane};
use sa_tests::*;

use crate::support::{launch_and_wait, overwrite_run_file};

/// If interpreted, these clear the screen, leave the alternate screen, set the title and set a red background.
const ESCAPE_SEQUENCES: &str = "\x1b[2J\x1b[?1049l\x1b]2;owned\x07\x1b[41m";

fn find_top_pid(env: &TestEnvironment) -> u32 {
    env.list_processes().iter().find(|process| process.name == "sa-top").expect("sa-top runs").pid
}

fn check_list_detail_and_steer(size: PaneSize) {
    let env = TestEnvironment::with_native_runner();
    let Some(pane) = TmuxPane::start_command(&env, size, "sa-top") else { return };
    pane.wait_for_texts(&["No runs"]);
    assert!(!env.get_store_directory().exists());

    env.write_file("notes.txt", "first line\nsecond line\n");
    env.get_model_server().add_rule("Summarise", "::read notes.txt ::barrier busy ::say a draft");
    let run_id = env.launch_run(["-n", "reader", "Summarise the notes"]);
    env.get_model_server().wait_for_barrier("busy");
    launch_and_wait(
        &env,
        &["-n", "parent", "--exec", "sa-launch", "-w", "-n", "child", "--exec", "false"],
    );
    let screen =
        pane.wait_for_texts(&["1 running", "2 failed", "└ child", "TIME", "TOKENS", "exit: "]);
    let first_row = screen.lines().nth(3).unwrap();
    for cell in [&run_id[..], "running", "reader: Summ", " 120 ", "$0.0002"] {
        assert!(first_row.contains(cell), "no {cell} in the first row of\n{screen}");
    }

    pane.send_keys(&["Enter", "End"]);
    let collapsed_screen =
        pane.wait_for_texts(&["Summarise the notes", "read: notes.txt", "first line (+1 line)"]);
    assert!(!collapsed_screen.contains("second line"));
    pane.send_keys(&["Tab"]);
    pane.wait_for_texts(&["second line"]);
    pane.send_keys(&["s", "-x quit stopp", "BSpace", "Enter"]);
    pane.wait_for_texts(&["message queued", "queued     -x quit stop"]);
    env.get_model_server().open_barrier("busy");
    pane.wait_for_texts(&["delivered  -x quit stop", "Result\n  echo: -x quit stop"]);
    pane.send_keys(&["Escape"]);
    pane.wait_for_texts(&["1 completed"]);
    pane.send_keys(&["q"]);
    pane.assert_restored(0);
}

#[test]
fn top_lists_opens_and_steers_run_at_80x24() {
    check_list_detail_and_steer(DEFAULT_SIZE);
}

#[test]
fn top_lists_opens_and_steers_run_at_200x50() {
    check_list_detail_and_steer(LARGE_SIZE);
}

#[test]
fn top_sends_long_paste_without_truncation() {
    let env = TestEnvironment::with_native_runner();
    let run_id = env.launch_run(["::barrier busy"]);
    let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "sa-top") else { return };
    let text = "word ".repeat(40_000) + "end";
    pane.wait_for_texts(&["1 running"]);
    pane.send_keys(&["s"]);
    let file = env.write_file("paste", &text);
    pane.run_tmux(&["load-buffer", file.to_str().unwrap(), ";", "paste-buffer", "-p"]);
    pane.send_keys(&["Enter"]);
    pane.wait_for_texts(&["message queued"]);
    env.get_model_server().open_barrier("busy");
    env.run_command("sa-wait", [&run_id]).assert_success();
    assert!(env.get_model_server().get_last_request().get_user_texts().contains(&text));
}

#[test]
fn top_stops_run_only_after_confirmation_and_stays_responsive() {
    let env = TestEnvironment::new();
    let run_id = env.launch_run(["--exec", "sleep", "1000"]);
    let supervisor_pid = env.get_supervisor_pid(&run_id);
    let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "sa-top") else { return };
    pane.wait_for_texts(&["1 running"]);
    // Only the key `y` confirms: neither a pasted "xy" nor another key does.
    pane.run_tmux(&["set-buffer", "xy", ";", "paste-buffer", "-p"]);
    pane.send_keys(&["x"]);
    pane.wait_for_texts(&[&format!("Stop {run_id}")]);
    pane.send_keys(&["Enter", "s"]);
    pane.wait_for_texts(&["accepts no messages"]);
    assert!(env.list_processes().iter().all(|process| process.name != "sa-steer"));
    assert_eq!(env.read_record(&run_id)["state"], "running");

    // sa-steer blocks while the supervisor is suspended.
    send_signal(supervisor_pid, Signal::STOP);
    pane.send_keys(&["x", "y"]);
    pane.wait_for_texts(&["stopping"]);
    pane.send_keys(&["Enter"]);
    pane.wait_for_texts(&["Command\n  sleep 1000"]);
    send_signal(supervisor_pid, Signal::CONT);
    pane.wait_for_texts(&["has ended", "state      stopped"]);
}

#[test]
fn top_lists_asking_run_first_and_sends_reply() {
    let env = TestEnvironment::new();
    env.launch_run(["--exec", "sleep", "1000"]);
    let run_id = env.launch_run(["--intercom", "--exec", "sa-steer", "--ask", "Which branch?"]);
    env.wait_for_state(&run_id, "asking");
    let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "sa-top") else { return };
    pane.wait_for_texts(&["1 asking", "\nWhich branch?\n", "r reply"]);
    pane.send_keys(&["r", "the wrong", "C-w", "main one", "Enter"]);
    pane.wait_for_texts(&["replied to", "1 completed"]);
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("the main one\n");
}

#[test]
fn escape_sequences_in_agent_text_are_not_interpreted() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("notes.txt", format!("file{ESCAPE_SEQUENCES}"));
    env.get_model_server()
        .add_rule("task", &format!("::read notes.txt ::say answer{ESCAPE_SEQUENCES}."));
    let run_id = launch_and_wait(&env, &[&format!("task{ESCAPE_SEQUENCES}")]);
    let command = format!("sa-top; sa-status; sa-status {run_id}; sa-status --log {run_id}");
    let Some(pane) = TmuxPane::start_command(&env, LARGE_SIZE, &command) else { return };
    let assert_terminal_unchanged = |texts: &[&str], expected_alternate_on| {
        pane.wait_for_texts(texts);
        assert_eq!(pane.get_variable("alternate_on"), expected_alternate_on);
        assert_ne!(pane.get_variable("pane_title"), "owned");
        assert!(!pane.capture_styled().contains("\x1b[41m"));
    };
    let escaped_texts = [r"task\u{1b}[2J", r"file\u{1b}[2J", r"answer\u{1b}[2J"];
    assert_terminal_unchanged(&escaped_texts[..1], "1");
    pane.send_keys(&["Enter"]);
    assert_terminal_unchanged(&escaped_texts, "1");
    pane.send_keys(&["Tab"]);
    assert_terminal_unchanged(&[r#"{"path""#], "1");
    pane.send_keys(&["q"]);
    assert_terminal_unchanged(
        &[escaped_texts[0], escaped_texts[1], escaped_texts[2], "TOKENS", "exit 0"],
        "0",
    );
}

#[test]
fn top_restores_terminal_after_each_termination_signal() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let env = TestEnvironment::new();
        let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "trap : INT; sa-top") else {
            return;
        };
        pane.wait_for_texts(&["No runs"]);
        assert_eq!(pane.get_variable("alternate_on"), "1");
        send_signal(find_top_pid(&env), signal);
        pane.assert_restored(128 + signal.as_raw());
    }
}

#[test]
fn top_exits_when_terminal_closes_and_sighup_is_ignored() {
    let env = TestEnvironment::new();
    let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "trap '' HUP; sa-top") else {
        return;
    };
    pane.wait_for_texts(&["No runs"]);
    let pid = find_top_pid(&env);
    pane.run_tmux(&["kill-pane"]);
    wait_until("sa-top has ended", || {
        env.list_processes().iter().all(|process| process.pid != pid)
    });
}

#[test]
fn top_scrolls_resizes_and_counts_corrupt_runs_in_long_list() {
    let env = TestEnvironment::new();
    let run_ids: Vec<_> = (0..30)
        .map(|index| launch_and_wait(&env, &["-n", &format!("job{index}"), "--exec", "true"]))
        .collect();
    overwrite_run_file(&env, &run_ids[15], "record.jsonl", "garbage\n");
    let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, "sa-top") else { return };
    assert!(!pane.wait_for_texts(&["29 completed", "1 unreadable", "job29"]).contains("job0"));
    pane.send_keys(&["End"]);
    assert!(!pane.wait_for_texts(&["job0"]).contains("job29"));
    pane.run_tmux(&["resize-window", "-x", "3", "-y", "2"]);
    pane.send_keys(&["Up", "Enter", "PageDown", "Tab"]);
    pane.run_tmux(&["resize-window", "-x", "100", "-y", "30"]);
    pane.wait_for_texts(&["name       job1\n"]);
}

#[test]
fn no_color_disables_colors_in_top_and_status() {
    for (no_color, is_colored) in [("", true), ("1", false)] {
        let env = TestEnvironment::new();
        launch_and_wait(&env, &["--exec", "false"]);
        let command = format!("export NO_COLOR={no_color}; sa-top; sa-status");
        let Some(pane) = TmuxPane::start_command(&env, DEFAULT_SIZE, &command) else { return };
        pane.wait_for_texts(&["1 failed"]);
        assert_eq!(pane.capture_styled().contains("\x1b[38;5;1m"), is_colored);
        pane.send_keys(&["q"]);
        pane.wait_for_texts(&["STATE", "exit 0"]);
        assert_eq!(pane.capture_styled().contains("\x1b["), is_colored);
    }
}

#[test]
fn status_table_fits_terminal_width() {
    for width in [40, 80, 200] {
        let env = TestEnvironment::new();
        launch_and_wait(
            &env,
            &["-n", "日本語の名前", "--exec", "false", &"很长的任务 ".repeat(40)],
        );
        let Some(pane) =
            TmuxPane::start_command(&env, PaneSize { columns: width, ..DEFAULT_SIZE }, "sa-status")
        else {
            return;
        };
        let screen = pane.wait_for_texts(&["failed", "日本語", "…", "exit 0"]);
        assert_eq!(screen.trim_end().lines().count(), 3, "a line wrapped in\n{screen}");
    }
}

#[test]
fn top_suggests_sa_status_when_there_is_no_terminal() {
    TestEnvironment::new().run_shell("sa-top").assert_exit_code(2).assert_error_line("sa-status");
}
