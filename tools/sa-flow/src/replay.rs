//! The work of earlier attempts that a resumed workflow reuses: journaled answers, and agents without one.

use std::collections::{BTreeMap, HashMap, HashSet};

use sa_cli::Result;
use sa_cli::render::quantity::format_name_list;
use sa_model::Usage;
use sa_runs::stop::{clean_up_lost_runs, stop_runs};
use sa_store::{
    CompletedCall, Digest, JournalEntry, JournalLock, Record, Run, RunId, RunKind, RunState, Store,
};

use crate::call::digest::find_call_digest;
use crate::call::planner::CallId;
use crate::effects::{EffectReport, check_effects, restore_output};
use crate::settlement::{RequestId, RequestOutcome, Settlement};

struct JournaledAnswer {
    journal_index: usize,
    call: CompletedCall,
}

struct RequestedAnswer {
    request_id: RequestId,
    call: CompletedCall,
}

pub struct ReplayState {
    store: Store,
    /// The answers to the calls that this attempt has not repeated yet.
    unrequested_answers: HashMap<Digest, JournaledAnswer>,
    /// Ordered by journal index, so that a race has the same winner as in the earlier attempt.
    requested_answers: BTreeMap<usize, RequestedAnswer>,
    /// The answers of the agents whose edits have been undone.
    invalidated_answers: HashMap<Digest, JournaledAnswer>,
    /// The lowest journal index of an invalidated answer whose call this attempt has repeated.
    first_repeated_index: usize,
    effects: EffectReport,
    notices: Vec<String>,
    /// The agents that are still live, or that completed without a journal entry.
    detached_agents: HashMap<Digest, RunId>,
    /// The total usage of the answers replayed so far. `None` after `end_initial_replay`.
    replayed_usage: Option<Usage>,
}

impl ReplayState {
    /// Reads the journal and the agents of `workflow`, and terminates the orphaned processes of its lost agents.
    /// Appends an entry to `journal` for each completed agent whose edits have been undone.
    pub fn recover_from_run(workflow: &Run, journal: &mut JournalLock) -> Result<Self> {
        let store = Store::from_run(workflow);
        let mut answers = HashMap::new();
        let mut journaled_run_ids = HashSet::new();
        let mut invalidated_run_ids = HashSet::new();
        for (journal_index, entry) in workflow.get_journal().read_entries()?.into_iter().enumerate()
        {
            match entry {
                JournalEntry::CallCompleted(call) => {
                    journaled_run_ids.insert(call.run_id);
                    answers.insert(call.call_digest, JournaledAnswer { journal_index, call });
                }
                JournalEntry::CallInvalidated { run_id } => {
                    invalidated_run_ids.insert(run_id);
                }
                JournalEntry::ScriptFailed { .. } => {}
            }
        }

        let mut records = read_agent_records(workflow)?;
        stop_earlier_commands(&store, &mut records)?;
        records.retain(|record| !invalidated_run_ids.contains(&record.id));
        let mut detached_agents = recover_detached_agents(&store, &records, &journaled_run_ids)?;

        let effects = check_effects(&store, &records)?;
        for &run_id in effects.undone_names.keys() {
            // Otherwise the edits of a repeated call would later seem to supersede those of this agent.
            journal.append_entry(&JournalEntry::CallInvalidated { run_id })?;
            invalidated_run_ids.insert(run_id);
        }
        detached_agents.retain(|_, run_id| !invalidated_run_ids.contains(run_id));
        let invalidated_answers = answers
            .extract_if(|_, answer| invalidated_run_ids.contains(&answer.call.run_id))
            .collect();

        Ok(Self {
            store,
            unrequested_answers: answers,
            requested_answers: BTreeMap::new(),
            invalidated_answers,
            first_repeated_index: usize::MAX,
            detached_agents,
            effects,
            notices: Vec::new(),
            replayed_usage: Some(Usage::default()),
        })
    }

    /// Queues the journaled answer to `call_id`, and returns the id of its run. Returns `None` if there is none,
    /// or if it no longer holds.
    pub fn request_answer(&mut self, call_id: CallId) -> Option<RunId> {
        if let Some(answer) = self.invalidated_answers.remove(&call_id.digest) {
            self.first_repeated_index = self.first_repeated_index.min(answer.journal_index);
            let run_id = answer.call.run_id;
            if let Some(names) = self.effects.undone_names.get(&run_id) {
                self.notices.push(format!(
                    "run {run_id} is not replayed; changed: {}",
                    format_name_list(names)
                ));
            }
            return None;
        }

        let JournaledAnswer { journal_index, call } =
            self.unrequested_answers.remove(&call_id.digest)?;
        // The script has waited for a new agent, so this call may depend on the edits of a repeated one.
        let follows_repeated_call =
            self.replayed_usage.is_none() && journal_index > self.first_repeated_index;
        if follows_repeated_call || !self.try_restore_output(call.run_id) {
            return None;
        }

        let run_id = call.run_id;
        let answer = RequestedAnswer { request_id: call_id.request_id, call };
        self.requested_answers.insert(journal_index, answer);
        Some(run_id)
    }

    /// Returns the queued answer that is earliest in the journal.
    pub fn take_next_answer(&mut self) -> Option<Settlement> {
        let (_, RequestedAnswer { request_id, call }) = self.requested_answers.pop_first()?;
        if let Some(usage) = &mut self.replayed_usage {
            *usage += call.usage;
        }
        Some(Settlement { request_id, outcome: RequestOutcome::CallCompleted(call) })
    }

    /// Returns the usage of the replayed answers, while the initial replay has answers left.
    pub fn get_replayed_usage(&self) -> Option<Usage> {
        if self.unrequested_answers.is_empty() && self.requested_answers.is_empty() {
            return None;
        }
        self.replayed_usage
    }

    pub fn take_detached_agent(&mut self, call_digest: Digest) -> Option<RunId> {
        let run_id = self.detached_agents.remove(&call_digest)?;
        self.try_restore_output(run_id).then_some(run_id)
    }

    /// Returns why the calls since the last use of this method were not replayed.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Returns false if the agent `run_id` has an output file that cannot be restored.
    fn try_restore_output(&mut self, run_id: RunId) -> bool {
        let Some(path) = self.effects.output_paths.get(&run_id) else { return true };
        let Err(error) = restore_output(&self.store.get_run(run_id), path) else { return true };
        self.notices.push(format!("run {run_id} is not replayed: {error}"));
        false
    }

    pub fn iter_detached_agents(&self) -> impl Iterator<Item = RunId> {
        self.detached_agents.values().copied()
    }

    /// Ends the period before the script first waits for an agent. Later calls do nothing.
    ///
    /// Stops the queued agents whose calls were not repeated in that period, because an edit may have removed
    /// those calls. The agents have cost nothing, and a call that is repeated later gets a new agent.
    pub fn end_initial_replay(&mut self) -> Result<()> {
        if self.replayed_usage.take().is_none() {
            return Ok(());
        }

        let queued_agents = self.detached_agents.extract_if(|_, &mut run_id| {
            let record = self.store.get_run(run_id).read_record();
            record.is_ok_and(|record| record.state == RunState::Queued)
        });
        let queued_run_ids: Vec<RunId> = queued_agents.map(|(_, run_id)| run_id).collect();
        Ok(stop_runs(&self.store, &queued_run_ids)?)
    }
}

/// Returns the readable records of the children of `workflow`, in launch order.
fn read_agent_records(workflow: &Run) -> Result<Vec<Record>> {
    let store = Store::from_run(workflow);
    let mut records = Vec::new();
    for run_id in workflow.get_descendants().read_ids()? {
        if let Ok(record) = store.get_run(run_id).read_record()
            && record.parent_id == Some(workflow.get_id())
        {
            records.push(record);
        }
    }
    Ok(records)
}

/// Stops the commands of a lost attempt, which must not run concurrently with their repetitions.
fn stop_earlier_commands(store: &Store, records: &mut [Record]) -> Result<()> {
    for record in records {
        if record.kind == RunKind::Command && (record.state.is_live() || record.is_lost()) {
            stop_runs(store, &[record.id])?;
            *record = store.get_run(record.id).read_record()?;
        }
    }
    Ok(())
}

/// Returns the reusable agents that are not in `journaled_run_ids`, by call digest, and cleans up the others.
fn recover_detached_agents(
    store: &Store,
    records: &[Record],
    journaled_run_ids: &HashSet<RunId>,
) -> Result<HashMap<Digest, RunId>> {
    let mut detached_agents = HashMap::new();
    let mut unusable_records = Vec::new();
    for record in records.iter().filter(|record| !journaled_run_ids.contains(&record.id)) {
        let Some(call_digest) = find_call_digest(record) else { continue };

        let run = store.get_run(record.id);
        let has_answer =
            record.state == RunState::Completed && run.get_output().open_verified(record).is_ok();
        if record.state.is_live() || has_answer {
            detached_agents.insert(call_digest, record.id);
        } else {
            unusable_records.push(record.clone());
        }
    }

    // The orphaned processes of a lost agent must not run concurrently with its replacement.
    clean_up_lost_runs(store, &unusable_records)?;
    Ok(detached_agents)
}
