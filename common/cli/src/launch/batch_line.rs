//! Merges a `--batch` line into the options of the command line.

use serde_json::{Map, Value};

use crate::error::Error;
use crate::launch::batch_trust::{TrustError, check_untrusted_line};
use crate::launch::batch_value::{ValueError, convert_value};
use crate::launch::checks::{OptionError, check_conflicts};
use crate::launch::options::LaunchOptions;
use crate::launch::policy::{BatchRule, list_option_policies};

#[derive(Debug, thiserror::Error)]
pub enum BatchLineError {
    #[error(
        "invalid JSON object at column {column}; each line must be one JSON object, \
         such as {{\"task\": \"…\"}}, as jq -c prints it"
    )]
    NotAnObject { column: usize },
    #[error("\"{key}\" is not an option of a single new run; see sa-launch --help")]
    UnknownKey { key: String },
    #[error("cannot merge the line with the command line's options: {0}")]
    Merge(#[from] serde_json::Error),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Conflict(#[from] OptionError),
    #[error(transparent)]
    Trust(#[from] TrustError),
}

impl From<BatchLineError> for Error {
    fn from(error: BatchLineError) -> Self {
        Self::new_usage(error)
    }
}

/// Returns `defaults` with each key of `line` applied. Keys ignore case, and `_` is equivalent to `-`.
pub fn merge_batch_line(
    defaults: &LaunchOptions,
    line: &str,
) -> Result<LaunchOptions, BatchLineError> {
    let line_fields: Map<String, Value> = serde_json::from_str(line)
        .map_err(|error| BatchLineError::NotAnObject { column: error.column().max(1) })?;

    let policies = list_option_policies(defaults);
    let mut merged_fields = serde_json::to_value(defaults)?;
    let mut line_names = Vec::new();
    for (key, value) in line_fields {
        let name = key.to_ascii_lowercase().replace('_', "-");
        let Some(policy) = policies.iter().find(|policy| policy.name == name) else {
            return Err(BatchLineError::UnknownKey { key });
        };
        match (&mut merged_fields[policy.name], convert_value(policy, value)?) {
            (Value::Array(items), Value::Array(line_items))
                if policy.batch_rule == BatchRule::Append =>
            {
                items.extend(line_items);
            }
            (field, line_value) => *field = line_value,
        }
        line_names.push(policy.name);
    }

    let merged = serde_json::from_value(merged_fields)?;
    if !defaults.trust {
        check_untrusted_line(&merged, defaults, &line_names)?;
    }
    check_conflicts(&merged)?;
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn parse_flags(flags: &str) -> LaunchOptions {
        let command = LaunchOptions::augment_args(Command::new("test").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        LaunchOptions::from_arg_matches(&matches).unwrap()
    }

    fn merge_line(flags: &str, line: &str) -> Result<LaunchOptions, BatchLineError> {
        merge_batch_line(&parse_flags(flags), line)
    }

    #[test]
    fn line_values_equal_their_command_line_forms() {
        for (line, flags) in [
            (r#"{"task": "t", "Max_Turns": "3", "jobs": 2}"#, "t --max-turns=3 -j2"),
            (r#"{"timeout": 1.5, "idle-timeout": "2m"}"#, "--timeout=1.5 --idle-timeout=120"),
            (r#"{"max-cost": "$0.25", "max-tokens": 9}"#, "--max-cost=0.25 --max-tokens=9"),
            (r#"{"name": 7, "model": ["m"], "after": "a"}"#, "-n7 -mm --after=a"),
            (r#"{"fallback": ["a,b", "c"]}"#, "--fallback=a,b,c"),
            (r#"{"runner": "PI", "thinking": "low"}"#, "--runner=pi --thinking=low"),
            (r#"{"tools": []}"#, "--tools=none"),
            (r#"{"schema": {"type": "array"}}"#, r#"--schema={"type":"array"}"#),
            (r#"{"fresh": true, "unique": null, "key": false, "base": []}"#, "--fresh"),
        ] {
            assert_eq!(merge_line("", line).unwrap(), parse_flags(flags), "{line}");
        }
    }

    #[test]
    fn line_replaces_defaults_but_appends_tags() {
        let line = r#"{"tag": "b", "after": "y", "model": null}"#;
        let merged = merge_line("task -t a --after=x -m m --timeout=1.000000001s", line).unwrap();
        assert_eq!(merged, parse_flags("task -t a -t b --after=y --timeout=1.000000001s"));
    }

    #[test]
    fn line_with_mistyped_value_is_rejected() {
        for line in [
            r#"{"task": 1}"#,
            r#"{"exec": "true"}"#,
            r#"{"model": ["a", "b"]}"#,
            r#"{"max-turns": 4294967296}"#,
            r#"{"jobs": 0}"#,
            r#"{"write": "yes"}"#,
            r#"{"tag": [1]}"#,
        ] {
            assert_matches!(merge_line("--trust", line), Err(BatchLineError::Value(_)), "{line}");
        }
    }

    #[test]
    fn fork_in_line_conflicts_with_default_fresh() {
        let result = merge_line("--fresh", r#"{"fork": "a"}"#);
        assert_matches!(result, Err(BatchLineError::Conflict(_)));
        assert!(merge_line("--fresh", r#"{"fork": "a", "fresh": false}"#).is_ok());
    }

    #[test]
    fn line_needs_trust_to_relax_a_restriction() {
        for (flags, line) in [
            ("", r#"{"agent": ["./a.md"]}"#),
            ("", r#"{"input": "/"}"#),
            ("-C src", r#"{"cwd": null}"#),
            ("--gate=true", r#"{"gate": []}"#),
            ("--via=ssh", r#"{"via": null}"#),
            ("--worktree", r#"{"worktree": false}"#),
            ("--schema={}", r#"{"schema": null}"#),
            ("--ask-timeout=1m", r#"{"ask-timeout": 0}"#),
            ("--max-turns=2", r#"{"max-turns": 3}"#),
            ("--total-cost=1", r#"{"pool": "other"}"#),
        ] {
            assert_matches!(merge_line(flags, line), Err(BatchLineError::Trust(_)), "{line}");
            assert!(merge_line(&format!("{flags} --trust"), line).is_ok(), "{line}");
        }
    }

    #[test]
    fn untrusted_line_may_keep_or_tighten_a_restriction() {
        for (flags, line) in [
            ("--gate=true -a ./a.md", r#"{"task": "t"}"#),
            ("-i /", r#"{"input": ["/", "Cargo.toml"], "cwd": "src"}"#),
            ("--on-end=true", r#"{"on-end": null}"#),
            ("--timeout=1m", r#"{"timeout": "2m", "idle-timeout": 0}"#),
            ("--max-turns=2 --max-cost=0", r#"{"max-turns": 1, "max-cost": 5}"#),
        ] {
            assert!(merge_line(flags, line).is_ok(), "{line}");
        }
    }
}
