//! The environment of an agent, a gate or a setup command, which is noninteractive and independent of an outer make.

use crate::command::CommandSpec;
use crate::environment::{self, MAKEFLAGS, MAKELEVEL, SSH_ASKPASS_REQUIRE};

/// The variables through which make passes its state to a sub-make.
const MAKE_VARIABLES: [&str; 7] = [
    MAKEFLAGS,
    MAKELEVEL,
    "GNUMAKEFLAGS",
    "MAKEOVERRIDES",
    "MAKE_TERMERR",
    "MAKE_TERMOUT",
    "MFLAGS",
];

/// These are always set. git's own variables take precedence over its configuration.
const NONINTERACTIVE_SETTINGS: [(&str, &str); 8] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
];

/// These take precedence over `EDITOR` or `PAGER`, and so are removed.
const EDITOR_AND_PAGER_VARIABLES: [&str; 11] = [
    "AWS_PAGER",
    "GH_EDITOR",
    "GH_PAGER",
    "HGEDITOR",
    "JJ_EDITOR",
    "KUBE_EDITOR",
    "MANPAGER",
    "PSQL_PAGER",
    "SUDO_EDITOR",
    "SVN_EDITOR",
    "SYSTEMD_PAGER",
];

/// An override of a variable that matches one of these three lists configures sa, an agent or its model provider.
/// Removing it could send a conversation to another server.
const SETTING_NAMES: [&str; 4] = ["HOME", "LANG", "PATH", "TMPDIR"];
const SETTING_PREFIXES: [&str; 10] = [
    "ANTHROPIC_",
    "AWS_",
    "CLAUDE_",
    "CLOUD_ML_",
    "CODEX_",
    "OPENAI_",
    "PI_",
    "SA_",
    "SSL_",
    "XDG_",
];
const SETTING_SUFFIXES: [&str; 6] =
    ["_BASE_URL", "_KEY", "_PASSWORD", "_PROXY", "_SECRET", "_TOKEN"];

/// Disables editors, pagers and prompts for `command`, and removes what it would inherit from an outer make.
pub fn configure_unattended(command: &mut CommandSpec) {
    // Without `MAKELEVEL` there is no outer make, and `MAKEFLAGS` is the user's own setting.
    if environment::get_raw(MAKELEVEL).is_some() {
        remove_make_state(command);
    }

    for (name, value) in NONINTERACTIVE_SETTINGS {
        command.set_variable(name, value);
    }
    for name in EDITOR_AND_PAGER_VARIABLES {
        if environment::get_raw(name).is_some() {
            command.remove_variable(name);
        }
    }
    // Without a terminal, ssh prompts in a window. A user who set the variable supplies a passphrase by script.
    if environment::get_raw(SSH_ASKPASS_REQUIRE).is_none() {
        command.set_variable(SSH_ASKPASS_REQUIRE, "never");
    }
}

/// make passes `NAME=value` from its command line in `MAKEFLAGS`, and also exports it, which overrides `NAME ?= …`.
fn remove_make_state(command: &mut CommandSpec) {
    for name in MAKE_VARIABLES {
        command.remove_variable(name);
    }

    let make_flags = environment::get_raw(MAKEFLAGS).unwrap_or_default();
    for MakeOverride { name, value } in parse_overrides(&make_flags.to_string_lossy()) {
        let Some(current_value) = environment::get_raw(&name) else { continue };
        // A different value was set by the recipe. make expands the references in a value when it exports it.
        let is_from_make = value.contains('$') || current_value.to_string_lossy() == value;
        if is_from_make && !is_setting(&name) {
            command.remove_variable(name);
        }
    }
}

fn is_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SETTING_NAMES.contains(&name.as_str())
        || SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SETTING_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

#[derive(Debug, PartialEq)]
struct MakeOverride {
    name: String,
    value: String,
}

/// Returns the assignments among the words of `make_flags`.
fn parse_overrides(make_flags: &str) -> Vec<MakeOverride> {
    let mut overrides = Vec::new();
    for word in split_words(make_flags) {
        if !word.starts_with('-')
            && let Some((name, value)) = word.split_once('=')
        {
            let name = name.trim_end_matches(':').to_owned();
            overrides.push(MakeOverride { name, value: value.to_owned() });
        }
    }
    overrides
}

/// Splits at the spaces that no backslash escapes. Unlike in a shell, quotes are ordinary characters.
fn split_words(make_flags: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut characters = make_flags.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            ' ' => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_are_parsed_with_escapes_and_without_options() {
        let overrides = parse_overrides(r"ik --jobserver-auth=3,4 -- FILES=a\ b=c\\d MODE:=it's");
        let expected_overrides = [("FILES", r"a b=c\d"), ("MODE", "it's")]
            .map(|(name, value)| MakeOverride { name: name.into(), value: value.into() });
        assert_eq!(overrides, expected_overrides);
    }
}
