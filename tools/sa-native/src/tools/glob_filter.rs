//! Selects the paths of a search by a glob.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

/// A glob that matches at any depth. A leading `!` negates it.
pub struct GlobFilter<'a> {
    matcher: GlobMatcher,
    pub is_negated: bool,
    /// The prefix that is removed from a path before it is matched.
    base_directory: &'a Path,
}

impl<'a> GlobFilter<'a> {
    pub fn new(glob: &str, working_directory: &'a Path) -> Result<Self, globset::Error> {
        let pattern = glob.trim_prefix('!').trim_start_matches("./").trim_matches('/');
        let compiled_glob =
            GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build()?;

        // The components of `working_directory` are matched only if `glob` starts with all of them.
        let is_absolute = Path::new(glob).starts_with(working_directory);
        Ok(Self {
            matcher: compiled_glob.compile_matcher(),
            is_negated: glob.starts_with('!'),
            base_directory: if is_absolute { Path::new("/") } else { working_directory },
        })
    }

    pub fn is_selected(&self, path: &Path) -> bool {
        let relative_path = path.strip_prefix(self.base_directory).unwrap_or(path);
        self.matcher.is_match(relative_path) != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glob_matches_working_directory_components_only_when_absolute() {
        let path = Path::new("/home/project/src/main.rs");
        for (glob, expected) in [
            ("*.rs", true),
            ("./src/*.rs", true),
            ("!*.rs", false),
            ("project/src/*.rs", false),
            ("/home/project/src/*.rs", true),
        ] {
            let filter = GlobFilter::new(glob, Path::new("/home/project")).unwrap();
            assert_eq!(filter.is_selected(path), expected, "{glob}");
        }
    }
}
