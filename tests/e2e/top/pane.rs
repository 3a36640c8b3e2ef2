//! A tmux pane, on a socket inside the test environment, that serves as a real terminal.

use std::mem::DropGuard;

use sa_tests::*;

pub const DEFAULT_SIZE: PaneSize = PaneSize { columns: 80, rows: 24 };
pub const LARGE_SIZE: PaneSize = PaneSize { columns: 200, rows: 50 };

#[derive(Clone, Copy)]
pub struct PaneSize {
    pub columns: u16,
    pub rows: u16,
}

pub struct TmuxPane<'a> {
    env: &'a TestEnvironment,
}

impl<'a> TmuxPane<'a> {
    /// Runs `command`, then prints its exit code if the terminal modes are unchanged.
    /// Returns `None` if tmux is missing.
    pub fn start_command(env: &'a TestEnvironment, size: PaneSize, command: &str) -> Option<Self> {
        if !env.require_programs(&["tmux"]) {
            return None;
        }

        let script = format!(
            r#"modes=$(stty -g); {command}; code=$?
            [ "$modes" = "$(stty -g)" ] && echo "exit $code, modes kept"; exec sleep 1000"#
        );
        let columns = size.columns.to_string();
        let rows = size.rows.to_string();
        let pane = Self { env };
        pane.run_tmux(&["new-session", "-d", "-x", &columns, "-y", &rows, "sh", "-c", &script]);
        Some(pane)
    }

    /// Runs a tmux command and returns its stdout.
    pub fn run_tmux(&self, args: &[&str]) -> String {
        let socket = self.env.get_root_directory().join("tmux").display().to_string();
        let args = [&["-u", "-f", "/dev/null", "-S", &socket], args].concat();
        self.env.run_command("tmux", args).assert_success().stdout
    }

    pub fn send_keys(&self, keys: &[&str]) {
        self.run_tmux(&[&["send-keys", "--"], keys].concat());
    }

    pub fn get_variable(&self, name: &str) -> String {
        self.run_tmux(&["display-message", "-p", &format!("#{{{name}}}")]).trim().into()
    }

    /// Waits until the screen contains all of `texts`, and returns it.
    #[track_caller]
    pub fn wait_for_texts(&self, texts: &[&str]) -> String {
        // The guard prints the last screen if the wait times out.
        let mut screen = DropGuard::new(String::new(), |screen| print!("{screen}"));
        wait_until(&format!("the screen contains {texts:?}"), || {
            *screen = self.run_tmux(&["capture-pane", "-p"]);
            texts.iter().all(|text| screen.contains(text))
        });
        DropGuard::dismiss(screen)
    }

    /// Returns the screen with the escape sequences of its colors and attributes.
    pub fn capture_styled(&self) -> String {
        self.run_tmux(&["capture-pane", "-p", "-e"])
    }

    /// Waits for the command to exit with `exit_code`, and checks the terminal's modes, screen and cursor.
    #[track_caller]
    pub fn assert_restored(&self, exit_code: i32) {
        self.wait_for_texts(&[&format!("exit {exit_code}, modes kept")]);
        assert_eq!(self.get_variable("alternate_on"), "0");
        assert_eq!(self.get_variable("cursor_flag"), "1");
    }
}
