//! sa-steer: sends messages and replies to runs, and stops them.

mod args;
mod capture_notice;
mod intercom;
mod message;
mod operands;
mod stop;

use std::process::ExitCode;

use sa_cli::input::build_empty_error;
use sa_cli::{Exit, Result};
use sa_runs::authorization::Caller;
use sa_runs::messaging::{mail, notice};
use sa_store::{NoticeLevel, Store};

use crate::args::{Args, SteerAction};
use crate::operands::{TextOperands, select_target_runs};

fn main() -> ExitCode {
    sa_cli::run_main(run_action)
}

fn run_action(args: Args) -> Result<Exit> {
    let store = Store::open_default()?;
    let caller = Caller::from_environment(&store, None)?;
    match args.get_action() {
        SteerAction::Stop => stop::stop_selected_runs(&args, &store, &caller),
        SteerAction::ReadMail => intercom::print_unread_mail(&args, &store, &caller),
        SteerAction::SendMessage => run_with_text(&args, |operands| {
            let run_ids = select_target_runs(&args, operands.run_arguments, &store, &caller)?;
            message::send_messages(&args, &store, &run_ids, &operands)
        }),
        SteerAction::Reply => run_with_text(&args, |operands| {
            let run_ids = select_target_runs(&args, operands.run_arguments, &store, &caller)?;
            intercom::send_replies(&store, &run_ids, &operands.text)
        }),
        SteerAction::Ask => {
            run_with_text(&args, |operands| intercom::ask_and_print_reply(&caller, operands.text))
        }
        SteerAction::Notify => run_with_text(&args, |operands| {
            notice::send_notice(&caller, args.level.unwrap_or(NoticeLevel::Info), operands.text)?;
            Ok(Exit::Success)
        }),
        SteerAction::SendMail => run_with_text(&args, |operands| {
            // `--send` conflicts with selectors, so there is exactly one `RUN` argument.
            mail::send_mail(&caller, &operands.run_arguments[0], operands.text)?;
            Ok(Exit::Success)
        }),
    }
}

/// Reads the text operand, and calls `send_text` unless the text is blank.
fn run_with_text(
    args: &Args,
    send_text: impl FnOnce(TextOperands) -> Result<Exit>,
) -> Result<Exit> {
    let operands = TextOperands::from_args(args)?;
    if !operands.text.trim().is_empty() {
        return send_text(operands);
    }
    if args.allow_empty { Ok(Exit::Success) } else { Err(build_empty_error("the message")) }
}
