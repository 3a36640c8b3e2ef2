//! The agent loop: take a prompt, request a reply, run its tool calls, and repeat.

use std::ops::ControlFlow;
use std::time::Duration;

use sa_cli::{Error, Exit, print_diagnostic};
use sa_config::Config;
use sa_config::project::InstructionLoader;
use sa_model::RecoveryAction;
use sa_prices::PriceCatalog;
use sa_sandbox_core::ControlDirectory;
use sa_store::Store;
use serde_json::Value;

use crate::api::client::{CompletedReply, RequestError};
use crate::api::request::{ModelRequest, RequestPurpose};
use crate::args::{Args, ProtocolMode};
use crate::compaction::error::CompactionError;
use crate::compaction::plan::CompactionPlan;
use crate::compaction::summary::request_summary;
use crate::compaction::window::ContextWindow;
use crate::control::state::AgentState;
use crate::control::{Controller, Interrupted};
use crate::events::{self, ReplyOutcome};
use crate::message::{Message, Reply, ToolCall, UserPrompt};
use crate::prompt::{build_system_prompt, take_sections};
use crate::reply_source::ReplySource;
use crate::session::Session;
use crate::tools::Toolbox;
use crate::tools::error::ToolError;
use crate::tools::grant::{BuiltinTool, ToolGrant};
use crate::tools::shell::Shell;
use crate::tools::workspace::Workspace;

const DISK_FULL_RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Agent {
    controller: Controller,
    client: ReplySource,
    system_prompt: String,
    /// `None` under `--no-context-files`.
    instruction_loader: Option<InstructionLoader>,
    toolbox: Toolbox,
    session: Session,
    context_window: ContextWindow,
}

impl Agent {
    pub fn from_args(args: Args) -> sa_cli::Result<Self> {
        let ProtocolMode::Rpc = args.mode;
        let config = Config::load_file().map_err(Error::new_usage)?;
        let mut model =
            config.resolve_native_model(args.model.as_deref()).map_err(Error::new_usage)?;
        PriceCatalog::new(&config.providers, Store::open_default().ok().as_ref())
            .complete_native_model(&mut model);
        let context_tokens = model.context_tokens;

        let grant = ToolGrant::from_args(&args).map_err(Error::new_usage)?;
        let mut workspace =
            Workspace::new(&args.extra_directories, context_tokens).map_err(Error::new_usage)?;
        for path in args.readable_paths.iter().filter_map(|path| path.canonicalize().ok()) {
            workspace.add_read_only_root(path);
        }
        let shell = match &args.sandbox_path {
            Some(path) => {
                let directory = ControlDirectory::new(path.clone());
                workspace.set_temp_directory(directory.get_temp_directory());
                Shell::Sandboxed(directory)
            }
            None => Shell::Local { secret_variables: config.providers.list_secret_variables() },
        };
        let mut instruction_loader = (!args.no_context_files)
            .then(|| InstructionLoader::new(workspace.get_working_directory()));
        let system_prompt =
            build_system_prompt(&args, &grant, &mut workspace, instruction_loader.as_mut())
                .map_err(Error::new_usage)?;
        let client = ReplySource::new(model, &args)?;

        let session = Session::open_file(&args.session_path, workspace.get_working_directory())
            .map_err(Error::new_failure)?;
        let state = AgentState::new(client.get_model(), args.thinking_level, session.get_path());

        Ok(Self {
            controller: Controller::new(state)?,
            context_window: ContextWindow::new(
                context_tokens,
                &system_prompt,
                session.get_messages(),
            ),
            toolbox: Toolbox::new(grant, workspace, shell),
            client,
            system_prompt,
            instruction_loader,
            session,
        })
    }

    /// Processes prompts until stdin closes, a termination signal arrives or a fatal error occurs.
    pub fn serve_prompts(mut self) -> sa_cli::Result<Exit> {
        loop {
            if let Err(Interrupted) = self.process_next_prompt() {
                self.session.interrupt_pending_calls();
                if let Err(error) = self.session.flush_entries() {
                    self.controller.set_fatal_error(error);
                }
            }
            if let ControlFlow::Break(exit) = self.controller.finish_prompt()? {
                return Ok(exit);
            }
        }
    }

    /// Waits for a prompt, then runs turns until a reply has no tool calls and no message is queued.
    fn process_next_prompt(&mut self) -> Result<(), Interrupted> {
        self.controller.wait_for_prompt()?;

        while let Some(prompt) = self.controller.get_queue_mut().take_next_message() {
            self.append_user_message(prompt)?;
            while self.run_turn()?.is_continue() {
                if let Some(prompt) = self.controller.get_queue_mut().take_steer() {
                    self.append_user_message(prompt)?;
                }
            }
        }
        Ok(())
    }

    /// Requests one reply and runs its tool calls. Returns `Break` if there were none.
    fn run_turn(&mut self) -> Result<ControlFlow<()>, Interrupted> {
        self.toolbox.start_mcp_server(&mut self.controller)?;
        let tool_calls = self.request_reply()?;
        for call in &tool_calls {
            self.run_tool_call(call)?;
        }
        self.controller.process_pending_commands()?;

        Ok(if tool_calls.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Requests a reply, compacting the conversation if necessary, and returns its tool calls.
    /// A failure is reported as an event and returns no calls.
    fn request_reply(&mut self) -> Result<Vec<ToolCall>, Interrupted> {
        let mut pending_plan = self.context_window.plan_if_nearly_full(self.session.get_messages());
        let mut has_overflowed = false;
        loop {
            if let Some(plan) = pending_plan.take()
                && let Err(error) = self.compact_conversation(plan)
            {
                self.report_compaction_error(error)?;
                return Ok(Vec::new());
            }

            let request = ModelRequest {
                purpose: RequestPurpose::Reply,
                system_prompt: &self.system_prompt,
                messages: self.session.get_messages(),
                tools: self.toolbox.get_definitions(),
            };
            let result =
                self.client.send_request(&request, &mut self.controller, &mut events::emit_reply);
            let error = match result {
                Ok(completed_reply) => return self.append_reply(completed_reply),
                Err(RequestError::Interrupted(interrupted)) => return Err(interrupted),
                Err(RequestError::Failed(error)) => error,
            };
            if error.recovery != RecoveryAction::CompactContext || has_overflowed {
                return Ok(Vec::new());
            }

            has_overflowed = true;
            pending_plan = self.context_window.plan_after_overflow(self.session.get_messages());
            self.toolbox.set_context_tokens(self.context_window.get_capacity_tokens());
            if pending_plan.is_none() {
                return Ok(Vec::new());
            }
        }
    }

    fn compact_conversation(&mut self, plan: CompactionPlan) -> Result<(), CompactionError> {
        let messages = self.session.get_messages();
        self.context_window.record_unread_results(&plan, messages)?;
        let summary = request_summary(&plan, messages, &mut self.client, &mut self.controller)?;

        let compacted_messages = plan.apply_summary(messages, &summary);
        self.session.replace_messages(compacted_messages);
        self.context_window.reset_measurement();
        Ok(())
    }

    /// Emits `error` as a failed reply. An interruption is returned instead.
    fn report_compaction_error(&self, error: CompactionError) -> Result<(), Interrupted> {
        if let CompactionError::Request(RequestError::Interrupted(interrupted)) = error {
            return Err(interrupted);
        }
        let message = format!("{error} (while compacting the conversation)");
        let outcome = ReplyOutcome::Failed(&message);
        events::emit_reply(self.client.get_model(), &Reply::default(), outcome);
        Ok(())
    }

    /// Appends the instruction files that apply to the file that `call` has read, unless they were sent before.
    fn append_instructions(&mut self, call: &ToolCall, mut output: String) -> String {
        if matches!(call.name.parse(), Ok(BuiltinTool::Read))
            && let Some(loader) = &mut self.instruction_loader
            && let Ok(arguments) = call.parse_arguments()
            && let Some(path) = arguments.get("path").and_then(Value::as_str)
        {
            for section in take_sections(loader.load_for_path(path.as_ref())) {
                output += &format!("\n\n{section}");
            }
        }
        output
    }

    fn run_tool_call(&mut self, call: &ToolCall) -> Result<(), Interrupted> {
        self.controller.process_pending_commands()?;
        events::emit_tool_start(call);

        let result = if self.context_window.has_excess_results(self.session.get_messages()) {
            Err(ToolError::ResultLimitExceeded)
        } else {
            self.toolbox.run_call(call, self.session.get_known_files_mut(), &mut self.controller)
        };
        let is_error = result.is_err();
        let mut text = match result {
            Ok(output) => self.append_instructions(call, output),
            Err(ToolError::Interrupted(interrupted)) => {
                events::emit_tool_error(call, "Aborted");
                let model = self.client.get_model();
                events::emit_reply(model, &Reply::default(), ReplyOutcome::Aborted);
                return Err(interrupted);
            }
            Err(error) => error.to_string(),
        };
        if text.trim().is_empty() {
            text = "(no output)".into();
        }

        if is_error {
            events::emit_tool_error(call, &text);
        } else {
            events::emit_tool_output(call, &text);
        }
        self.save_message(Message::ToolResult { call_id: call.id.clone(), text, is_error })
    }

    fn append_user_message(&mut self, prompt: UserPrompt) -> Result<(), Interrupted> {
        // The supervisor treats the event as proof of delivery, so the message is saved first.
        let text = prompt.text.clone();
        self.save_message(Message::User(prompt))?;
        events::emit_user_message(&text);
        Ok(())
    }

    /// Adds a reply to the conversation and returns its tool calls.
    fn append_reply(&mut self, completed: CompletedReply) -> Result<Vec<ToolCall>, Interrupted> {
        let CompletedReply { reply, stop_reason } = completed;
        events::emit_reply(self.client.get_model(), &reply, ReplyOutcome::Stopped(stop_reason));

        let tool_calls = reply.iter_tool_calls().cloned().collect();
        self.context_window.record_usage(reply.usage, self.session.get_messages().len() + 1);
        self.save_message(Message::Assistant(reply))?;
        Ok(tool_calls)
    }

    /// Adds `message` to the session and writes it, retrying while the disk is full.
    fn save_message(&mut self, message: Message) -> Result<(), Interrupted> {
        self.session.append_message(message);

        let mut has_warned = false;
        while let Err(error) = self.session.flush_entries() {
            if !error.is_disk_full() {
                return Err(self.controller.set_fatal_error(error));
            }
            if !has_warned {
                print_diagnostic(format!("{error}; waiting for free disk space"));
                has_warned = true;
            }
            self.controller.sleep_for(DISK_FULL_RETRY_INTERVAL)?;
        }
        Ok(())
    }
}
