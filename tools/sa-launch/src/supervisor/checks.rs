//! Checks an attempt's answer: that there is one, that it matches `--schema`, and that the work passes its
//! patch checks and `--gate`.

use std::slice;

use sa_os::child::ChildInput;
use sa_store::{Activity, Gate, RunKind};

use super::answer;
use super::background_writers;
use super::context::AttemptContext;
use super::environment::UserCommandKind;
use super::error::{AttemptError, AttemptResult, PatchViolation};
use super::user_command::{self, FinishedProcess};
use super::worktree;
use crate::schema;

/// Validating a JSON value takes many times its size in memory.
const MAX_JSON_BYTES: u64 = 64 << 20;

/// Checks the output of a command or job. It has no conversation, so a failed check cannot be retried.
pub fn check_final_output(context: &mut AttemptContext) -> AttemptResult<()> {
    check_output_content(context)?;
    background_writers::wait_for_writers(context)?;

    match check_work(context)? {
        Some(failure) => Err(failure.error),
        None => Ok(()),
    }
}

/// A failed patch check or gate.
pub struct CheckFailure {
    pub error: AttemptError,
    /// Asks an agent to correct its work.
    pub retry_prompt: String,
}

/// Applies `--protect-path` and `--require-changes`, and then `--gate`.
pub fn check_work(context: &mut AttemptContext) -> AttemptResult<Option<CheckFailure>> {
    if let Some(violation) = worktree::inspect_changes(context)? {
        let instruction = match violation {
            PatchViolation::NoChanges => "Make the changes that the task requires",
            PatchViolation::ProtectedPaths { .. } => {
                "Restore those files to their original state and do the task without changing them"
            }
        };
        let retry_prompt = format!(
            "Your work does not pass its check yet: {violation}.\n\n\
             {instruction}, then give your whole final answer again."
        );
        return Ok(Some(CheckFailure { error: violation.into(), retry_prompt }));
    }

    let Some(gate) = &context.request.gate else { return Ok(None) };
    let gate_process = run_gate(context, gate)?;
    if gate_process.child.has_succeeded() {
        return Ok(None);
    }
    let retry_prompt = format!(
        "Your work does not pass its check yet. `{}` {}, and its output ends:\n\n{}\n\n\
         Fix the cause, then give your whole final answer again.",
        gate.command,
        gate_process.child.format_status(),
        gate_process.output_tail
    );
    let error = AttemptError::GateFailed { summary: gate_process.format_summary() };
    Ok(Some(CheckFailure { error, retry_prompt }))
}

/// Replaces an external agent's output with its answer, and output that matches `--schema` with compact JSON.
fn check_output_content(context: &mut AttemptContext) -> AttemptResult<()> {
    let record = context.recorder.get_record();
    let is_external_agent = record.kind == RunKind::External;
    let schema = context.request.schema.as_ref();
    if !is_external_agent && schema.is_none() {
        return Ok(());
    }

    let output_file = context.output.open_verified(record)?;
    if output_file.get_byte_count() > MAX_JSON_BYTES {
        return schema.is_none().ok_or(AttemptError::JsonTooLong { max_bytes: MAX_JSON_BYTES });
    }
    let output = String::from_utf8_lossy_owned(output_file.into_bytes()?);

    let answer = match schema {
        Some(schema) if !is_external_agent => {
            schema::validate_answer(schema, &output).map_err(AttemptError::SchemaMismatch)?.into()
        }
        _ => answer::extract_answer(slice::from_ref(&output), schema)?,
    };
    if answer == output {
        return Ok(());
    }
    context.output.save_text(&answer, &mut context.event_loop)
}

/// Runs `gate` with the saved output on its stdin.
fn run_gate(context: &mut AttemptContext, gate: &Gate) -> AttemptResult<FinishedProcess> {
    let answer = context.output.open_printable_answer(context.recorder.get_record())?;

    // From here on only the gate may ask a question. An asker reads the activity under the inbox lock, so it
    // either sees `Activity::Gate` or has appended its question in time for it to be withdrawn.
    context.recorder.set_activity(Activity::Gate);
    context.inbox.wait_for_writers(&mut context.event_loop)?;
    context.read_inbox()?;
    context.withdraw_questions()?;

    let input = ChildInput::Reader(Box::new(answer));
    let gate_process = worktree::run_and_revert_changes(context, |context| {
        user_command::run_user_command(context, UserCommandKind::Gate, &gate.command, input, None)
    })?;
    context.withdraw_questions()?;
    Ok(gate_process)
}
