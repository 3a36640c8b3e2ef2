//! Derives short descriptions from run records.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use sa_store::{Record, RunKind, RunState, Timestamp, WaitCondition};

use crate::terminal::{to_single_line, truncate_line};

const MAX_LABEL_CHARS: usize = 73;
const MAX_QUESTION_CHARS: usize = 1000;
const MAX_LISTED_SIBLING_COUNT: usize = 50;

/// Returns the elapsed time of the latest attempt, or `None` if it has not started.
pub fn get_run_time(record: &Record, now: Timestamp) -> Option<Duration> {
    Some(record.ended_at.unwrap_or(now).duration_since(record.started_at?))
}

/// Returns the number of runs in each state that occurs in `records`.
pub fn count_by_state<'a>(
    records: impl IntoIterator<Item = &'a Record>,
) -> BTreeMap<RunState, usize> {
    let mut counts = BTreeMap::new();
    for record in records {
        *counts.entry(record.state).or_default() += 1;
    }
    counts
}

/// Returns `name: item: task`, without empty parts and without an item that the name contains.
pub fn format_title(record: &Record) -> String {
    let name = record.name.as_deref().unwrap_or_default();
    let item = record.item.as_deref().filter(|item| !name.contains(item)).unwrap_or_default();

    let mut parts = Vec::from([name, item, &record.title].map(to_single_line));
    parts.retain(|part| !part.is_empty());
    parts.join(": ")
}

/// Returns the name of the agent, or of the runner if the run has no agent.
pub fn format_agent_name(record: &Record) -> Cow<'_, str> {
    to_single_line(record.agent.as_ref().unwrap_or(&record.runner))
}

/// Returns the run's label, truncated to `MAX_LABEL_CHARS`.
pub fn format_short_label(record: &Record) -> String {
    truncate_line(&record.format_label(), MAX_LABEL_CHARS)
}

/// Returns the run's question, its failure or its current activity.
pub fn format_activity(record: &Record) -> String {
    if let Some(question) = &record.question {
        return truncate_line(&question.text, MAX_QUESTION_CHARS);
    }
    if let Some(failure) = &record.failure {
        return to_single_line(&format!("{}: {}", failure.reason, failure.message)).into_owned();
    }
    if !record.state.is_live() {
        return String::new();
    }

    let activity = match (&record.activity, record.get_wait_condition()) {
        (Some(activity), _) => activity.as_str(),
        (None, Some(WaitCondition::Dependencies)) => "waiting for its --after runs",
        (None, Some(WaitCondition::Pool)) => "waiting for a slot in its pool",
        (None, Some(WaitCondition::Provider)) => "waiting for its provider",
        // Between tool calls, an agent is waiting for its model.
        (None, _) if is_running_agent(record) => "thinking",
        (None, _) => "",
    };
    match &record.phase {
        Some(phase) => to_single_line(&format!("[{phase}] {activity}")).into_owned(),
        None => to_single_line(activity).into_owned(),
    }
}

/// Returns the warnings for a waiter about an ended run: denied tools, its failure and a remaining worktree.
/// They are not escaped.
pub fn format_outcome_warnings(record: &Record) -> Vec<String> {
    let label = record.format_label();
    let mut warnings = Vec::new();
    if !record.denied_tools.is_empty() {
        warnings.push(format!(
            "{label} was denied {}; --write, --tools or --add-dir grants more",
            record.denied_tools.join(", ")
        ));
    }
    // The message of a failure names the hosts already.
    if !record.get_denied_hosts().is_empty() && record.failure.is_none() {
        let hosts = record.get_denied_hosts().join(", ");
        warnings.push(format!("{label} was denied {hosts}; --allow-net grants a host"));
    }

    if let Some(failure) = &record.failure {
        warnings.push(format!("{label} failed ({}): {}", failure.reason, failure.message));
    } else if record.state == RunState::Stopped {
        warnings.push(format!("{label} was stopped"));
    } else if record.state == RunState::Completed && record.wrapped_up {
        warnings.push(format!(
            "{label} was asked to wrap up before a limit, so its work may be incomplete"
        ));
    }

    if let Some(worktree) = &record.worktree
        && let Some(path) = &worktree.path
    {
        warnings.push(format!("{label} left its worktree at {}", path.display()));
    }
    warnings
}

/// Returns a clause that names `siblings`, the runs that can receive mail.
pub fn format_sibling_list(siblings: &[Record]) -> String {
    let listed_siblings = siblings.iter().take(MAX_LISTED_SIBLING_COUNT);
    let labels = listed_siblings.map(format_short_label).collect::<Vec<_>>().join(", ");
    match siblings.len() {
        0 => "no sibling can receive mail now".into(),
        1..=MAX_LISTED_SIBLING_COUNT => {
            format!("the siblings that can receive mail now are {labels}")
        }
        sibling_count => {
            format!("{sibling_count} siblings can receive mail now, including {labels}")
        }
    }
}

pub(super) fn is_running_agent(record: &Record) -> bool {
    record.kind == RunKind::Agent && record.state == RunState::Running
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn title_omits_item_when_name_contains_it() {
        let mut record = Record::new(RunKind::Command, "exec".into(), "/".into());
        record.title = "audit".into();
        record.item = Some("a.rs".into());
        assert_eq!(format_title(&record), "a.rs: audit");

        record.name = Some("check-a.rs".into());
        assert_eq!(format_title(&record), "check-a.rs: audit");
    }
}
