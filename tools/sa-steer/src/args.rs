//! The command line of sa-steer.

use sa_cli::args::{Selectors, parse_choice};
use sa_store::NoticeLevel;

/// Send a message to an agent, answer its question, or stop a run
///
/// A message is saved before its receipt is printed, and is delivered to the agent once, after its current reply
/// and tool calls. The receipt is "queued", then "delivered" when the agent's own events show the message, or
/// "missed"; it is "unknown" if the supervisor died in between. sa-status RUN shows every receipt.
///
/// A queued run gets the message when it starts. A completed agent that is named directly continues in the
/// background, under the same id. A message to a failed or stopped run, or to a command, is rejected.
#[derive(clap::Parser)]
#[command(name = "sa-steer", version, after_long_help = AFTER_HELP)]
#[command(override_usage = "\
sa-steer [OPTIONS] RUN [MESSAGE]
       sa-steer [OPTIONS] SELECTORS [MESSAGE]
       sa-steer --stop [RUN]... [SELECTORS]
       sa-steer --reply RUN [TEXT]
       sa-steer --ask [TEXT] | --notify [TEXT] | --send RUN [TEXT] | --inbox")]
pub struct Args {
    /// The run (- for ids on stdin), then the text (read from stdin if it is missing or -)
    #[arg(value_name = "RUN")]
    pub operands: Vec<String>,
    /// Defer the message until the agent would otherwise stop
    #[arg(long, conflicts_with = "action")]
    pub follow_up: bool,
    /// Wait until the message is delivered or missed
    #[arg(short, long, conflicts_with = "action")]
    pub wait: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Do nothing, successfully, if the message or the selection is empty
    #[arg(long)]
    pub allow_empty: bool,
    /// Stop runs and their descendants, and return when their processes have exited
    #[arg(long, group = "action")]
    pub stop: bool,
    /// Answer the question that a run is asking
    #[arg(long, group = "action")]
    pub reply: bool,

    /// Ask the waiters of this run, and print the reply
    #[arg(long, group = "action", help_heading = "Inside a run")]
    pub ask: bool,
    /// Print a line on the stderr of this run's waiters
    #[arg(long, group = "action", help_heading = "Inside a run")]
    pub notify: bool,
    /// The severity of a notice: info (the default), warning or error
    #[arg(long, value_name = "LEVEL", value_parser = parse_choice::<NoticeLevel>)]
    #[arg(requires = "notify", help_heading = "Inside a run")]
    pub level: Option<NoticeLevel>,
    /// Send mail to a sibling run, as defined in sa-delegation(7)
    #[arg(long, group = "action", conflicts_with = "Selectors", help_heading = "Inside a run")]
    pub send: bool,
    /// Print this run's unread mail, and mark it as read
    #[arg(long, group = "action", conflicts_with_all = ["operands", "Selectors"], help_heading = "Inside a run")]
    pub inbox: bool,

    #[command(flatten)]
    pub selectors: Selectors,
}

/// The operation that the mutually exclusive flags select.
#[derive(Clone, Copy, PartialEq)]
pub enum SteerAction {
    SendMessage,
    Stop,
    Reply,
    Ask,
    Notify,
    SendMail,
    ReadMail,
}

impl Args {
    pub fn get_action(&self) -> SteerAction {
        if self.stop {
            SteerAction::Stop
        } else if self.reply {
            SteerAction::Reply
        } else if self.ask {
            SteerAction::Ask
        } else if self.notify {
            SteerAction::Notify
        } else if self.send {
            SteerAction::SendMail
        } else if self.inbox {
            SteerAction::ReadMail
        } else {
            SteerAction::SendMessage
        }
    }
}

const AFTER_HELP: &str = "\
Examples:
  # Correct a working agent, and wait until it has received the message
  sa-steer -w \"$id\" 'Leave the public API alone'

  # Ask a finished agent one more thing
  sa-steer \"$id\" 'Which of these is the most urgent?' && sa-wait \"$id\"

  # Stop everything that this CI job started
  sa-steer --stop --allow-empty --tag \"ci-$JOB\"

  # Answer questions until the run ends, leaving its answer in $out
  until out=$(sa-wait \"$id\"); [ $? != 3 ]; do
    printf '%s\\n' \"$out\" | cut -f1 | sa-steer --reply - 'Use your judgement'
  done

Exit status:
  0    success
  1    a message was rejected or missed, or a question got no answer
  2    bad usage, an unknown run, or an empty message or selection
  125  sa itself failed: I/O, a corrupt run, a newer format";
