//! Replaces the values that differ between test runs with placeholders in angle brackets.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sa_tests::*;

use super::digest::compute_digest;
use super::stored_runs::read_stored_records;

/// The pools whose digests depend on the id of a parent run.
const CHILD_POOL_NAMES: [&str; 2] = ["default", "agents"];

/// Regular expressions and their replacements. `STRING` matches a JSON string and `ID` a random id.
const DEFAULT_RULES: [(&str, &str); 14] = [
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", "<time in microseconds>"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", "<time in milliseconds>"),
    (r#""minute":\d+"#, r#""minute":<minute>"#),
    (r#""pid":\d+"#, r#""pid":<pid>"#),
    (r#""id":"[0-9a-f]{32}""#, r#""id":"<session id>""#),
    (r#""id":"(?:call|toolu)_\w+""#, r#""id":"<tool call id>""#),
    (r#""base_url_digest":STRING"#, r#""base_url_digest":"<digest>""#),
    (r#""activity":STRING"#, r#""activity":"<message>""#),
    (r#""batch":"ID""#, r#""batch":"<batch id>""#),
    (r#""launch":"ID""#, r#""launch":"<launch id>""#),
    (r"^batches/ID\b", "batches/<batch id>"),
    (r"^claims/ID$", "claims/<lease id>"),
    (r#""error":STRING"#, r#""error":"<message>""#),
    (r#""kind":"note","text":STRING"#, r#""kind":"note","text":"<message>""#),
];

/// An ordered list of replacements. It edits text, so key order and number formats stay visible.
pub struct Normalizer {
    rules: Vec<(Regex, String)>,
}

impl Normalizer {
    /// Creates the rules for the paths of `env` and the runs in its store. A run's id becomes its name.
    pub fn new(env: &TestEnvironment) -> Self {
        let mut normalizer = Self { rules: Vec::new() };
        normalizer.add_literal(env.get_root_directory().to_str().unwrap(), "<root>");
        normalizer.add_literal(&resolve_tools_directory(), "<tools>");

        for record in read_stored_records(env) {
            let run_id = record["id"].as_str().unwrap();
            let run_name = record["name"].as_str().expect("each run has a unique name");
            normalizer.add_literal(run_id, &format!("<{run_name}>"));
            for pool_name in CHILD_POOL_NAMES {
                let placeholder = format!("<pool {pool_name} of {run_name}>");
                normalizer.add_literal(&compute_digest(&[run_id, pool_name]), &placeholder);
            }
        }

        for (pattern, replacement) in DEFAULT_RULES {
            normalizer.add_pattern(pattern, replacement);
        }
        normalizer
    }

    pub fn add_literal(&mut self, text: &str, replacement: &str) {
        self.rules.push((Regex::new(&regex::escape(text)).unwrap(), replacement.to_owned()));
    }

    /// Adds a regular expression, which may use `STRING` and `ID`. `replacement` may refer to its groups.
    pub fn add_pattern(&mut self, pattern: &str, replacement: &str) {
        self.rules.push((compile_pattern(pattern), replacement.to_owned()));
    }

    pub fn normalize_text(&self, text: &str) -> String {
        let mut normalized = text.to_owned();
        for (pattern, replacement) in &self.rules {
            normalized = pattern.replace_all(&normalized, replacement).into_owned();
        }
        round_costs(&normalized)
    }
}

/// Returns the directory of the tools as they store it, without symbolic links or `..`.
pub fn resolve_tools_directory() -> String {
    get_tools_directory().canonicalize().unwrap().display().to_string()
}

/// Rounds costs to nine decimals, since their last digits depend on the order of floating-point additions.
fn round_costs(text: &str) -> String {
    static COST: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r#""cost":(0\.\d{10,})"#));
    let rounded = COST.replace_all(text, |captures: &Captures| {
        let cost: f64 = captures[1].parse().unwrap();
        format!(r#""cost":{}"#, (cost * 1e9).round() / 1e9)
    });
    rounded.into_owned()
}

/// Numbers the message ids in order of appearance. Run ids must already have been replaced in `text`.
pub fn number_message_ids(text: &str) -> String {
    let pattern = compile_pattern(r#""id":"(ID)""#);
    let mut numbered = text.to_owned();
    let mut message_count = 0;
    while let Some(captures) = pattern.captures(&numbered) {
        message_count += 1;
        numbered = numbered.replace(&captures[1], &format!("<message id {message_count}>"));
    }
    numbered
}

fn compile_pattern(pattern: &str) -> Regex {
    let pattern = pattern.replace("STRING", r#""(?:[^"\\]|\\.)*""#);
    Regex::new(&pattern.replace("ID", "[a-z][0-9a-z]{9}")).unwrap()
}
