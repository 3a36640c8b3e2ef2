//! Implements `--ask`, `--reply` and `--inbox`.

use sa_cli::output::Stdout;
use sa_cli::terminal::to_single_line;
use sa_cli::{Error, Exit, Result, report_error};
use sa_runs::authorization::Caller;
use sa_runs::messaging::MessagingError;
use sa_runs::messaging::mail::{MailLimit, take_unread_mail};
use sa_runs::messaging::question::{ask_question, send_reply};
use sa_store::{RunId, Store, Timestamp};
use serde::Serialize;

use crate::args::Args;

/// One line of `--inbox --json`.
#[derive(Serialize)]
struct JsonMail<'a> {
    #[serde(rename = "from")]
    sender_id: RunId,
    #[serde(rename = "name")]
    sender_name: Option<String>,
    #[serde(rename = "at")]
    sent_at: Timestamp,
    text: &'a str,
}

pub fn ask_and_print_reply(caller: &Caller, question: String) -> Result<Exit> {
    let Some(reply) = ask_question(caller, question)? else {
        return Err(Error::new_failure("no answer"));
    };
    let line = format!("{}\n", reply.trim_end_matches('\n'));
    Stdout::new().write_content(line.as_bytes())?;
    Ok(Exit::Success)
}

/// Replies to each run. A run that is not asking is reported, and does not affect the others.
pub fn send_replies(store: &Store, run_ids: &[RunId], text: &str) -> Result<Exit> {
    let mut exit = Exit::Success;
    for &run_id in run_ids {
        match send_reply(&store.get_run(run_id), text) {
            Ok(()) => {}
            Err(error @ MessagingError::NotAsking { .. }) => {
                report_error(&error.into());
                exit = Exit::Failed;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(exit)
}

pub fn print_unread_mail(args: &Args, store: &Store, caller: &Caller) -> Result<Exit> {
    let page = take_unread_mail(caller, MailLimit::All)?;

    let mut stdout = Stdout::new();
    for mail in &page.mail {
        if args.json {
            let sender = store.get_run(mail.sender_id).read_record().ok();
            stdout.write_json_line(&JsonMail {
                sender_id: mail.sender_id,
                sender_name: sender.and_then(|sender| sender.name),
                sent_at: mail.sent_at,
                text: &mail.text,
            })?;
        } else {
            writeln!(stdout, "{}\t{}", mail.sender_id, to_single_line(&mail.text))?;
        }
    }
    Ok(Exit::Success)
}
