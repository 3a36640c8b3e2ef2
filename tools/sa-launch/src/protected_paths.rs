//! Matches the files of a patch against the globs of `--protect-path`.

use std::path::{Component, Path};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::relative_path::join_within_root;

const SPECIAL_CHARACTERS: &str = r"\?*[]{},!";

#[derive(Debug, thiserror::Error)]
pub enum ProtectedPathError {
    #[error("--protect-path '{pattern}' is not a valid glob: {}", source.kind())]
    InvalidGlob { pattern: String, source: globset::Error },
    #[error("--protect-path is empty; specify a glob such as 'tests/**'")]
    Empty,
    #[error(
        "--protect-path '{pattern}' is negated, which is not supported; list the protected paths"
    )]
    Negated { pattern: String },
    #[error(
        "--protect-path '{pattern}' is one glob, not a list; repeat the option, or write \\, for a comma in a name"
    )]
    List { pattern: String },
    #[error("--protect-path '{pattern}' is outside the repository")]
    OutsideRepository { pattern: String },
}

pub struct ProtectedPaths {
    globs: GlobSet,
}

impl ProtectedPaths {
    /// `subdirectory` is the run's working directory, relative to the root of the worktree.
    pub fn from_patterns(
        patterns: &[String],
        subdirectory: &Path,
    ) -> Result<Self, ProtectedPathError> {
        let convert_error = |pattern: &str, source| ProtectedPathError::InvalidGlob {
            pattern: pattern.to_owned(),
            source,
        };

        let mut builder = GlobSetBuilder::new();
        for pattern in patterns {
            for text in to_root_globs(pattern, subdirectory)? {
                let glob = GlobBuilder::new(&text).literal_separator(true).build();
                builder.add(glob.map_err(|source| convert_error(pattern, source))?);
            }
        }
        let globs = builder.build().map_err(|source| convert_error(&patterns.join(" "), source))?;
        Ok(Self { globs })
    }

    /// Whether a pattern matches `path`, which is relative to the root, or a directory that contains it.
    pub fn is_protected(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| !ancestor.is_empty() && self.globs.is_match(ancestor))
    }
}

/// Returns the glob that matches only `text`.
pub fn escape_glob(text: &str) -> String {
    let mut glob = String::new();
    for character in text.chars() {
        if SPECIAL_CHARACTERS.contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

/// Returns whether `pattern` has an unescaped comma outside braces and brackets.
fn has_list_separator(pattern: &str) -> bool {
    let mut depth: usize = 0;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => return true,
            _ => {}
        }
    }
    false
}

/// Returns the globs, relative to the root, that `pattern` stands for.
fn to_root_globs(pattern: &str, subdirectory: &Path) -> Result<Vec<String>, ProtectedPathError> {
    if pattern.trim().is_empty() {
        return Err(ProtectedPathError::Empty);
    }
    if pattern.starts_with('!') {
        return Err(ProtectedPathError::Negated { pattern: pattern.to_owned() });
    }
    if has_list_separator(pattern) {
        return Err(ProtectedPathError::List { pattern: pattern.to_owned() });
    }

    let name = pattern.trim_end_matches('/');
    let first_component = Path::new(pattern).components().next();
    let is_plain = matches!(first_component, Some(Component::Normal(_)));
    if is_plain && !name.contains('/') {
        return Ok(vec![format!("**/{name}")]);
    }

    let mut directories = vec![escape_glob(&subdirectory.to_string_lossy())];
    // A pattern that was written for the root must not silently protect nothing under `-C`.
    if is_plain {
        directories.push(String::new());
    }
    let mut globs = Vec::new();
    for directory in directories {
        let Some(glob) = join_within_root(&directory, pattern) else {
            return Err(ProtectedPathError::OutsideRepository { pattern: pattern.to_owned() });
        };
        globs.push(if glob.is_empty() { "**".to_owned() } else { glob });
    }
    Ok(globs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_protects_only_expected_paths() {
        for (pattern, subdirectory, protected_path, other_path) in [
            ("tests/**", "", "tests/unit/a.py", "src/tests/a.py"),
            ("tests", "", "src/tests/a.py", "tests2/a.py"),
            ("tests/", "", "tests/a.py", "contests/a.py"),
            ("*.lock", "", "web/yarn.lock", "lock"),
            ("src/*.rs", "", "src/a.rs", "src/bin/a.rs"),
            ("./Makefile", "", "Makefile", "src/Makefile"),
            ("tests/**", "p[1]", "p[1]/tests/a.py", "p1/tests/a.py"),
            ("pkg/tests/**", "pkg", "pkg/tests/a.py", "pkg/a.py"),
            ("/ci", "pkg", "ci/run", "pkg/ci/run"),
            ("../ci", "pkg", "ci/run", "pkg/ci/run"),
            (".", "pkg", "pkg/a.py", "a.py"),
        ] {
            let paths =
                ProtectedPaths::from_patterns(&[pattern.into()], Path::new(subdirectory)).unwrap();
            assert!(paths.is_protected(Path::new(protected_path)), "{pattern}");
            assert!(!paths.is_protected(Path::new(other_path)), "{pattern}");
        }
    }
}
