//! Implements `/sa` and `/workflow` for the pi extension, which only displays the results.
//!
//! The user gives these commands, so they mark nothing as reported to the parent.

use sa_cli::render::answer::read_text_prefix;
use sa_cli::render::parent_report::MAX_REPORT_BYTES;
use sa_cli::render::record::format_short_label;
use sa_cli::terminal::{escape_control_characters, truncate_line};
use sa_cli::{Error, Result};
use sa_runs::messaging::question::{get_open_question, send_reply};
use sa_runs::stop::stop_runs;
use sa_store::{MessageTiming, Record, Run, RunId, RunKind, RunState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::{
    FailedRunPolicy, ToolContext, check_message_text, format_run_detail, format_run_summary,
    format_workflow_guide, sort_for_listing, steer_run,
};

pub const USER_COMMAND_METHOD: &str = "sa/command";

/// The space that pi's dialog and footer take around the list.
const DIALOG_FRAME: TerminalSize = TerminalSize { columns: 6, rows: 11 };
const MIN_LIST_SIZE: TerminalSize = TerminalSize { columns: 30, rows: 5 };
const MAX_QUESTION_CHARS: usize = 400;

const WORKFLOW_INSTRUCTION: &str = "The user wants the task in their next message done by a workflow. Write \
    a script for it, or choose a saved one, and run it with the workflow tool. Pass any limit that the task \
    states as that tool's max_cost, max_tokens, timeout_seconds or jobs.";

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum UserCommand {
    List(TerminalSize),
    Act { run: RunId, action: RunAction, message: Option<String> },
    Guide,
}

#[derive(Clone, Copy, Deserialize)]
pub struct TerminalSize {
    columns: usize,
    rows: usize,
}

/// The serialized names are the labels in the menu.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum RunAction {
    Read,
    Reply,
    Steer,
    Stop,
}

impl UserCommand {
    pub fn execute_command(self, context: &ToolContext) -> Result<Value> {
        match self {
            Self::List(terminal_size) => list_runs(context, terminal_size),
            Self::Act { run, action, message } => {
                let run = context.session.store.get_run(run);
                let text = apply_action(context, &run, action, &message.unwrap_or_default())
                    .map_err(|error| context.session.explain_missing_tool(error))?;
                Ok(json!({"text": escape_control_characters(&text)}))
            }
            Self::Guide => Ok(
                json!({"text": format!("{WORKFLOW_INSTRUCTION}\n\n{}", format_workflow_guide()?)}),
            ),
        }
    }
}

/// Lists the conversation's runs, each followed by its running descendants, such as a workflow's agents.
/// The dialog does not scroll, so the list is truncated to fit `terminal_size`.
fn list_runs(context: &ToolContext, terminal_size: TerminalSize) -> Result<Value> {
    let store = &context.session.store;
    let max_row_count =
        terminal_size.rows.saturating_sub(DIALOG_FRAME.rows).max(MIN_LIST_SIZE.rows);
    let max_chars =
        terminal_size.columns.saturating_sub(DIALOG_FRAME.columns).max(MIN_LIST_SIZE.columns);
    let build_row = |record: &Record, prefix: &str| {
        let label = format!("{prefix}{}", format_run_summary(store, record));
        json!({"id": record.id, "label": truncate_line(&label, max_chars), "actions": list_actions(record)})
    };

    let mut rows = Vec::new();
    for record in sort_for_listing(context.conversation.own_runs.read_records()?) {
        rows.push(build_row(&record, ""));
        if !record.state.is_live() {
            continue;
        }
        for run_id in store.get_run(record.id).get_descendants().read_ids()? {
            if let Ok(descendant) = store.get_run(run_id).read_record()
                && matches!(descendant.state, RunState::Running | RunState::Asking)
            {
                rows.push(build_row(&descendant, "└ "));
            }
        }
    }

    let title = match rows.len() {
        0 => "This conversation has launched no runs.".to_owned(),
        row_count if row_count <= max_row_count => "Runs of this conversation".to_owned(),
        row_count => format!("{max_row_count} of {row_count} runs; sa-top shows all"),
    };
    rows.truncate(max_row_count);
    Ok(json!({"title": title, "runs": rows}))
}

/// An action with a `prompt` needs a message from the user.
fn list_actions(record: &Record) -> Vec<Value> {
    let mut actions = vec![json!({"name": RunAction::Read})];
    if let Some(question) = get_open_question(record) {
        actions.push(
            json!({"name": RunAction::Reply, "prompt": truncate_line(question, MAX_QUESTION_CHARS)}),
        );
    }
    if record.kind == RunKind::Agent {
        let prompt = format!("Message for run {}", format_short_label(record));
        actions.push(json!({"name": RunAction::Steer, "prompt": prompt}));
    }
    if record.state.is_live() {
        actions.push(json!({"name": RunAction::Stop}));
    }
    actions
}

fn apply_action(
    context: &ToolContext,
    run: &Run,
    action: RunAction,
    message: &str,
) -> Result<String> {
    let label = format_short_label(&run.read_record()?);
    match action {
        RunAction::Read => format_run(run),
        RunAction::Reply => {
            check_message_text("the reply", message)?;
            context.session.caller.require_control(run)?;
            send_reply(run, message)?;
            Ok(format!("Run {label} has received the reply."))
        }
        RunAction::Steer => {
            check_message_text("the message", message)?;
            steer_run(context, run, MessageTiming::Steer, message, FailedRunPolicy::Resume)
        }
        RunAction::Stop => {
            context.session.caller.require_control(run)?;
            stop_runs(&context.session.store, &[run.get_id()])?;
            Ok(format_run_summary(&context.session.store, &run.read_record()?))
        }
    }
}

/// Returns the latest log entries of `run`, and the start of its answer if it has one.
fn format_run(run: &Run) -> Result<String> {
    let mut text = format_run_detail(run)?.join("\n");
    let record = run.read_record()?;
    if record.state != RunState::Completed {
        return Ok(text);
    }

    let answer = read_text_prefix(run.get_output().open_verified(&record)?, MAX_REPORT_BYTES)
        .map_err(|error| Error::from_io(format!("read the answer of run {}", record.id), error))?;
    text += &format!("\n\n{}", answer.text.trim_end());
    if answer.truncated_at.is_some() {
        text += &format!("\n\n[Truncated. sa-wait {} prints the whole answer.]", record.id);
    }
    Ok(text)
}
