//! `sa-agents list`: prints every agent that can be launched by name.

use std::path::Path;

use sa_cli::output::Stdout;
use sa_cli::terminal::{to_single_line, truncate_line};
use sa_cli::{Error, Exit, Result};
use sa_config::tool_names::{READ_TOOLS, WEB_TOOLS, WRITE_TOOLS, strip_scope};
use sa_config::{AgentCatalog, AgentDefinition, CatalogEntry};

use crate::args::ListArgs;
use crate::summary::AgentSummary;

/// A longer name misaligns its own row instead of widening the column.
const MAX_NAME_WIDTH: usize = 32;
const MAX_DESCRIPTION_CHARS: usize = 80;

pub fn list_agents(args: &ListArgs, working_directory: &Path) -> Result<Exit> {
    let catalog = AgentCatalog::scan_directories(working_directory).map_err(Error::new_usage)?;

    let mut stdout = Stdout::new_buffered();
    if args.quiet {
        for name in catalog.list_names() {
            writeln!(stdout, "{}", to_single_line(name))?;
        }
    } else if args.json {
        for entry in catalog.load_entries() {
            stdout.write_json_line(&AgentSummary::from_entry(&entry))?;
        }
    } else {
        print_table(&mut stdout, &catalog.load_entries())?;
    }
    stdout.flush_buffer()?;
    Ok(Exit::Success)
}

fn print_table(stdout: &mut Stdout, entries: &[CatalogEntry]) -> Result<()> {
    let longest_name_chars = entries.iter().map(|entry| entry.name.chars().count()).max();
    let name_width = longest_name_chars.unwrap_or(0).min(MAX_NAME_WIDTH);
    let mut print_row = |name: &str, origin: &str, access: &str, description: &str| {
        let row = format!("{name:name_width$}  {origin:7}  {access:9}  {description}");
        writeln!(stdout, "{}", row.trim_end())
    };

    print_row("NAME", "FROM", "ACCESS", "DESCRIPTION")?;
    for entry in entries {
        let access = match &entry.definition {
            Err(_) => "invalid",
            Ok(_) if entry.missing_trust.is_some() => "untrusted",
            Ok(agent) => get_access_label(agent),
        };
        let description = match &entry.definition {
            Err(error) => to_single_line(&error.to_string()).into_owned(),
            Ok(agent) => truncate_line(&agent.description, MAX_DESCRIPTION_CHARS),
        };
        print_row(&to_single_line(&entry.name), entry.origin.as_str(), access, &description)?;
    }
    Ok(())
}

/// Returns the label of the most privileged category among the tools of `agent`.
fn get_access_label(agent: &AgentDefinition) -> &'static str {
    let granted_tools = agent.get_granted_tools();
    let tools: Vec<_> = granted_tools.iter().map(|tool| strip_scope(tool)).collect();

    if agent.is_external() {
        "external"
    } else if tools.iter().any(|tool| WRITE_TOOLS.contains(tool)) {
        "write"
    } else if tools.iter().any(|tool| !READ_TOOLS.contains(tool) && !WEB_TOOLS.contains(tool)) {
        "other"
    } else if tools.iter().any(|tool| WEB_TOOLS.contains(tool)) {
        "web"
    } else if tools.is_empty() {
        "none"
    } else {
        "read"
    }
}

#[cfg(test)]
mod tests {
    use sa_config::tool_names::parse_tool_list;

    use super::*;

    #[test]
    fn access_label_reflects_most_privileged_tool() {
        for (tools, expected) in [
            ("none", "none"),
            ("read", "read"),
            ("read, web_fetch", "web"),
            ("web_fetch, mcp__db", "other"),
            ("mcp__db, Bash(ls:*)", "write"),
        ] {
            let agent =
                AgentDefinition { tools: Some(parse_tool_list(tools)), ..Default::default() };
            assert_eq!(get_access_label(&agent), expected, "{tools}");
        }
    }
}
