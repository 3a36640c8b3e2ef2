//! Queries on clap definitions, for both the manual pages and the completions.

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command};

/// Returns the first of `alternatives` that is set, or an empty string.
pub fn get_help_text<const N: usize>(alternatives: [Option<&StyledStr>; N]) -> String {
    alternatives.into_iter().flatten().next().map_or_default(ToString::to_string)
}

pub fn list_subcommands(tool: &Command) -> impl Iterator<Item = &Command> {
    tool.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

pub fn list_visible_args(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set())
}

/// Returns the short and long names of `arg`, such as `-a` and `--agent`.
pub fn list_flag_names(arg: &Arg) -> Vec<String> {
    let mut names = Vec::new();
    for short in arg.get_short_and_visible_aliases().unwrap_or_default() {
        names.push(format!("-{short}"));
    }
    for long in arg.get_long_and_visible_aliases().unwrap_or_default() {
        names.push(format!("--{long}"));
    }
    names
}

pub fn list_value_names(arg: &Arg) -> Vec<String> {
    if !arg.get_action().takes_values() {
        return Vec::new();
    }
    match arg.get_value_names() {
        Some(names) => names.iter().map(ToString::to_string).collect(),
        None => vec![arg.get_id().as_str().to_uppercase()],
    }
}

pub fn has_multiple_values(arg: &Arg) -> bool {
    let is_repeated_positional =
        arg.is_positional() && matches!(arg.get_action(), ArgAction::Append);
    is_repeated_positional
        || arg.get_num_args().is_some_and(|range| range.max_values() == usize::MAX)
}
