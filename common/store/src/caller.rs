//! Decides whether this process acts for a command in a sandbox.

use sa_os::environment::{self, GATE_STEP, SA_STEP};

use crate::request::Request;

/// `request` is that of the calling run. Its hooks and its setup command are outside the sandbox. A command inside
/// cannot impersonate one of those, because the sandbox's server sets the variables of the sa tools.
pub fn is_sandboxed_caller(request: &Request) -> bool {
    match environment::get_raw(SA_STEP) {
        None => request.get_work_sandbox().is_some(),
        Some(step) => step == GATE_STEP && request.sandbox.is_some(),
    }
}
