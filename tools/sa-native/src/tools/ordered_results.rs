//! Orders the results of a parallel search by path, in bounded memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The results of the first paths that together have `required_count` results. Discarding the
/// others bounds memory, and lets the walk skip later paths without reading them.
pub struct OrderedResults {
    required_count: usize,
    result_count: usize,
    results_by_path: BTreeMap<PathBuf, Vec<String>>,
}

impl OrderedResults {
    pub fn new(required_count: usize) -> Self {
        Self { required_count, result_count: 0, results_by_path: BTreeMap::new() }
    }

    /// Returns whether every result at or under `path` would be discarded.
    pub fn is_past_limit(&self, path: &Path) -> bool {
        self.result_count >= self.required_count
            && self.results_by_path.last_key_value().is_some_and(|(last_path, _)| path > last_path)
    }

    pub fn insert_results(&mut self, path: PathBuf, results: Vec<String>) {
        // A directory with tracked files that .gitignore matches is visited twice.
        if self.results_by_path.contains_key(&path) {
            return;
        }
        self.result_count += results.len();
        self.results_by_path.insert(path, results);
        while let Some(last_entry) = self.results_by_path.last_entry()
            && self.result_count - last_entry.get().len() >= self.required_count
        {
            self.result_count -= last_entry.remove().len();
        }
    }

    pub fn into_results(self) -> impl Iterator<Item = String> {
        self.results_by_path.into_values().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordered_results_keep_first_paths_when_inserted_out_of_order() {
        let mut results = OrderedResults::new(2);
        for name in ["d", "a", "e", "c"] {
            results.insert_results(name.into(), vec![name.into()]);
        }
        assert!(!results.is_past_limit(Path::new("b")));
        assert!(results.is_past_limit(Path::new("d")));
        assert_eq!(Vec::from_iter(results.into_results()), ["a", "c"]);
    }
}
