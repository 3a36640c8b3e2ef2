//! Reports the submitted runs: prints their ids, or with `-w` waits for them and prints their answers.

mod foreground;
mod reused_output;
pub mod submission;
pub mod submitted_run;
mod watchdog;
