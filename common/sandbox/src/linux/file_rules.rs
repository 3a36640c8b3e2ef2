//! Translates the paths of a policy into a Landlock ruleset.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::plan::{SCOPE_ABI, UNIX_SOCKET_ABI};
use crate::error::SandboxError;
use crate::policy::{SandboxPolicy, find_enclosing_path};

/// POSIX semaphores, which Python's `multiprocessing` needs, are files in `/dev/shm`.
const WRITABLE_DEVICE_PATHS: [&str; 7] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/shm", "/dev/tty", "/dev/urandom", "/dev/zero"];

/// How the hidden paths inside granted directories are protected.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HidingMethod {
    /// Empty mounts cover them already.
    Mounts,
    /// Landlock has no exceptions, so the other entries of each ancestor get rules of their own.
    Rules,
}

/// Opens the canonical `path` without following a symlink, which could lead anywhere.
pub(super) fn open_canonical_path(path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub(super) fn create_ruleset(
    policy: &SandboxPolicy,
    hiding_method: HidingMethod,
    landlock_abi: i32,
) -> Result<OwnedFd, SandboxError> {
    let exposed_paths = match hiding_method {
        HidingMethod::Mounts => Vec::new(),
        HidingMethod::Rules => policy.list_exposed_paths(),
    };
    for path in &exposed_paths {
        if path.parent().is_some_and(|parent| policy.is_writable(parent))
            && let Some(directory) = find_enclosing_path(&policy.writable_paths, path)
        {
            let directory = directory.to_owned();
            return Err(SandboxError::UnprotectedPath { path: path.into(), directory });
        }
    }

    let ruleset = add_policy_rules(policy, &exposed_paths, landlock_abi)
        .map_err(|error| SandboxError::wrap_io("create Landlock rules")(io::Error::other(error)))?;
    Option::from(ruleset).ok_or(SandboxError::Unsupported)
}

fn add_policy_rules(
    policy: &SandboxPolicy,
    exposed_paths: &[&Path],
    landlock_abi: i32,
) -> Result<RulesetCreated, RulesetError> {
    // A right from a later version would be denied everywhere.
    let abi = ABI::from(landlock_abi.min(UNIX_SOCKET_ABI));
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if landlock_abi >= SCOPE_ABI {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut builder = RuleBuilder { ruleset: ruleset.create()?, abi };

    let write_access = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for path in &policy.writable_paths {
        builder.add_rule(path, write_access)?;
    }
    for path in WRITABLE_DEVICE_PATHS {
        builder.add_rule(Path::new(path), write_access)?;
    }
    for path in &policy.readable_paths {
        builder.add_read_rules(path, exposed_paths)?;
    }
    Ok(builder.ruleset)
}

struct RuleBuilder {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl RuleBuilder {
    fn add_read_rules(&mut self, path: &Path, exposed_paths: &[&Path]) -> Result<(), RulesetError> {
        if exposed_paths.contains(&path) {
            return Ok(());
        }
        if !exposed_paths.iter().any(|exposed_path| exposed_path.starts_with(path)) {
            return self.add_rule(path, AccessFs::from_read(self.abi));
        }

        self.add_rule(path, AccessFs::ReadDir.into())?;
        for entry in path.read_dir().into_iter().flatten().flatten() {
            self.add_read_rules(&entry.path(), exposed_paths)?;
        }
        Ok(())
    }

    /// Does nothing if `path` is missing or has a symlink.
    fn add_rule(
        &mut self,
        path: &Path,
        mut access: BitFlags<AccessFs>,
    ) -> Result<(), RulesetError> {
        let Ok(fd) = open_canonical_path(path) else { return Ok(()) };
        if !rustix::fs::fstat(&fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir())
        {
            access &= AccessFs::from_file(self.abi);
        }
        (&mut self.ruleset).add_rule(PathBeneath::new(fd, access))?;
        Ok(())
    }
}
