//! The supervisor: one process per run, which holds the run's lock and owns its child processes, timers and files.
//!
//! `lifecycle` takes a run from its queue to its final record. The queued runs of a batch share one `dispatcher`,
//! which forks a supervisor for each run when it is admitted. A `standby` replaces it if it dies.
//!
//! The modules form three layers, and each imports only from its own and those below it:
//!
//! - Steps: `attempt` and what it calls (`hooks`, `worktree`, `retry`, `conversation`, `pacer`, `command`, `remote`,
//!   `external_job`, `background_writers`, `checks`).
//! - `context`, which holds the parts of one attempt. Every step that blocks calls its `process_events`, so stop
//!   requests, timeouts, questions and descendants' usage are handled at any time. The exception is a git
//!   command that runs none of the user's filters.
//! - Parts, each of which owns its state: `event_loop`, `recorder`, `timer`, `inbox`, `question`, `usage`,
//!   `environment`, `sandbox` and `output`.

mod account_failure;
mod admission;
mod answer;
mod attempt;
mod background_writers;
mod checks;
mod command;
mod context;
mod conversation;
mod dispatcher;
mod effects;
mod environment;
mod error;
mod event_loop;
mod external_job;
mod halt;
mod hooks;
mod inbox;
mod lifecycle;
mod output;
mod pacer;
mod panic_hook;
mod parent;
mod provider_wait;
mod question;
mod recorder;
mod remote;
mod retry;
mod sandbox;
mod secrets;
mod standby;
mod task;
mod timer;
mod usage;
mod user_command;
mod work_process;
mod worktree;

pub use admission::AdmissionConditions;
pub use dispatcher::{BatchPlan, dispatch_batch, run_standby};
pub use halt::{HaltPlan, run_halt_monitor};
pub use lifecycle::supervise_run;
pub use standby::list_standby_fds;
