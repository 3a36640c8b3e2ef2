//! Builds the command line that a launcher runs on the remote host: `env … sh -c SCRIPT …`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use sa_os::command::CommandSpec;
use sa_os::environment::{PATH, SA_HOME, SA_RUN_ID};
use sa_os::ownership::SHARED_PROCESS_LOCK_LIMIT;
use sa_store::{Run, Store};

/// The parameters of `launcher.sh`.
pub struct RemoteInvocation<'a> {
    pub run: &'a Run,
    pub work_command: &'a CommandSpec,
    pub is_agent: bool,
    pub working_directory: &'a Path,
    /// The local `PATH`, which is searched after the remote one.
    pub search_path: &'a OsStr,
    /// The length of the task at the start of stdin, or `None` for an agent.
    pub task_bytes: Option<usize>,
    /// Printed when the work can start. It is also the value of `SA_VIA`, which identifies the work's processes.
    pub start_marker: &'a str,
}

impl RemoteInvocation<'_> {
    /// ssh passes neither the directory nor any variable, so they become arguments. Other users can read those:
    /// they contain only what sa and the runner set, and `PATH`.
    pub fn to_args(&self) -> Vec<OsString> {
        let mut arguments = vec![OsString::from("env")];
        // `env` requires its options before the assignments.
        let mut assignments = Vec::new();
        for (name, value) in self.work_command.get_variable_changes() {
            match value {
                _ if name == PATH => {}
                Some(value) => assignments.push(format_assignment(name, value)),
                None => arguments.extend(["-u".into(), name.to_owned()]),
            }
        }
        arguments.append(&mut assignments);
        arguments.push(format_assignment(SA_RUN_ID, self.run.get_id().as_str()));
        arguments.push(format_assignment(SA_HOME, Store::from_run(self.run).get_root()));

        let program = self.work_command.get_program();
        // An agent CLI is a script, and its `node` is installed in the same directory.
        let interpreter_directory = if self.is_agent { Path::new(program).parent() } else { None };
        arguments.extend(["sh".into(), "-c".into(), build_one_line_script().into(), "sa".into()]);
        arguments.extend([
            self.working_directory.into(),
            interpreter_directory.map_or_default(OsString::from),
            self.search_path.into(),
            self.task_bytes.map_or_default(|task_bytes| task_bytes.to_string().into()),
            self.start_marker.into(),
            program.into(),
        ]);
        arguments.extend_from_slice(self.work_command.get_args());
        arguments
    }
}

fn format_assignment(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join(OsStr::new("="))
}

/// Returns `launcher.sh` without its comments, on one line.
fn build_one_line_script() -> String {
    let lines = include_str!("launcher.sh").lines().map(str::trim);
    let code_lines: Vec<&str> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    code_lines.join(" ").replace("@SHARED_LIMIT@", &SHARED_PROCESS_LOCK_LIMIT.to_string())
}

/// Returns a shell command that runs `arguments`. The shell-words crate would require them to be UTF-8.
pub fn join_for_shell(arguments: &[OsString]) -> OsString {
    let mut command = Vec::new();
    for argument in arguments {
        if !command.is_empty() {
            command.push(b' ');
        }
        command.push(b'\'');
        for &byte in argument.as_bytes() {
            if byte == b'\'' {
                command.extend(br"'\''");
            } else {
                command.push(byte);
            }
        }
        command.push(b'\'');
    }
    OsString::from_vec(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_command_quotes_empty_and_non_utf8_arguments() {
        let arguments = ["it's".into(), OsString::new(), OsString::from_vec(b"$x \xff".to_vec())];
        assert_eq!(join_for_shell(&arguments).as_bytes(), b"'it'\\''s' '' '$x \xff'");
    }

    #[test]
    fn script_has_no_character_that_login_shells_quote_differently() {
        assert!(!build_one_line_script().contains(['\'', '\\', '\n']));
    }
}
