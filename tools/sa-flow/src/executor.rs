//! Executes a script: runs its JavaScript until it waits, settles one request, and repeats, all on one thread.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rquickjs::{Ctx, Exception, Function};
use sa_cli::launch::workflow::WorkflowSettings;
use sa_cli::{Error, Result};
use sa_config::TrustMode;
use sa_store::{Failure, FailureReason};
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::compiler::compile_script;
use crate::engine::cpu_time_limit::{CpuTimeLimit, MAX_CPU_TIME};
use crate::engine::exception::ScriptException;
use crate::engine::interpreter::{INTERNAL_FILE_NAME, evaluate_code, with_interpreter};
use crate::host::{ScriptExit, ScriptHost};
use crate::script::arguments::parse_script_args;
use crate::script::lookup::load_nested_script;
use crate::script::source::Script;
use crate::settlement::{RequestOutcome, Settlement};

const API_CODE: &str = include_str!("../js/api.js");
const URL_CODE: &str = include_str!("../js/url.js");

/// The reasons for which sa-flow terminates a script that has not thrown.
#[derive(Debug, thiserror::Error)]
enum TerminationError {
    #[error(
        "the script used {}s of CPU time without waiting for an agent; check for an infinite loop",
        MAX_CPU_TIME.as_secs()
    )]
    CpuTimeExceeded,
    #[error("deadlock: the script awaits a promise that nothing can settle")]
    Deadlock,
}

/// The values from which `api.js` builds the script's globals.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ApiSetup<'a> {
    #[serde(rename = "file")]
    script_name: &'a str,
    cwd: PathBuf,
    max_cost: Option<f64>,
    max_tokens: Option<u64>,
    /// An absent field is `undefined` in the script, which differs from `--args null`.
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Value>,
}

/// Runs `script` until it ends or cannot continue. The inner result is its answer or its failure.
pub fn run_script(
    script: &Script,
    settings: &WorkflowSettings,
    host: &Rc<RefCell<ScriptHost>>,
) -> Result<Result<String, Failure>> {
    let setup_json = format_api_setup(script, settings)?;
    with_interpreter(|context, cpu_time_limit| {
        let body = compile_script(context, script)?;
        let exit = match start_script(context, body, host, setup_json, settings.get_trust_mode()) {
            Ok(settle_request) => run_event_loop(context, &settle_request, host, cpu_time_limit)?,
            Err(error) => build_failed_exit(ScriptException::from_error(context, error)),
        };
        Ok(convert_exit(exit, script, cpu_time_limit))
    })
}

fn format_api_setup(script: &Script, settings: &WorkflowSettings) -> Result<String> {
    let budget = settings.get_budget();
    let setup = ApiSetup {
        script_name: &script.name,
        cwd: std::env::current_dir()
            .map_err(|error| Error::from_io("get the working directory", error))?,
        max_cost: budget.cost,
        max_tokens: budget.tokens,
        args: settings.args.as_deref().map(parse_script_args).transpose()?,
    };
    serde_json::to_string(&setup).map_err(Error::new_internal)
}

/// Calls `api.js` with its callbacks, which starts `body`. Returns the function that settles a request.
fn start_script<'js>(
    context: &Ctx<'js>,
    body: Function<'js>,
    host: &Rc<RefCell<ScriptHost>>,
    setup_json: String,
    trust_mode: TrustMode,
) -> rquickjs::Result<Function<'js>> {
    let host = Rc::clone(host);
    let send_request = move |context: Ctx<'js>, request_json: String| {
        let reply = host.borrow_mut().handle_request(&request_json);
        reply.map(|reply| reply.to_string()).map_err(|error| throw_error(&context, &error))
    };
    let load_workflow = move |context: Ctx<'js>, reference: String, calling_script_name: String| {
        load_nested_script(&reference, Path::new(&calling_script_name), trust_mode)
            .and_then(|script| compile_script(&context, &script))
            .map_err(|error| throw_error(&context, &error))
    };
    let load_url_classes = |context: Ctx<'js>| {
        evaluate_code::<rquickjs::Value>(&context, INTERNAL_FILE_NAME, URL_CODE)
    };

    let api: Function = evaluate_code(context, INTERNAL_FILE_NAME, API_CODE)?;
    api.call((
        Function::new(context.clone(), send_request)?,
        Function::new(context.clone(), load_workflow)?,
        Function::new(context.clone(), load_url_classes)?,
        setup_json,
        body,
    ))
}

fn throw_error(context: &Ctx, error: &Error) -> rquickjs::Error {
    Exception::throw_message(context, &error.to_string())
}

fn run_event_loop<'js>(
    context: &Ctx<'js>,
    settle_request: &Function<'js>,
    host: &RefCell<ScriptHost>,
    cpu_time_limit: &CpuTimeLimit,
) -> Result<ScriptExit> {
    loop {
        if let Err(exception) = run_pending_jobs(context) {
            return Ok(build_failed_exit(exception));
        }

        let exit = host.borrow_mut().take_script_exit();
        match exit {
            Some(exit @ ScriptExit::Threw { .. }) => return Ok(exit),
            // The interrupt aborted part of the script, so even a returned answer is invalid.
            _ if cpu_time_limit.is_exceeded() => {
                let exception = ScriptException::from_message(TerminationError::CpuTimeExceeded);
                return Ok(build_failed_exit(exception));
            }
            Some(exit) => return Ok(exit),
            None => {}
        }

        let settlement = host.borrow_mut().wait_for_settlement()?;
        let Some(Settlement { request_id, outcome }) = settlement else {
            return Ok(build_failed_exit(ScriptException::from_message(
                TerminationError::Deadlock,
            )));
        };
        if restarts_cpu_interval(&outcome) {
            cpu_time_limit.restart_interval();
        }
        if let Err(error) = settle_request.call::<_, ()>((request_id.0, json!(outcome).to_string()))
        {
            return Ok(build_failed_exit(ScriptException::from_error(context, error)));
        }
    }
}

/// Runs promise callbacks until there are none left.
fn run_pending_jobs(context: &Ctx) -> Result<(), ScriptException> {
    let Err(error) = context.drain_jobs() else { return Ok(()) };
    match error.into_value(context) {
        Ok(thrown_value) => Err(ScriptException::from_value(&thrown_value)),
        Err(error) => Err(ScriptException::from_message(error)),
    }
}

/// Calls are limited in number and agents in time, but a loop of any other request could be infinite.
fn restarts_cpu_interval(outcome: &RequestOutcome) -> bool {
    match outcome {
        RequestOutcome::CallCompleted(_)
        | RequestOutcome::AgentFailed { .. }
        | RequestOutcome::CommandEnded { .. }
        | RequestOutcome::CallRejected { .. }
        | RequestOutcome::BudgetExceeded { .. } => true,
        RequestOutcome::AgentStatus { state, .. } => state.is_live(),
        RequestOutcome::SteerReceipt(_) => false,
    }
}

fn build_failed_exit(exception: ScriptException) -> ScriptExit {
    ScriptExit::Threw { exception, reason: FailureReason::Exit }
}

fn convert_exit(
    exit: ScriptExit,
    script: &Script,
    cpu_time_limit: &CpuTimeLimit,
) -> Result<String, Failure> {
    let (mut exception, reason) = match exit {
        ScriptExit::Returned { answer } => return Ok(answer),
        ScriptExit::Threw { exception, reason } => (exception, reason),
    };

    // The exception of an interrupt has the location of the loop, but its message is only "interrupted".
    if cpu_time_limit.is_exceeded() {
        exception.message = TerminationError::CpuTimeExceeded.to_string();
    }
    if exception.location.is_none() {
        return Err(Failure::new(reason, format!("{}: {exception}", script.name)));
    }
    Err(Failure::new(reason, exception))
}
