//! Translates the tool names of other programs to the canonical ones.

use super::dialect::Dialect;
use super::resources::is_extension_path;
use crate::tool_names::{READ_TOOLS, WEB_TOOLS, list_canonical_names};

/// The names that a program has for some canonical tools.
struct ToolMapping {
    names: &'static [&'static str],
    tools: &'static [&'static str],
}

const fn map_names(names: &'static [&'static str], tools: &'static [&'static str]) -> ToolMapping {
    ToolMapping { names, tools }
}

/// A tool that is narrower than every canonical one, such as `createFile` or `runTests`, has no mapping.
const COPILOT_TOOLS: &[ToolMapping] = &[
    map_names(&["read", "view"], &["read", "ls"]),
    map_names(&["readFile", "NotebookRead"], &["read"]),
    map_names(&["search", "codebase"], &READ_TOOLS),
    map_names(&["textSearch", "usages", "rg"], &["grep"]),
    map_names(&["fileSearch", "findTestFiles"], &["find"]),
    map_names(&["listDirectory"], &["ls"]),
    map_names(&["edit", "editFiles", "MultiEdit"], &["edit", "write"]),
    map_names(&["execute", "shell", "powershell", "runCommands", "runInTerminal"], &["bash"]),
    map_names(&["web"], &WEB_TOOLS),
    map_names(&["fetch"], &["web_fetch"]),
];
/// The tool sets of VS Code. Any other prefix is that of an MCP server or an editor extension.
const COPILOT_TOOL_SETS: [&str; 6] = ["read", "search", "edit", "execute", "web", "runCommands"];

const GEMINI_TOOLS: &[ToolMapping] = &[
    map_names(&["read_file", "read_many_files"], &["read"]),
    map_names(&["grep_search", "search_file_content"], &["grep"]),
    map_names(&["list_directory"], &["ls"]),
    map_names(&["run_shell_command"], &["bash"]),
    map_names(&["replace"], &["edit"]),
    map_names(&["write_file"], &["write"]),
    map_names(&["google_web_search"], &["web_search"]),
];

const OPENCODE_TOOLS: &[ToolMapping] =
    &[map_names(&["list"], &["ls"]), map_names(&["patch", "apply_patch"], &["edit"])];

/// The names in other programs that deny a tool in every dialect, although they grant it only in their own.
pub fn list_denied_equivalents(name: &str) -> impl Iterator<Item = &'static str> {
    // Copilot's `read` and `edit` are wider than the canonical tools of those names.
    let is_canonical = list_canonical_names().any(|tool| tool.eq_ignore_ascii_case(name));
    let tables =
        if is_canonical { &[][..] } else { &[COPILOT_TOOLS, GEMINI_TOOLS, OPENCODE_TOOLS] };
    let tools = tables.iter().filter_map(move |table| find_tools(table, name));
    // Denying a search tool does not deny reading.
    tools.filter(|tools| *tools != READ_TOOLS).flatten().copied()
}

/// Returns `tools`, a parsed list, with each name of `dialect` translated. A tool that sa lacks is omitted with a
/// warning, as those programs ignore unknown names.
pub fn translate_tools(
    dialect: Dialect,
    tools: Vec<String>,
    warnings: &mut Vec<String>,
) -> Vec<String> {
    let table = match dialect {
        Dialect::Standard | Dialect::Codex => return tools,
        Dialect::Copilot => COPILOT_TOOLS,
        Dialect::Gemini => GEMINI_TOOLS,
        Dialect::OpenCode => OPENCODE_TOOLS,
    };

    let mut translated_tools = Vec::new();
    let mut omitted_tools = Vec::new();
    for tool in &tools {
        let equivalents = match find_tools(table, strip_tool_set(tool)) {
            Some(equivalents) => equivalents,
            None if is_common_name(tool) => &[tool.as_str()],
            None => {
                omitted_tools.push(tool.as_str());
                continue;
            }
        };
        for equivalent in equivalents.iter().map(ToString::to_string) {
            if !translated_tools.contains(&equivalent) {
                translated_tools.push(equivalent);
            }
        }
    }

    // An empty list would run the agent without tools. With the original one, its launch is rejected.
    if translated_tools.is_empty() {
        return tools;
    }
    if !omitted_tools.is_empty() {
        warnings.push(format!("sa has no equivalent of the tools {}", omitted_tools.join(", ")));
    }
    translated_tools
}

fn find_tools(table: &[ToolMapping], name: &str) -> Option<&'static [&'static str]> {
    let has_name = |mapping: &&ToolMapping| {
        mapping.names.iter().any(|mapped_name| mapped_name.eq_ignore_ascii_case(name))
    };
    Some(table.iter().find(has_name)?.tools)
}

/// Returns `readFile` for `read/readFile`, and `read` for `read/*`.
fn strip_tool_set(tool: &str) -> &str {
    match tool.split_once('/') {
        Some((tool_set, "*")) if COPILOT_TOOL_SETS.contains(&tool_set) => tool_set,
        Some((tool_set, name)) if COPILOT_TOOL_SETS.contains(&tool_set) => name,
        _ => tool,
    }
}

/// Returns whether `tool` means the same in every dialect.
fn is_common_name(tool: &str) -> bool {
    list_canonical_names().any(|name| name == tool)
        || tool == "subagent"
        || tool.starts_with("mcp__")
        || is_extension_path(tool)
}
