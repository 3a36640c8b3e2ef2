//! Finds the directories of a checkout that Python imports from because of `pip install -e`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use sa_os::environment;

/// setuptools maps each package to its directory in a module with this prefix, unless a `.pth` file suffices.
const FINDER_PREFIX: &str = "__editable__";

/// Searches the Python installations that `PATH` leads to, and the usual virtual environments of the checkout.
pub(crate) fn list_editable_directories(checkout_root: &Path) -> Vec<PathBuf> {
    let mut prefixes = vec![checkout_root.join(".venv"), checkout_root.join("venv")];
    for directory in env::split_paths(&environment::get_raw(environment::PATH).unwrap_or_default())
    {
        if directory.ends_with("shims") {
            prefixes.extend(list_entries(&directory.with_file_name("versions")));
        } else if directory.ends_with("bin")
            && !matches!(directory.to_str(), Some("/bin" | "/usr/bin"))
        {
            prefixes.push(directory.with_file_name(""));
        }
    }

    let mut directories = Vec::new();
    for library in prefixes.iter().flat_map(|prefix| list_entries(&prefix.join("lib"))) {
        if !library.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python")) {
            continue;
        }
        for name in ["site-packages", "dist-packages"] {
            directories.extend(
                list_entries(&library.join(name)).flat_map(|path| read_import_directories(&path)),
            );
        }
    }
    directories.retain(|directory| directory.starts_with(checkout_root));
    directories.sort();
    directories.dedup();
    directories
}

fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the directories that the file at `path` in `site-packages` makes importable.
fn read_import_directories(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_path_list = name.ends_with(".pth");
    if !(is_path_list || name.starts_with(FINDER_PREFIX)) || !path.is_file() {
        return Vec::new();
    }

    let text = fs::read_to_string(path).unwrap_or_default();
    if is_path_list {
        return text.lines().map(PathBuf::from).collect();
    }
    // `MAPPING = {'package': '/checkout/package'}`
    let mapping = text.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
    let package_paths = mapping.split('\'').filter(|field| field.starts_with('/'));
    package_paths
        .filter_map(|package_path| Some(Path::new(package_path).parent()?.to_owned()))
        .collect()
}
