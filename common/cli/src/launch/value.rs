//! A typed view of one field of `LaunchOptions`, so that a policy check can handle every option alike.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_config::{RunnerName, ThinkingLevel};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptionValue<'a> {
    Switch(&'a bool),
    Text(&'a Option<String>),
    TextList(&'a [String]),
    Directory(&'a Option<PathBuf>),
    DirectoryList(&'a [PathBuf]),
    Runner(&'a Option<RunnerName>),
    Thinking(&'a Option<ThinkingLevel>),
    TimeLimit(&'a Option<Duration>),
    Count(&'a Option<u32>),
    PositiveCount(&'a Option<NonZeroU32>),
    Tokens(&'a Option<u64>),
    Dollars(&'a Option<f64>),
}

impl<'a> OptionValue<'a> {
    /// Returns whether the option has a value. Zero is a value.
    pub fn is_set(self) -> bool {
        match self {
            Self::Switch(is_on) => *is_on,
            Self::Text(text) => text.is_some(),
            Self::TextList(texts) => !texts.is_empty(),
            Self::Directory(path) => path.is_some(),
            Self::DirectoryList(paths) => !paths.is_empty(),
            Self::Runner(name) => name.is_some(),
            Self::Thinking(level) => level.is_some(),
            Self::TimeLimit(duration) => duration.is_some(),
            Self::Count(count) => count.is_some(),
            Self::PositiveCount(count) => count.is_some(),
            Self::Tokens(count) => count.is_some(),
            Self::Dollars(amount) => amount.is_some(),
        }
    }

    /// Returns whether the option has a value other than zero, which disables a limit.
    pub fn is_enabled(self) -> bool {
        self.is_set() && self.to_number() != Some(0.0)
    }

    /// Returns `None` if the option is unset or not numeric. A duration is in seconds.
    pub fn to_number(self) -> Option<f64> {
        match self {
            Self::TimeLimit(duration) => duration.map(|duration| duration.as_secs_f64()),
            Self::Count(count) => count.map(f64::from),
            Self::PositiveCount(count) => count.map(|count| f64::from(count.get())),
            Self::Tokens(count) => count.map(|count| count as f64),
            Self::Dollars(amount) => *amount,
            _ => None,
        }
    }

    /// Returns the option's strings and directories as paths. An option of another type has none.
    pub fn to_paths(self) -> Vec<&'a Path> {
        match self {
            Self::Text(text) => text.iter().map(Path::new).collect(),
            Self::TextList(texts) => texts.iter().map(Path::new).collect(),
            Self::Directory(path) => path.as_deref().into_iter().collect(),
            Self::DirectoryList(paths) => paths.iter().map(PathBuf::as_path).collect(),
            _ => Vec::new(),
        }
    }
}
