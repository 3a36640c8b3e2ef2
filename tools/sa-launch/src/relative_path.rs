//! Resolves a path inside a checkout without accessing the file system.

/// Returns `path` relative to the root, without `.` and `..`, or `None` if it leads outside. `path` starts at
/// `directory`, which is relative to the root, or at the root if it begins with a slash.
pub fn join_within_root(directory: &str, path: &str) -> Option<String> {
    let start = if path.starts_with('/') { "" } else { directory };
    let mut names = Vec::new();
    for name in start.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => {
                names.pop()?;
            }
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}
