//! Resolves a run's options, agent file, caller, variables and config into a `Request`.
//!
//! Every validation happens here, before anything is written to the store. `pipeline.rs` lists the steps. A
//! launch and a resume take the same steps, and differ in the `RunDefaults` that they start from.

mod agent_file;
mod budget;
mod cache;
mod client;
pub mod context;
mod defaults;
mod dependencies;
mod depfile;
mod directory;
mod error;
mod image;
mod inputs;
pub mod key;
mod limits;
mod new_run;
mod output;
pub mod pipeline;
pub mod pool;
pub mod preview;
pub mod resolved;
mod resumed_prompt;
mod resumed_run;
mod sandbox;
mod sandbox_nesting;
mod tags;
mod task;
mod task_resolver;
mod template;
mod work;
mod worktree;
mod worktree_base;
mod worktree_options;
