//! The runs of an invocation, from just before they start until they are reported.

use std::io::PipeWriter;

use sa_cli::output::Stdout;
use sa_cli::render::json::RunSummary;
use sa_cli::{Exit, Result, print_diagnostic};
use sa_store::Store;

use crate::invocation::{Invocation, OutputFormat};
use crate::wait::foreground::ForegroundWait;
use crate::wait::reused_output::write_reused_outputs;
use crate::wait::submitted_run::SubmittedRuns;

pub struct Submission<'a> {
    invocation: &'a Invocation,
    store: &'a Store,
    runs: SubmittedRuns,
    /// `None` without `-w`.
    foreground_wait: Option<ForegroundWait>,
}

impl<'a> Submission<'a> {
    /// Must be called before any supervisor is forked, so that with `-w` no signal or sa-gc pass is missed.
    pub fn new(
        invocation: &'a Invocation,
        store: &'a Store,
        mut runs: SubmittedRuns,
    ) -> Result<Self> {
        let mut foreground_wait = None;
        if invocation.should_wait {
            foreground_wait = Some(ForegroundWait::new(store, &runs)?);
            // The wait has its own lease on all runs.
            runs.gc_lease = None;
        }
        Ok(Self { invocation, store, runs, foreground_wait })
    }

    /// Returns the pipe that each supervisor must keep open until its `--on-end` hook has exited.
    pub fn get_hook_status_pipe(&self) -> Option<&PipeWriter> {
        self.foreground_wait.as_ref()?.get_hook_status_pipe()
    }

    pub fn report_runs(self) -> Result<Exit> {
        for notice in &self.runs.notices {
            print_diagnostic(notice);
        }
        if let Some(foreground_wait) = self.foreground_wait {
            let exit = foreground_wait.wait_for_runs(self.store, &self.runs, self.invocation)?;
            return Ok(if self.runs.has_unwritten_output { exit.max(Exit::Failed) } else { exit });
        }

        let exit = write_reused_outputs(self.store, &self.runs, None)?;
        let mut stdout = Stdout::new_buffered();
        for run in self.runs.iter() {
            match self.invocation.format {
                OutputFormat::Text => writeln!(stdout, "{}", run.run_id)?,
                OutputFormat::Json => {
                    let run = self.store.get_run(run.run_id);
                    stdout
                        .write_json_line(&RunSummary::read_from_run(&run, &run.read_record()?))?;
                }
            }
        }
        stdout.flush_buffer()?;
        Ok(exit)
    }
}
