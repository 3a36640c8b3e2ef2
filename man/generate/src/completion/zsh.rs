//! Completion for zsh, as specifications for `_arguments`.

use std::fmt::Write;

use clap::{Arg, Command};

use super::candidates::{
    Candidate, GENERATED_NOTICE, LIST_AGENTS_COMMAND, LIST_RUNS_COMMAND, get_first_clause,
    list_candidates,
};
use crate::arguments::{
    has_multiple_values, list_flag_names, list_subcommands, list_value_names, list_visible_args,
};

pub fn render_script(tool: &Command) -> String {
    let mut script = format!("#compdef {}\n{GENERATED_NOTICE}\n\n", tool.get_name());
    for (kind, command) in [("runs", LIST_RUNS_COMMAND), ("agents", LIST_AGENTS_COMMAND)] {
        _ = writeln!(script, "_sa_{kind}() {{ compadd \"$@\" -- ${{(f)\"$({command})\"}} }}");
    }
    if list_subcommands(tool).next().is_none() {
        return format!("{script}\n{}\n", render_arguments_call(tool, "", &[]));
    }

    let menu: Vec<_> = list_subcommands(tool)
        .map(|command| {
            quote_word(&format!("{}:{}", command.get_name(), get_first_clause(command.get_about())))
        })
        .collect();
    let dispatch = ["1: :{_describe command subcommands}", "*:: :->arguments"];
    _ = writeln!(script, "\nlocal context state state_descr line\nlocal -A opt_args");
    _ = writeln!(script, "local -a subcommands=(\n    {}\n)", menu.join("\n    "));
    _ = writeln!(script, "{} && return\n", render_arguments_call(tool, "", &dispatch));
    script += "[[ $state == arguments ]] || return\ncase $words[1] in\n";
    for command in list_subcommands(tool) {
        _ = writeln!(
            script,
            "{})\n{}\n    ;;",
            command.get_name(),
            render_arguments_call(command, "    ", &[])
        );
    }
    script + "esac\n"
}

fn render_arguments_call(command: &Command, indent: &str, extra: &[&str]) -> String {
    let specs = list_visible_args(command)
        .flat_map(render_specs)
        .chain(extra.iter().map(|&spec| spec.to_owned()));
    let lines: Vec<_> =
        specs.map(|spec| format!(" \\\n{indent}    {}", quote_word(&spec))).collect();
    format!("{indent}_arguments -s -S{}", lines.concat())
}

fn render_specs(arg: &Arg) -> Vec<String> {
    let value = match list_value_names(arg).first() {
        None => String::new(),
        Some(_) if list_candidates(arg) == [Candidate::CommandLine] => ":*::command:_normal".into(),
        Some(name) => format!(":{}:{}", name.replace(':', r"\:"), render_action(arg)),
    };
    if arg.is_positional() {
        let spec = match value.strip_prefix(':').filter(|spec| spec.starts_with('*')) {
            Some(command_line) => command_line.to_owned(),
            None if has_multiple_values(arg) => format!("*{value}"),
            None => value,
        };
        return vec![spec];
    }
    let names = list_flag_names(arg);
    let is_repeatable =
        matches!(arg.get_action(), clap::ArgAction::Append | clap::ArgAction::Count);
    let excluded = if is_repeatable { "*".into() } else { format!("({})", names.join(" ")) };
    let help = get_first_clause(arg.get_help()).replace('\\', r"\\").replace(']', r"\]");
    let render_spec = |name: &String| {
        let separator = if value.is_empty() {
            ""
        } else if !name.starts_with("--") {
            "+"
        } else if arg.is_require_equals_set() {
            "=-"
        } else {
            "="
        };
        format!("{excluded}{name}{separator}[{help}]{value}")
    };
    names.iter().map(render_spec).collect()
}

fn render_action(arg: &Arg) -> String {
    let mut words = Vec::new();
    let mut actions = Vec::new();
    for candidate in list_candidates(arg) {
        match candidate {
            Candidate::Runs => actions.push(("runs", "_sa_runs".to_owned())),
            Candidate::Agents => actions.push(("agents", "_sa_agents".into())),
            Candidate::Files | Candidate::CommandLine => actions.push(("files", "_files".into())),
            Candidate::Directories => actions.push(("directories", "_files -/".into())),
            Candidate::Word(word) => words.push(word),
        }
    }
    if !words.is_empty() {
        actions.push(("values", format!("({})", words.join(" "))));
    }
    match &actions[..] {
        // Without `_guard`, zsh takes a partial `--opt` for free text and does not complete it.
        [] if arg.is_positional() => format!("_guard \"^-*\" \"{}\"", list_value_names(arg)[0]),
        [] => " ".into(),
        [(_, action)] => action.clone(),
        _ => {
            let alternatives =
                actions.iter().map(|(tag, action)| format!(" \"{tag}:{tag}:{action}\""));
            // A bare colon would end the option's action.
            format!("{{_alternative{}}}", alternatives.collect::<String>().replace(':', r"\:"))
        }
    }
}

fn quote_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
