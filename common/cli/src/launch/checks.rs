//! Checks one run's options against the policy table.

use sa_runs::authorization::{AuthorizationError, Caller};
use sa_store::RunKind;

use crate::error::Error;
use crate::launch::options::LaunchOptions;
use crate::launch::policy::{CallerRule, ResumeRule, list_option_policies};

/// Linux's limit on one command-line argument, which includes the terminating NUL.
const MAX_ARGUMENT_BYTES: usize = 128 << 10;
/// The options whose values are stored in files and never become an argument of a process.
const STORED_OPTIONS: [&str; 4] = ["task", "system", "append-system", "schema"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OptionError {
    #[error("--{name} cannot be used with --resume; its value is fixed at the first launch")]
    FixedAtFirstLaunch { name: &'static str },
    #[error("--{name} does not apply to {}; remove it", describe_run_kind(*run_kind))]
    UnsupportedRunKind { name: &'static str, run_kind: RunKind },
    #[error("--fork cannot be used with --fresh")]
    ForkWithFresh,
    #[error(
        "--{name} is too long ({byte_count} bytes); put long text in a script, a task or a file"
    )]
    ValueTooLong { name: &'static str, byte_count: usize },
    #[error("--{name} contains a NUL byte; remove it")]
    ValueContainsNul { name: &'static str },
}

impl From<OptionError> for Error {
    fn from(error: OptionError) -> Self {
        Self::new_usage(error)
    }
}

fn describe_run_kind(run_kind: RunKind) -> &'static str {
    match run_kind {
        RunKind::Agent => "an agent",
        RunKind::External => "an agent with an external runner, which has no conversation",
        RunKind::Command => "--exec, which has no conversation",
        RunKind::Workflow => "a workflow, which has no conversation",
    }
}

/// The properties of a launch that determine which tools its caller needs.
#[derive(Clone, Copy, Default)]
pub struct LaunchOrigin {
    /// The run is a workflow, so `exec` holds the arguments of sa-flow.
    pub is_workflow: bool,
    /// The calling run is a workflow.
    pub is_called_by_workflow: bool,
    /// A model chose the options, through sa-mcp.
    pub is_delegated: bool,
}

/// Rejects an option that would let `caller` do something that its own tools cannot.
pub fn check_caller_tools(
    options: &LaunchOptions,
    caller: &Caller,
    origin: LaunchOrigin,
) -> Result<(), AuthorizationError> {
    for policy in list_option_policies(options) {
        let required_tool = match policy.caller_rule {
            CallerRule::Anyone | CallerRule::Resolved => continue,
            CallerRule::BashUnlessWorkflow if origin.is_workflow => continue,
            CallerRule::BashUnlessInherited if origin.is_called_by_workflow => continue,
            CallerRule::WriteIfDelegated if !origin.is_delegated => continue,
            CallerRule::Bash | CallerRule::BashUnlessWorkflow | CallerRule::BashUnlessInherited => {
                "bash"
            }
            CallerRule::WriteIfDelegated => "write",
        };
        if policy.value.is_set() {
            caller.require_tool(required_tool, &format!("--{}", policy.name))?;
        }
    }
    Ok(())
}

/// Rejects an option that a run of `run_kind` would ignore. To ignore `--tools`, for example, would silently
/// grant more than was requested.
pub fn check_run_kind(options: &LaunchOptions, run_kind: RunKind) -> Result<(), OptionError> {
    for policy in list_option_policies(options) {
        if policy.value.is_enabled() && !policy.run_kinds.contains(&run_kind) {
            return Err(OptionError::UnsupportedRunKind { name: policy.name, run_kind });
        }
    }
    Ok(())
}

/// Rejects an option that a new attempt cannot change.
pub fn check_resume(options: &LaunchOptions, origin: LaunchOrigin) -> Result<(), OptionError> {
    for policy in list_option_policies(options) {
        let is_fixed = match policy.resume_rule {
            ResumeRule::Fixed => true,
            ResumeRule::WorkflowOnly => !origin.is_workflow,
            ResumeRule::Mutable | ResumeRule::ClearsKey => false,
        };
        if is_fixed && policy.value.is_set() {
            return Err(OptionError::FixedAtFirstLaunch { name: policy.name });
        }
    }
    Ok(())
}

/// Returns whether a run that is resumed with `options` no longer matches its `--key`.
pub fn invalidates_key(options: &LaunchOptions) -> bool {
    list_option_policies(options)
        .iter()
        .any(|policy| policy.resume_rule == ResumeRule::ClearsKey && policy.value.is_set())
}

/// Rejects the combinations that clap rejects, for options that were not parsed from a command line.
pub fn check_conflicts(options: &LaunchOptions) -> Result<(), OptionError> {
    if options.fork.is_some() && options.fresh {
        return Err(OptionError::ForkWithFresh);
    }
    Ok(())
}

/// Rejects a value that cannot be passed to a process. Otherwise a run could fail only after it has been paid
/// for, when its gate starts.
pub fn check_argument_values(options: &LaunchOptions) -> Result<(), OptionError> {
    for policy in list_option_policies(options) {
        let name = policy.name;
        if STORED_OPTIONS.contains(&name) {
            continue;
        }
        for argument in policy.value.to_paths() {
            let bytes = argument.as_os_str().as_encoded_bytes();
            if bytes.len() >= MAX_ARGUMENT_BYTES {
                return Err(OptionError::ValueTooLong { name, byte_count: bytes.len() });
            }
            if bytes.contains(&0) {
                return Err(OptionError::ValueContainsNul { name });
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sa_store::Grant;
    use serde_json::{Value, json};

    use super::*;

    fn build_options(json: Value) -> LaunchOptions {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn read_only_caller_cannot_set_options_that_run_code() {
        let grant = Grant::Restricted(["read"].into_iter().collect());
        let caller = Caller { run: None, grant };
        let is_allowed =
            |json, origin| check_caller_tools(&build_options(json), &caller, origin).is_ok();
        let plain = LaunchOrigin::default();

        assert!(is_allowed(json!({"model": "m", "worktree": true}), plain));
        for name in ["gate", "setup", "via", "on-start", "on-end", "on-ask"] {
            assert!(!is_allowed(json!({name: "true"}), plain), "{name}");
        }
        assert!(!is_allowed(json!({"exec": ["true"]}), plain));
        assert!(is_allowed(json!({"exec": ["a.js"]}), LaunchOrigin { is_workflow: true, ..plain }));
        assert!(!is_allowed(json!({"trust": true}), plain));
        let from_workflow = LaunchOrigin { is_called_by_workflow: true, ..plain };
        assert!(is_allowed(json!({"trust": true}), from_workflow));
        let delegated = LaunchOrigin { is_delegated: true, ..plain };
        assert!(!is_allowed(json!({"worktree": true}), delegated));
    }

    #[test]
    fn command_rejects_turn_limit_unless_it_is_zero() {
        let check_limit =
            |limit| check_run_kind(&build_options(json!({"max-turns": limit})), RunKind::Command);
        let expected =
            OptionError::UnsupportedRunKind { name: "max-turns", run_kind: RunKind::Command };
        assert_eq!(check_limit(3), Err(expected));
        assert_eq!(check_limit(0), Ok(()));
    }

    #[test]
    fn resume_accepts_exec_only_for_workflow() {
        let options = build_options(json!({"exec": ["a.js"], "model": "m"}));
        let plain = LaunchOrigin::default();
        let expected = OptionError::FixedAtFirstLaunch { name: "exec" };
        assert_eq!(check_resume(&options, plain), Err(expected));
        assert_eq!(check_resume(&options, LaunchOrigin { is_workflow: true, ..plain }), Ok(()));
    }

    #[test]
    fn new_gate_invalidates_key_but_new_budget_does_not() {
        assert!(invalidates_key(&build_options(json!({"gate": "true"}))));
        assert!(!invalidates_key(&build_options(json!({"max-cost": 2.0}))));
    }

    #[test]
    fn argument_check_exempts_stored_options() {
        let long_text = "x".repeat(MAX_ARGUMENT_BYTES);
        let check_json = |json| check_argument_values(&build_options(json));
        assert_eq!(check_json(json!({"system": long_text, "task": "a\0"})), Ok(()));
        let too_long = OptionError::ValueTooLong { name: "model", byte_count: long_text.len() };
        assert_eq!(check_json(json!({"model": long_text})), Err(too_long));
        let has_nul = OptionError::ValueContainsNul { name: "gate" };
        assert_eq!(check_json(json!({"gate": "a\0"})), Err(has_nul));
    }
}
