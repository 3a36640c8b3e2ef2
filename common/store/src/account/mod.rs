//! Paces the runs that use one provider account. Its file has one line: the throttle, the runs that have a permit,
//! and the queue of those that wait for one.
//!
//! Only the first waiter can get a permit, and each update wakes it. An entry counts only while its supervisor has
//! the run's wakeup FIFO open, so the waiters, which recheck on a timer, remove the entries of killed runs.

pub(crate) mod failure;
mod state;
pub(crate) mod ticket;
