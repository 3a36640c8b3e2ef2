//! The input and the result of resolving a run's work.

use sa_store::{Grant, Limits, PlaceholderOffset, ToolSet, Work, WorktreeRequest};
use serde_json::Value;

use crate::resolve::budget::BudgetScope;
use crate::resolve::defaults::RunDefaults;

/// The resolved parts of a run that its work must support.
#[derive(Clone, Copy)]
pub struct WorkConstraints<'a> {
    pub limits: &'a Limits,
    pub budget_scope: BudgetScope,
    pub schema: Option<&'a Value>,
    pub worktree: Option<&'a WorktreeRequest>,
    /// The only tools that an agent from an untrusted batch line may have.
    pub tool_limit: Option<&'a ToolSet>,
    /// The work starts through a launcher, possibly on another host.
    pub is_remote: bool,
    pub has_sandbox: bool,
}

pub struct ResolvedWork {
    pub work: Work,
    pub grant: Grant,
    /// The record's `runner`.
    pub runner_name: String,
    pub model: Option<String>,
    /// `None` keeps the title of the previous attempt, or takes it from the task.
    pub title: Option<String>,
    pub argument_placeholders: Vec<PlaceholderOffset>,
    /// The forked conversation, for a runner that stores conversations in the run's directory.
    pub transcript: Option<Vec<u8>>,
}

impl ResolvedWork {
    /// Returns `work` with every other field at its value in `defaults`.
    pub fn new(work: Work, defaults: &RunDefaults) -> Self {
        Self {
            work,
            grant: defaults.grant.clone(),
            runner_name: defaults.record.runner.clone(),
            model: defaults.record.model.clone(),
            title: None,
            argument_placeholders: Vec::new(),
            transcript: None,
        }
    }
}
