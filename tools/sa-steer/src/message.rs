//! Sends a steering message to agents, and prints its receipts.

use sa_cli::args::STDIN_ARGUMENT;
use sa_cli::client::launch::{LaunchAction, LaunchRequest};
use sa_cli::output::Stdout;
use sa_cli::{Exit, Result, print_diagnostic, report_error};
use sa_os::command::ProcessGroup;
use sa_runs::messaging::ResumeError;
use sa_runs::messaging::question::get_open_question;
use sa_runs::messaging::steer::{CompletedRunPolicy, send_message, wait_for_delivery};
use sa_store::{DeliveryState, MessageId, MessageTiming, Run, RunId, Store};
use serde::Serialize;

use crate::args::Args;
use crate::capture_notice::report_slow_capture;
use crate::operands::TextOperands;

/// One line of output. The serialized names are those of `--json`.
#[derive(Serialize)]
struct MessageReceipt {
    #[serde(rename = "id")]
    message_id: MessageId,
    #[serde(rename = "run")]
    run_id: RunId,
    state: DeliveryState,
}

/// Saves the message for every run before it waits for any delivery. A rejection does not affect other runs.
pub fn send_messages(
    args: &Args,
    store: &Store,
    run_ids: &[RunId],
    operands: &TextOperands,
) -> Result<Exit> {
    let mut exit = Exit::Success;
    let mut receipts = Vec::new();
    for &run_id in run_ids {
        match save_message(args, &store.get_run(run_id), operands) {
            Ok(receipt) => receipts.push(receipt),
            Err(error) => {
                exit = exit.max(error.get_exit());
                report_error(&error);
            }
        }
    }

    for mut receipt in receipts {
        if args.wait {
            receipt.state = wait_for_delivery(&store.get_run(receipt.run_id), receipt.message_id)?;
        }
        if matches!(receipt.state, DeliveryState::Missed | DeliveryState::Unknown) {
            exit = exit.max(Exit::Failed);
        }

        // A closed stdout must not turn a rejected or missed message into exit code 0.
        if let Err(error) = print_receipt(args, operands, &receipt)
            && !error.is_closed_stdout()
        {
            return Err(
                error.with_context("the message is saved, but its receipt cannot be printed")
            );
        }
    }
    Ok(exit)
}

fn save_message(args: &Args, run: &Run, operands: &TextOperands) -> Result<MessageReceipt> {
    let timing = if args.follow_up { MessageTiming::FollowUp } else { MessageTiming::Steer };
    // A selector can match many completed runs, so only a run that is named directly is resumed.
    let policy = if operands.run_arguments.is_empty() {
        CompletedRunPolicy::Reject
    } else {
        CompletedRunPolicy::Resume(&resume_from_inbox)
    };

    let message = report_slow_capture(run, || send_message(run, timing, &operands.text, policy))?;
    let run_id = run.get_id();
    if get_open_question(&message.record).is_some() {
        print_diagnostic(format!(
            "{} is asking, and reads nothing else until sa-steer --reply {run_id} TEXT",
            message.record.format_label()
        ));
    }
    Ok(MessageReceipt { message_id: message.id, run_id, state: DeliveryState::Queued })
}

fn resume_from_inbox(run: &Run) -> Result<(), ResumeError> {
    let request = LaunchRequest::new(LaunchAction::ResumeFromInbox { run_id: run.get_id() });
    request.submit_runs(ProcessGroup::Shared)?;
    Ok(())
}

fn print_receipt(args: &Args, operands: &TextOperands, receipt: &MessageReceipt) -> Result<()> {
    let mut stdout = Stdout::new();
    if args.json {
        return stdout.write_json_line(receipt);
    }
    match operands.run_arguments {
        [run_argument] if run_argument != STDIN_ARGUMENT => writeln!(stdout, "{}", receipt.state),
        _ => writeln!(stdout, "{}\t{}", receipt.run_id, receipt.state),
    }
}
