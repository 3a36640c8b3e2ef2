//! Parses the `options` of an agent file into a command and the options of sbatch.

use serde_json::{Map, Value};

/// With any of these, the job could not be found again, or would not run the command exactly once.
const RESERVED_OPTIONS: [&str; 15] = [
    "array",
    "chdir",
    "clusters",
    "error",
    "help",
    "input",
    "job-name",
    "output",
    "parsable",
    "requeue",
    "test-only",
    "usage",
    "version",
    "wait",
    "wrap",
];

#[derive(Debug, thiserror::Error)]
pub enum OptionError {
    #[error("the option `command` is missing; add it to the runner's options")]
    MissingCommand,
    #[error("the option `args` must be a list")]
    ArgsNotList,
    #[error("the option `{key}` has the value {value}; expected a string or a number")]
    InvalidValue { key: String, value: Value },
    #[error("the sbatch option --{name} is reserved; remove it")]
    Reserved { name: &'static str },
    #[error("the option `{key}` abbreviates the reserved sbatch option --{name}; remove it")]
    AbbreviatedReserved { key: String, name: &'static str },
    #[error("`{key}` is not an option name; write a long option of sbatch without `--` and `=`")]
    InvalidName { key: String },
}

pub struct JobOptions {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub sbatch_arguments: Vec<String>,
}

impl JobOptions {
    pub fn from_map(options: &Map<String, Value>) -> Result<Self, OptionError> {
        let program = options.get("command").ok_or(OptionError::MissingCommand)?;
        let mut command = vec![format_scalar("command", program)?];
        let mut sbatch_arguments = Vec::new();
        for (key, value) in options {
            let name = key.replace('_', "-");
            match (name.as_str(), value) {
                ("command", _) => {}
                ("args", Value::Array(arguments)) => {
                    for argument in arguments {
                        command.push(format_scalar(key, argument)?);
                    }
                }
                ("args", _) => return Err(OptionError::ArgsNotList),
                _ if let Err(error) = check_option_name(key, &name) => return Err(error),
                (_, Value::Bool(false)) => {}
                (_, Value::Bool(true)) => sbatch_arguments.push(format!("--{name}")),
                _ => sbatch_arguments.push(format!("--{name}={}", format_scalar(key, value)?)),
            }
        }
        Ok(Self { command, sbatch_arguments })
    }
}

/// Rejects `name`, the normalized form of `key`, if sbatch could parse it as a reserved option.
fn check_option_name(key: &str, name: &str) -> Result<(), OptionError> {
    if !name.starts_with(char::is_alphabetic) || name.contains('=') {
        return Err(OptionError::InvalidName { key: key.to_owned() });
    }

    // sbatch accepts any unambiguous prefix of a long option.
    match RESERVED_OPTIONS.into_iter().find(|reserved_name| reserved_name.starts_with(name)) {
        None => Ok(()),
        Some(reserved_name) if reserved_name == name => {
            Err(OptionError::Reserved { name: reserved_name })
        }
        Some(name) => Err(OptionError::AbbreviatedReserved { key: key.to_owned(), name }),
    }
}

fn format_scalar(key: &str, value: &Value) -> Result<String, OptionError> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(OptionError::InvalidValue { key: key.to_owned(), value: value.clone() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn option_that_extends_or_resembles_reserved_name_is_accepted() {
        for name in ["cluster-constraint", "wait-all-nodes", "no-requeue", "time", "export"] {
            assert!(check_option_name(name, name).is_ok(), "{name}");
        }
    }
}
