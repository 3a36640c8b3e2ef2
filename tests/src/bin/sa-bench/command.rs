//! Runs a command without polling, and captures its output in memory.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::{Child, Command};
use std::sync::Arc;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::measure::{self, ResourceUsage};
use crate::watchdog::Watchdog;

/// A command that is ready to start, so that its preparation is not measured.
#[must_use]
pub struct BenchCommand {
    command: Command,
    stdout: CapturedOutput,
    stderr: CapturedOutput,
    watchdog: Arc<Watchdog>,
}

impl BenchCommand {
    pub fn new(mut command: Command, watchdog: Arc<Watchdog>) -> Self {
        let stdout = CapturedOutput { file: create_memory_file() };
        let stderr = CapturedOutput { file: create_memory_file() };
        command.stdin(File::open("/dev/null").unwrap());
        command.stdout(stdout.file.try_clone().unwrap());
        command.stderr(stderr.file.try_clone().unwrap());
        Self { command, stdout, stderr, watchdog }
    }

    pub fn with_arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn with_stdin_lines(mut self, lines: impl IntoIterator<Item: Display>) -> Self {
        let mut file = create_memory_file();
        for line in lines {
            writeln!(file, "{line}").unwrap();
        }
        file.rewind().unwrap();
        self.command.stdin(file);
        self
    }

    pub fn spawn_background(mut self) -> RunningCommand {
        self.watchdog.assert_not_cancelled();
        RunningCommand { child: self.command.spawn().unwrap(), source: self }
    }

    /// Runs the command, asserts that it succeeds, and returns its stdout.
    pub fn run_to_exit(self) -> CapturedOutput {
        self.spawn_background().wait_for_exit()
    }

    /// Like [`Self::run_to_exit`], but later measurements do not wait for the processes that it detaches.
    pub fn run_untracked(self) -> CapturedOutput {
        measure::disable_subreaper();
        let stdout = self.run_to_exit();
        measure::enable_subreaper();
        stdout
    }

    /// Measures the command and its descendants, and returns its stdout too.
    pub fn measure_with_output(self) -> (ResourceUsage, CapturedOutput) {
        let watchdog = Arc::clone(&self.watchdog);
        measure::measure_work(&watchdog, || self.run_to_exit())
    }

    pub fn measure_usage(self) -> ResourceUsage {
        let (usage, _) = self.measure_with_output();
        usage
    }

    /// Measures the command, then asserts that its stdout contains `text` exactly `expected_count` times.
    #[track_caller]
    pub fn measure_expecting(self, text: &str, expected_count: usize) -> ResourceUsage {
        let (usage, stdout) = self.measure_with_output();
        stdout.assert_match_count(text, expected_count);
        usage
    }
}

#[must_use]
pub struct RunningCommand {
    child: Child,
    source: BenchCommand,
}

impl RunningCommand {
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the command, asserts that it succeeded, and returns its stdout.
    pub fn wait_for_exit(mut self) -> CapturedOutput {
        let status = self.child.wait().unwrap();
        let BenchCommand { command, stdout, stderr, .. } = self.source;
        assert!(
            status.success(),
            "{:?} with arguments {:?} failed with {status}\n{}",
            command.get_program(),
            command.get_args().collect::<Vec<_>>(),
            stderr.read_text()
        );
        stdout
    }
}

/// One output stream of a command. It is read on demand, after the measurement has ended.
pub struct CapturedOutput {
    file: File,
}

impl CapturedOutput {
    pub fn read_lines(&self) -> Vec<String> {
        self.read_text().lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn read_single_line(&self) -> String {
        let [line] = self.read_lines().try_into().expect("the output has one line");
        line
    }

    #[track_caller]
    pub fn assert_match_count(&self, text: &str, expected_count: usize) {
        let output = self.read_text();
        assert_eq!(output.matches(text).count(), expected_count, "{text:?} in {output:.2000}");
    }

    fn read_text(&self) -> String {
        let mut file = &self.file;
        file.rewind().unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        text
    }
}

/// Creates a memfd. A pipe would need a reader that competes for a core, and a file would use the disk.
fn create_memory_file() -> File {
    memfd_create("sa-bench", MemfdFlags::CLOEXEC).unwrap().into()
}
