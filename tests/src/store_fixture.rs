//! Adds finished runs to a store without executing them, and without one fsync for each.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use sa_store::{
    FileChecksum, Grant, NewRun, Record, Request, RunId, RunKind, RunState, Store, Timestamp, Work,
};

const TASK: &str = "Say where the config is parsed, and what happens to an unknown key.";
/// The answer of every added run.
pub const ANSWER: &str = "It is parsed in config.rs, and an unknown key is an error.\n";

/// Adds `count` completed runs that ended about `age` ago, and returns their ids, oldest first.
pub fn add_finished_runs(store: &Path, count: usize, age: Duration) -> Vec<RunId> {
    add_finished_runs_with(store, count, age, |_, _| ())
}

/// Like [`add_finished_runs`], but calls `edit` on each run before it is saved. A run that `edit`
/// puts in a live state is reported as lost.
pub fn add_finished_runs_with(
    store: &Path,
    count: usize,
    age: Duration,
    mut edit: impl FnMut(&mut Record, &mut Request),
) -> Vec<RunId> {
    let store = Store::open_at(store).unwrap();
    let mut ids = Vec::with_capacity(count);
    while ids.len() < count {
        let (mut record, mut request) = build_completed_run(Timestamp(SystemTime::now() - age));
        edit(&mut record, &mut request);
        ids.push(save_run(&store, &record, &request).unwrap());
        // Move the runs to the index, as their supervisors would. Do it every 100 runs, to keep
        // `live/` small.
        if ids.len() % 100 == 0 || ids.len() == count {
            let gc = store.get_gc();
            gc.remove_stale_files(&gc.open_trash().unwrap(), Duration::MAX).unwrap();
        }
    }
    ids
}

fn build_completed_run(timestamp: Timestamp) -> (Record, Request) {
    let mut checksum = FileChecksum::default();
    checksum.write_all(ANSWER.as_bytes()).unwrap();
    let record = Record {
        output_checksum: Some(checksum),
        state: RunState::Completed,
        created_at: timestamp,
        started_at: Some(timestamp),
        ended_at: Some(timestamp),
        exit_code: Some(0),
        title: "cat".into(),
        ..Record::new(RunKind::Command, "exec".into(), "/".into())
    };
    let request = Request {
        work: Work::Command { argv: vec!["cat".into()] },
        grant: Grant::Unrestricted,
        ancestor_ids: Vec::new(),
        remaining_depth: 3,
        dependency_ids: Vec::new(),
        placeholders: Vec::new(),
        refreshed_inputs: Vec::new(),
        limits: Default::default(),
        launcher: None,
        worktree: None,
        schema: None,
        gate: None,
        output: None,
        hooks: Default::default(),
        intercom: false,
        sandbox: None,
    };
    (record, request)
}

fn save_run(store: &Store, record: &Record, request: &Request) -> sa_store::Result<RunId> {
    let id = record.id;
    let mut staged =
        store.get_staging_area().stage_run(NewRun { record, request, task: TASK.as_bytes() })?;
    staged
        .get_staged_run()
        .get_output()
        .create_writer(record.attempt)
        .append_bytes(ANSWER.as_bytes())?;
    for &ancestor in &request.ancestor_ids {
        store.get_run(ancestor).get_descendants().register_descendants(&[id], None)?;
    }
    staged.publish_run()?;
    staged.commit_run();
    Ok(id)
}
