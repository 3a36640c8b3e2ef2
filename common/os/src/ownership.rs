//! Marks the processes that serve a run without belonging to it, such as an ssh `ControlMaster` that a launcher
//! starts. Orphan cleanup skips them.
//!
//! The marker is a soft `RLIMIT_LOCKS`, which Linux does not enforce. A variable would not do: ssh overwrites its
//! environment with its process title, whereas a limit is inherited through that, `setsid` and `env -i`.

/// The soft limit on file locks of a shared process.
pub const SHARED_PROCESS_LOCK_LIMIT: u64 = 1_000_000_073;

/// Whether the processes that a command leaves behind are terminated with the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessOwnership {
    /// The same as for this process. The children of a supervisor belong to its run.
    Inherited,
    /// They keep running, because other runs or the user may depend on them.
    Shared,
}
