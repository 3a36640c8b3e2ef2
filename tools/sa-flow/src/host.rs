//! Handles the requests of a script, which are its only access to anything outside the interpreter.
//!
//! `api.js` sends each request as JSON. A request that needs to wait has a `RequestId`, and is settled later.

use std::time::{Duration, Instant};

use sa_cli::{Error, Result, print_diagnostic};
use sa_store::{Failure, FailureReason, NoticeLevel, RunState};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::command::CommandCall;
use crate::call::options::AgentCall;
use crate::call::planner::CallPlanner;
use crate::engine::exception::ScriptException;
use crate::logger::WorkflowLogger;
use crate::scheduler::call_scheduler::CallScheduler;
use crate::settlement::{RequestId, RequestOutcome, Settlement};
use crate::steer::{SteerMessage, SteerQueue};

/// A script has no timers, so a loop that polls `runs.status()` is throttled here.
const STATUS_POLL_TIMEOUT: Duration = Duration::from_millis(50);

/// `api.js` uses the serialized names.
#[derive(Deserialize)]
enum ScriptRequest {
    #[serde(rename = "call")]
    CallAgent(RequestId, Box<AgentCall>),
    #[serde(rename = "command")]
    RunCommand(RequestId, Box<CommandCall>),
    #[serde(rename = "refused")]
    ReportInvalidCall(String),
    #[serde(rename = "steer")]
    SteerAgent(SteerMessage),
    #[serde(rename = "status")]
    QueryStatus(StatusQuery),
    #[serde(rename = "spent")]
    GetUsage,
    #[serde(rename = "phase")]
    SetPhase(String),
    #[serde(rename = "log")]
    LogMessage(NoticeLevel, String),
    #[serde(rename = "warn")]
    LogWarning(ScriptException),
    #[serde(rename = "return")]
    ReturnAnswer(String),
    #[serde(rename = "throw")]
    ThrowException(ScriptException, FailureReason),
}

/// A call of `runs.status()`. `api.js` serializes it as an array, so the order of the fields matters.
#[derive(Deserialize)]
struct StatusQuery {
    request_id: RequestId,
    /// The call whose agent is queried.
    target_id: RequestId,
}

/// How a script's top-level function ended.
pub enum ScriptExit {
    Returned { answer: String },
    Threw { exception: ScriptException, reason: FailureReason },
}

pub struct ScriptHost {
    planner: CallPlanner,
    scheduler: CallScheduler,
    steer_queue: SteerQueue,
    logger: WorkflowLogger,
    status_queries: Vec<StatusQuery>,
    script_exit: Option<ScriptExit>,
}

impl ScriptHost {
    pub fn new(
        planner: CallPlanner,
        scheduler: CallScheduler,
        steer_queue: SteerQueue,
        logger: WorkflowLogger,
    ) -> Self {
        Self {
            planner,
            scheduler,
            steer_queue,
            logger,
            status_queries: Vec::new(),
            script_exit: None,
        }
    }

    /// Handles one request without waiting for an agent, and returns its immediate reply.
    pub fn handle_request(&mut self, request_json: &str) -> Result<Value> {
        match parse_request(request_json).map_err(Error::new_usage)? {
            ScriptRequest::CallAgent(request_id, call) => {
                let call = self.planner.plan_call(request_id, *call).map_err(Error::new_usage)?;
                self.scheduler.submit_call(call);
            }
            ScriptRequest::RunCommand(request_id, call) => {
                let call =
                    self.planner.plan_command(request_id, *call).map_err(Error::new_usage)?;
                self.scheduler.submit_call(call);
            }
            ScriptRequest::ReportInvalidCall(error) => self.scheduler.record_invalid_call(&error),
            ScriptRequest::SteerAgent(message) => self.steer_queue.add_message(message),
            ScriptRequest::QueryStatus(query) => self.status_queries.push(query),
            ScriptRequest::GetUsage => return Ok(json!(self.scheduler.read_visible_usage()?)),
            ScriptRequest::SetPhase(title) => self.logger.log_phase(&title),
            ScriptRequest::LogMessage(level, text) => self.logger.log_script_message(level, &text),
            ScriptRequest::LogWarning(exception) => self.logger.warn_once(&exception.to_string()),
            ScriptRequest::ReturnAnswer(answer) => {
                self.script_exit = Some(ScriptExit::Returned { answer });
            }
            ScriptRequest::ThrowException(exception, reason) => {
                self.script_exit = Some(ScriptExit::Threw { exception, reason });
            }
        }
        Ok(Value::Null)
    }

    pub fn take_script_exit(&mut self) -> Option<ScriptExit> {
        self.script_exit.take()
    }

    /// Blocks until a request can be settled. Returns `None` if no request is outstanding.
    pub fn wait_for_settlement(&mut self) -> Result<Option<Settlement>> {
        let mut next_settlement = self.scheduler.take_settlement();
        // Agents start only when nothing else can advance the script, so that calls accumulate into batches.
        if next_settlement.is_none() {
            self.scheduler.start_pending_calls(&mut self.logger)?;
            next_settlement = self.wait_for_progress()?;
        }

        if let Some(settlement) = &next_settlement
            && !matches!(settlement.outcome, RequestOutcome::CallCompleted(_))
        {
            self.planner.mark_unanswered(settlement.request_id);
        }
        Ok(next_settlement)
    }

    /// Ends the attempt after its script has ended with `script_result`. Returns the answer if it succeeded.
    pub fn finish_attempt(
        &mut self,
        script_result: Result<String, Failure>,
    ) -> Result<Option<String>> {
        // The running agents have already incurred cost, and a resume with a higher limit can use their answers.
        if script_result.as_ref().is_err_and(|failure| failure.reason == FailureReason::Budget) {
            while self.scheduler.get_agents().has_live_agents() {
                self.scheduler.wait_for_agents(None, &self.logger)?;
            }
        }

        match self.scheduler.summarize_attempt(script_result, &self.logger) {
            Ok(answer) => {
                self.scheduler.stop_remaining_agents(&self.logger)?;
                Ok(Some(answer))
            }
            // The supervisor stops the agents of a failed workflow.
            Err(failure) => {
                print_diagnostic(&failure.message);
                self.scheduler.record_attempt_failure(failure)?;
                Ok(None)
            }
        }
    }

    /// Advances messages, status queries and agents until there is a settlement or no agent is live.
    fn wait_for_progress(&mut self) -> Result<Option<Settlement>> {
        loop {
            for settlement in self.steer_queue.process_messages(self.scheduler.get_agents())? {
                self.scheduler.queue_settlement(settlement.request_id, settlement.outcome);
            }
            self.settle_status_queries()?;

            if let Some(settlement) = self.scheduler.take_settlement() {
                return Ok(Some(settlement));
            }
            if !self.scheduler.get_agents().has_live_agents() {
                return Ok(None);
            }
            self.scheduler.wait_for_agents(None, &self.logger)?;
        }
    }

    fn settle_status_queries(&mut self) -> Result<()> {
        let queries = std::mem::take(&mut self.status_queries);
        if queries.iter().any(|query| self.scheduler.get_agents().is_agent_live(query.target_id)) {
            let deadline = Instant::now() + STATUS_POLL_TIMEOUT;
            self.scheduler.wait_for_agents(Some(deadline), &self.logger)?;
        }

        for query in queries {
            let outcome = match self.scheduler.get_agents().find_agent(query.target_id) {
                Some(agent) => RequestOutcome::AgentStatus {
                    run_id: Some(agent.get_id()),
                    state: agent.read_record()?.state,
                },
                None => RequestOutcome::AgentStatus { run_id: None, state: RunState::Failed },
            };
            self.scheduler.queue_settlement(query.request_id, outcome);
        }
        Ok(())
    }
}

/// Parses through a `Value`, so that an error has no line and column, which would not refer to the script.
fn parse_request(request_json: &str) -> serde_json::Result<ScriptRequest> {
    let request: Value = serde_json::from_str(request_json)?;
    serde_json::from_value(request)
}
