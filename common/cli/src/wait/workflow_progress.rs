//! Summarizes a workflow on one line: the number of ended agents in each phase.

use sa_store::{DescendantReader, Record, RunId, RunState, Store};

use crate::render::quantity::format_dollars;
use crate::terminal::to_single_line;

/// The terminal truncates the line, so only the latest phases are shown.
const MAX_PHASE_COUNT: usize = 4;
const DEFAULT_PHASE_TITLE: &str = "agents";

pub(super) struct WorkflowProgress {
    store: Store,
    workflow_id: RunId,
    descendants: DescendantReader,
    /// The index in `descendants` of the first run that has not been read.
    next_descendant_index: usize,
    /// The workflow's direct children.
    agents: Vec<Record>,
}

struct PhaseProgress<'a> {
    title: &'a str,
    ended_count: usize,
    total_count: usize,
}

impl WorkflowProgress {
    pub fn new(store: &Store, workflow_id: RunId) -> Self {
        Self {
            store: store.clone(),
            workflow_id,
            descendants: store.get_run(workflow_id).get_descendants().create_reader(),
            next_descendant_index: 0,
            agents: Vec::new(),
        }
    }

    /// Reads the records of live and new agents. Read errors leave the previous state in place.
    pub fn refresh_agents(&mut self) {
        let _ = self.descendants.refresh_totals();
        for agent in &mut self.agents {
            if agent.state.is_live()
                && let Ok(record) = self.store.get_run(agent.id).read_record()
            {
                *agent = record;
            }
        }

        // A run is registered shortly before it becomes readable, and never does if its launch fails.
        let descendant_ids = &self.descendants.descendant_ids;
        for (index, &run_id) in descendant_ids.iter().enumerate().skip(self.next_descendant_index) {
            let Ok(record) = self.store.get_run(run_id).read_record() else { continue };
            self.next_descendant_index = index + 1;
            if record.parent_id == Some(self.workflow_id) {
                self.agents.push(record);
            }
        }
    }

    pub fn format_line(&self, elapsed: &str) -> String {
        let mut fields = Vec::new();
        let phases = group_by_phase(&self.agents);
        for phase in &phases[phases.len().saturating_sub(MAX_PHASE_COUNT)..] {
            fields.push(format!("{} {}/{}", phase.title, phase.ended_count, phase.total_count));
        }
        for state in [RunState::Running, RunState::Failed] {
            let agent_count = self.agents.iter().filter(|agent| agent.state == state).count();
            if agent_count > 0 {
                fields.push(format!("{agent_count} {state}"));
            }
        }
        fields.push(elapsed.to_owned());
        if let Some(cost) = self.descendants.total_usage.cost {
            fields.push(format_dollars(cost));
        }
        to_single_line(&format!("{}: {}", self.workflow_id, fields.join(", "))).into_owned()
    }
}

/// Returns the phases in order of their first agent.
fn group_by_phase(agents: &[Record]) -> Vec<PhaseProgress<'_>> {
    let mut phases: Vec<PhaseProgress> = Vec::new();
    for agent in agents {
        let title = agent.phase.as_deref().unwrap_or(DEFAULT_PHASE_TITLE);
        let ended_count = usize::from(!agent.state.is_live());
        if let Some(phase) = phases.iter_mut().rfind(|phase| phase.title == title) {
            phase.ended_count += ended_count;
            phase.total_count += 1;
        } else {
            phases.push(PhaseProgress { title, ended_count, total_count: 1 });
        }
    }
    phases
}
