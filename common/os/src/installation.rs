//! Finds the sa tools, which are all installed in one directory.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error("cannot determine the path of the running executable: {0}")]
    CurrentExecutable(#[source] io::Error),
    #[error("{} is missing; install the sa tools in one directory", path.display())]
    MissingTool { path: PathBuf },
}

/// Returns the directory of the running executable.
pub fn get_tools_directory() -> Result<PathBuf, InstallationError> {
    let mut path = std::env::current_exe().map_err(InstallationError::CurrentExecutable)?;
    path.pop();
    Ok(path)
}

/// Returns the path of the sa tool `name`, such as `sa-launch`.
pub fn find_tool(name: &str) -> Result<PathBuf, InstallationError> {
    let path = get_tools_directory()?.join(name);
    if !path.is_file() {
        return Err(InstallationError::MissingTool { path });
    }
    Ok(path)
}
