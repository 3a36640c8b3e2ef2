//! Checks Claude Code's credentials.

use std::path::Path;

use sa_model::json::parse_or_default;
use serde::Deserialize;

use crate::check::{CheckError, CheckResult};
use crate::probe::run_probe;

/// The output of `claude auth status`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthStatus {
    #[serde(default, deserialize_with = "parse_or_default")]
    logged_in: bool,
    #[serde(default, deserialize_with = "parse_or_default")]
    auth_method: Option<String>,
}

/// Returns the authentication method.
pub fn check_login(program: &Path) -> CheckResult {
    let output = run_probe(program, &["auth", "status"])?;
    let Ok(status) = serde_json::from_str::<AuthStatus>(&output.stdout) else {
        return Err(output.into_error());
    };
    if !status.logged_in {
        let hint = "run `claude auth login`, or set ANTHROPIC_API_KEY";
        return Err(CheckError::NotLoggedIn { hint });
    }
    Ok(status.auth_method.unwrap_or_else(|| "logged in".into()))
}
