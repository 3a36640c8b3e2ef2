//! The files of one job.
//!
//! This provider writes `job.sh` and `prompt`. Both sbatch and the job write `id`. The job writes `stdout`,
//! `stderr` and `exit`. `lock` is held during a submission; sbatch inherits it, because sbatch can outlive
//! this process.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::error::{ProviderError, Result};

const STDERR_TAIL_BYTES: u64 = 600;

pub struct JobDirectory {
    path: PathBuf,
}

impl JobDirectory {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Blocks until no submission is in progress. The lock is held while the file is open.
    pub fn lock_submission(&self) -> Result<File> {
        self.access_file("lock", "lock", |path| {
            let file = File::options().create(true).append(true).open(path)?;
            fs2::FileExt::lock_exclusive(&file)?;
            Ok(file)
        })
    }

    pub fn write_prompt(&self, prompt: &str) -> Result<()> {
        self.access_file("write", "prompt", |path| fs::write(path, prompt))
    }

    /// Writes the batch script and returns its path.
    pub fn write_script(&self) -> Result<PathBuf> {
        self.access_file("write", "job.sh", |path| {
            fs::write(path, include_str!("job.sh"))?;
            Ok(path.to_owned())
        })
    }

    pub fn create_id_file(&self) -> Result<File> {
        self.access_file("create", "id", |path| File::create(path))
    }

    pub fn read_job_id(&self) -> Result<Option<String>> {
        let Some(text) = self.read_optional_file("id")? else { return Ok(None) };
        // A site's submit filter can print lines before the id, and a federation appends `;cluster`.
        let job_id =
            text.lines().rev().find_map(|line| line.split(';').next()?.parse::<u64>().ok());
        Ok(job_id.map(|job_id| job_id.to_string()))
    }

    pub fn read_exit_code(&self) -> Result<Option<i32>> {
        let Some(text) = self.read_optional_file("exit")? else { return Ok(None) };
        match text.trim().parse() {
            Ok(exit_code) => Ok(Some(exit_code)),
            Err(_) => Err(ProviderError::InvalidExitFile { path: self.path.join("exit") }),
        }
    }

    pub fn read_stdout(&self) -> Result<String> {
        self.access_file("read", "stdout", |path| fs::read(path).map(String::from_utf8_lossy_owned))
    }

    /// Returns the end of the job's stderr, unless that is blank or unreadable.
    pub fn read_stderr_tail(&self) -> Option<String> {
        let mut file = File::open(self.path.join("stderr")).ok()?;
        let offset = file.metadata().ok()?.len().saturating_sub(STDERR_TAIL_BYTES);
        file.seek(SeekFrom::Start(offset)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;

        let tail = String::from_utf8_lossy(&bytes).trim().to_owned();
        if tail.is_empty() { None } else { Some(tail) }
    }

    fn read_optional_file(&self, file_name: &str) -> Result<Option<String>> {
        self.access_file("read", file_name, |path| match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        })
    }

    fn access_file<T>(
        &self,
        operation: &'static str,
        file_name: &str,
        access: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T> {
        let path = self.path.join(file_name);
        access(&path).map_err(|source| ProviderError::Io { operation, path, source })
    }
}
