//! Takes each call from its submission to its settlement, and writes the journal.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Instant;

use sa_cli::launch::workflow::WorkflowSettings;
use sa_cli::render::answer::{open_latest_output, read_text_prefix};
use sa_cli::render::record::format_outcome_warnings;
use sa_cli::{Error, Result, print_diagnostic};
use sa_model::Usage;
use sa_runs::stop::stop_runs;
use sa_store::{
    CompletedCall, Failure, FailureReason, JournalEntry, JournalLock, NoticeLevel, Record, Run,
    RunKind, RunState, Store,
};

use crate::call::planner::{CallId, PlannedCall};
use crate::logger::WorkflowLogger;
use crate::replay::ReplayState;
use crate::scheduler::batch::{BatchOutcome, launch_batch};
use crate::scheduler::budget::BudgetMonitor;
use crate::scheduler::pool::reconfigure_pool;
use crate::scheduler::summary::CallSummary;
use crate::scheduler::tracker::{AgentTracker, EndedAgent};
use crate::settlement::{CommandResult, RequestId, RequestOutcome, Settlement};

/// The output of a command is unlimited, but the memory of a script is not.
const MAX_COMMAND_OUTPUT_BYTES: usize = 16 << 20;

pub struct CallScheduler {
    store: Store,
    attempt: u32,
    settings: WorkflowSettings,
    journal: JournalLock,
    replay: ReplayState,
    budget: BudgetMonitor,
    agents: AgentTracker,
    summary: CallSummary,
    /// The calls that have neither a journaled answer nor an agent yet.
    pending_calls: Vec<PlannedCall>,
    settlements: VecDeque<Settlement>,
}

impl CallScheduler {
    pub fn new(workflow: &Run, attempt: u32, settings: WorkflowSettings) -> Result<Self> {
        if attempt > 1 {
            reconfigure_pool(workflow, &settings)?;
        }
        // The lock comes first, so that the process of an earlier attempt cannot append after the read.
        let mut journal = workflow.get_journal().acquire_lock()?;
        let replay = ReplayState::recover_from_run(workflow, &mut journal)?;

        let store = Store::from_run(workflow);
        Ok(Self {
            attempt,
            journal,
            replay,
            budget: BudgetMonitor::new(workflow, settings.get_budget()),
            agents: AgentTracker::new(store.clone()),
            summary: CallSummary::default(),
            pending_calls: Vec::new(),
            settlements: VecDeque::new(),
            store,
            settings,
        })
    }

    pub fn get_agents(&self) -> &AgentTracker {
        &self.agents
    }

    /// Queues `call` for replay, or else for `start_pending_calls`.
    pub fn submit_call(&mut self, call: PlannedCall) {
        self.summary.record_submission(call.id.retry_digest);
        match self.replay.request_answer(call.id) {
            Some(run_id) => self.agents.add_replayed_agent(call.id.request_id, run_id),
            None => self.pending_calls.push(call),
        }
    }

    /// Counts a call that threw `error` in the script before it was submitted.
    pub fn record_invalid_call(&mut self, error: &str) {
        self.summary.record_unstarted_call(FailureReason::Launch, error);
    }

    pub fn queue_settlement(&mut self, request_id: RequestId, outcome: RequestOutcome) {
        self.settlements.push_back(Settlement { request_id, outcome });
    }

    /// Returns the next settlement that is available without blocking. Replayed answers come first.
    pub fn take_settlement(&mut self) -> Option<Settlement> {
        if let Some(settlement) = self.replay.take_next_answer() {
            self.summary.record_answer();
            return Some(settlement);
        }
        self.settlements.pop_front()
    }

    /// Returns the usage to report to the script. During a replay it grows with each answer, as it did originally.
    /// Otherwise a loop that checks `budget` would end before it had received all journaled answers.
    pub fn read_visible_usage(&mut self) -> Result<Usage> {
        match self.replay.get_replayed_usage() {
            Some(usage) => Ok(usage),
            None => self.budget.read_total_usage(),
        }
    }

    /// Reattaches each pending call to its earlier agent, or starts a new agent if the budget allows it.
    pub fn start_pending_calls(&mut self, logger: &mut WorkflowLogger) -> Result<()> {
        for notice in self.replay.take_notices() {
            logger.log_script_message(NoticeLevel::Info, &notice);
        }

        let reached_limit = self.budget.find_reached_limit()?;
        let mut reattached_agents = Vec::new();
        let mut new_calls = Vec::new();
        for call in std::mem::take(&mut self.pending_calls) {
            if let Some(run_id) = self.replay.take_detached_agent(call.id.digest) {
                reattached_agents.push((run_id, call.id));
            } else if let Some(limit) = &reached_limit
                && !call.is_command()
            {
                self.settle_over_budget(call.id, limit);
            } else {
                new_calls.push(call);
            }
        }

        let ended_agents = self.agents.watch_agents(reattached_agents)?;
        self.settle_ended_agents(ended_agents, logger)?;
        self.replay.end_initial_replay()?;

        for batch in new_calls.chunk_by(|left, right| left.options.shared == right.options.shared) {
            self.start_batch(batch, logger)?;
        }
        Ok(())
    }

    /// Blocks until an agent changes or until `deadline`, and settles the calls whose agents have ended.
    pub fn wait_for_agents(
        &mut self,
        deadline: Option<Instant>,
        logger: &WorkflowLogger,
    ) -> Result<()> {
        let ended_agents = self.agents.wait_for_changes(deadline)?;
        self.settle_ended_agents(ended_agents, logger)
    }

    /// Combines `script_result` with the outcomes of the calls, and reports the calls that failed.
    /// Returns the result of the attempt.
    pub fn summarize_attempt(
        &self,
        script_result: Result<String, Failure>,
        logger: &WorkflowLogger,
    ) -> Result<String, Failure> {
        let result = self.summary.determine_result(script_result);
        for warning in self.summary.format_warnings(result.as_ref().err()) {
            logger.post_notice(NoticeLevel::Warning, &warning);
        }
        result
    }

    /// Writes `failure` to the journal, from which the supervisor copies it to the record.
    pub fn record_attempt_failure(&mut self, failure: Failure) -> Result<()> {
        let entry = JournalEntry::ScriptFailed { attempt: self.attempt, failure };
        Ok(self.journal.append_entry(&entry)?)
    }

    /// Stops the agents whose answers are not needed: those that lost a race, and those of removed calls.
    pub fn stop_remaining_agents(&self, logger: &WorkflowLogger) -> Result<()> {
        let mut live_run_ids = Vec::new();
        for run_id in self.agents.iter_live_agents().chain(self.replay.iter_detached_agents()) {
            if self.store.get_run(run_id).read_record().is_ok_and(|record| record.state.is_live()) {
                live_run_ids.push(run_id);
            }
        }

        if !live_run_ids.is_empty() {
            let agent_count = live_run_ids.len();
            let notice = format!("stopping the agents that the script left running: {agent_count}");
            logger.post_notice(NoticeLevel::Info, &notice);
        }
        Ok(stop_runs(&self.store, &live_run_ids)?)
    }

    fn start_batch(&mut self, calls: &[PlannedCall], logger: &mut WorkflowLogger) -> Result<()> {
        let call_ids = calls.iter().map(|call| call.id);
        match launch_batch(calls, &self.settings)? {
            BatchOutcome::Launched(runs) => {
                for warning in &runs.warnings {
                    logger.warn_once(warning);
                }
                let ended_agents =
                    self.agents.watch_agents(runs.run_ids.into_iter().zip(call_ids))?;
                self.settle_ended_agents(ended_agents, logger)
            }
            BatchOutcome::Rejected(error) => {
                for call_id in call_ids {
                    let error = error.to_string();
                    self.record_invalid_call(&error);
                    self.queue_settlement(
                        call_id.request_id,
                        RequestOutcome::CallRejected { error },
                    );
                }
                Ok(())
            }
        }
    }

    fn settle_over_budget(&mut self, call_id: CallId, error: impl Display) {
        let error = error.to_string();
        self.summary.record_unstarted_call(FailureReason::Budget, &error);
        self.queue_settlement(call_id.request_id, RequestOutcome::BudgetExceeded { error });
    }

    fn settle_ended_agents(
        &mut self,
        agents: Vec<EndedAgent>,
        logger: &WorkflowLogger,
    ) -> Result<()> {
        for EndedAgent { call_id, record } in agents {
            if record.kind == RunKind::Command {
                self.settle_command(call_id, &record)?;
            } else if record.state == RunState::Completed {
                report_completion(&record, logger);
                self.settle_completed_agent(call_id, &record)?;
            } else if is_rejected_by_pool_budget(&record) {
                self.settle_unadmitted_agent(call_id, &record)?;
            } else {
                self.settle_failed_agent(call_id, &record);
            }
        }
        Ok(())
    }

    fn settle_completed_agent(&mut self, call_id: CallId, record: &Record) -> Result<()> {
        let output = self.store.get_run(record.id).get_output().open_verified(record)?;
        let call = CompletedCall {
            call_digest: call_id.digest,
            run_id: record.id,
            answer: String::from_utf8_lossy_owned(output.into_bytes()?),
            has_json_output: record.has_json_output,
            usage: record.usage,
        };
        self.journal.append_entry(&JournalEntry::CallCompleted(call.clone()))?;

        self.summary.record_answer();
        self.queue_settlement(call_id.request_id, RequestOutcome::CallCompleted(call));
        Ok(())
    }

    /// An exit code or a timeout is a result for the script to handle. Only an interruption is a failed call.
    fn settle_command(&mut self, call_id: CallId, record: &Record) -> Result<()> {
        if record.state == RunState::Stopped || record.is_lost() {
            let error = format_outcome_warnings(record).join("; ");
            let reason = record.get_failure_reason().cloned();
            self.summary.record_failed_agent(call_id.retry_digest, reason, &error);
        }

        let reader = open_latest_output(&self.store.get_run(record.id), record)?;
        let output = read_text_prefix(reader, MAX_COMMAND_OUTPUT_BYTES).map_err(|error| {
            Error::from_io(format!("read the output of run {}", record.id), error)
        })?;
        let result = CommandResult {
            is_success: record.state == RunState::Completed,
            run_id: record.id,
            exit_code: record.exit_code,
            output: output.text,
            is_truncated: output.truncated_at.is_some(),
            failure: record.failure.clone(),
        };
        self.queue_settlement(call_id.request_id, RequestOutcome::CommandEnded { result });
        Ok(())
    }

    fn settle_unadmitted_agent(&mut self, call_id: CallId, record: &Record) -> Result<()> {
        match self.budget.find_reached_limit()? {
            Some(limit) => self.settle_over_budget(call_id, limit),
            // The limit has been raised since the pool rejected the agent.
            None => {
                let error =
                    format!("the budget was exceeded while {} was queued", record.format_label());
                self.settle_over_budget(call_id, error);
            }
        }
        Ok(())
    }

    fn settle_failed_agent(&mut self, call_id: CallId, record: &Record) {
        let error = format_outcome_warnings(record).join("; ");
        print_diagnostic(&error);

        let reason = record.get_failure_reason().cloned();
        self.summary.record_failed_agent(call_id.retry_digest, reason.clone(), &error);

        let outcome = RequestOutcome::AgentFailed { run_id: record.id, error, reason };
        self.queue_settlement(call_id.request_id, outcome);
    }
}

fn is_rejected_by_pool_budget(record: &Record) -> bool {
    record.get_failure_reason() == Some(&FailureReason::Budget) && record.started_at.is_none()
}

/// Reports the warnings of a completed agent, and its patch if it has one.
fn report_completion(record: &Record, logger: &WorkflowLogger) {
    for warning in format_outcome_warnings(record) {
        logger.post_notice(NoticeLevel::Warning, &warning);
    }

    if let Some(worktree) = &record.worktree
        && worktree.patch_checksum.is_some_and(|checksum| checksum.byte_count > 0)
    {
        let label = record.format_label();
        let notice = format!("{label} made changes; sa-status --patch {} prints them", record.id);
        logger.post_notice(NoticeLevel::Info, &notice);
    }
}
