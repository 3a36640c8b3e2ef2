//! Implements `runs.steer()`: sends a script's messages to its agents, and waits for their receipts.

use std::collections::HashMap;

use sa_cli::{Error, Result};
use sa_runs::authorization::Caller;
use sa_runs::messaging::MessagingError;
use sa_runs::messaging::steer::{CompletedRunPolicy, send_message};
use sa_store::{DeliveryState, MAX_MESSAGE_BYTES, MessageTiming, Record, Run, RunState};
use serde::Deserialize;

use crate::scheduler::tracker::AgentTracker;
use crate::settlement::{RequestId, RequestOutcome, Settlement, SteerReceipt};

#[derive(Debug, thiserror::Error)]
enum SteerError {
    #[error("the call's agent was not started")]
    AgentNotStarted,
    #[error("the agent's supervisor died before it confirmed the delivery")]
    SupervisorLost,
}

/// A call of `runs.steer()`, as `api.js` serializes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SteerMessage {
    #[serde(rename = "ticket")]
    request_id: RequestId,
    /// The call whose agent is the recipient.
    #[serde(rename = "target")]
    target_id: RequestId,
    text: String,
    is_follow_up: bool,
}

struct PendingMessage {
    message: SteerMessage,
    /// The number of earlier messages with the same recipient and text.
    duplicate_index: usize,
}

/// The messages that have no receipt yet.
pub struct SteerQueue {
    /// The workflow, whose grant must cover each recipient.
    sender: Caller,
    pending_messages: Vec<PendingMessage>,
    counts_by_target_and_text: HashMap<(RequestId, String), usize>,
}

impl SteerQueue {
    pub fn new(sender: Caller) -> Self {
        Self { sender, pending_messages: Vec::new(), counts_by_target_and_text: HashMap::new() }
    }

    pub fn add_message(&mut self, message: SteerMessage) {
        let key = (message.target_id, message.text.clone());
        let count = self.counts_by_target_and_text.entry(key).or_default();
        self.pending_messages.push(PendingMessage { message, duplicate_index: *count });
        *count += 1;
    }

    /// Sends the unsent messages, and returns a settlement for each message whose receipt is known.
    pub fn process_messages(&mut self, agents: &AgentTracker) -> Result<Vec<Settlement>> {
        let mut settlements = Vec::new();
        for pending in std::mem::take(&mut self.pending_messages) {
            let receipt = match agents.find_agent(pending.message.target_id) {
                Some(agent) => self.advance_delivery(&pending, &agent)?,
                None => Some(build_failed_receipt(SteerError::AgentNotStarted)),
            };
            match receipt {
                Some(receipt) => settlements.push(Settlement {
                    request_id: pending.message.request_id,
                    outcome: RequestOutcome::SteerReceipt(receipt),
                }),
                None => self.pending_messages.push(pending),
            }
        }
        Ok(settlements)
    }

    /// Sends the message unless the inbox of `agent` has it, so that a resume never sends it twice.
    /// Returns `None` while the script must wait for the delivery.
    fn advance_delivery(
        &self,
        pending: &PendingMessage,
        agent: &Run,
    ) -> Result<Option<SteerReceipt>> {
        let record = agent.read_record()?;
        let receipts = agent.get_inbox().read_receipts(&record)?;
        let mut duplicates = receipts.iter().filter(|receipt| receipt.text == pending.message.text);
        if let Some(receipt) = duplicates.nth(pending.duplicate_index) {
            return Ok(convert_delivery_state(receipt.state, &record));
        }
        if !record.state.is_live() {
            return Ok(Some(SteerReceipt::Missed));
        }

        let Err(error) = self.send_to_agent(&pending.message, agent) else {
            return Ok(convert_delivery_state(DeliveryState::Queued, &record));
        };
        if agent.read_record()?.state.is_live() {
            return Ok(Some(build_failed_receipt(error)));
        }
        Ok(Some(SteerReceipt::Missed))
    }

    fn send_to_agent(&self, message: &SteerMessage, agent: &Run) -> Result<()> {
        if message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::from(MessagingError::TextTooLong { max_bytes: MAX_MESSAGE_BYTES }));
        }
        self.sender.require_control(agent)?;

        let timing =
            if message.is_follow_up { MessageTiming::FollowUp } else { MessageTiming::Steer };
        // An agent that has just completed must not be resumed, because its call has its answer.
        send_message(agent, timing, &message.text, CompletedRunPolicy::Reject)?;
        Ok(())
    }
}

/// Returns `None` for a message that a running `agent` has yet to read.
fn convert_delivery_state(state: DeliveryState, agent: &Record) -> Option<SteerReceipt> {
    match state {
        // The agent may stay queued for a long time, so the script does not wait for it.
        DeliveryState::Queued if agent.state == RunState::Queued => Some(SteerReceipt::Queued),
        DeliveryState::Queued => None,
        DeliveryState::Delivered => Some(SteerReceipt::Delivered),
        DeliveryState::Missed => Some(SteerReceipt::Missed),
        DeliveryState::Unknown => Some(build_failed_receipt(SteerError::SupervisorLost)),
    }
}

fn build_failed_receipt(error: impl std::error::Error) -> SteerReceipt {
    SteerReceipt::Failed { error: error.to_string() }
}
