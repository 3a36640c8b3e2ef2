//! A run's outputs and patches: plain files whose checksums are in the record.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::checksum::FileChecksum;
use crate::error::{Corruption, IoResultExt, Result, StoreError, StoreResultExt};
use crate::fs::FileSystem;
use crate::layout::{TEMP_PATCH_FILE, get_output_file_name, get_patch_file_name};
use crate::patch_stats::PatchStats;
use crate::record::Record;
use crate::run::directory::RunDirectory;
use crate::run_state::RunState;

const MAX_VERIFY_BUFFER_BYTES: u64 = 128 << 10;
const PATCH_BUFFER_BYTES: usize = 64 << 10;

/// A handle on a run's `output.N` and `patch.CRC` files.
pub struct RunOutput<'a> {
    directory: &'a RunDirectory,
}

impl<'a> RunOutput<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// Returns the output path of `attempt`. The file may be missing or still being written.
    pub fn get_path(&self, attempt: u32) -> PathBuf {
        self.directory.path.join(get_output_file_name(attempt))
    }

    /// Opens the output of `attempt` as it is now. Returns `None` if there is none.
    pub fn open_unverified(&self, attempt: u32) -> Result<Option<File>> {
        self.directory.context.fs.open_read_only(&self.get_path(attempt)).allow_missing()
    }

    /// Opens the output of the attempt in `record`: the answer if it completed, else partial output.
    pub fn open_verified(&self, record: &Record) -> Result<VerifiedFile> {
        let path = self.get_path(record.attempt);
        if record.state == RunState::Completed && record.output_checksum.is_none() && path.exists()
        {
            let cause = Corruption::MissingChecksum { run_id: record.id };
            return Err(StoreError::from_corruption(&path, cause));
        }
        let checksum = record.output_checksum.unwrap_or_default();
        VerifiedFile::open_and_verify(&self.directory.context.fs, path, checksum)
    }

    /// Opens an output that [`Self::open_verified`] has accepted for the same `record`. It is verified
    /// again only if its size has changed.
    pub fn reopen_verified(&self, record: &Record) -> Result<VerifiedFile> {
        let path = self.get_path(record.attempt);
        let byte_count = record.output_checksum.unwrap_or_default().byte_count;
        if let Ok(file) = self.directory.context.fs.open_read_only(&path)
            && file.metadata().is_ok_and(|metadata| metadata.len() == byte_count)
        {
            return Ok(VerifiedFile { path, file: Some(file), byte_count });
        }
        self.open_verified(record)
    }

    /// The file is created, or truncated, by the first non-empty write.
    pub fn create_writer(&self, attempt: u32) -> ChecksumWriter {
        ChecksumWriter::new(&self.directory.context.fs, self.get_path(attempt))
    }

    /// Returns `None` if no changes have been captured from a worktree.
    pub fn open_patch(&self, record: &Record) -> Result<Option<VerifiedFile>> {
        let Some(checksum) = record.worktree.as_ref().and_then(|worktree| worktree.patch_checksum)
        else {
            return Ok(None);
        };
        let path = self.get_patch_path(checksum);
        VerifiedFile::open_and_verify(&self.directory.context.fs, path, checksum).map(Some)
    }

    /// Saves `patch` and syncs it, because the worktree is about to be removed.
    pub fn save_patch(&self, mut patch: impl Read) -> Result<FileChecksum> {
        let fs = &self.directory.context.fs;
        let temp_path = self.directory.path.join(TEMP_PATCH_FILE);
        let mut writer = ChecksumWriter::new(fs, temp_path.clone());
        let mut buffer = vec![0; PATCH_BUFFER_BYTES];
        loop {
            let read_bytes =
                patch.read(&mut buffer).with_context("read the diff for", &temp_path)?;
            if read_bytes == 0 {
                break;
            }
            writer.append_bytes(&buffer[..read_bytes])?;
        }
        writer.sync_to_disk()?;

        if writer.file.is_some() {
            fs.rename_path(&temp_path, &self.get_patch_path(writer.checksum))?;
        }
        Ok(writer.checksum)
    }

    /// Counts the changes in the patch that [`Self::save_patch`] returned `checksum` for.
    pub fn read_patch_stats(&self, checksum: FileChecksum) -> Result<PatchStats> {
        if checksum.byte_count == 0 {
            return Ok(PatchStats::default());
        }
        let path = self.get_patch_path(checksum);
        let file = self.directory.context.fs.open_read_only(&path)?;
        PatchStats::from_patch(BufReader::new(file)).with_context("read", &path)
    }

    fn get_patch_path(&self, checksum: FileChecksum) -> PathBuf {
        self.directory.path.join(get_patch_file_name(checksum))
    }
}

/// An open file whose content matched its checksum.
pub struct VerifiedFile {
    path: PathBuf,
    /// `None` for empty content, which has no file.
    file: Option<File>,
    byte_count: u64,
}

impl VerifiedFile {
    fn open_and_verify(fs: &FileSystem, path: PathBuf, expected: FileChecksum) -> Result<Self> {
        let byte_count = expected.byte_count;
        if byte_count == 0 {
            return Ok(Self { path, file: None, byte_count });
        }
        let Some(mut file) = fs.open_read_only(&path).allow_missing()? else {
            return Err(StoreError::from_corruption(&path, Corruption::MissingFile));
        };

        let buffer_bytes = byte_count.min(MAX_VERIFY_BUFFER_BYTES) as usize;
        let mut actual = FileChecksum::default();
        io::copy(&mut BufReader::with_capacity(buffer_bytes, &file), &mut actual)
            .with_context("read", &path)?;
        if actual != expected {
            let cause = Corruption::ChecksumMismatch { byte_count };
            return Err(StoreError::from_corruption(&path, cause));
        }

        file.rewind().with_context("seek in", &path)?;
        Ok(Self { path, file: Some(file), byte_count })
    }

    pub fn get_byte_count(&self) -> u64 {
        self.byte_count
    }

    /// Does not move the read position. Returns `None` if the content is empty.
    pub fn read_last_byte(&self) -> Result<Option<u8>> {
        let Some(file) = &self.file else { return Ok(None) };
        let mut buffer = [0];
        file.read_exact_at(&mut buffer, self.byte_count - 1).with_context("read", &self.path)?;
        Ok(Some(buffer[0]))
    }

    /// Reads the remaining content.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.byte_count as usize);
        self.read_to_end(&mut bytes).with_context("read", &self.path)?;
        Ok(bytes)
    }
}

impl Read for VerifiedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(buffer),
            None => Ok(0),
        }
    }
}

impl Seek for VerifiedFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match &mut self.file {
            Some(file) => file.seek(position),
            None => Ok(0),
        }
    }
}

/// Writes an output or a patch from its start, and computes its checksum.
pub struct ChecksumWriter {
    fs: FileSystem,
    path: PathBuf,
    file: Option<File>,
    checksum: FileChecksum,
}

impl ChecksumWriter {
    fn new(fs: &FileSystem, path: PathBuf) -> Self {
        Self { fs: fs.clone(), path, file: None, checksum: FileChecksum::default() }
    }

    /// A failed call can be repeated with the same `bytes`.
    pub fn append_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.fs.create_file(&self.path)?),
        };

        let offset = self.checksum.byte_count;
        self.fs.retry_operation("write", &self.path, || file.write_all_at(bytes, offset))?;
        self.checksum.add_bytes(bytes);
        Ok(())
    }

    /// Returns the checksum of all successful writes, and removes the bytes of any failed one.
    pub fn finalize_checksum(&self) -> FileChecksum {
        if let Some(file) = &self.file {
            let _ = file.set_len(self.checksum.byte_count);
        }
        self.checksum
    }

    pub fn sync_to_disk(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        file.sync_all().with_context("sync", &self.path)
    }
}
