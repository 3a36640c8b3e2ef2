//! Switches the terminal to raw mode and the alternate screen, and restores it.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui_core::terminal::{Frame, Terminal};
use ratatui_crossterm::CrosstermBackend;
use sa_os::Signal;

const BUFFER_BYTES: usize = 64 << 10;

/// The terminal in full-screen mode. Dropping it restores the previous mode.
pub struct Screen {
    /// Never dropped: after a hangup, its destructor panics when it fails to print an error.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
}

impl Screen {
    pub fn enter_full_screen() -> io::Result<Self> {
        // A release build runs no destructor on a panic. In any build, a panic on any thread must end the process.
        let default_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic_info| {
            restore_terminal();
            default_hook(panic_info);
            std::process::abort()
        }));

        let backend = CrosstermBackend::new(BufWriter::with_capacity(BUFFER_BYTES, io::stdout()));
        let screen = Self { terminal: ManuallyDrop::new(Terminal::new(backend)?) };
        configure_terminal()?;
        Ok(screen)
    }

    pub fn draw_frame(&mut self, render_frame: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(render_frame)?;
        Ok(())
    }

    /// Sends SIGTSTP, which Ctrl-Z does not send in raw mode. Returns when the process is continued.
    pub fn suspend_process(&mut self) -> io::Result<()> {
        restore_terminal();
        rustix::process::kill_current_process_group(Signal::TSTP)?;
        // The swap clears the previous frame's buffer, so the next frame is drawn in full.
        self.terminal.swap_buffers();
        configure_terminal()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_terminal();
    }
}

fn configure_terminal() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    // Without bracketed paste, pasted characters would be handled as command keys.
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

/// Ignores errors, which occur after a hangup.
fn restore_terminal() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
