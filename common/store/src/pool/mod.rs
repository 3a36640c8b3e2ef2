//! Queues without a daemon. The last line of a pool's file lists its waiting and running attempts.
//!
//! An entry counts only while its run is live, so ending or crashing frees a slot with no further
//! write. Each waiter watches the one ahead of it, and only the first watches the running attempts,
//! so one end wakes one process.

pub(crate) mod handle;
pub(crate) mod state;
pub(crate) mod ticket;
