//! Creates a QuickJS interpreter, and evaluates code in it.

use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, FromJs, Function, Runtime, Value};
use sa_cli::{Error, Result};

use crate::engine::cpu_time_limit::CpuTimeLimit;

const MAX_MEMORY_BYTES: usize = 512 << 20;
/// The file name of sa-flow's own JavaScript in stack traces.
pub const INTERNAL_FILE_NAME: &str = "<sa-flow>";
/// The global function of `api.js` that records unhandled rejections.
const REJECTION_TRACKER_NAME: &str = "__trackRejection";

/// Calls `use_interpreter` with a new interpreter.
pub fn with_interpreter<T>(
    use_interpreter: impl FnOnce(&Ctx, &CpuTimeLimit) -> Result<T>,
) -> Result<T> {
    let runtime = Runtime::new().map_err(convert_setup_error)?;
    runtime.set_memory_limit(MAX_MEMORY_BYTES);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(track_rejection)));

    let cpu_time_limit = Rc::new(CpuTimeLimit::new());
    let handler_limit = Rc::clone(&cpu_time_limit);
    runtime.set_interrupt_handler(Some(Box::new(move || handler_limit.should_interrupt())));

    let context = Context::full(&runtime).map_err(convert_setup_error)?;
    context.with(|context| use_interpreter(&context, &cpu_time_limit))
}

/// Evaluates `code` in non-strict mode. Stack traces attribute it to `file_name`.
pub fn evaluate_code<'js, T: FromJs<'js>>(
    context: &Ctx<'js>,
    file_name: &str,
    code: impl Into<Vec<u8>>,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file_name.to_owned());
    context.eval_with_options(code, options)
}

fn track_rejection<'js>(
    context: Ctx<'js>,
    promise: Value<'js>,
    reason: Value<'js>,
    is_handled: bool,
) {
    if let Ok(tracker) = context.globals().get::<_, Function>(REJECTION_TRACKER_NAME) {
        // QuickJS gives this callback no way to report an error.
        let _ = tracker.call::<_, ()>((promise, reason, is_handled));
    }
}

fn convert_setup_error(error: rquickjs::Error) -> Error {
    Error::new_internal(error).with_context("cannot create the JavaScript interpreter")
}
