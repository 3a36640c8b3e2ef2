//! Completion for fish: one `complete` command for each argument.

use std::fmt::Write;

use clap::{Arg, Command};

use super::candidates::{
    Candidate, GENERATED_NOTICE, LIST_AGENTS_COMMAND, LIST_RUNS_COMMAND, get_first_clause,
    list_candidates,
};
use crate::arguments::{list_flag_names, list_subcommands, list_value_names, list_visible_args};

pub fn render_script(tool: &Command) -> String {
    let complete = format!("complete -c {}", tool.get_name());
    let mut script = format!("{GENERATED_NOTICE}\n\n{complete} -f\n");
    let mut append_arguments = |command: &Command, prefix: &str| {
        for flags in list_visible_args(command).map(render_flags).filter(|flags| !flags.is_empty())
        {
            _ = writeln!(script, "{prefix}{flags}");
        }
    };
    append_arguments(tool, &complete);
    for command in list_subcommands(tool) {
        append_arguments(
            command,
            &format!("{complete} -n '__fish_seen_subcommand_from {}'", command.get_name()),
        );
    }
    for command in list_subcommands(tool) {
        let name = command.get_name();
        let about = quote_word(&get_first_clause(command.get_about()));
        _ = writeln!(script, "{complete} -n __fish_use_subcommand -a {name} -d {about}");
    }
    for arg in
        list_visible_args(tool).filter(|arg| list_candidates(arg) == [Candidate::CommandLine])
    {
        if let Some(long) = arg.get_long() {
            _ = writeln!(script, "{complete} -n '__fish_contains_opt {long}' -F");
        }
    }
    script
}

fn render_flags(arg: &Arg) -> String {
    let mut flags = String::new();
    for flag_name in list_flag_names(arg) {
        let kind = if flag_name.starts_with("--") { 'l' } else { 's' };
        _ = write!(flags, " -{kind} {}", flag_name.trim_start_matches('-'));
    }
    let candidates = list_candidates(arg);
    let accepts_files = candidates.contains(&Candidate::Files);
    // Without -r, fish completes the values only after `=`.
    if arg.is_require_equals_set() {
        flags += " -f";
    } else if !arg.is_positional() && !list_value_names(arg).is_empty() {
        flags += if accepts_files { " -r" } else { " -x" };
    }
    if accepts_files {
        flags += " -F";
    }
    let words: Vec<_> = (candidates.into_iter())
        .filter_map(|candidate| match candidate {
            Candidate::Runs => Some(format!("({LIST_RUNS_COMMAND})")),
            Candidate::Agents => Some(format!("({LIST_AGENTS_COMMAND})")),
            Candidate::Files => None,
            Candidate::Directories => Some("(__fish_complete_directories)".into()),
            Candidate::CommandLine => Some("(__fish_complete_command)".into()),
            Candidate::Word(word) => Some(word),
        })
        .collect();
    if !words.is_empty() {
        _ = write!(flags, " -a {}", quote_word(&words.join(" ")));
    }
    if !arg.is_positional() {
        _ = write!(flags, " -d {}", quote_word(&get_first_clause(arg.get_help())));
    }
    flags
}

fn quote_word(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
