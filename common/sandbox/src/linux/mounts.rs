//! Arranges the mounts of a new mount namespace: everything is read-only but the writable paths, `/tmp` is private,
//! and hidden paths are covered.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
    mount_change, move_mount, open_tree,
};
use sa_os::fs::split_after_first_symlink;
use sa_os::namespaces::{MountScope, set_mount_read_only};

use super::file_rules::open_canonical_path;
use crate::error::SandboxError;
use crate::policy::SandboxPolicy;

const SHARED_TEMP_PATH: &str = "/tmp";
const MAX_SYMLINK_COUNT: usize = 40;

enum PlannedMount {
    /// A copy of the mounts that were at the path before.
    Original(OwnedFd),
    /// A directory that replaces `/tmp`.
    PrivateTemp(OwnedFd),
    /// An empty file or directory.
    Cover,
    /// A copy of a symlink that one of the mounts above hides, with its target.
    Symlink(PathBuf),
}

/// Returns the paths that are now private, and so may be writable. `private_temp_path` does not exist yet.
pub(super) fn arrange_mounts(
    policy: &SandboxPolicy,
    private_temp_path: &Path,
) -> Result<Vec<PathBuf>, SandboxError> {
    let root = Path::new("/");
    mount_change(root, MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .map_err(SandboxError::wrap_io("make the mounts private"))?;

    // A copy keeps the flags that its mounts had, so these stay writable. The map orders parents first.
    let mut mounts = BTreeMap::new();
    for path in &policy.writable_paths {
        if let Some(tree) = copy_mounts(path)? {
            mounts.insert(path.clone(), PlannedMount::Original(tree));
        }
    }
    let shared_temp = Path::new(SHARED_TEMP_PATH);
    let mut private_paths = Vec::new();
    if !policy.is_readable(shared_temp) && open_canonical_path(shared_temp).is_ok() {
        fs::create_dir_all(private_temp_path)
            .map_err(SandboxError::wrap_path("create", private_temp_path))?;
        if let Some(tree) = copy_mounts(private_temp_path)? {
            mounts.insert(shared_temp.to_owned(), PlannedMount::PrivateTemp(tree));
            private_paths.push(shared_temp.to_owned());
            plan_temp_covers(&mut mounts, policy);
        }
    }

    set_mount_read_only(root, MountScope::Recursive)
        .map_err(SandboxError::wrap_io("make the mounts read-only"))?;
    plan_read_only_mounts(&mut mounts, policy)?;
    for alias in &policy.aliases {
        plan_symlinks(&mut mounts, alias);
    }
    for (path, planned_mount) in &mounts {
        attach_mount(path, planned_mount).map_err(SandboxError::wrap_path("mount", path))?;
    }
    // Only now, because the mount points below a cover are created in it.
    for (path, planned_mount) in &mounts {
        if matches!(planned_mount, PlannedMount::Cover) {
            set_mount_read_only(path, MountScope::Single)
                .map_err(SandboxError::wrap_path("protect", path))?;
        }
    }

    private_paths.extend(mount_private_devices());
    Ok(private_paths)
}

/// Returns `None` if `path` is missing or has a symlink.
fn copy_mounts(path: &Path) -> Result<Option<OwnedFd>, SandboxError> {
    let Ok(fd) = open_canonical_path(path) else { return Ok(None) };
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    open_tree(fd, "", flags).map(Some).map_err(SandboxError::wrap_path("copy the mount of", path))
}

/// Covers the ancestors of the granted paths in `/tmp`. Otherwise a write beside one would seem to succeed.
fn plan_temp_covers(mounts: &mut BTreeMap<PathBuf, PlannedMount>, policy: &SandboxPolicy) {
    // A write to a hidden directory then fails as it does elsewhere.
    for path in policy.hidden_paths.iter().filter(|path| path.starts_with(SHARED_TEMP_PATH)) {
        if !policy.is_readable(path) {
            mounts.entry(path.clone()).or_insert(PlannedMount::Cover);
        }
    }
    for path in
        [&policy.writable_paths, &policy.readable_paths, &policy.hidden_paths].into_iter().flatten()
    {
        let mut ancestors = path.ancestors().skip(1);
        if let Some(ancestor) =
            ancestors.find(|ancestor| ancestor.parent() == Some(SHARED_TEMP_PATH.as_ref()))
            && !policy.is_readable(ancestor)
        {
            mounts.insert(ancestor.to_owned(), PlannedMount::Cover);
        }
    }
}

fn plan_read_only_mounts(
    mounts: &mut BTreeMap<PathBuf, PlannedMount>,
    policy: &SandboxPolicy,
) -> Result<(), SandboxError> {
    for path in policy.list_exposed_paths() {
        mounts.insert(path.to_owned(), PlannedMount::Cover);
    }

    let mut readable_paths = policy.readable_paths.clone();
    readable_paths.sort();
    for path in readable_paths {
        if is_covered(mounts, &path)
            && let Some(tree) = copy_mounts(&path)?
        {
            mounts.insert(path, PlannedMount::Original(tree));
        }
    }

    // The whole directory, because files such as `commondir` also select the hooks and the config.
    for path in policy.list_git_paths() {
        if !mounts.contains_key(&path)
            && let Some(tree) = copy_mounts(&path)?
        {
            mounts.insert(path, PlannedMount::Original(tree));
        }
    }
    Ok(())
}

/// Whether one of `mounts` hides what is at `path`.
fn is_covered(mounts: &BTreeMap<PathBuf, PlannedMount>, path: &Path) -> bool {
    let enclosing_mount = path.ancestors().find_map(|ancestor| mounts.get(ancestor));
    matches!(enclosing_mount, Some(PlannedMount::Cover | PlannedMount::PrivateTemp(_)))
}

/// Adds the covered symlinks that the resolution of `alias` follows.
fn plan_symlinks(mounts: &mut BTreeMap<PathBuf, PlannedMount>, alias: &Path) {
    let mut path = alias.to_owned();
    for _ in 0..MAX_SYMLINK_COUNT {
        let (link_path, remainder) = split_after_first_symlink(&path);
        let Ok(target) = link_path.read_link() else { return };
        path = link_path.with_file_name("").join(&target).join(remainder).components().collect();
        if is_covered(mounts, &link_path) {
            mounts.insert(link_path, PlannedMount::Symlink(target));
        }
    }
}

fn attach_mount(path: &Path, planned_mount: &PlannedMount) -> io::Result<()> {
    match planned_mount {
        PlannedMount::Original(tree) | PlannedMount::PrivateTemp(tree) => attach_tree(path, tree),
        PlannedMount::Cover if path.is_file() => Ok(mount_bind("/dev/null", path)?),
        PlannedMount::Cover => {
            fs::create_dir_all(path)?;
            Ok(mount("tmpfs", path, "tmpfs", MountFlags::empty(), c"mode=755")?)
        }
        PlannedMount::Symlink(target) => {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            symlink(target, path)
        }
    }
}

fn attach_tree(path: &Path, tree: &OwnedFd) -> io::Result<()> {
    if !path.exists() {
        if FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode).is_dir() {
            fs::create_dir_all(path)?;
        } else {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            File::create(path)?;
        }
    }
    Ok(move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Replaces shared memory and the pseudo-terminals. Returns the paths of the latter, which are otherwise denied.
fn mount_private_devices() -> Vec<PathBuf> {
    let _ = mount("tmpfs", "/dev/shm", "tmpfs", MountFlags::empty(), None);
    match mount("devpts", "/dev/pts", "devpts", MountFlags::empty(), c"ptmxmode=666") {
        Ok(()) => vec!["/dev/pts".into(), "/dev/ptmx".into()],
        Err(_) => Vec::new(),
    }
}
