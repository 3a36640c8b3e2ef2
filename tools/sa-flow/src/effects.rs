//! Checks that the edits and output files of a workflow's earlier agents are still on disk.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sa_cli::render::answer::open_printable_answer;
use sa_cli::{Error, Result};
use sa_git::{Fingerprint, FingerprintScope, MISSING_FILE_DIGEST};
use sa_os::command::CommandSpec;
use sa_store::{Effects, Record, Run, RunId, RunState, Store, Timestamp};

/// The state of the effects of the agents that ended in earlier attempts.
#[derive(Default)]
pub struct EffectReport {
    /// For each agent whose edits are no longer present, the entries that have been undone.
    pub undone_names: HashMap<RunId, BTreeSet<String>>,
    /// The output file of each agent, unless a later agent has replaced or edited it.
    pub output_paths: HashMap<RunId, PathBuf>,
}

struct EndedAgent<'a> {
    record: &'a Record,
    /// `None` if the agent could not write, or was lost, or ran in a worktree.
    effects: Option<Effects>,
    output_path: Option<PathBuf>,
    has_gate: bool,
}

impl<'a> EndedAgent<'a> {
    fn read_from_store(store: &Store, record: &'a Record) -> Option<Self> {
        let run = store.get_run(record.id);
        let request = run.read_request().ok()?;
        let output = if record.state == RunState::Completed { request.output } else { None };
        Some(Self {
            record,
            effects: run.get_provenance().read_effects(record.attempt),
            output_path: output.map(|output| output.path),
            has_gate: request.gate.is_some(),
        })
    }
}

/// Compares the effects of the agents in `records` with the current files.
pub fn check_effects(store: &Store, records: &[Record]) -> Result<EffectReport> {
    let mut agents = Vec::new();
    for record in records.iter().filter(|record| !record.state.is_live()) {
        agents.extend(EndedAgent::read_from_store(store, record));
    }
    agents.sort_by_key(|agent| Reverse(agent.record.ended_at));

    let mut checker = EffectChecker::new(store, &agents);
    for agent in &agents {
        checker.check_agent(agent)?;
    }
    Ok(checker.report)
}

/// Checks agents from the last to the first, because only the last change to a file can still be present.
struct EffectChecker<'a> {
    store: &'a Store,
    fingerprints: HashMap<FingerprintScope, Fingerprint>,
    /// When each output file was last written.
    output_times: HashMap<&'a Path, Option<Timestamp>>,
    /// The files of the agents checked so far whose effects are present.
    superseded_paths: HashSet<PathBuf>,
    report: EffectReport,
}

impl<'a> EffectChecker<'a> {
    /// `agents` are sorted by end time, newest first.
    fn new(store: &'a Store, agents: &'a [EndedAgent]) -> Self {
        let mut output_times = HashMap::new();
        for agent in agents {
            if let Some(path) = &agent.output_path {
                output_times.entry(path.as_path()).or_insert(agent.record.ended_at);
            }
        }
        Self {
            store,
            fingerprints: HashMap::new(),
            output_times,
            superseded_paths: HashSet::new(),
            report: EffectReport::default(),
        }
    }

    fn check_agent(&mut self, agent: &EndedAgent) -> Result<()> {
        let record = agent.record;
        let mut changed_paths = Vec::new();
        let mut undone_names = BTreeSet::new();
        if let Some(effects) = &agent.effects {
            let scope = FingerprintScope::new(&record.cwd, &[], self.store.get_root());
            for name in effects.changes.keys() {
                let path = scope.get_entry_path(name);
                // An agent's effects include the output files that concurrent agents wrote meanwhile.
                let is_output = self
                    .output_times
                    .get(path.as_path())
                    .is_some_and(|&time| time >= record.started_at);
                if is_output || self.superseded_paths.contains(&path) {
                    continue;
                }
                if self.is_undone(&scope, name, effects, agent)? {
                    undone_names.insert(name.clone());
                }
                changed_paths.push(path);
            }
        }

        if !undone_names.is_empty() {
            self.report.undone_names.insert(record.id, undone_names);
            return Ok(());
        }
        if let Some(path) = &agent.output_path
            && self.superseded_paths.insert(path.clone())
        {
            self.report.output_paths.insert(record.id, path.clone());
        }
        self.superseded_paths.extend(changed_paths);
        Ok(())
    }

    /// A change is undone if its file has been reverted or deleted. A further edit, such as a manual fix, builds
    /// on the change, except that it invalidates the result of a gate.
    fn is_undone(
        &mut self,
        scope: &FingerprintScope,
        name: &str,
        effects: &Effects,
        agent: &EndedAgent,
    ) -> Result<bool> {
        let final_digest = effects.changes[name].as_ref();
        if final_digest.is_some_and(|digest| scope.has_content(name, digest)) {
            return Ok(false);
        }

        let initial_digest = effects.initial_digests.get(name);
        let current_digest = self.get_fingerprint(scope)?.get(name);
        if final_digest.is_none() {
            return Ok(current_digest == initial_digest);
        }
        let is_reverted = current_digest == initial_digest
            || current_digest.is_none_or(|digest| digest == MISSING_FILE_DIGEST)
            || scope.is_head_entry(name);
        // A file that was already uncommitted may be a log that another process writes.
        Ok(is_reverted || (agent.has_gate && initial_digest.is_none()))
    }

    fn get_fingerprint(&mut self, scope: &FingerprintScope) -> Result<&Fingerprint> {
        match self.fingerprints.entry(scope.clone()) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let fingerprint = scope
                    .compute_fingerprint(&BTreeSet::new(), &mut CommandSpec::capture_output)
                    .map_err(|error| {
                        Error::new_internal(error)
                            .with_context("cannot check the edits of earlier agents")
                    })?;
                Ok(entry.insert(fingerprint))
            }
        }
    }
}

/// Writes the answer of `run` to `path`, unless the file already has that content or is a special file.
pub fn restore_output(run: &Run, path: &Path) -> Result<()> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(());
    }
    let answer = open_printable_answer(run, &run.read_record()?)?;
    write_if_different(path, answer)
        .map_err(|error| Error::from_io(format!("restore {}", path.display()), error))
}

fn write_if_different(path: &Path, mut answer: impl Read) -> io::Result<()> {
    let mut content = Vec::new();
    answer.read_to_end(&mut content)?;
    if fs::read(path).is_ok_and(|current_content| current_content == content) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    sa_os::fs::replace_file(path, content.as_slice(), None)
}
