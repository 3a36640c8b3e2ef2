//! Resolves the positional arguments to a text and to target runs.

use std::collections::HashSet;

use sa_cli::args::{RunSelection, STDIN_ARGUMENT};
use sa_cli::input::{build_empty_selection_error, build_missing_run_error, read_stdin, strip_bom};
use sa_cli::{Error, Result, print_diagnostic};
use sa_runs::authorization::Caller;
use sa_store::{MAX_MESSAGE_BYTES, RunId, Store};

use crate::args::{Args, SteerAction};

/// The operands of an action that sends text.
pub struct TextOperands<'a> {
    /// The `RUN` argument, or nothing if the action or the selectors determine the runs.
    pub run_arguments: &'a [String],
    pub text: String,
}

impl<'a> TextOperands<'a> {
    /// Reads the text from stdin if its argument is missing or `-`.
    pub fn from_args(args: &'a Args) -> Result<Self> {
        let has_run_argument = match args.get_action() {
            SteerAction::Ask | SteerAction::Notify => false,
            // With selectors, a single operand is the text.
            _ => args.selectors.is_empty() || args.operands.len() > 1,
        };
        let Some((run_arguments, text_arguments)) =
            args.operands.split_at_checked(usize::from(has_run_argument))
        else {
            return Err(build_missing_run_error("sa-steer NAME 'Skip the tests'"));
        };

        let text = match text_arguments {
            [_, _, ..] => {
                let error = Error::new_usage("the message must be one argument");
                return Err(
                    error.with_hint("put it in quotes, as in: sa-steer NAME 'Skip the tests'")
                );
            }
            [text] if text != STDIN_ARGUMENT => text.clone(),
            _ if run_arguments == [STDIN_ARGUMENT] => {
                return Err(Error::new_usage("stdin cannot hold both the ids and the message"));
            }
            _ => {
                let bytes = read_stdin("the message", MAX_MESSAGE_BYTES)?;
                String::from_utf8_lossy(strip_bom(&bytes)).into_owned()
            }
        };
        Ok(Self { run_arguments, text })
    }
}

/// Returns the selected runs without duplicates. Fails unless `caller` may control all of them.
pub fn select_target_runs(
    args: &Args,
    run_arguments: &[String],
    store: &Store,
    caller: &Caller,
) -> Result<Vec<RunId>> {
    let RunSelection { mut run_ids, read_errors } =
        args.selectors.select_runs(store, run_arguments)?;
    for error in read_errors {
        print_diagnostic(error);
    }

    if run_arguments.is_empty() {
        caller.exclude_ancestry(&mut run_ids);
    }
    let mut unique_ids = HashSet::new();
    run_ids.retain(|&run_id| unique_ids.insert(run_id));
    if run_ids.is_empty() && !args.allow_empty {
        return Err(build_empty_selection_error());
    }

    for &run_id in &run_ids {
        caller.require_control(&store.get_run(run_id))?;
    }
    Ok(run_ids)
}
