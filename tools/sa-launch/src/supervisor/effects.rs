//! Records which files changed during a run that `--key` may reuse or a workflow may replay.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sa_git::{Fingerprint, diff_fingerprints};
use sa_os::Signal;
use sa_os::child::PipedChild;
use sa_store::{Effects, RunKind, Store};

use super::context::AttemptContext;
use super::worktree::run_with_polling;
use crate::reuse::content::{ChangeOrigin, build_scope};

const GIT_TIMEOUT: Duration = Duration::from_mins(5);

/// The files before the work of an attempt.
pub struct EffectTracker {
    initial_fingerprint: Fingerprint,
    excluded_names: BTreeSet<String>,
}

impl EffectTracker {
    /// Returns `None` if no effects are needed, or if they cannot be determined.
    pub fn start_tracking(context: &mut AttemptContext) -> Option<Self> {
        let origin =
            ChangeOrigin::from_request(context.recorder.get_record().kind, context.request);
        if context.recorder.get_record().key.is_some() && origin != ChangeOrigin::Irrelevant {
            // Starting from the launch makes an edit while the run was queued count as a change.
            let baseline = context.run.get_provenance().read_baseline()?;
            return Some(Self {
                initial_fingerprint: baseline.fingerprint,
                excluded_names: baseline.output_names,
            });
        }

        if origin != ChangeOrigin::Run || !is_workflow_call(context) {
            return None;
        }
        let excluded_names = BTreeSet::new();
        let initial_fingerprint = compute_fingerprint(context, &excluded_names)?;
        Some(Self { initial_fingerprint, excluded_names })
    }

    /// A failure is only logged, because it does not affect the run's own result.
    pub fn save_effects(self, context: &mut AttemptContext) {
        let Some(fingerprint) = compute_fingerprint(context, &self.excluded_names) else { return };
        let changes = diff_fingerprints(&self.initial_fingerprint, &fingerprint);
        let mut initial_digests = self.initial_fingerprint;
        initial_digests.retain(|name, _| changes.contains_key(name));

        let attempt = context.recorder.get_record().attempt;
        let effects = Effects { attempt, changes, initial_digests };
        if let Err(error) = context.run.get_provenance().write_effects(&effects) {
            context.recorder.log_diagnostic(&error.to_string());
        }
    }
}

fn is_workflow_call(context: &AttemptContext) -> bool {
    let Some(parent_id) = context.recorder.get_record().parent_id else { return false };
    let parent = Store::from_run(context.run).get_run(parent_id);
    parent.read_record().is_ok_and(|record| record.kind == RunKind::Workflow)
}

fn compute_fingerprint(
    context: &mut AttemptContext,
    excluded_names: &BTreeSet<String>,
) -> Option<Fingerprint> {
    let store = Store::from_run(context.run);
    let scope = build_scope(&store, context.recorder.get_record(), context.request);
    let deadline = Instant::now() + GIT_TIMEOUT;
    // `--key` resumes a stopped workflow, and must then distinguish its changes from later ones.
    let is_interruptible = context.recorder.get_record().kind != RunKind::Workflow;
    let poll_git = |git: &mut PipedChild| {
        if Instant::now() >= deadline {
            git.send_signal(Signal::KILL);
        }
        if is_interruptible {
            context.event_loop.check_stop()?;
        }
        context.poll_children(Some(git), Some(deadline));
        Ok(())
    };

    // The outer error is a stop request, which the attempt handles itself.
    match run_with_polling(|run_git| scope.compute_fingerprint(excluded_names, run_git), poll_git)
        .ok()?
    {
        Ok(fingerprint) => Some(fingerprint),
        Err(error) => {
            context.recorder.log_diagnostic(&format!("cannot record the changed files: {error}"));
            None
        }
    }
}
