//! Records the files that an agent reads, for `--depfile`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sa_os::checkout::find_checkout_root;
use sa_runner::event::AgentEvent;
use sa_runner::file_reads::ReadDetector;
use sa_store::{InboxEntry, NoticeLevel, Store};

use crate::depfile::{format_omission_warning, format_prerequisite};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::AttemptResult;

/// Their files have no meaningful modification time.
const VIRTUAL_DIRECTORIES: [&str; 2] = ["/proc", "/sys"];

#[derive(Default)]
pub struct ReadRecorder {
    detector: ReadDetector,
    seen_paths: HashSet<PathBuf>,
}

impl ReadRecorder {
    pub fn record_reads(
        &mut self,
        context: &mut AttemptContext,
        event: &AgentEvent,
    ) -> AttemptResult<()> {
        let Some(depfile) =
            context.request.output.as_ref().and_then(|output| output.depfile.as_deref())
        else {
            return Ok(());
        };

        for path in self.detector.detect_reads(event, context.environment.get_working_directory()) {
            if !self.seen_paths.insert(path.clone()) {
                continue;
            }
            let Some(logged_path) = to_logged_path(context, &path) else { continue };
            // A file that exists only in the worktree would always be out of date.
            let checkout_path = depfile.root.join(&logged_path);
            if !checkout_path.is_file() {
                continue;
            }

            if format_prerequisite(depfile, &checkout_path).is_some() {
                let reads = context.run.get_reads();
                context.event_loop.retry_while_exhausted(|| reads.append_path(&logged_path))?;
            } else {
                let notice = InboxEntry::Notice {
                    attempt: context.recorder.get_record().attempt,
                    level: NoticeLevel::Warning,
                    text: format_omission_warning(&checkout_path),
                };
                context.inbox.append_entry(&notice, &mut context.event_loop)?;
            }
        }
        Ok(())
    }
}

/// Makes `path` relative to the root of the run's checkout or worktree, if it is inside. Returns `None` for a file
/// that cannot be a prerequisite.
fn to_logged_path(context: &AttemptContext, path: &Path) -> Option<PathBuf> {
    // A symlink keeps its own name, which may be a target of the Makefile.
    let path = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    let working_directory = context.environment.get_working_directory().canonicalize().ok()?;
    let root = find_checkout_root(&working_directory).unwrap_or(&working_directory);
    if let Ok(relative_path) = path.strip_prefix(root) {
        return Some(relative_path.to_owned());
    }

    let is_virtual = VIRTUAL_DIRECTORIES.iter().any(|directory| path.starts_with(directory));
    let store = Store::from_run(context.run);
    let is_in_store = store.get_root().canonicalize().is_ok_and(|root| path.starts_with(root));
    (!is_virtual && !is_in_store).then_some(path)
}
