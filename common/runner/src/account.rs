//! Identifies the provider account whose limits a run shares with other runs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use sa_config::Config;
use sa_os::environment;
use sa_store::{AccountId, RemoteLauncher};

use crate::base_url::BaseUrl;
use crate::runner::Runner;

/// Hashes the server, the credentials and `model`. Providers limit each model separately, and a fallback must not
/// wait for the model that it replaces.
pub fn compute_account_id(
    runner: &dyn Runner,
    config: &Config,
    model: Option<&str>,
    launcher: Option<&RemoteLauncher>,
) -> AccountId {
    let base_url = match runner.find_base_url(config, model) {
        BaseUrl::Custom(url) => url,
        BaseUrl::Default | BaseUrl::Unknown => String::new(),
    };
    // A remote host has its own credentials.
    let launcher_command = launcher.map_or_default(|launcher| launcher.command.join(" "));
    let credentials = runner.list_credentials(config, model);

    let mut parts = vec![
        base_url.as_bytes(),
        model.unwrap_or_default().as_bytes(),
        launcher_command.as_bytes(),
    ];
    parts.extend(credentials.iter().map(|credential| credential.as_bytes()));
    AccountId::from_parts(&parts)
}

/// Returns the value of each of `names`, which is empty for an unset variable.
pub(crate) fn read_variables(names: &[&str]) -> Vec<OsString> {
    names.iter().map(|name| environment::get_raw(name).unwrap_or_default()).collect()
}
