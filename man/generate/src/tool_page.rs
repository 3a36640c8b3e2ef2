//! Renders a tool's clap definition as its page in section 1.
//!
//! clap_mangen is not used. It prints `after_help` as one filled section, which loses the headings, the exit
//! code table and the line breaks of examples, and it writes no SEE ALSO section.

use clap::{Arg, Command};

use crate::arguments::{
    get_help_text, has_multiple_values, list_flag_names, list_subcommands, list_value_names,
    list_visible_args,
};
use crate::help_text::{HelpLevel, format_prose, render_help};
use crate::roff::{PageName, RoffWriter, escape_text, format_bold, format_italic};

/// Renders the page of `tool`. Its SEE ALSO section lists those of `all_pages` that its help mentions.
pub fn render_tool_page(tool: &Command, all_pages: &[PageName]) -> String {
    let about = get_help_text([tool.get_about()]);
    let mut roff = RoffWriter::new(&PageName::from_tool(tool), &lowercase_first_word(&about));

    roff.start_section("Synopsis");
    for (index, usage) in format_usages(tool).iter().enumerate() {
        if index > 0 {
            roff.write_request("br");
        }
        roff.write_line(usage);
    }

    roff.start_section("Description");
    let long_about = get_help_text([tool.get_long_about(), tool.get_about()]);
    // A doc comment's first paragraph is the summary, which the NAME section already contains.
    let description = match long_about.split_once("\n\n") {
        Some((summary, rest)) if summary.trim_end_matches('.') == about => rest,
        _ => &long_about,
    };
    render_help(&mut roff, description, HelpLevel::Page);

    render_subcommands(&mut roff, tool);
    render_options(&mut roff, tool);
    let after_help = get_help_text([tool.get_after_long_help(), tool.get_after_help()]);
    render_help(&mut roff, &after_help, HelpLevel::Page);
    render_references(&mut roff, tool, all_pages);
    roff.into_markup()
}

/// Leaves a name such as JSON unchanged.
fn lowercase_first_word(phrase: &str) -> String {
    let first_word = phrase.split(' ').next().unwrap_or_default();
    if first_word.chars().skip(1).any(char::is_uppercase) {
        return phrase.to_owned();
    }
    first_word.to_lowercase() + &phrase[first_word.len()..]
}

/// Returns each usage line of `command`, with literals in bold and placeholders in italics.
fn format_usages(command: &Command) -> Vec<String> {
    let usage = command.clone().render_usage().to_string().replace(['<', '>'], "");
    let lines = usage.trim_start_matches("Usage:").lines();
    lines
        .map(|line| line.trim().split_inclusive(is_punctuation).map(format_usage_token).collect())
        .collect()
}

fn format_usage_token(token: &str) -> String {
    let word = token.trim_end_matches(is_punctuation);
    let styled_word = match word.chars().next() {
        None => String::new(),
        Some(first) if first.is_uppercase() => format_italic(word),
        Some(_) => format_bold(word),
    };
    styled_word + &escape_text(&token[word.len()..])
}

fn is_punctuation(character: char) -> bool {
    " []|.…".contains(character)
}

fn render_subcommands(roff: &mut RoffWriter, tool: &Command) {
    if list_subcommands(tool).next().is_some() {
        roff.start_section("Commands");
    }
    for command in list_subcommands(tool) {
        roff.start_tagged_paragraph(&format_usages(command).join(", "));
        let about = get_help_text([command.get_long_about(), command.get_about()]);
        render_help(roff, &terminate_summary(about), HelpLevel::Item);

        let own_args: Vec<&Arg> = list_visible_args(command)
            .filter(|arg| !arg.is_global_set() && arg.get_id() != "help")
            .collect();
        if !own_args.is_empty() {
            roff.write_request("RS");
            for arg in own_args {
                render_argument(roff, arg);
            }
            roff.write_request("RE");
        }
    }
}

fn render_options(roff: &mut RoffWriter, tool: &Command) {
    roff.start_section("Options");
    let mut headings = vec![None];
    for heading in list_visible_args(tool).map(Arg::get_help_heading) {
        if !headings.contains(&heading) {
            headings.push(heading);
        }
    }

    for heading in headings {
        if let Some(heading) = heading {
            roff.start_subsection(heading);
        }
        let mut args: Vec<&Arg> =
            list_visible_args(tool).filter(|arg| arg.get_help_heading() == heading).collect();
        args.sort_by_key(|arg| !arg.is_positional());
        for arg in args {
            render_argument(roff, arg);
        }
    }
}

fn render_argument(roff: &mut RoffWriter, arg: &Arg) {
    let flag_names: Vec<String> =
        list_flag_names(arg).iter().map(|name| format_bold(name)).collect();
    roff.start_tagged_paragraph(
        format!("{}{}", flag_names.join(", "), format_value_syntax(arg)).trim(),
    );
    let help = get_help_text([arg.get_long_help(), arg.get_help()]);
    render_help(roff, &terminate_summary(help), HelpLevel::Item);
    if !arg.get_action().takes_values() {
        return;
    }

    let choices = format_possible_values(arg);
    if !choices.is_empty() && !arg.is_hide_possible_values_set() {
        roff.write_line(&format!("One of {}.", choices.join(", ")));
    }
    if let [default] = arg.get_default_values()
        && !arg.is_hide_default_value_set()
    {
        roff.write_line(&format!("The default is {}.", format_bold(&default.to_string_lossy())));
    }
}

/// Returns the text that follows the flag names, such as ` FILE` or `[=WHEN]`.
fn format_value_syntax(arg: &Arg) -> String {
    let value_names: Vec<String> =
        list_value_names(arg).iter().map(|name| format_italic(name)).collect();
    let mut values = value_names.join(" ");
    if has_multiple_values(arg) {
        values += "...";
    }
    let is_optional = !values.is_empty()
        && !arg.is_positional()
        && arg.get_num_args().is_some_and(|range| range.min_values() == 0);
    if arg.is_require_equals_set() {
        if is_optional { format!("[={values}]") } else { format!("={values}") }
    } else if is_optional {
        format!(" [{values}]")
    } else {
        format!(" {values}")
    }
}

fn format_possible_values(arg: &Arg) -> Vec<String> {
    let mut choices = Vec::new();
    for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
        let mut choice = format_bold(value.get_name());
        if let Some(help) = value.get_help() {
            choice += &format!(" ({})", format_prose(&lowercase_first_word(&help.to_string())));
        }
        choices.push(choice);
    }
    choices
}

fn render_references(roff: &mut RoffWriter, tool: &Command, all_pages: &[PageName]) {
    let help = tool.clone().render_long_help().to_string();
    let words: Vec<&str> =
        help.split(|character: char| !character.is_alphanumeric() && character != '-').collect();
    let own_page = PageName::from_tool(tool);
    let mut references = Vec::new();
    for page in all_pages {
        if *page != own_page && (page.name == "sa" || words.contains(&page.name.as_str())) {
            references.push(format!("{}({})", format_bold(&page.name), page.section));
        }
    }
    if references.is_empty() {
        return;
    }

    if !help.contains("\nSee also:") {
        roff.start_section("See also");
    }
    roff.start_paragraph();
    roff.write_line(&references.join(", "));
}

/// Adds a period to the first paragraph of `help`, which clap's convention omits.
fn terminate_summary(mut help: String) -> String {
    let summary_end = help.find("\n\n").unwrap_or(help.len());
    let summary = &help[..summary_end];
    if !summary.is_empty() && !summary.ends_with(['.', ':']) && !summary.contains("\n ") {
        help.insert(summary_end, '.');
    }
    help
}
