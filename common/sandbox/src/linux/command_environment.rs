//! The environment of a sandboxed command: that of its client, without credentials, and with the locations that
//! work inside.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{
    self, PROXY_VARIABLES, SA_HOME, SA_SANDBOX, SA_SANDBOX_DIR, SA_SANDBOX_PATH,
};

use super::plan::{NetworkMode, SandboxPlan};
use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::request::SpawnRequest;
use crate::variables::VariableFilter;

const TEMP_VARIABLES: [&str; 3] = ["TMPDIR", "TEMP", "TMP"];
/// These always name a private directory, because their defaults are in the user's home.
const CACHE_VARIABLES: [&str; 2] = ["XDG_CACHE_HOME", "npm_config_cache"];
/// These do so if the user has set them to a directory that is not writable.
const OPTIONAL_CACHE_VARIABLES: [&str; 9] = [
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "GOCACHE",
    "NODE_COMPILE_CACHE",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "PYTHONPYCACHEPREFIX",
    "UV_CACHE_DIR",
    "XDG_RUNTIME_DIR",
];
const SHELL_VARIABLE: &str = "SHELL";
const LOOPBACK_HOSTS: &str = "localhost,127.0.0.1,::1";
/// The signing keys are not readable.
const GIT_SETTINGS: &str = "'commit.gpgSign=false' 'tag.gpgSign=false'";
const GIT_SETTINGS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";

pub(super) struct CommandEnvironment {
    filter: VariableFilter,
    overrides: Vec<(&'static str, OsString)>,
    /// The variables of this process, which no command inherits.
    own_names: Vec<OsString>,
    shell_path: PathBuf,
}

impl CommandEnvironment {
    pub fn new(
        plan: &SandboxPlan,
        directory: &ControlDirectory,
        proxy_port: u16,
    ) -> Result<Self, SandboxError> {
        let cache_directory = directory.get_cache_directory();
        let mut overrides: Vec<(&'static str, OsString)> = Vec::new();
        overrides.extend(TEMP_VARIABLES.map(|name| (name, directory.get_temp_directory().into())));
        overrides.extend(environment::get_raw(SA_HOME).map(|store_root| (SA_SANDBOX, store_root)));

        let mut cache_names = Vec::from(CACHE_VARIABLES);
        for name in OPTIONAL_CACHE_VARIABLES {
            let path = environment::get_path(name);
            if path.is_some_and(|path| path.is_absolute() && !plan.policy.is_writable(&path)) {
                cache_names.push(name);
            }
        }
        if plan.policy.allowed_hosts.is_empty() {
            // Cargo then resolves versions from the user's cache.
            overrides.push(("CARGO_NET_OFFLINE", "true".into()));
        } else {
            // Downloads need a writable cache, unless the user has granted their own.
            cache_names.push("GOMODCACHE");
            let cargo_home = environment::get_path("CARGO_HOME")
                .or_else(|| Some(environment::get_home_directory()?.join(".cargo")))
                .unwrap_or_default();
            if !plan.policy.is_writable(&cargo_home.join("registry")) {
                let private_home = cache_directory.join("cargo");
                link_cargo_home(&cargo_home, &private_home)
                    .map_err(SandboxError::wrap_path("create", &private_home))?;
                overrides.push(("CARGO_HOME", private_home.into()));
            }
        }
        for name in cache_names {
            let path = cache_directory.join(name.to_lowercase());
            fs::create_dir_all(&path).map_err(SandboxError::wrap_path("create", &path))?;
            overrides.push((name, path.into()));
        }

        if plan.network_mode != NetworkMode::Unrestricted {
            let proxy_url = format!("http://127.0.0.1:{proxy_port}");
            overrides.extend(PROXY_VARIABLES.map(|name| (name, proxy_url.clone().into())));
            overrides.extend(["no_proxy", "NO_PROXY"].map(|name| (name, LOOPBACK_HOSTS.into())));
            overrides.push(("NODE_USE_ENV_PROXY", "1".into()));
        }
        Ok(Self {
            filter: VariableFilter::from_policy(&plan.policy)?,
            overrides,
            shell_path: directory.get_shell_path(),
            own_names: environment::list_variables().map(|(name, _)| name).collect(),
        })
    }

    pub fn build_command(&self, request: SpawnRequest) -> CommandSpec {
        let environment_policy = EnvironmentPolicy::InheritExcept(self.own_names.clone());
        let mut command = CommandSpec::new(&request.argv[0], environment_policy);
        command.add_args(&request.argv[1..]);
        for (name, value) in request.variables {
            if !self.filter.is_removed(&name, &value) {
                command.set_variable(name, value);
            }
        }
        command.set_directory(request.directory);
        command.remove_variable(SA_SANDBOX_DIR).remove_variable(SA_SANDBOX_PATH);
        for (name, value) in &self.overrides {
            command.set_variable(name, value);
        }

        // Claude Code exports the path of its shell, which only works outside.
        if command.get_variable(SHELL_VARIABLE).is_some_and(|shell| shell == self.shell_path) {
            command.set_variable(SHELL_VARIABLE, "/bin/bash");
        }

        let mut git_settings = command.get_variable(GIT_SETTINGS_VARIABLE).unwrap_or_default();
        if !git_settings.is_empty() {
            git_settings.push(" ");
        }
        git_settings.push(GIT_SETTINGS);
        command.set_variable(GIT_SETTINGS_VARIABLE, git_settings);
        command
    }
}

/// Creates `private_home` with the programs and the settings of `cargo_home`.
fn link_cargo_home(cargo_home: &Path, private_home: &Path) -> io::Result<()> {
    fs::create_dir_all(private_home)?;
    for name in ["bin", "config.toml"] {
        if cargo_home.join(name).exists() && !private_home.join(name).is_symlink() {
            symlink(cargo_home.join(name), private_home.join(name))?;
        }
    }
    Ok(())
}
