//! Maps the name of a runner to its implementation.

use sa_config::RunnerName;

use crate::runner::Runner;
use crate::{claude, codex, native, pi};

pub fn get_runner(name: RunnerName) -> &'static dyn Runner {
    match name {
        RunnerName::Pi => &pi::PiRunner,
        RunnerName::Claude => &claude::ClaudeRunner,
        RunnerName::Codex => &codex::CodexRunner,
        RunnerName::Native => &native::NativeRunner,
    }
}
