//! Writes styled text to stdout, and accumulates the exit code of the errors reported on the way.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use sa_cli::output::Stdout;
use sa_cli::render::style::{Paragraph, TextStyle};
use sa_cli::render::width::{get_display_width, truncate_to_width};
use sa_cli::{Error, Exit, Result, terminal};
use sa_store::Listing;

const DEFAULT_TERMINAL_WIDTH: usize = 80;

pub struct Printer {
    pub stdout: Stdout,
    terminal_width: Option<usize>,
    is_color_enabled: bool,
    exit: Exit,
}

impl Printer {
    pub fn new() -> Self {
        Self {
            stdout: Stdout::new_buffered(),
            terminal_width: read_terminal_width(),
            is_color_enabled: terminal::is_color_enabled(),
            exit: Exit::Success,
        }
    }

    /// Returns `None` if stdout is not a terminal.
    pub fn get_terminal_width(&self) -> Option<usize> {
        self.terminal_width
    }

    /// Reports an error of one run. The other runs are still printed.
    pub fn report_error(&mut self, error: &Error) {
        // Keeps stdout and stderr in order. A write error recurs at the final flush.
        let _ = self.stdout.flush_buffer();
        self.exit = self.exit.max(error.get_exit());
        sa_cli::report_error(error);
    }

    /// Flushes stdout, reports the unreadable runs of `listing`, and returns the exit code.
    pub fn finish_output<T>(
        mut self,
        print_result: Result<()>,
        listing: Listing<T>,
    ) -> Result<Exit> {
        let result = print_result.and_then(|()| self.stdout.flush_buffer());
        for unreadable_run in listing.unreadable_runs {
            self.report_error(&unreadable_run.error.into());
        }
        // Freeing each record would only delay the exit.
        std::mem::forget(listing.records);
        match result {
            Err(error) if !error.is_closed_stdout() => Err(error),
            _ => Ok(self.exit),
        }
    }

    pub fn write_styled(&mut self, style: TextStyle, text: &str) -> Result<()> {
        match get_sgr_code(style) {
            Some(code) if self.is_color_enabled && !text.is_empty() => {
                write!(self.stdout, "\x1b[{code}m{text}\x1b[m")
            }
            _ => self.stdout.write_bytes(text.as_bytes()),
        }
    }

    pub fn write_heading(&mut self, text: &str) -> Result<()> {
        self.write_styled(TextStyle::Bold, &terminal::to_single_line(text))?;
        writeln!(self.stdout)
    }

    pub fn write_paragraph(&mut self, paragraph: &Paragraph) -> Result<()> {
        let Paragraph { style, label, text, is_single_line } = paragraph;
        let indent = get_display_width(label);
        let mut lines = text.split('\n');

        let first_line = lines.next().unwrap_or_default();
        self.write_styled(*style, if first_line.is_empty() { label.trim_end() } else { label })?;
        match self.terminal_width {
            Some(width) if *is_single_line => {
                writeln!(
                    self.stdout,
                    "{}",
                    truncate_to_width(first_line, width.saturating_sub(indent))
                )?;
            }
            _ => writeln!(self.stdout, "{first_line}")?,
        }

        for line in lines {
            let line_indent = if line.is_empty() { 0 } else { indent };
            writeln!(self.stdout, "{:line_indent$}{line}", "")?;
        }
        Ok(())
    }
}

/// Returns the descriptor of `stdout` if it is a pipe or FIFO that is open only for writing. It is never readable, but
/// `poll` reports an error once its reader has closed it.
pub fn get_pipe_fd(stdout: &io::Stdout) -> Option<BorrowedFd<'_>> {
    let is_write_only = fcntl_getfl(stdout).is_ok_and(|flags| flags.contains(OFlags::WRONLY));
    let is_pipe =
        fstat(stdout).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
    (is_write_only && is_pipe).then(|| stdout.as_fd())
}

fn read_terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    match rustix::termios::tcgetwinsize(io::stdout()) {
        Ok(size) if size.ws_col > 0 => Some(size.ws_col.into()),
        _ => Some(DEFAULT_TERMINAL_WIDTH),
    }
}

/// Returns the parameter of the Select Graphic Rendition escape sequence for `style`.
fn get_sgr_code(style: TextStyle) -> Option<u8> {
    match style {
        TextStyle::Plain => None,
        TextStyle::Bold => Some(1),
        TextStyle::Dim => Some(2),
        TextStyle::Error => Some(31),
        TextStyle::Success => Some(32),
        TextStyle::Attention => Some(33),
        TextStyle::Active => Some(36),
    }
}
