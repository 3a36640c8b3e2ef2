//! Merges a sequence of changes into one tree, with few git processes.
//!
//! A path that only one side has changed is merged in memory. Files that both sides have modified are merged by git,
//! together with those of later changes. Only a change that overlaps a rename or a deletion needs processes of its own.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::change::{self, CommitChange, PathChange};
use super::fast_import::{CommitIdentity, CommitReference, ImportStream, NewCommit};
use super::three_way::{FileVersions, MergeConflict, MergedDiff, ThreeWayMerger, TreeSides};
use super::tree_state::{FileEdits, PathMerge, TreeState};
use crate::command::GitContext;
use crate::error::Result;
use crate::id::CommitId;
use crate::repository::Repository;
use crate::tree::{self, TreeChange, TreeEdits, TreeEntry};

pub enum ChangeResult {
    Merged(FileEdits),
    /// The tree has the change already, or the change is empty.
    Unchanged,
    Conflict {
        paths: Vec<String>,
    },
}

pub struct ChangeMerger {
    context: GitContext,
    start: CommitId,
    state: TreeState,
    diffs: HashMap<CommitChange, Rc<[PathChange]>>,
    /// The `.gitattributes` files of `start`.
    attribute_files: TreeEdits,
    /// Created on first use.
    three_way: Option<ThreeWayMerger>,
    /// `None` is a conflict.
    merged_files: HashMap<FileVersions, Option<TreeEntry>>,
}

impl ChangeMerger {
    /// The tree is initially that of `start`.
    pub fn new(repository: &Repository, start: &CommitId) -> Self {
        Self {
            context: repository.get_context().clone(),
            start: start.clone(),
            state: TreeState::default(),
            diffs: HashMap::new(),
            attribute_files: TreeEdits::new(),
            three_way: None,
            merged_files: HashMap::new(),
        }
    }

    /// Merges `change` into the tree, unless it conflicts. `later_changes` predicts the next calls, so that git
    /// can process them in batches. It does not affect the result.
    pub fn merge_change(
        &mut self,
        change: &CommitChange,
        later_changes: &[CommitChange],
    ) -> Result<ChangeResult> {
        if !self.diffs.contains_key(change) {
            self.load_diffs(change, later_changes)?;
        }
        let diff = Rc::clone(&self.diffs[change]);

        let needs_tree_merge = diff.iter().any(|PathChange { path, change }| {
            PathMerge::from_change(self.state.get_entry(path), change) == PathMerge::MergeTrees
        });
        let merged_diff = if needs_tree_merge {
            self.merge_trees(&change.base, &diff)?
        } else {
            self.merge_paths(&diff, later_changes)?
        };

        match merged_diff {
            Ok(diff) if diff.iter().all(|path_change| path_change.change.is_directory()) => {
                Ok(ChangeResult::Unchanged)
            }
            Ok(diff) => Ok(ChangeResult::Merged(self.state.apply_diff(diff))),
            Err(MergeConflict { paths }) => {
                let paths = paths.into_iter().map(String::from_utf8_lossy_owned).collect();
                Ok(ChangeResult::Conflict { paths })
            }
        }
    }

    /// Writes `commits`, each as the child of the one before it and the first as the child of the initial commit.
    pub fn write_commits(
        self,
        commits: &[NewCommit],
        identity: &CommitIdentity,
    ) -> Result<Vec<CommitId>> {
        let mut stream = ImportStream::new(identity);
        let mut parent = CommitReference::from_commit(&self.start);
        for commit in commits {
            parent = stream.add_commit(&[&parent], &commit.message, &commit.edits);
        }
        stream.write_commits(&self.context)
    }

    /// Reads the diffs that are missing, and the initial entries of their paths.
    fn load_diffs(&mut self, change: &CommitChange, later_changes: &[CommitChange]) -> Result<()> {
        let mut changes = vec![change];
        changes.extend(later_changes.iter().filter(|change| !self.diffs.contains_key(change)));
        let diffs = change::read_diffs(&self.context, &changes)?;

        let mut new_paths = HashSet::new();
        for PathChange { path, change } in diffs.iter().flatten() {
            if !self.state.has_path(path) {
                self.state.set_entry(path.clone(), change.new.to_absent());
                new_paths.insert(path.as_slice());
            }
        }
        if !new_paths.is_empty() {
            tree::visit_entries(&self.context, self.start.as_str(), |path, entry| {
                if tree::is_attributes_path(path) && entry.is_regular_file() {
                    self.attribute_files.insert(path.to_vec(), entry.clone());
                }
                if new_paths.contains(path) {
                    self.state.set_entry(path.to_vec(), entry);
                }
            })?;
        }

        for (change, diff) in changes.into_iter().zip(diffs) {
            self.diffs.insert(change.clone(), diff.into());
        }
        Ok(())
    }

    fn start_three_way_merger(&mut self) -> Result<()> {
        if self.three_way.is_none() {
            self.three_way = Some(ThreeWayMerger::new(&self.context, &self.attribute_files)?);
        }
        Ok(())
    }

    fn get_three_way_merger(&self) -> &ThreeWayMerger {
        self.three_way.as_ref().expect("the merger has been started")
    }

    fn merge_trees(&mut self, base: &CommitId, diff: &[PathChange]) -> Result<MergedDiff> {
        self.start_three_way_merger()?;
        self.get_three_way_merger().merge_trees(TreeSides {
            base,
            our_commit: &self.start,
            our_edits: self.state.get_total_edits(),
            their_edits: &FileEdits::from_diff(diff),
        })
    }

    /// Merges each path of `diff` separately.
    fn merge_paths(
        &mut self,
        diff: &[PathChange],
        later_changes: &[CommitChange],
    ) -> Result<MergedDiff> {
        let mut merged_diff = Vec::new();
        let mut conflicting_paths = Vec::new();
        for path_change in diff {
            let PathChange { path, change } = path_change;
            let current = self.state.get_entry(path).clone();
            let merged_entry = match PathMerge::from_change(&current, change) {
                PathMerge::Replace => Some(change.new.clone()),
                PathMerge::Keep if current.is_directory() => {
                    Some(TreeEntry { object_id: String::new(), ..current.clone() })
                }
                PathMerge::Keep => continue,
                PathMerge::MergeContent | PathMerge::MergeTrees => {
                    let versions = to_versions(path_change, &current);
                    if !self.merged_files.contains_key(&versions) {
                        self.merge_files(diff, later_changes)?;
                    }
                    self.merged_files.get(&versions).cloned().flatten()
                }
            };

            match merged_entry {
                Some(new) if new == current => {}
                Some(new) => {
                    let change = TreeChange { old: current, new };
                    merged_diff.push(PathChange { path: path.clone(), change });
                }
                None => conflicting_paths.push(path.clone()),
            }
        }

        if conflicting_paths.is_empty() {
            return Ok(Ok(merged_diff));
        }
        Ok(Err(MergeConflict { paths: conflicting_paths }))
    }

    fn merge_files(&mut self, diff: &[PathChange], later_changes: &[CommitChange]) -> Result<()> {
        self.start_three_way_merger()?;
        let files = self.predict_file_merges(diff, later_changes);
        let mut entries = self.get_three_way_merger().merge_files(&files)?;
        for file in files {
            let entry = entries.remove(&file.path);
            self.merged_files.insert(file, entry);
        }
        Ok(())
    }

    /// Returns the first unknown merge of each file, assuming that `diff` and `later_changes` all succeed.
    fn predict_file_merges(
        &self,
        diff: &[PathChange],
        later_changes: &[CommitChange],
    ) -> Vec<FileVersions> {
        let later_diffs = later_changes.iter().filter_map(|change| self.diffs.get(change));
        let mut files = Vec::new();
        // `None` marks a path whose entry cannot be predicted.
        let mut predictions: HashMap<&[u8], Option<&TreeEntry>> = HashMap::new();

        for path_change in diff.iter().chain(later_diffs.flat_map(|diff| diff.iter())) {
            let PathChange { path, change } = path_change;
            let current = self.state.get_entry(path);
            // The current regular files cannot contain each other, so one tree can hold them all.
            if !current.is_regular_file() {
                continue;
            }
            let prediction = predictions.entry(path).or_insert(Some(current));
            let Some(entry) = *prediction else { continue };

            *prediction = match PathMerge::from_change(entry, change) {
                PathMerge::Replace => Some(&change.new),
                PathMerge::Keep => Some(entry),
                PathMerge::MergeTrees => None,
                PathMerge::MergeContent => {
                    let versions = to_versions(path_change, entry);
                    let result = self.merged_files.get(&versions);
                    if result.is_none() {
                        files.push(versions);
                    }
                    result.map(|merged_entry| merged_entry.as_ref().unwrap_or(entry))
                }
            };
        }
        files
    }
}

fn to_versions(path_change: &PathChange, current: &TreeEntry) -> FileVersions {
    FileVersions {
        path: path_change.path.clone(),
        base: path_change.change.old.clone(),
        ours: current.clone(),
        theirs: path_change.change.new.clone(),
    }
}
