//! The sections of the benchmark, one module each.

mod agents;
mod commands;
mod daily_cost;
mod depfile;
mod fan_out;
mod first_answer;
mod flow;
mod gc;
mod grep;
mod idle;
mod launch;
mod mcp;
mod memory;
mod merge;
mod native;
mod pi;
mod prompt_cache;
mod provider_faults;
mod rate_limits;
mod sandbox;
mod scale;
mod stop;
mod watch;
mod worktree_cache;

pub use memory::print_peak_rss;

use crate::context::BenchContext;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Section {
    /// The cost of one command and the latency of its waiter, against tsp
    Launch,
    /// The memory and wakeups of idle supervisors
    Idle,
    /// pi agents, against standalone pi
    Pi,
    /// Thousands of commands, against tsp and xargs
    FanOut,
    /// The latency of a fan-out's first answer, against GNU parallel
    FirstAnswer,
    /// The agents that make and ninja rerun after one file changes
    Depfile,
    /// Stopping runs that left processes behind, at two scales
    Stop,
    /// The built-in agent, against standalone pi and rg
    Native,
    /// The sandbox, against no sandbox and bubblewrap
    Sandbox,
    /// The overshoot of max_daily_cost, against that of --total-cost
    DailyCost,
    /// The shared prefix and the billed input of a fan-out, against the input after the task
    PromptCache,
    /// Batches under a provider's concurrency, request and token limits, against the ideal time
    RateLimits,
    /// pi agents under a concurrency limit, against standalone pi
    RateLimitsPi,
    /// Batches through an outage and an exhausted quota
    ProviderFaults,
    /// A thousand agent files
    Agents,
    /// A workflow's startup, calls and replay
    Flow,
    /// The size of sa-mcp's tool definitions, its paging and its launches, at two scales
    Mcp,
    /// Peak memory with large outputs
    Memory,
    /// The other commands, on a small input and on one ten times as large
    Commands,
    /// The latency and wakeups of sa-status --watch, against sa-wait
    Watch,
    /// Searching 10,000 runs, against rg
    Grep,
    /// sa-merge, against a loop of git apply and git commit
    Merge,
    /// make in reused worktrees, against a new git worktree each
    CacheMake,
    /// cargo in reused worktrees, against a new git worktree each
    CacheCargo,
    /// Deleting runs, against rm -rf
    Gc,
    /// A store of 100,000 runs, against an empty one and tsp -l
    Scale,
}

impl Section {
    pub fn run_benchmarks(self, context: &BenchContext) {
        match self {
            Self::Launch => launch::run_section(context),
            Self::Idle => idle::run_section(context),
            Self::Pi => pi::run_section(context),
            Self::FanOut => fan_out::run_section(context),
            Self::FirstAnswer => first_answer::run_section(context),
            Self::Depfile => depfile::run_section(context),
            Self::Stop => stop::run_section(context),
            Self::Native => native::run_section(context),
            Self::Sandbox => sandbox::run_section(context),
            Self::DailyCost => daily_cost::run_section(context),
            Self::PromptCache => prompt_cache::run_section(context),
            Self::RateLimits => rate_limits::run_section(context),
            Self::RateLimitsPi => rate_limits::run_pi_section(context),
            Self::ProviderFaults => provider_faults::run_section(context),
            Self::Agents => agents::run_section(context),
            Self::Flow => flow::run_section(context),
            Self::Mcp => mcp::run_section(context),
            Self::Memory => memory::run_section(context),
            Self::Commands => commands::run_section(context),
            Self::Watch => watch::run_section(context),
            Self::Grep => grep::run_section(context),
            Self::Merge => merge::run_section(context),
            Self::CacheMake => worktree_cache::run_section(context, &worktree_cache::MAKE),
            Self::CacheCargo => worktree_cache::run_section(context, &worktree_cache::CARGO),
            Self::Gc => gc::run_section(context),
            Self::Scale => scale::run_section(context),
        }
    }
}
