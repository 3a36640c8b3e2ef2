//! Checks the version of an agent CLI, and selects the default runner by it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sa_config::{Config, RunnerName};
use sa_store::{Digest, Store};
use strum::VariantArray;

use crate::check::{CheckError, InstallationCheck};
use crate::probe::run_probe;
use crate::registry::get_runner;
use crate::runner::Runner;
use crate::version::{CliVersion, VersionRequirement};

/// The runner to use if no setting names one.
pub struct DefaultRunner {
    pub name: RunnerName,
    /// Why each installed runner that precedes it was skipped.
    pub version_errors: Vec<CheckError>,
}

/// Selects the first runner that is configured, or installed in a supported version. Starting a CLI is slow, so an
/// accepted program is recorded in `cache_store`, if that store exists.
pub fn detect_default_runner(config: &Config, cache_store: Option<&Store>) -> DefaultRunner {
    let mut version_errors = Vec::new();
    for &name in RunnerName::VARIANTS {
        // A configured path counts even if it is wrong, so that the error is reported.
        if config.runners.contains_key(&name) {
            return DefaultRunner { name, version_errors };
        }
        if let Ok(program) = config.find_runner_program(name) {
            match reject_old_version(get_runner(name), &program, cache_store) {
                Ok(()) => return DefaultRunner { name, version_errors },
                Err(error) => version_errors.push(error),
            }
        }
    }
    DefaultRunner { name: RunnerName::Native, version_errors }
}

/// Returns `None` for a runner without a minimum version.
pub(crate) fn check_version(runner: &dyn Runner, program: &Path) -> Option<InstallationCheck> {
    let (min_version, is_required) = match runner.get_version_requirement() {
        VersionRequirement::Any => return None,
        VersionRequirement::Required(min_version) => (min_version, true),
        VersionRequirement::Tested(min_version) => (min_version, false),
    };
    let result = verify_version(runner.get_name(), program, min_version);
    // A wrapper script may print no version, and work nonetheless.
    let is_required = is_required && matches!(result, Err(CheckError::VersionTooOld { .. }));
    let result = result.map(|version| version.to_string());
    Some(InstallationCheck { name: "version", result, is_required })
}

/// Accepts a program whose version is unknown, so that its run reports why it fails.
fn reject_old_version(
    runner: &dyn Runner,
    program: &Path,
    cache_store: Option<&Store>,
) -> Result<(), CheckError> {
    let VersionRequirement::Required(min_version) = runner.get_version_requirement() else {
        return Ok(());
    };
    let probe_version = || match verify_version(runner.get_name(), program, min_version) {
        Err(error @ CheckError::VersionTooOld { .. }) => Err(error),
        _ => Ok(()),
    };
    let Some(store) = cache_store.filter(|store| store.is_initialized()) else {
        return probe_version();
    };

    // npm gives all files the same modification time, so the inode identifies an installation. A rejection is not
    // cached, because a version manager's shim stays the same when the CLI is upgraded.
    let file_id = program.metadata().ok().map(|metadata| (metadata.ino(), metadata.ctime()));
    let key_text = format!("version {min_version} {program:?} {file_id:?}");
    let key = Digest::from_parts(&[key_text.as_bytes()]);
    store.get_cache().read_or_compute(key, |()| true, probe_version)
}

fn verify_version(
    runner: RunnerName,
    program: &Path,
    min_version: CliVersion,
) -> Result<CliVersion, CheckError> {
    let output = run_probe(program, &["--version"])?;
    if !output.has_succeeded {
        return Err(output.into_error());
    }
    // Old versions of pi print it to stderr.
    let version = CliVersion::from_output(&output.stdout)
        .or_else(|| CliVersion::from_output(&output.stderr))
        .ok_or(CheckError::VersionUnknown { runner, min_version })?;
    if version < min_version {
        return Err(CheckError::VersionTooOld { runner, version, min_version });
    }
    Ok(version)
}
