//! Maps each call to its agent, and detects when the agents end.

use std::collections::HashMap;
use std::time::Instant;

use sa_cli::Result;
use sa_store::{Record, Run, RunId, RunWatcher, Store};

use crate::call::planner::CallId;
use crate::settlement::RequestId;

pub struct EndedAgent {
    pub call_id: CallId,
    pub record: Record,
}

pub struct AgentTracker {
    store: Store,
    watcher: RunWatcher,
    /// The agent of each call that has one, including replayed calls.
    run_ids: HashMap<RequestId, RunId>,
    /// The agents that have not been returned as an `EndedAgent` yet.
    live_agents: HashMap<RunId, CallId>,
}

impl AgentTracker {
    pub fn new(store: Store) -> Self {
        let watcher = store.create_watcher();
        Self { store, watcher, run_ids: HashMap::new(), live_agents: HashMap::new() }
    }

    pub fn add_replayed_agent(&mut self, request_id: RequestId, run_id: RunId) {
        self.run_ids.insert(request_id, run_id);
    }

    /// Starts to watch `agents`, and returns those that have ended already.
    pub fn watch_agents(
        &mut self,
        agents: impl IntoIterator<Item = (RunId, CallId)>,
    ) -> Result<Vec<EndedAgent>> {
        let mut new_run_ids = Vec::new();
        for (run_id, call_id) in agents {
            self.run_ids.insert(call_id.request_id, run_id);
            self.live_agents.insert(run_id, call_id);
            new_run_ids.push(run_id);
        }
        self.take_ended_agents(new_run_ids)
    }

    /// Blocks until an agent's record or inbox changes, or until `deadline`. Returns the agents that have ended.
    pub fn wait_for_changes(&mut self, deadline: Option<Instant>) -> Result<Vec<EndedAgent>> {
        let changed_run_ids = self.watcher.wait_for_changes(&[], deadline)?;
        self.take_ended_agents(changed_run_ids)
    }

    /// Returns `None` if no agent was started for the call `request_id`.
    pub fn find_agent(&self, request_id: RequestId) -> Option<Run> {
        let run_id = *self.run_ids.get(&request_id)?;
        Some(self.store.get_run(run_id))
    }

    pub fn is_agent_live(&self, request_id: RequestId) -> bool {
        self.run_ids.get(&request_id).is_some_and(|run_id| self.live_agents.contains_key(run_id))
    }

    pub fn has_live_agents(&self) -> bool {
        !self.live_agents.is_empty()
    }

    pub fn iter_live_agents(&self) -> impl Iterator<Item = RunId> {
        self.live_agents.keys().copied()
    }

    /// Returns the agents among `run_ids` that have ended, in the order in which they ended.
    fn take_ended_agents(&mut self, run_ids: Vec<RunId>) -> Result<Vec<EndedAgent>> {
        let mut ended_agents = Vec::new();
        for run_id in run_ids {
            let Some(&call_id) = self.live_agents.get(&run_id) else { continue };
            let record = self.watcher.watch_run(run_id)?;
            if !record.state.is_live() {
                self.live_agents.remove(&run_id);
                ended_agents.push(EndedAgent { call_id, record });
            }
        }
        ended_agents.sort_by_key(|agent| agent.record.ended_at);
        Ok(ended_agents)
    }
}
