//! Implements `--engine`: runs one attempt of a workflow, as the child process of its supervisor.

use std::cell::RefCell;
use std::rc::Rc;

use sa_cli::output::Stdout;
use sa_cli::{Error, Exit, Result};
use sa_runs::authorization::{Caller, CallerRun};
use sa_store::{RunKind, Store};

use crate::call::options::CallDefaults;
use crate::call::planner::CallPlanner;
use crate::executor::run_script;
use crate::host::ScriptHost;
use crate::logger::WorkflowLogger;
use crate::scheduler::call_scheduler::CallScheduler;
use crate::script::source::Script;
use crate::steer::SteerQueue;
use crate::stored_command::StoredCommand;

#[derive(Debug, thiserror::Error)]
#[error("--engine is reserved for a workflow's supervisor; remove it")]
struct OutsideWorkflowError;

/// Runs the script on stdin as the workflow that `SA_RUN_ID` names, and prints its answer.
pub fn run_attempt(command: &StoredCommand) -> Result<Exit> {
    let caller = Caller::from_environment(&Store::open_default()?, None)?;
    let Some(CallerRun { run: workflow, request, .. }) = &caller.run else {
        return Err(Error::new_usage(OutsideWorkflowError));
    };
    let record = workflow.read_record()?;
    if record.kind != RunKind::Workflow {
        return Err(Error::new_usage(OutsideWorkflowError));
    }

    let script = Script::read_stdin(&command.script_name)?;
    let settings = &command.settings;
    let allows_write = request.grant.get_explicit_tools().has_tool("write");
    let planner = CallPlanner::new(CallDefaults { settings: settings.clone(), allows_write });
    let scheduler = CallScheduler::new(workflow, record.attempt, settings.clone())?;
    let logger = WorkflowLogger::new(workflow.clone(), record.attempt);
    let host = ScriptHost::new(planner, scheduler, SteerQueue::new(caller), logger);

    // The interpreter's callbacks share the host with the event loop.
    let host = Rc::new(RefCell::new(host));
    let script_result = run_script(&script, settings, &host)?;
    let Some(answer) = host.borrow_mut().finish_attempt(script_result)? else {
        return Ok(Exit::Failed);
    };

    let mut stdout = Stdout::new_buffered();
    stdout.write_bytes(answer.as_bytes())?;
    stdout.flush_buffer()?;
    Ok(Exit::Success)
}
