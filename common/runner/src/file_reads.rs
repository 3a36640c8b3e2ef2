//! Derives the files that an agent reads from the tool calls of pi, the native runner and Claude Code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sa_os::environment::get_home_directory;
use serde::Deserialize;

use crate::event::AgentEvent;

/// An edit depends on the content of its file too.
const FILE_READ_TOOLS: [&str; 5] = ["read", "edit", "Read", "Edit", "MultiEdit"];
const SEARCH_TOOLS: [&str; 2] = ["grep", "Grep"];
/// A search result is `PATH` or starts with `PATH:`. This bounds the colons in `PATH`.
const MAX_COLON_COUNT: usize = 3;

#[derive(Deserialize)]
struct PathArguments {
    #[serde(alias = "file_path")]
    path: PathBuf,
}

/// Follows the events of one agent process.
#[derive(Default)]
pub struct ReadDetector {
    /// The `path` arguments of the searches in progress. pi's results are relative to them.
    search_paths: Vec<PathBuf>,
    running_search_count: usize,
}

impl ReadDetector {
    /// Returns the regular files whose content `event` gives to the agent: the file of a read, and the files in the
    /// results of a search.
    pub fn detect_reads(
        &mut self,
        event: &AgentEvent,
        working_directory: &Path,
    ) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        match event {
            AgentEvent::ToolStarted { name, arguments }
                if FILE_READ_TOOLS.contains(&name.as_str()) =>
            {
                paths.extend(parse_path_argument(arguments, working_directory));
            }
            AgentEvent::ToolStarted { name, arguments }
                if SEARCH_TOOLS.contains(&name.as_str()) =>
            {
                let search_path = parse_path_argument(arguments, working_directory);
                paths.extend(search_path.clone());
                self.search_paths.extend(search_path);
                self.running_search_count += 1;
            }
            AgentEvent::ToolEnded { name, output, .. } if SEARCH_TOOLS.contains(&name.as_str()) => {
                let search_paths = self.search_paths.iter().map(PathBuf::as_path);
                for directory in search_paths.chain([working_directory]) {
                    paths.extend(list_result_candidates(output).map(|path| directory.join(path)));
                }
                self.running_search_count = self.running_search_count.saturating_sub(1);
                if self.running_search_count == 0 {
                    self.search_paths.clear();
                }
            }
            _ => {}
        }
        paths.retain(|path| path.is_file());
        paths
    }
}

/// pi accepts a leading `@`, and both pi and Claude Code expand `~`.
fn parse_path_argument(arguments: &str, working_directory: &Path) -> Option<PathBuf> {
    let PathArguments { path } = serde_json::from_str(arguments).ok()?;
    let literal_path = working_directory.join(&path);
    if literal_path.exists() {
        return Some(literal_path);
    }

    let path = Path::new(path.to_str()?.trim_prefix('@'));
    match path.strip_prefix("~") {
        Ok(relative_path) => Some(get_home_directory()?.join(relative_path)),
        Err(_) => Some(working_directory.join(path)),
    }
}

/// Returns each text in `output` that may be the path of a result.
fn list_result_candidates(output: &str) -> impl Iterator<Item = &str> {
    output.lines().flat_map(|line| {
        let prefixes = line.match_indices(':').map(|(index, _)| &line[..index]);
        prefixes.chain([line]).take(MAX_COLON_COUNT + 1)
    })
}
