//! Rejects text on stdin that a tool would otherwise ignore.

use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use sa_os::poll::{is_readable, wait_for_input};
use sa_os::stdin::RedirectedStdin;

use crate::diagnostic::print_diagnostic;
use crate::error::{Error, Result};

/// How long the previous command of a pipeline may take to write or exit.
const PIPELINE_TIMEOUT: Duration = Duration::from_secs(3);
/// A parent that has input writes it right after the spawn. Many keep a pipe open without ever writing to it.
const PARENT_WRITE_TIMEOUT: Duration = Duration::from_millis(50);

/// Fails if stdin was redirected for this process and has unread text. `input_paths` are the files that the tool
/// has read, and `hint` explains how to pass the text.
///
/// A stdin that is shared with the parent, as in a `while read` loop, is neither read nor waited for.
pub fn reject_unread_stdin(
    input_paths: impl IntoIterator<Item: AsRef<Path>>,
    hint: &str,
) -> Result<()> {
    let Some(redirection) = RedirectedStdin::detect_redirection() else { return Ok(()) };
    if input_paths.into_iter().any(|path| redirection.is_opened_by(path.as_ref())) {
        return Ok(());
    }

    let hint = format!("{hint}, or redirect stdin from /dev/null");
    let mut stdin = io::stdin().lock();
    if !is_readable(&stdin) {
        let is_pipeline = redirection.is_pipeline();
        let timeout = if is_pipeline { PIPELINE_TIMEOUT } else { PARENT_WRITE_TIMEOUT };
        wait_for_input(&[stdin.as_fd()], Some(Instant::now() + timeout))
            .map_err(|error| Error::from_io("poll stdin", error))?;

        if !is_readable(&stdin) {
            if is_pipeline {
                print_diagnostic(format!("the pipe on stdin is idle and will not be read; {hint}"));
            }
            return Ok(());
        }
    }

    if stdin.fill_buf().is_ok_and(|bytes| !bytes.trim_ascii().is_empty()) {
        return Err(Error::new_usage("stdin has text that would be ignored").with_hint(hint));
    }
    Ok(())
}
