//! The files of one sandbox, in a private directory of which commands can access only the subdirectories.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use sa_os::environment::{self, SA_SANDBOX_DIR};
use walkdir::WalkDir;

use crate::error::SandboxError;
use crate::policy::SandboxPolicy;

const NAME_PREFIX: &str = "sa-sandbox-";
const FALLBACK_PARENTS: [&str; 2] = ["/tmp", "/var/tmp"];
const SOCKET_NAME: &str = "socket";
const DENIALS_NAME: &str = "denied";
const MAX_DENIALS_BYTES: u64 = 1 << 20;
const PRIVATE_MODE: u32 = 0o700;

#[derive(Clone, Debug)]
pub struct ControlDirectory {
    path: PathBuf,
}

impl ControlDirectory {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// Returns the directory of the sandbox that belongs to the calling agent.
    pub fn from_environment() -> Option<Self> {
        environment::get_path(SA_SANDBOX_DIR).map(Self::new)
    }

    /// Creates an empty directory where the commands of `policy` cannot change it.
    pub(crate) fn create_directory(policy: &SandboxPolicy) -> Result<Self, SandboxError> {
        let mut parents = vec![tempfile::env::temp_dir()];
        parents.extend(FALLBACK_PARENTS.map(PathBuf::from));
        let mut last_error = io::ErrorKind::PermissionDenied.into();
        for parent in parents.iter().filter_map(|parent| parent.canonicalize().ok()) {
            if policy.is_writable(&parent) {
                continue;
            }
            let mut builder = tempfile::Builder::new();
            builder.prefix(NAME_PREFIX).permissions(Permissions::from_mode(PRIVATE_MODE));
            match builder.tempdir_in(parent) {
                Ok(directory) => return Ok(Self::new(directory.keep())),
                Err(error) => last_error = error,
            }
        }
        Err(SandboxError::wrap_io("create a temporary directory outside the writable ones")(
            last_error,
        ))
    }

    pub(crate) fn remove_directory(&self) {
        if fs::remove_dir_all(&self.path).is_ok() {
            return;
        }
        // Some caches, such as Go's, have read-only directories.
        for entry in WalkDir::new(&self.path).into_iter().flatten() {
            if entry.file_type().is_dir() {
                let _ = fs::set_permissions(entry.path(), Permissions::from_mode(PRIVATE_MODE));
            }
        }
        let _ = fs::remove_dir_all(&self.path);
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Returns the `TMPDIR` of commands.
    pub fn get_temp_directory(&self) -> PathBuf {
        self.path.join("tmp")
    }

    /// Returns the writable directory that replaces the caches in the user's home.
    pub fn get_cache_directory(&self) -> PathBuf {
        self.path.join("cache")
    }

    /// Returns a program that takes the arguments of bash, and runs bash in the sandbox.
    pub fn get_shell_path(&self) -> PathBuf {
        self.path.join("bash")
    }

    pub(crate) fn bind_socket(&self) -> io::Result<UnixListener> {
        self.with_socket_path(UnixListener::bind)
    }

    pub(crate) fn connect_socket(&self) -> io::Result<UnixStream> {
        self.with_socket_path(UnixStream::connect)
    }

    /// The path of a socket has at most 107 bytes, so it is given relative to a descriptor.
    fn with_socket_path<T>(&self, open_socket: fn(String) -> io::Result<T>) -> io::Result<T> {
        let directory = File::open(&self.path)?;
        open_socket(format!("/proc/self/fd/{}/{SOCKET_NAME}", directory.as_raw_fd()))
    }

    /// Records that a connection to `host` at `port` was denied.
    pub(crate) fn append_denial(&self, host: &str, port: u16) {
        let line = if host.contains(':') {
            format!("[{host}]:{port}\n")
        } else {
            format!("{host}:{port}\n")
        };
        if self.count_denial_bytes() < MAX_DENIALS_BYTES {
            let file = File::options().create(true).append(true).open(self.path.join(DENIALS_NAME));
            let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
        }
    }

    /// Returns the offset for [`Self::read_denied_hosts`] that skips the denials so far.
    pub(crate) fn count_denial_bytes(&self) -> u64 {
        self.path.join(DENIALS_NAME).metadata().map_or(0, |metadata| metadata.len())
    }

    /// Returns each distinct `HOST:PORT` that was denied after `offset`, up to `max_count`.
    pub fn read_denied_hosts(&self, offset: u64, max_count: usize) -> Vec<String> {
        let mut text = String::new();
        if let Ok(mut file) = File::open(self.path.join(DENIALS_NAME)) {
            let _ = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_to_string(&mut text));
        }

        let mut hosts: Vec<String> = Vec::new();
        for line in text.lines() {
            if hosts.len() < max_count && !hosts.iter().any(|host| host == line) {
                hosts.push(line.to_owned());
            }
        }
        hosts
    }
}
