//! Orders runs as a flat list or as a tree of parents and children.

use std::collections::HashMap;

use sa_store::{Record, RunId};

/// A run in a listing.
pub struct RunRow<'a> {
    pub record: &'a Record,
    /// The box-drawing characters that connect the run to its parent, two for each level.
    pub tree_prefix: String,
}

/// A run on the stack of the depth-first traversal.
#[derive(Default)]
struct PendingNode {
    record_index: usize,
    tree_prefix: String,
    /// The start of the prefix of each child.
    child_indent: String,
}

/// Returns the runs in input order.
pub fn build_flat_rows(records: &[Record]) -> Vec<RunRow<'_>> {
    records.iter().map(|record| RunRow { record, tree_prefix: String::new() }).collect()
}

/// Returns each run followed by its descendants, and otherwise in input order. A run whose parent is not in
/// `records` is a root.
pub fn build_tree_rows(records: &[Record]) -> Vec<RunRow<'_>> {
    let indexes_by_id: HashMap<RunId, usize> =
        records.iter().enumerate().map(|(index, record)| (record.id, index)).collect();
    let mut child_indexes: Vec<Vec<usize>> = vec![Vec::new(); records.len()];
    let mut root_indexes = Vec::new();
    for (index, record) in records.iter().enumerate() {
        match record.parent_id.and_then(|parent_id| indexes_by_id.get(&parent_id)) {
            Some(&parent_index) => child_indexes[parent_index].push(index),
            None => root_indexes.push(index),
        }
    }

    let mut rows = Vec::with_capacity(records.len());
    let mut is_visited = vec![false; records.len()];
    let mut stack = Vec::new();
    // Corrupt records can form a parent cycle that no root reaches. The second pass lists those runs.
    for record_index in root_indexes.into_iter().chain(0..records.len()) {
        stack.push(PendingNode { record_index, ..PendingNode::default() });
        while let Some(node) = stack.pop() {
            if is_visited[node.record_index] {
                continue;
            }
            is_visited[node.record_index] = true;
            push_children(&mut stack, &child_indexes[node.record_index], &node.child_indent);
            rows.push(RunRow {
                record: &records[node.record_index],
                tree_prefix: node.tree_prefix,
            });
        }
    }
    rows
}

/// Pushes the children in reverse, so that the first one is popped first.
fn push_children(stack: &mut Vec<PendingNode>, child_indexes: &[usize], indent: &str) {
    for (reverse_position, &record_index) in child_indexes.iter().rev().enumerate() {
        let is_last_child = reverse_position == 0;
        let connector = if is_last_child { "└ " } else { "├ " };
        let continuation = if is_last_child { "  " } else { "│ " };
        stack.push(PendingNode {
            record_index,
            tree_prefix: format!("{indent}{connector}"),
            child_indent: format!("{indent}{continuation}"),
        });
    }
}

#[cfg(test)]
mod tests {
    use sa_store::RunKind;

    use super::*;

    #[test]
    fn tree_lists_each_run_once_when_parents_form_cycle() {
        let parent_indexes = [None, None, Some(0), Some(2), Some(0), Some(6), Some(5)];
        let mut records =
            parent_indexes.map(|_| Record::new(RunKind::Command, "exec".into(), "/".into()));
        for (index, parent_index) in parent_indexes.into_iter().enumerate() {
            records[index].parent_id =
                parent_index.map(|parent_index: usize| records[parent_index].id);
            records[index].title = index.to_string();
        }

        let rows = build_tree_rows(&records);
        let lines: Vec<String> =
            rows.into_iter().map(|row| row.tree_prefix + &row.record.title).collect();
        assert_eq!(lines, ["0", "├ 2", "│ └ 3", "└ 4", "1", "5", "└ 6"]);
    }
}
