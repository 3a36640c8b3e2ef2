//! Converts the config to the sandbox that a run or a gate has without options.

use sa_config::Config;
use sa_sandbox_core::is_credential_name;
use sa_store::SandboxRequest;

pub fn read_sandbox_config(config: &Config) -> SandboxRequest {
    // One config can serve several hosts, so a path may be missing.
    let readable_paths =
        config.sandbox.allow_read.iter().filter_map(|path| path.canonicalize().ok());
    let mut secret_variables = config.providers.list_secret_variables();
    secret_variables.retain(|name| !is_credential_name(name));

    SandboxRequest {
        readable_paths: readable_paths.filter(|path| path.to_str().is_some()).collect(),
        allowed_variables: config.sandbox.allow_env.clone(),
        allowed_hosts: config.sandbox.allow_net.clone(),
        secret_variables,
        ..SandboxRequest::default()
    }
}
