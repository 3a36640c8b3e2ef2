//! Completion for bash: a table of the tool's options, inserted into `complete.bash`.

use clap::{Arg, Command};

use super::candidates::{
    Candidate, GENERATED_NOTICE, LIST_AGENTS_COMMAND, LIST_RUNS_COMMAND, format_function_name,
    list_candidates,
};
use crate::arguments::{
    has_multiple_values, list_flag_names, list_subcommands, list_value_names, list_visible_args,
};

pub fn render_script(tool: &Command) -> String {
    let mut cases = render_cases(tool, "");
    cases.extend(
        list_subcommands(tool).flat_map(|command| render_cases(command, command.get_name())),
    );
    include_str!("complete.bash")
        .replace("# NOTICE", GENERATED_NOTICE)
        .replace("    # CASES\n", &cases.concat())
        .replace("LIST_RUNS", LIST_RUNS_COMMAND)
        .replace("LIST_AGENTS", LIST_AGENTS_COMMAND)
        .replace("_TOOL", &format_function_name(tool))
        .replace("TOOL", tool.get_name())
}

fn render_cases(command: &Command, scope: &str) -> Vec<String> {
    let render_case = |keys: &[String], words: Vec<String>| {
        let patterns: Vec<_> = keys.iter().map(|key| format!("{scope}:{key}")).collect();
        format!("    {}) offers=({}) ;;\n", patterns.join(" | "), words.join(" "))
    };
    let mut cases = vec![render_case(
        &["-".into()],
        list_visible_args(command).flat_map(list_flag_names).collect(),
    )];
    let names: Vec<_> =
        list_subcommands(command).map(|subcommand| subcommand.get_name().to_owned()).collect();
    if !names.is_empty() {
        cases.push(render_case(&["1".into()], names));
    }
    for arg in list_visible_args(command).filter(|arg| !list_value_names(arg).is_empty()) {
        let keys = match arg.get_index() {
            Some(_) if has_multiple_values(arg) => vec!["[1-9]*".into()],
            Some(position) => vec![position.to_string()],
            None if arg.is_require_equals_set() => {
                list_flag_names(arg).into_iter().map(|name| name + "=").collect()
            }
            None => list_flag_names(arg),
        };
        cases.push(render_case(&keys, list_candidate_words(arg)));
    }
    cases
}

fn list_candidate_words(arg: &Arg) -> Vec<String> {
    let to_word = |candidate| match candidate {
        Candidate::Runs => "@runs".into(),
        Candidate::Agents => "@agents".into(),
        Candidate::Files => "@files".into(),
        Candidate::Directories => "@directories".into(),
        Candidate::CommandLine => "@commands".into(),
        Candidate::Word(word) => word,
    };
    list_candidates(arg).into_iter().map(to_word).collect()
}
