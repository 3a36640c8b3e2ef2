//! The built-in agents: ordinary agent files that are compiled into the tools.

/// Selects a built-in agent even if a file overrides its name.
pub const BUILTIN_PREFIX: &str = "builtin:";

/// The name and file content of each built-in agent.
pub const BUILTIN_AGENTS: &[(&str, &str)] = &[
    ("delegate", include_str!("../../agents/delegate.md")),
    ("oracle", include_str!("../../agents/oracle.md")),
    ("planner", include_str!("../../agents/planner.md")),
    ("researcher", include_str!("../../agents/researcher.md")),
    ("reviewer", include_str!("../../agents/reviewer.md")),
    ("scout", include_str!("../../agents/scout.md")),
    ("worker", include_str!("../../agents/worker.md")),
];

/// Returns the file content of the built-in agent `name`.
pub fn get_builtin_text(name: &str) -> Option<&'static str> {
    BUILTIN_AGENTS.iter().find(|(builtin_name, _)| *builtin_name == name).map(|(_, text)| *text)
}
