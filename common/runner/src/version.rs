//! The version of an agent CLI.

use std::fmt;

/// The major, minor and patch numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CliVersion(pub [u32; 3]);

impl CliVersion {
    /// Returns the first version in the output of `--version`.
    pub(crate) fn from_output(output: &str) -> Option<Self> {
        output.split_whitespace().find_map(|word| {
            let mut numbers = word.trim_prefix('v').split(['.', '-', '+']).map(str::parse);
            Some(Self([numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?]))
        })
    }
}

impl fmt::Display for CliVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self([major, minor, patch]) = self;
        write!(formatter, "{major}.{minor}.{patch}")
    }
}

/// The versions of a CLI that sa supports.
#[derive(Clone, Copy)]
pub enum VersionRequirement {
    Any,
    /// An older version lacks a flag that sa passes.
    Required(CliVersion),
    /// An older version may work.
    Tested(CliVersion),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_is_first_word_with_three_numbers() {
        for (output, expected) in [
            ("2.1.359 (Claude Code)\n", Some([2, 1, 359])),
            ("codex-cli 0.177.4-alpha.1", Some([0, 177, 4])),
            ("pi 1.2 v1.12.0", Some([1, 12, 0])),
            ("usage: pi", None),
        ] {
            assert_eq!(CliVersion::from_output(output), expected.map(CliVersion), "{output}");
        }
    }
}
