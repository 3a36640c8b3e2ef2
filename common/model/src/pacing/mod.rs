//! Adapts the requests of one provider account to limits that the provider does not publish.
//!
//! [`throttle::Throttle`] is the state that all runs of an account share. It combines a `window`, which limits
//! concurrency and rate, with a `pause` of all requests. The caller supplies the time, so `simulation` can test
//! the control law against many kinds of provider.

mod pause;
pub mod rejection;
pub mod retry;
#[cfg(test)]
mod simulation;
pub mod throttle;
pub mod time;
mod window;
