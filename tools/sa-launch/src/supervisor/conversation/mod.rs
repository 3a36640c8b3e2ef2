//! Runs one process of an agent: its start, its prompts and replies, and its shutdown.

mod cost;
mod event_handler;
mod reads;
mod repetition;
mod reply;
mod transport;
mod turns;
mod wrap_up;

use std::mem;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sa_model::PromptImage;
use sa_os::Signal;
use sa_runner::event::Prompt;
use sa_runner::process::{AgentProcess, ProcessContext};
use sa_runner::runner::Runner;
use sa_store::{AgentRequest, InboxEntry, Store};

use self::cost::CostTracker;
use self::event_handler::{AgentEventHandler, build_steering_prompt, log_reply_text};
use self::transport::{AgentTransport, MAX_LINE_BYTES, PromptSource};
use self::turns::TurnCounter;
use super::context::AttemptContext;
use super::error::{AttemptError, AttemptResult, LaunchError};
use super::pacer::ProviderPacer;
use super::timer::IdleTimer;
use super::{remote, work_process};

/// How long each step of the shutdown may take before the next, more forceful one.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// The state that passes from one process of an attempt to the next.
pub struct ConversationState {
    /// The first prompt of the next process. It stays set if a process exits before it is delivered.
    pub initial_prompt: Option<String>,
    /// Whether the task, which has the agent's images, is in the conversation.
    is_task_delivered: bool,
    turn_counter: TurnCounter,
}

impl ConversationState {
    pub fn new(task: String, max_turns: Option<u32>) -> Self {
        let initial_prompt = if task.is_empty() { None } else { Some(task) };
        Self { initial_prompt, is_task_delivered: false, turn_counter: TurnCounter::new(max_turns) }
    }
}

pub fn find_runner(agent: &AgentRequest) -> Result<&'static dyn Runner, LaunchError> {
    match agent.runner.parse() {
        Ok(runner_name) => Ok(sa_runner::registry::get_runner(runner_name)),
        Err(_) => Err(LaunchError::UnknownRunner { runner: agent.runner.clone() }),
    }
}

/// Starts a process of `agent`, sends it the initial prompt and the inbox's messages, and returns its final
/// replies. Their text is saved as the attempt's output, even on failure.
pub fn run_conversation(
    context: &mut AttemptContext,
    agent: &AgentRequest,
    model: Option<&str>,
    state: &mut ConversationState,
    pacer: &mut ProviderPacer,
) -> AttemptResult<Vec<String>> {
    let images = if state.is_task_delivered { Vec::new() } else { read_images(context, agent)? };
    pacer.wait_before_process(context)?;
    let cost_tracker = create_cost_tracker(context, agent, model)?;
    cost_tracker.check_daily_limit()?;
    let mut transport = spawn_agent(context, agent, model, &cost_tracker)?;
    if let Some(text) = state.initial_prompt.take() {
        transport
            .send_prompt(Prompt { images, ..build_steering_prompt(text) }, PromptSource::Initial);
    }

    let mut handler = AgentEventHandler::new(&mut state.turn_counter, cost_tracker, pacer);
    let conversation_result = run_until_idle(context, &mut transport, &mut handler, &agent.runner);
    shut_down_agent(context, &mut transport, &mut handler);
    let record = context.recorder.get_record_mut();
    record.exit_code = transport.child.get_exit_code();
    record.activity = None;

    for (message_id, prompt) in transport.undelivered_prompts {
        match prompt.source {
            PromptSource::Initial => state.initial_prompt = Some(prompt.text),
            PromptSource::Inbox => {
                let _ = context
                    .inbox
                    .send_receipt(&InboxEntry::Missed(message_id), &mut context.event_loop);
            }
            PromptSource::Supervisor => {}
        }
    }

    state.is_task_delivered |= state.initial_prompt.is_none();

    let mut replies = handler.replies;
    log_reply_text(&mut context.recorder, replies.end_stream());
    let save_result = match replies.join_texts().as_ref() {
        "" => Ok(()),
        text => context.output.save_text(text, &mut context.event_loop),
    };
    let withdraw_result = context.withdraw_questions();

    conversation_result?;
    save_result?;
    withdraw_result?;
    replies.into_final_replies()
}

/// Fails if `max_daily_cost` prevents `agent` from starting.
pub fn check_daily_limit(context: &AttemptContext, agent: &AgentRequest) -> AttemptResult<()> {
    create_cost_tracker(context, agent, agent.model.as_deref())?.check_daily_limit()
}

fn create_cost_tracker(
    context: &AttemptContext,
    agent: &AgentRequest,
    model: Option<&str>,
) -> AttemptResult<CostTracker> {
    let record = context.recorder.get_record();
    CostTracker::new(
        find_runner(agent)?,
        Store::from_run(context.run),
        model.or(record.model.as_deref()),
        context.usage.has_cost_limit(record),
    )
}

fn read_images(
    context: &mut AttemptContext,
    agent: &AgentRequest,
) -> AttemptResult<Vec<PromptImage>> {
    let run = context.run;
    let mut images = Vec::new();
    for image in &agent.images {
        let content =
            context.event_loop.retry_while_exhausted(|| run.read_verified_image(image))?;
        let base64_data = BASE64_STANDARD.encode(content);
        images.push(PromptImage { media_type: image.media_type.clone(), base64_data });
    }
    Ok(images)
}

fn spawn_agent(
    context: &mut AttemptContext,
    agent: &AgentRequest,
    model: Option<&str>,
    cost_tracker: &CostTracker,
) -> AttemptResult<AgentTransport> {
    let runner = find_runner(agent)?;
    context.sandboxes.prepare_agent(runner, agent, &context.environment, &mut context.recorder)?;
    let record = context.recorder.get_record();
    let process_context = ProcessContext {
        run: context.run,
        record,
        request: context.request,
        agent,
        // Once the runner has chosen a default model, later processes use the same one.
        model: model.or(record.model.as_deref()),
        working_directory: context.environment.get_working_directory(),
        has_cost_limit: cost_tracker.has_cost_limit(),
        sandbox: context.sandboxes.get_agent_sandbox(),
        tool_server: context.sandboxes.get_tool_server(),
        build_file_policy: &|| context.sandboxes.build_policy(&context.environment),
    };
    let AgentProcess { command, connection } =
        context.event_loop.retry_while_exhausted(|| runner.prepare_process(&process_context))?;

    let child = work_process::spawn_work_process(context, command, None)?;
    Ok(AgentTransport::new(child, connection))
}

/// Forwards messages and handles events until the agent has finished with every prompt.
fn run_until_idle(
    context: &mut AttemptContext,
    transport: &mut AgentTransport,
    handler: &mut AgentEventHandler,
    runner_name: &str,
) -> AttemptResult<()> {
    let mut idle_timer = IdleTimer::new(context.request.limits.idle_timeout);
    context.read_inbox()?;
    loop {
        while let Some(message) = context.inbox.take_next_message(&mut context.event_loop)? {
            let prompt = Prompt {
                id: message.id,
                text: message.text,
                images: Vec::new(),
                timing: message.timing,
            };
            transport.send_prompt(prompt, PromptSource::Inbox);
        }
        handler.approve_if_permitted(context, transport)?;
        transport.flush_input();
        if transport.connection.is_idle() {
            return Ok(());
        }

        if transport.child.has_exited() {
            let runner = runner_name.to_owned();
            let summary = transport.child.format_exit_summary();
            if handler.replies.has_ended_reply()
                || context.recorder.get_record().session_id.is_some()
            {
                return Err(AttemptError::AgentExited { runner, summary });
            }
            return Err(LaunchError::AgentExited { runner, summary }.into());
        }
        if transport.is_line_too_long() {
            return Err(AttemptError::LineTooLong {
                runner: runner_name.to_owned(),
                max_bytes: MAX_LINE_BYTES,
            });
        }

        let is_busy = handler.has_running_tool()
            || context.questions.is_asking()
            || handler.pacer.is_waiting();
        let idle_deadline = if is_busy { None } else { idle_timer.get_deadline() };
        let deadlines =
            [idle_deadline, handler.get_wrap_up_deadline(context), handler.pacer.get_deadline()];
        let deadline = deadlines.into_iter().flatten().min();
        // The output that has been read is handled before an error of this call is returned.
        let event_result = context.process_events(Some(&mut transport.child), deadline);
        if is_busy || transport.has_new_output() {
            idle_timer.record_activity();
        }
        let output_result = handler.handle_output(context, transport);

        event_result?;
        output_result?;
        handler.check_wrap_up_deadline(context, transport);
        idle_timer.check_timeout()?;
    }
}

/// Ends the process: with the protocol's abort if it is not idle, then by closing stdin, SIGTERM and SIGKILL.
fn shut_down_agent(
    context: &mut AttemptContext,
    transport: &mut AgentTransport,
    handler: &mut AgentEventHandler,
) {
    context.questions.terminate_hook();
    if !transport.connection.is_idle() {
        transport.connection.request_abort();
        wait_for_grace_period(context, transport, handler, |transport| {
            transport.connection.is_idle()
        });
    }

    // Replies from here on are logged, but must not change the answer.
    let final_replies = mem::take(&mut handler.replies);
    transport.child.close_input();
    wait_for_grace_period(context, transport, handler, |_| false);
    remote::terminate_remote_process(context, &mut transport.child);
    for signal in [Signal::TERM, Signal::KILL] {
        if !transport.child.has_exited() {
            transport.child.send_signal(signal);
            wait_for_grace_period(context, transport, handler, |_| false);
        }
    }
    handler.replies = final_replies;
}

/// Handles the output of the process for [`GRACE_PERIOD`], or until it exits or `is_finished` holds.
fn wait_for_grace_period(
    context: &mut AttemptContext,
    transport: &mut AgentTransport,
    handler: &mut AgentEventHandler,
    is_finished: impl Fn(&AgentTransport) -> bool,
) {
    let deadline = Instant::now() + GRACE_PERIOD;
    while !transport.child.has_exited() && !is_finished(transport) && Instant::now() < deadline {
        transport.flush_input();
        context.poll_children(Some(&mut transport.child), Some(deadline));
        // The result of the conversation is decided. The events are handled only to record receipts and usage.
        let _ = handler.handle_output(context, transport);
        if transport.is_line_too_long() {
            transport.discard_incomplete_line();
        }
    }
}
