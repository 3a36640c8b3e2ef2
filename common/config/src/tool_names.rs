//! Parses tool lists, and matches tool names against deny patterns.
//!
//! The canonical names are pi's, where pi has the tool. An unknown name is kept as written.
//! A *scope* restricts a tool to some of its calls, as in `Bash(git diff:*)`.

use std::collections::HashSet;

/// The tools of an agent that lists none.
pub const READ_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
/// The tools that `--write` adds.
pub const WRITE_TOOLS: [&str; 3] = ["bash", "edit", "write"];
pub const WEB_TOOLS: [&str; 2] = ["web_search", "web_fetch"];

/// Starts a deny pattern that matches every tool except the space-separated names after it.
const ALL_EXCEPT_PREFIX: &str = "* except ";

/// Each name in Claude Code that differs by more than letter case, with its canonical name.
const CLAUDE_TOOL_NAMES: [(&str, &str); 4] = [
    ("Glob", "find"),
    ("MultiEdit", "edit"),
    ("WebSearch", "web_search"),
    ("WebFetch", "web_fetch"),
];

/// Parses a list such as `Read, Grep, Bash(git diff:*)`, `none` or `all`, without duplicates.
pub fn parse_tool_list(text: &str) -> Vec<String> {
    let mut tools = Vec::new();
    for name in split_tool_list(text) {
        if is_wildcard(name) {
            tools.extend(READ_TOOLS);
            tools.extend(WRITE_TOOLS);
        } else {
            tools.push(find_canonical_name(name).unwrap_or(name));
        }
    }

    let mut seen_tools = HashSet::new();
    tools.into_iter().filter(|tool| seen_tools.insert(*tool)).map(String::from).collect()
}

/// Returns the canonical name of `tool` without its scope: `bash` for `Bash(git diff:*)`.
pub fn strip_scope(tool: &str) -> &str {
    let name = get_name_before_scope(tool);
    find_canonical_name(name).unwrap_or(name)
}

/// Returns whether one of `deny_patterns` matches `tool` or any part of it.
///
/// A pattern is a tool name, a `prefix*` or the name of an MCP server.
pub fn is_denied(tool: &str, deny_patterns: &[impl AsRef<str>]) -> bool {
    let tool = normalize_name(tool);
    deny_patterns.iter().any(|pattern| {
        let pattern = pattern.as_ref();
        if let Some(exceptions) = pattern.strip_prefix(ALL_EXCEPT_PREFIX) {
            return !exceptions
                .split(' ')
                .any(|name| matches_pattern(&tool, &normalize_name(name)));
        }

        // `tool` can itself be a server or a prefix that includes the denied tool.
        let pattern = normalize_name(pattern);
        matches_pattern(&tool, &pattern) || matches_pattern(&pattern, &tool)
    })
}

pub(crate) fn list_canonical_names() -> impl Iterator<Item = &'static str> {
    READ_TOOLS.into_iter().chain(WRITE_TOOLS).chain(WEB_TOOLS)
}

pub(crate) fn is_wildcard(name: &str) -> bool {
    name == "*" || name.eq_ignore_ascii_case("all")
}

/// Returns the names in a list as written, except for `none`.
pub(crate) fn split_tool_list(text: &str) -> Vec<&str> {
    let is_tool = |word: &str| {
        find_canonical_name(get_name_before_scope(word)).is_some() || word.starts_with("mcp__")
    };

    let mut names = Vec::new();
    for item in split_outside_parentheses(text, |character| matches!(character, ',' | '\n')) {
        let item = strip_quotes(item);
        // `Read Grep` is two tools, but `all except bash` must not grant any.
        let words: Vec<_> = split_outside_parentheses(item, char::is_whitespace).collect();
        if words.iter().copied().all(is_tool) {
            names.extend(words);
        } else if !item.eq_ignore_ascii_case("none") {
            names.push(item);
        }
    }
    names
}

/// Builds a deny pattern for every tool except `exceptions`. An exception that is neither a plain
/// name nor a `prefix*` is dropped, so that it stays denied.
pub(crate) fn build_all_except_pattern(mut exceptions: Vec<&str>) -> String {
    exceptions.retain(|name| has_only_name_characters(name.trim_end_matches('*'), "_-"));
    if exceptions.is_empty() {
        return "*".to_owned();
    }
    format!("{ALL_EXCEPT_PREFIX}{}", exceptions.join(" "))
}

/// Returns whether each character of `text` is alphanumeric or occurs in `punctuation`.
pub(crate) fn has_only_name_characters(text: &str, punctuation: &str) -> bool {
    text.chars().all(|character| character.is_alphanumeric() || punctuation.contains(character))
}

fn find_canonical_name(name: &str) -> Option<&'static str> {
    for (claude_name, canonical_name) in CLAUDE_TOOL_NAMES {
        if claude_name.eq_ignore_ascii_case(name) {
            return Some(canonical_name);
        }
    }
    list_canonical_names().find(|canonical_name| canonical_name.eq_ignore_ascii_case(name))
}

fn get_name_before_scope(tool: &str) -> &str {
    tool.split_once('(').map_or(tool, |(name, _)| name.trim_end())
}

fn strip_quotes(item: &str) -> &str {
    item.strip_circumfix('"', '"').or_else(|| item.strip_circumfix('\'', '\'')).unwrap_or(item)
}

fn split_outside_parentheses(
    text: &str,
    is_separator: fn(char) -> bool,
) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_top_level_separator = move |character| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && is_separator(character)
    };
    text.split(is_top_level_separator).map(str::trim).filter(|item| !item.is_empty())
}

/// Maps all spellings of a tool to one. pi replaces `-` with `_` in the name of an MCP server.
fn normalize_name(name: &str) -> String {
    let name = match name.strip_prefix("mcp:") {
        Some(server_and_tool) => format!("mcp__{}", server_and_tool.replace('/', "__")),
        None => strip_scope(name).to_owned(),
    };
    name.to_lowercase().replace('-', "_")
}

/// Both arguments must be normalized. `mcp__server` matches each `mcp__server__tool`.
fn matches_pattern(name: &str, pattern: &str) -> bool {
    if let Some((prefix, _)) = pattern.split_once('*') {
        return name.starts_with(prefix);
    }
    name.strip_prefix(pattern).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with("__"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_tool_list_canonicalizes_known_names_only() {
        let tools = parse_tool_list("Read Glob, 'read', none, Agent(a, Bash), all except bash");
        assert_eq!(tools, ["read", "find", "Agent(a, Bash)", "all except bash"]);
    }

    #[test]
    fn is_denied_matches_any_overlap_with_pattern() {
        for (tool, pattern, expected) in [
            ("Bash(git diff:*)", "bash", true),
            ("mcp__a__x", "mcp__a", true),
            ("mcp__ab__x", "mcp__a", false),
            ("mcp__a-b", "mcp__a_b__x", true),
            ("mcp:a/x", "mcp__*", true),
            ("find", "* except Glob ls", false),
            ("mcp__a", "* except mcp__a__x", true),
        ] {
            assert_eq!(is_denied(tool, &[pattern]), expected, "{tool} against {pattern}");
        }
    }

    #[test]
    fn all_except_pattern_drops_scoped_exceptions() {
        assert_eq!(build_all_except_pattern(vec!["ls", "bash(ls)", "a_*"]), "* except ls a_*");
        assert_eq!(build_all_except_pattern(vec!["bash(ls)"]), "*");
    }
}
