//! The generated completions, tested by pressing Tab in real shells.

use sa_tests::*;

/// The input before Tab, and the expected last word after it. `ID` is a run id and `I` a prefix of it.
const CASES: [(&str, &str); 24] = [
    ("sa-launch --idle-t", "--idle-timeout"),
    ("sa-launch -a my-au", "my-auditor"),
    ("sa-launch -wa my-au", "my-auditor"),
    ("sa-launch --agent=my-au", "--agent=my-auditor"),
    ("sa-launch -i notes", "notes for you.txt"),
    ("sa-launch --name notes", "notes"),
    ("sa-launch -C sub", "subdir"),
    ("sa-launch --runner cod", "codex"),
    ("sa-launch --resume I", "ID"),
    ("sa-launch --fork I", "ID"),
    ("sa-launch --fork calle", "caller"),
    ("sa-launch --fork notes", "notes for you.txt"),
    ("sa-launch --base I", "ID"),
    ("sa-launch --schema notes", "notes for you.txt"),
    ("sa-launch --exec recor", "record"),
    ("sa-launch --exec cat notes", "notes for you.txt"),
    ("sa-wait --timeout 1m I", "ID"),
    ("sa-wait other I", "ID"),
    ("sa-status I", "ID"),
    ("sa-status --usage=mod", "--usage=model"),
    ("sa-status --usage I", "ID"),
    ("sa-steer --tag=a:b I", "ID"),
    ("sa-agents sho", "show"),
    ("sa-agents show my-au", "my-auditor"),
];

/// Starts an interactive `shell` in tmux, runs `load_command` in it, and checks every case.
fn assert_completions(shell: &str, load_command: &str) {
    let mut env = TestEnvironment::new();
    if !env.require_programs(&["tmux", shell.split(' ').next().unwrap()]) {
        return;
    }
    env.set_variable("COMPLETIONS", get_repository_root().join("completions"));
    env.write_file("notes for you.txt", "");
    env.write_file("subdir/file", "");
    env.write_file("~/.config/sa/agents/my-auditor.md", "---\ndescription: Audits\n---\nAudit.\n");
    env.install_script(
        "record",
        r#"for last; do :; done; printf '%s\n' "${last%[/=]}" >> ~/recorded"#,
    );
    env.write_file("~/recorded", "");
    let run_id = env.launch_run(["--exec", "true"]);

    let socket = env.get_root_directory().join("tmux").display().to_string();
    let run_tmux = |args: &[&str]| {
        env.run_command("tmux", [&["-S", &socket], args].concat()).assert_success().stdout
    };
    run_tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "200", shell]);
    let mut recorded_count = 0;
    let mut send_and_record = |keys: &[&str]| {
        run_tmux(&[&["send-keys", "--"], keys].concat());
        recorded_count += 1;
        wait_until(&format!("{keys:?} ran"), || {
            env.read_file("~/recorded").lines().count() == recorded_count
        });
        env.read_file("~/recorded").lines().last().unwrap().to_owned()
    };
    wait_until("the shell prompts", || !run_tmux(&["capture-pane", "-p"]).trim().is_empty());
    send_and_record(&[&format!("{load_command}; record ready"), "Enter"]);

    for (input, expected) in CASES {
        let input = input.replace('I', &run_id[..run_id.len() - 1]);
        let last_word = send_and_record(&[&input, "Tab", "C-a", "record ", "Enter"]);
        assert_eq!(
            last_word,
            expected.replace("ID", &run_id),
            "{input}\n{}",
            run_tmux(&["capture-pane", "-p"])
        );
    }
}

#[test]
fn bash_completes_options_and_values() {
    assert_completions("bash --norc", r#"for file in "$COMPLETIONS"/bash/*; do . "$file"; done"#);
}

#[test]
fn zsh_completes_options_and_values() {
    // Without `insert-tab false`, zsh treats a Tab followed by pending input as pasted text.
    let key_settings = "bindkey -e; zstyle '*' insert-tab false";
    assert_completions(
        "zsh -f",
        &format!("{key_settings}; fpath+=($COMPLETIONS/zsh); autoload compinit; compinit -uD"),
    );
}

#[test]
fn fish_completes_options_and_values() {
    assert_completions("fish --no-config", "set -p fish_complete_path $COMPLETIONS/fish");
}
