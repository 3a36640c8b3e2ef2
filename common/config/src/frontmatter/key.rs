//! The keys of an agent file's frontmatter, and their spellings in each dialect.

use std::time::Duration;

/// The meaning of a key, independent of its spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKey {
    Name,
    Package,
    Aliases,
    Description,
    Enabled,
    Disabled,
    /// Only a user may launch the agent if the value is `is_manual_value`.
    Invocation {
        is_manual_value: bool,
    },
    Kind,
    Model,
    FallbackModels,
    Thinking,
    Tools,
    RequiredTools,
    DeniedTools,
    Permissions,
    PermissionMode,
    ReadOnly,
    Hooks,
    PromptMode,
    ProjectContext,
    OmitProjectContext,
    DefaultReads,
    DefaultContext,
    InheritContext,
    Skills,
    SkillPath,
    Extensions,
    ExcludedExtensions,
    Isolated,
    Timeout,
    /// A timeout whose value is a count of `unit`.
    TimeoutCount {
        unit: Duration,
    },
    RetryMaxTime,
    MaxTurns,
    /// A turn limit if its value is a count. Other files use the key to list instructions.
    Steps,
    TurnBudget,
    MaxDepth,
    Subagents,
    Isolation,
    ProtectedPaths,
    RequireChanges,
    WorktreeCache,
    Output,
    Schema,
    Runner,
    Launcher,
    ToolBudget,
    Acceptance,
    /// A restriction that sa cannot enforce. `alternative` is the key or flag to use instead.
    Unenforceable {
        alternative: &'static str,
    },
    Ignored,
}

/// A test compares this table with the tables in sa-agent(5).
const KEY_SPELLINGS: &[(FieldKey, &[&str])] = &[
    (FieldKey::Name, &["name"]),
    (FieldKey::Description, &["description"]),
    (FieldKey::Tools, &["tools", "allowedTools"]),
    (FieldKey::Model, &["model"]),
    (FieldKey::Package, &["package"]),
    (FieldKey::Aliases, &["aliases", "alias"]),
    (FieldKey::Enabled, &["enabled"]),
    (FieldKey::Disabled, &["disabled", "disable"]),
    (FieldKey::Invocation { is_manual_value: true }, &["disable-model-invocation"]),
    (FieldKey::Invocation { is_manual_value: false }, &["infer"]),
    (FieldKey::Kind, &["kind"]),
    (FieldKey::FallbackModels, &["fallbackModels"]),
    (FieldKey::Thinking, &["thinking", "effort", "reasoningEffort"]),
    (FieldKey::RequiredTools, &["requiredTools"]),
    (FieldKey::DeniedTools, &["disallowedTools", "excludeTools", "deniedTools"]),
    (FieldKey::Permissions, &["permission", "permissions"]),
    (FieldKey::PermissionMode, &["permissionMode"]),
    (FieldKey::ReadOnly, &["readOnly"]),
    (FieldKey::Hooks, &["hooks"]),
    (FieldKey::PromptMode, &["systemPromptMode", "prompt_mode"]),
    (FieldKey::ProjectContext, &["inheritProjectContext"]),
    (FieldKey::OmitProjectContext, &["omitClaudeMd"]),
    (FieldKey::DefaultReads, &["defaultReads"]),
    (FieldKey::DefaultContext, &["defaultContext"]),
    (FieldKey::InheritContext, &["inherit_context"]),
    (FieldKey::Skills, &["skills", "skill", "inheritSkills"]),
    (FieldKey::SkillPath, &["skillPath"]),
    (FieldKey::Extensions, &["extensions", "inherit_extensions", "subagentOnlyExtensions"]),
    (FieldKey::ExcludedExtensions, &["exclude_extensions"]),
    (FieldKey::Isolated, &["isolated"]),
    (FieldKey::Timeout, &["timeout"]),
    (FieldKey::TimeoutCount { unit: Duration::from_millis(1) }, &["timeoutMs"]),
    (FieldKey::TimeoutCount { unit: Duration::from_secs(1) }, &["timeout_secs", "timeout_seconds"]),
    (FieldKey::TimeoutCount { unit: Duration::from_mins(1) }, &["timeout_mins", "timeout_minutes"]),
    (FieldKey::RetryMaxTime, &["retryMaxTime"]),
    (FieldKey::MaxTurns, &["maxTurns", "maxSteps"]),
    (FieldKey::Steps, &["steps"]),
    (FieldKey::TurnBudget, &["turnBudget"]),
    (FieldKey::MaxDepth, &["maxSubagentDepth"]),
    (FieldKey::Subagents, &["allowNestedSubagents", "allowedAgents", "allowed_subagents"]),
    (FieldKey::Isolation, &["isolation"]),
    (FieldKey::ProtectedPaths, &["protectPaths"]),
    (FieldKey::RequireChanges, &["requireChanges"]),
    (FieldKey::WorktreeCache, &["worktreeCache"]),
    (FieldKey::Output, &["output"]),
    (FieldKey::Schema, &["outputSchema"]),
    (FieldKey::Runner, &["runner"]),
    (FieldKey::Launcher, &["launcher"]),
    (FieldKey::ToolBudget, &["toolBudget"]),
    (FieldKey::Acceptance, &["acceptance"]),
    (FieldKey::Unenforceable { alternative: "timeoutMs" }, &["toolTimeoutMs"]),
    (FieldKey::Unenforceable { alternative: "maxTurns" }, &["maxToolCalls"]),
    (FieldKey::Unenforceable { alternative: "sa-launch --max-cost" }, &["maxCost"]),
    (FieldKey::Unenforceable { alternative: "sa-launch --max-tokens" }, &["maxTokens"]),
    (FieldKey::Unenforceable { alternative: "launcher" }, &["machine"]),
    (FieldKey::Unenforceable { alternative: "maxTurns and timeout" }, &["runConfig"]),
    (FieldKey::Ignored, &["color", "display_name", "advertise", "interactive", "fast"]),
    (FieldKey::Ignored, &["async", "background", "run_in_background"]),
    (FieldKey::Ignored, &["memory", "defaultProgress", "inheritGlobalContext", "mcpServers"]),
    (FieldKey::Ignored, &["outputMode", "persist_session", "session_dir", "output_transcript"]),
    (FieldKey::Ignored, &["acceptanceRole", "completionGuard", "mutationTools"]),
];

/// An unknown key that contains `tool` and one of these words is assumed to be a deny list.
const DENY_WORDS: [&str; 8] =
    ["disallow", "deny", "denied", "forbid", "block", "exclude", "disable", "ban"];
/// A misspelled key may differ from a known one by one edit, plus one per this many bytes.
const BYTES_PER_EXTRA_EDIT: usize = 10;

impl FieldKey {
    pub fn find_by_name(name: &str) -> Option<Self> {
        list_spellings()
            .find(|(_, spelling)| normalize_name(spelling).eq(normalize_name(name)))
            .map(|(key, _)| key)
    }

    /// Returns whether ignoring the key would let an agent do more than its author intended.
    pub fn is_restriction(self) -> bool {
        use FieldKey::*;

        // No wildcard arm, so that a new key does not compile until it is classified.
        match self {
            Enabled | Disabled | Isolation | Unenforceable { .. } => true,
            Tools | DeniedTools | Permissions | PermissionMode | ReadOnly | Hooks => true,
            Timeout | TimeoutCount { .. } | MaxTurns | TurnBudget | ToolBudget => true,
            MaxDepth | Subagents | RetryMaxTime => true,
            ProtectedPaths | RequireChanges => true,
            Invocation { is_manual_value } => is_manual_value,

            // `Field::is_restriction` decides by the value.
            Steps => false,
            Name | Package | Aliases | Description | Output | Schema | Acceptance | Ignored => {
                false
            }
            Model | FallbackModels | Thinking | Runner | Launcher | RequiredTools | Kind => false,
            PromptMode | ProjectContext | OmitProjectContext | DefaultReads => false,
            DefaultContext | InheritContext | WorktreeCache => false,
            Skills | SkillPath | Extensions | ExcludedExtensions | Isolated => false,
        }
    }
}

/// Returns the spelling of the restriction that `unknown_name` is probably a misspelling of.
pub fn find_similar_restriction(unknown_name: &str) -> Option<&'static str> {
    let name: Vec<u8> = normalize_name(unknown_name).collect();

    let contains_word = |word: &str| name.windows(word.len()).any(|bytes| bytes == word.as_bytes());
    if contains_word("tool") && DENY_WORDS.into_iter().any(contains_word) {
        return Some("disallowedTools");
    }

    let max_distance = 1 + name.len() / BYTES_PER_EXTRA_EDIT;
    for (key, spelling) in list_spellings().filter(|(key, _)| key.is_restriction()) {
        let known_name: Vec<u8> = normalize_name(spelling).collect();
        if known_name.len().abs_diff(name.len()) <= max_distance
            && strsim::generic_damerau_levenshtein(&known_name, &name) <= max_distance
        {
            // A similar name may have another unit. The value of `timeout` includes its unit.
            let has_unit = matches!(key, FieldKey::TimeoutCount { .. });
            return Some(if has_unit { "timeout" } else { spelling });
        }
    }
    None
}

/// Removes the differences between dialects: letter case and word separators.
fn normalize_name(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-' | b' '))
        .map(|byte| byte.to_ascii_lowercase())
}

fn list_spellings() -> impl Iterator<Item = (FieldKey, &'static str)> {
    KEY_SPELLINGS
        .iter()
        .flat_map(|(key, spellings)| spellings.iter().map(|spelling| (*key, *spelling)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_manual_heading(key: FieldKey) -> &'static str {
        match key {
            FieldKey::Unenforceable { .. } | FieldKey::ToolBudget => "Rejected keys",
            FieldKey::Ignored | FieldKey::Acceptance => "Ignored keys",
            _ => "Keys",
        }
    }

    #[test]
    fn manual_lists_each_key_under_matching_heading() {
        let manual = include_str!("../../../../man/sa-agent.5.md");
        let mut documented = Vec::new();
        for heading in ["Keys", "Rejected keys", "Ignored keys"] {
            let section = manual.split("\n## ").find(|text| text.starts_with(heading)).unwrap();
            for (first_cell, _) in section.lines().filter_map(|row| row.split_once(" | ")) {
                for spelling in first_cell.split('`').skip(1).step_by(2) {
                    documented.push((spelling, heading));
                }
            }
        }
        documented.sort();

        let mut expected: Vec<_> =
            list_spellings().map(|(key, spelling)| (spelling, get_manual_heading(key))).collect();
        expected.sort();
        assert_eq!(documented, expected);
    }

    #[test]
    fn find_similar_restriction_matches_only_restrictions() {
        assert_eq!(find_similar_restriction("max_truns"), Some("maxTurns"));
        assert_eq!(find_similar_restriction("banned-tools"), Some("disallowedTools"));
        assert_eq!(find_similar_restriction("modle"), None);
    }
}
