//! The lines that end every agent's system prompt: its worktree, its sandbox, its gate and how to report failure.
//!
//! They are billed on every request, and the runs of a fan-out share a prompt cache only if the text is identical.
//! So they are short, and contain no id and no path.

use sa_model::TASK_FAILED_MARKER;
use sa_store::{Request, SandboxRequest, ToolSet, WorktreeRequest};

const MAX_GATE_BYTES: usize = 400;

/// Returns `appended_prompt`, followed by the instructions for `request`.
pub fn append_run_instructions(appended_prompt: Option<&str>, request: &Request) -> String {
    let mut text = appended_prompt.map_or_default(|prompt| format!("{}\n\n", prompt.trim_end()));

    if request.worktree.is_some() {
        text += "You work in a private git worktree. Your changes there, committed or not, \
                 become a patch; edit no other checkout.\n";
    }
    if let Some(worktree) = &request.worktree {
        text += &format_worktree_rules(worktree);
    }
    if let Some(sandbox) = request.get_work_sandbox() {
        text += &format_sandbox_instructions(sandbox, request.grant.get_explicit_tools());
    }
    if let Some(gate) = &request.gate {
        let command = &gate.command[..gate.command.floor_char_boundary(MAX_GATE_BYTES)];
        let ellipsis = if command.len() < gate.command.len() { "…" } else { "" };
        text += &format!(
            "After your final reply, which it gets on stdin, this check must pass: \
             `{command}{ellipsis}`\n"
        );
    }
    text += &format!(
        "If you cannot do the task, start your final reply with `{TASK_FAILED_MARKER}:` \
         and the reason, whatever format was requested."
    );
    text
}

fn format_worktree_rules(worktree: &WorktreeRequest) -> String {
    let mut text = String::new();
    if !worktree.cache_directories.is_empty() {
        text += "The worktree's path can change between messages, so use relative paths.\n";
    }
    let Some(checks) = &worktree.checks else { return text };
    if !checks.protected_paths.is_empty() {
        let patterns = checks.protected_paths.join("`, `");
        text += &format!("The patch must not add, change or delete `{patterns}`.\n");
    }
    if checks.requires_changes {
        text += "The patch must not be empty.\n";
    }
    text
}

fn format_sandbox_instructions(sandbox: &SandboxRequest, granted_tools: &ToolSet) -> String {
    if !granted_tools.has_shell() {
        return "A sandbox denies your tools the user's files outside the project.\n".to_owned();
    }
    let writable_paths = if granted_tools.has_tool("bash") {
        "the working directory and $TMPDIR"
    } else {
        "$TMPDIR"
    };
    let hosts = match sandbox.allowed_hosts.as_slice() {
        [] => "no host".to_owned(),
        hosts => format!("only {}", hosts.join(", ")),
    };
    format!(
        "Your shell is sandboxed: it can write only {writable_paths}, reach {hosts} besides its own \
         loopback servers, and read neither credentials nor the user's other files. If a denial blocks \
         the task, do not work around it; name the option that the user must pass: --add-dir, \
         --allow-read, --allow-env or --allow-net.\n"
    )
}
