//! Sends signals, and delivers caught ones through a pipe so that one `poll` can wait for everything.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use rustix::process::{Pid, Signal};

use crate::poll::set_nonblocking;

/// The signals that request the termination of a process.
pub const TERMINATION_SIGNALS: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// The write end of the [`SignalReceiver`]'s pipe, or -1. A signal handler can reach only statics.
static SIGNAL_PIPE_FD: AtomicI32 = AtomicI32::new(-1);
/// The latest termination signal that was caught, or 0.
static CAUGHT_TERMINATION_SIGNAL: AtomicI32 = AtomicI32::new(0);
/// Whether an [`ExitTimeout`] exists.
static HAS_EXIT_TIMEOUT: AtomicBool = AtomicBool::new(false);

const EXIT_TIMEOUT_SECONDS: libc::c_uint = 5;

/// Sends `signal` to a process, which may have exited already.
pub fn signal_process(pid: Pid, signal: Signal) {
    let _ = rustix::process::kill_process(pid, signal);
}

/// Sends `signal` to the process group of `leader_pid`, which may be empty already.
pub fn signal_group(leader_pid: Pid, signal: Signal) {
    let _ = rustix::process::kill_process_group(leader_pid, signal);
}

/// Terminates this process with `signal`, so that the calling shell sees that it was signalled.
pub fn exit_with_signal(signal: Signal) -> ! {
    restore_default_action(signal);
    signal_process(rustix::process::getpid(), signal);
    std::process::exit(128 + signal.as_raw())
}

/// Gives a tool the signal behavior of an ordinary process, whatever started it.
pub fn initialize_signals() {
    // An ignored SIGCHLD is inherited, and makes every wait for a child fail.
    restore_default_action(Signal::CHILD);

    // The kernel discards the signals for which PID 1, such as a container's command, has no handler.
    if rustix::process::getpid().is_init() {
        let handler = exit_on_signal as extern "C" fn(_) as libc::sighandler_t;
        for signal in TERMINATION_SIGNALS {
            if set_disposition(signal.as_raw(), handler) == libc::SIG_IGN {
                set_disposition(signal.as_raw(), libc::SIG_IGN);
            }
        }
    }
}

/// Returns whether this process ignores `signal`, as a background command of a script ignores SIGINT.
pub fn is_signal_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: a zeroed `sigaction` is valid, and a null new action changes nothing.
    unsafe {
        libc::sigaction(signal.as_raw(), std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// This is async-signal-safe, so a child may call it between fork and exec.
pub(crate) fn restore_default_action(signal: Signal) {
    set_disposition(signal.as_raw(), libc::SIG_DFL);
}

extern "C" fn exit_on_signal(signal: libc::c_int) {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(128 + signal) }
}

extern "C" fn forward_signal(signal: libc::c_int) {
    let fd = SIGNAL_PIPE_FD.load(Ordering::Relaxed);
    if fd >= 0 {
        // SAFETY: the descriptor is removed from `SIGNAL_PIPE_FD` before it is closed.
        let pipe = unsafe { BorrowedFd::borrow_raw(fd) };
        let _ = rustix::io::write(pipe, &[signal as u8]);
    }
    if TERMINATION_SIGNALS.iter().any(|candidate| candidate.as_raw() == signal) {
        CAUGHT_TERMINATION_SIGNAL.store(signal, Ordering::SeqCst);
        if HAS_EXIT_TIMEOUT.load(Ordering::SeqCst) {
            start_exit_timer();
        }
    }
}

/// This is async-signal-safe.
fn start_exit_timer() {
    extern "C" fn raise_caught_signal(_: libc::c_int) {
        let signal = CAUGHT_TERMINATION_SIGNAL.load(Ordering::SeqCst);
        set_disposition(signal, libc::SIG_DFL);
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(signal) };
        exit_on_signal(signal);
    }

    set_disposition(libc::SIGALRM, raise_caught_signal as extern "C" fn(_) as libc::sighandler_t);
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(EXIT_TIMEOUT_SECONDS) };
}

/// Returns the previous disposition.
fn set_disposition(signal: libc::c_int, disposition: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the handlers that this module passes are async-signal-safe.
    unsafe { libc::signal(signal, disposition) }
}

/// A descriptor that is readable after a caught signal has arrived. A process has at most one.
/// After it is dropped, the caught signals are discarded.
pub struct SignalReceiver {
    reader: PipeReader,
    _writer: PipeWriter,
}

impl SignalReceiver {
    pub fn catch_signals(signals: &[Signal]) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        set_nonblocking(&reader)?;
        set_nonblocking(&writer)?;
        SIGNAL_PIPE_FD.store(writer.as_raw_fd(), Ordering::Relaxed);

        let handler = forward_signal as extern "C" fn(_) as libc::sighandler_t;
        for &signal in signals {
            let previous_disposition = set_disposition(signal.as_raw(), handler);
            // Under nohup(1), SIGHUP must stay ignored.
            if signal == Signal::HUP && previous_disposition == libc::SIG_IGN {
                set_disposition(signal.as_raw(), libc::SIG_IGN);
            }
        }
        Ok(Self { reader, _writer: writer })
    }

    /// Bounds the delay of a termination signal during calls that can block, such as a write to a full pipe.
    pub fn set_exit_timeout(&self) -> ExitTimeout {
        HAS_EXIT_TIMEOUT.store(true, Ordering::SeqCst);
        if CAUGHT_TERMINATION_SIGNAL.load(Ordering::SeqCst) != 0 {
            start_exit_timer();
        }
        ExitTimeout(())
    }

    /// Drains the pipe, and returns one of [`TERMINATION_SIGNALS`] if any has arrived.
    pub fn take_termination_signal(&self) -> Option<Signal> {
        let mut received = Vec::new();
        // The read always ends with `WouldBlock`.
        let _ = (&self.reader).read_to_end(&mut received);
        TERMINATION_SIGNALS.into_iter().find(|signal| received.contains(&(signal.as_raw() as u8)))
    }
}

impl AsFd for SignalReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Drop for SignalReceiver {
    fn drop(&mut self) {
        SIGNAL_PIPE_FD.store(-1, Ordering::Relaxed);
    }
}

/// A caught termination signal terminates the process after five seconds, unless this guard is dropped first.
#[must_use]
pub struct ExitTimeout(());

impl Drop for ExitTimeout {
    fn drop(&mut self) {
        HAS_EXIT_TIMEOUT.store(false, Ordering::SeqCst);
        if CAUGHT_TERMINATION_SIGNAL.load(Ordering::SeqCst) != 0 {
            // SAFETY: `alarm` has no preconditions.
            unsafe { libc::alarm(0) };
        }
    }
}

/// Blocks all signals until it is dropped.
pub(crate) struct BlockedSignals {
    mask_to_restore: libc::sigset_t,
}

impl BlockedSignals {
    pub(crate) fn block_all() -> Self {
        let mut all_signals = MaybeUninit::uninit();
        let mut previous_mask = MaybeUninit::zeroed();
        // SAFETY: each set is initialized before it is read.
        unsafe {
            libc::sigfillset(all_signals.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, all_signals.as_ptr(), previous_mask.as_mut_ptr());
            Self { mask_to_restore: previous_mask.assume_init() }
        }
    }

    /// In a forked child, restores the default dispositions, discards pending termination signals and
    /// unblocks all signals. SIGPIPE stays ignored, as the standard library expects.
    pub(crate) fn reset_signals(mut self) {
        SIGNAL_PIPE_FD.store(-1, Ordering::Relaxed);
        for signal in TERMINATION_SIGNALS {
            // Ignoring a signal discards its pending instance.
            set_disposition(signal.as_raw(), libc::SIG_IGN);
        }
        for signal in (1..32).filter(|&signal| signal != libc::SIGPIPE) {
            set_disposition(signal, libc::SIG_DFL);
        }
        // SAFETY: the pointer refers to an initialized set.
        unsafe { libc::sigemptyset(&mut self.mask_to_restore) };
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the pointer refers to an initialized set.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.mask_to_restore, null_mut()) };
    }
}
