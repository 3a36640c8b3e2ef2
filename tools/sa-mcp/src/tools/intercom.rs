//! The four tools that `--intercom` gives to an agent on any runner.

use std::os::fd::AsFd;

use sa_cli::client::steer::SteerRequest;
use sa_cli::client::tool::ToolProcess;
use sa_cli::render::record::{format_short_label, format_sibling_list};
use sa_cli::{Error, ErrorKind, Result};
use sa_os::command::ProcessGroup;
use sa_os::poll::{is_readable, wait_for_input};
use sa_runs::messaging::mail::{MailLimit, MailPage, list_recipients, send_mail, take_unread_mail};
use sa_runs::messaging::notice::send_notice;
use sa_store::{NoticeLevel, Store};
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantNames;

use super::arguments::check_message_text;
use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::result::ToolResult;
use crate::session::Session;

const NO_ANSWER_TEXT: &str =
    "There was no answer. Use your own judgement, and say what you assumed.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskParentTool {
    question: String,
}

impl Tool for AskParentTool {
    const NAME: &str = "ask_parent";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description = "Ask whoever gave you your task, and wait for the reply. Use it for a decision or a \
                           fact that you need and cannot find yourself.";
        ToolDefinition::new::<Self>(ToolEffect::Additive, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        check_message_text("question", &self.question)?;

        // `ask_question` forks, which a process with threads cannot do, so sa-steer calls it.
        let request = SteerRequest::Ask { question: &self.question };
        let process = request.spawn_tool(ProcessGroup::Supervised)?;
        wait_for_reply(context, &process)?;

        match process.wait_for_output() {
            Ok(output) => {
                Ok(ToolResult::from_text(String::from_utf8_lossy(&output.stdout).trim_end()))
            }
            Err(error) if error.get_kind() == ErrorKind::Failed => {
                Ok(ToolResult::from_text(NO_ANSWER_TEXT))
            }
            Err(error) => Err(error),
        }
    }
}

/// Blocks until `process` prints or exits. An interrupt terminates it, which withdraws its question.
fn wait_for_reply(context: &ToolContext, process: &ToolProcess) -> Result<()> {
    let stdout_fd = process.get_stdout_fd();
    let mut progress = context.create_progress_reporter();
    while !is_readable(stdout_fd) {
        if context.cancellation.is_interrupted() {
            process.terminate_process();
            break;
        }
        let next_progress_at = progress.send_progress(|| "waiting for the reply".into());
        wait_for_input(&[stdout_fd, context.cancellation.as_fd()], next_progress_at)
            .map_err(|error| Error::from_io("poll the output of sa-steer", error))?;
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotifyParentTool {
    message: String,
    #[schemars(with = "Option<String>", extend("enum" = NoticeLevel::VARIANTS))]
    level: Option<NoticeLevel>,
}

impl Tool for NotifyParentTool {
    const NAME: &str = "notify_parent";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description = "Report progress or a problem to whoever gave you your task, in one line, and \
                           continue. It does not replace your final answer.";
        ToolDefinition::new::<Self>(ToolEffect::Additive, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        check_message_text("message", &self.message)?;
        let level = self.level.unwrap_or(NoticeLevel::Info);
        send_notice(&context.session.caller, level, self.message)?;
        Ok(ToolResult::from_text("Sent."))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendMailTool {
    /// Its id or name
    to: String,
    message: String,
}

impl Tool for SendMailTool {
    const NAME: &str = "send_agent_message";

    fn build_definition(context: &ToolContext) -> ToolDefinition {
        let description = format!(
            "Send a message to a sibling, an agent that runs alongside you. It reads it when it next polls. {}",
            describe_siblings(context.session).unwrap_or_default()
        );
        ToolDefinition::new::<Self>(ToolEffect::Additive, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        check_message_text("message", &self.message)?;
        send_mail(&context.session.caller, &self.to, self.message)?;
        Ok(ToolResult::from_text("Sent."))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct PollMailTool {}

impl Tool for PollMailTool {
    const NAME: &str = "poll_agent_messages";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description = "Fetch the messages that siblings have sent you, oldest first and each only once. \
                           When there are none, it lists your current siblings.";
        ToolDefinition::new::<Self>(ToolEffect::Additive, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let session = context.session;
        let page = take_unread_mail(&session.caller, MailLimit::ToolResult)?;
        if page.mail.is_empty() {
            let siblings = describe_siblings(session)?;
            return Ok(ToolResult::from_text(format!("There are no messages. {siblings}")));
        }
        Ok(ToolResult::from_text(format_mail_page(&session.store, &page)))
    }
}

fn format_mail_page(store: &Store, page: &MailPage) -> String {
    let mut paragraphs = Vec::new();
    for mail in &page.mail {
        let sender_label = match store.get_run(mail.sender_id).read_record() {
            Ok(sender) => format_short_label(&sender),
            Err(_) => mail.sender_id.to_string(),
        };
        paragraphs.push(format!("From {sender_label}:\n{}", mail.text.trim_end()));
    }
    if page.remaining_count > 0 {
        paragraphs.push(format!("[{} more; poll again to continue.]", page.remaining_count));
    }
    paragraphs.join("\n\n")
}

/// Returns a sentence that names the calling run and the siblings that can receive its mail.
fn describe_siblings(session: &Session) -> Result<String> {
    let Some(caller_run) = &session.caller.run else { return Ok(String::new()) };
    let record = caller_run.run.read_record()?;
    let sibling_list = format_sibling_list(&list_recipients(&session.store, &record)?);
    Ok(format!("You are run {}, and {sibling_list}.", format_short_label(&record)))
}
