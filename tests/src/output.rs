//! The output of a finished command, with assertions that print all of it when they fail.

use std::fmt;

use serde_json::Value;

/// The number of bytes shown from each end of a long text in a failure message.
const EXCERPT_BYTES: usize = 4000;

/// The exit code and output of a command. Assertions return `self`, so that they can be chained.
pub struct CommandOutput {
    pub(crate) command_line: String,
    /// The exit code, or 128 plus the number of the terminating signal, as in a shell.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The raw bytes of `stdout`, before the lossy conversion to UTF-8.
    pub stdout_bytes: Vec<u8>,
}

impl CommandOutput {
    /// Panics unless `predicate` is true. `expectation` describes it in the failure message.
    #[track_caller]
    pub fn assert_satisfies(
        self,
        predicate: impl FnOnce(&Self) -> bool,
        expectation: &str,
    ) -> Self {
        assert!(predicate(&self), "expected {expectation}\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        self.assert_exit_code(0)
    }

    #[track_caller]
    pub fn assert_exit_code(self, expected_exit_code: i32) -> Self {
        self.assert_satisfies(
            |output| output.exit_code == expected_exit_code,
            &format!("exit {expected_exit_code}"),
        )
    }

    #[track_caller]
    pub fn assert_stdout_eq(self, text: &str) -> Self {
        self.assert_satisfies(
            |output| output.stdout == text,
            &format!("stdout to be {:?}", truncate_middle(text)),
        )
    }

    #[track_caller]
    pub fn assert_stdout_contains(self, text: &str) -> Self {
        self.assert_satisfies(|output| output.stdout.contains(text), &format!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn assert_stdout_excludes(self, text: &str) -> Self {
        self.assert_satisfies(
            |output| !output.stdout.contains(text),
            &format!("no {text:?} on stdout"),
        )
    }

    #[track_caller]
    pub fn assert_stderr_eq(self, text: &str) -> Self {
        self.assert_satisfies(|output| output.stderr == text, &format!("stderr to be {text:?}"))
    }

    #[track_caller]
    pub fn assert_stderr_contains(self, text: &str) -> Self {
        self.assert_satisfies(|output| output.stderr.contains(text), &format!("{text:?} on stderr"))
    }

    #[track_caller]
    pub fn assert_stderr_excludes(self, text: &str) -> Self {
        self.assert_satisfies(
            |output| !output.stderr.contains(text),
            &format!("no {text:?} on stderr"),
        )
    }

    /// Asserts a nonzero exit code, empty stdout, and one line on stderr that contains `text`.
    #[track_caller]
    pub fn assert_error_line(self, text: &str) -> Self {
        self.assert_satisfies(|output| output.exit_code != 0, "a nonzero exit code")
            .assert_satisfies(|output| output.stderr.lines().count() == 1, "one line on stderr")
            .assert_stderr_contains(text)
            .assert_stdout_eq("")
    }

    pub fn get_lines(&self) -> Vec<String> {
        self.stdout.lines().map(str::to_owned).collect()
    }

    /// Asserts that stdout has exactly one line, such as a run id, and returns it.
    #[track_caller]
    pub fn get_single_line(&self) -> String {
        let mut lines = self.get_lines();
        assert!(lines.len() == 1, "expected one line on stdout\n{self}");
        lines.remove(0)
    }

    /// Parses stdout as one JSON value.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        self.parse_json_text(&self.stdout)
    }

    /// Parses each line of stdout as a JSON value.
    pub fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse_json_text(line)).collect()
    }

    #[track_caller]
    fn parse_json_text(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self}"),
        }
    }
}

impl fmt::Display for CommandOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "$ {}\n--- exit {}",
            truncate_middle(&self.command_line),
            self.exit_code
        )?;
        write!(
            formatter,
            "--- stdout\n{}\n--- stderr\n{}",
            truncate_middle(&self.stdout),
            truncate_middle(&self.stderr)
        )
    }
}

/// Omits the middle of `text` if it is longer than twice `EXCERPT_BYTES`.
fn truncate_middle(text: &str) -> String {
    let bytes = text.as_bytes();
    if bytes.len() <= 2 * EXCERPT_BYTES {
        return text.to_owned();
    }

    let head = String::from_utf8_lossy(&bytes[..EXCERPT_BYTES]);
    let tail = String::from_utf8_lossy(&bytes[bytes.len() - EXCERPT_BYTES..]);
    format!("{head}\n[{} more bytes]\n{tail}", bytes.len() - 2 * EXCERPT_BYTES)
}
