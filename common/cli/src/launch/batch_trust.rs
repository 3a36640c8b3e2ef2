//! Rejects the changes that a `--batch` line may make only under `--trust`.

use std::io;
use std::path::{Path, PathBuf};

use sa_config::discovery::is_agent_path;

use crate::launch::options::{LaunchOptions, is_fork_file, is_inline_schema};
use crate::launch::policy::{BatchRule, OptionPolicy, list_option_policies};
use crate::launch::value::OptionValue;

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("\"{name}\" can run code or write files; pass --trust if you wrote this batch")]
    RunsCode { name: &'static str },
    #[error("\"{name}\" removes the command line's --{name}; pass --trust if you wrote this batch")]
    RemovesRestriction { name: &'static str },
    #[error(
        "\"{name}\" allows more spending than the command line; pass --trust if you wrote this batch"
    )]
    RaisesSpending { name: &'static str },
    #[error(
        "\"{name}\" path {} is outside the working directory {}; pass --trust if you wrote this batch",
        path.display(),
        directory.display()
    )]
    OutsideDirectory { name: &'static str, path: PathBuf, directory: PathBuf },
    #[error("\"{name}\": cannot resolve {}: {source}", path.display())]
    UnresolvablePath { name: &'static str, path: PathBuf, source: io::Error },
}

/// Applies the batch rule of each option in `line_names`. `merged` is `defaults` with the line applied.
pub fn check_untrusted_line(
    merged: &LaunchOptions,
    defaults: &LaunchOptions,
    line_names: &[&str],
) -> Result<(), TrustError> {
    let default_policies = list_option_policies(defaults);
    for (policy, default_policy) in list_option_policies(merged).iter().zip(default_policies) {
        if line_names.contains(&policy.name) {
            check_option(policy, default_policy.value, defaults)?;
        }
    }
    Ok(())
}

fn check_option(
    policy: &OptionPolicy,
    default_value: OptionValue,
    defaults: &LaunchOptions,
) -> Result<(), TrustError> {
    let OptionPolicy { name, value, batch_rule, .. } = *policy;
    let is_removed = default_value.is_enabled() && !value.is_enabled();
    let is_raised = default_value.is_enabled() && value.to_number() > default_value.to_number();
    let has_pool_budget = defaults.total_cost.is_some() || defaults.total_tokens.is_some();

    match batch_rule {
        BatchRule::TrustToSet | BatchRule::TrustToChange if value.is_set() => {
            Err(TrustError::RunsCode { name })
        }
        BatchRule::TrustToRemove | BatchRule::TrustToChange | BatchRule::SchemaSource
            if is_removed =>
        {
            Err(TrustError::RemovesRestriction { name })
        }
        BatchRule::TrustToRaise if is_removed || is_raised => {
            Err(TrustError::RaisesSpending { name })
        }
        BatchRule::SameBudget if has_pool_budget && value != default_value => {
            Err(TrustError::RaisesSpending { name })
        }
        BatchRule::AgentName if has_text(value, is_agent_path) => {
            Err(TrustError::RunsCode { name })
        }
        BatchRule::InsideDirectory => check_paths(policy, default_value, defaults),
        BatchRule::SchemaSource if has_text(value, |schema| !is_inline_schema(schema)) => {
            check_paths(policy, default_value, defaults)
        }
        BatchRule::ForkSource if has_text(value, is_fork_file) => {
            check_paths(policy, default_value, defaults)
        }
        BatchRule::Free
        | BatchRule::SchemaSource
        | BatchRule::ForkSource
        | BatchRule::Append
        | BatchRule::WithinGrant
        | BatchRule::TrustToSet
        | BatchRule::TrustToRemove
        | BatchRule::TrustToChange
        | BatchRule::TrustToRaise
        | BatchRule::SameBudget
        | BatchRule::AgentName => Ok(()),
    }
}

fn has_text(value: OptionValue, predicate: fn(&str) -> bool) -> bool {
    matches!(value, OptionValue::Text(Some(text)) if predicate(text))
}

/// Requires each path that the command line does not name itself to be inside the launch's working directory,
/// which is `--cwd` or else the current directory.
fn check_paths(
    policy: &OptionPolicy,
    default_value: OptionValue,
    defaults: &LaunchOptions,
) -> Result<(), TrustError> {
    let name = policy.name;
    let current_directory = Path::new(".");
    let mut paths = policy.value.to_paths();
    if policy.value == OptionValue::Directory(&None) {
        // Unsetting the directory selects the current one, which may be outside `--cwd`.
        paths.push(current_directory);
    }

    let default_paths = default_value.to_paths();
    paths.retain(|path| !default_paths.contains(path));
    for path in paths {
        let directory = resolve_path(name, defaults.cwd.as_deref().unwrap_or(current_directory))?;
        let path = resolve_path(name, path)?;
        if !path.starts_with(&directory) {
            return Err(TrustError::OutsideDirectory { name, path, directory });
        }
    }
    Ok(())
}

/// Resolves symlinks and `..`. A failure must reject the line: `/dev/fd/N` can be opened but not always resolved.
fn resolve_path(name: &'static str, path: &Path) -> Result<PathBuf, TrustError> {
    path.canonicalize().map_err(|source| TrustError::UnresolvablePath {
        name,
        path: path.to_owned(),
        source,
    })
}
