//! Tracks the requests in progress, and passes each to the handler.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::cancellation::{CancellationSource, CancellationToken};
use super::error::{JsonRpcError, MessageError};
use super::message::{IncomingMessage, Request, RequestId};
use super::output::{build_error_response, build_success_response};

/// The methods of a server.
pub trait RequestHandler: Send + Sync + 'static {
    /// Returns whether `request` needs its own thread. All other requests are handled in arrival order.
    fn may_block(&self, request: &Request) -> bool;

    fn handle_request(
        &self,
        request: Request,
        cancellation: &CancellationToken,
    ) -> Result<Value, JsonRpcError>;

    /// Called when stdin has closed, before the requests in progress are interrupted.
    fn prepare_shutdown(&self) {}
}

/// A message that requires a response.
pub enum PendingResponse {
    Accepted { id: RequestId, request: Request, cancellation: CancellationToken },
    Rejected { id: Option<RequestId>, error: MessageError },
}

pub struct Dispatcher<H> {
    handler: H,
    active_requests: Mutex<HashMap<RequestId, CancellationSource>>,
}

impl<H: RequestHandler> Dispatcher<H> {
    pub fn new(handler: H) -> Self {
        Self { handler, active_requests: Mutex::default() }
    }

    /// Registers a request or applies a cancellation. Call it on the reading thread, so that a cancellation
    /// always finds the request that preceded it.
    pub fn accept_message(&self, message: IncomingMessage) -> Option<PendingResponse> {
        match message {
            IncomingMessage::Request(id, request) => Some(match self.register_request(&id) {
                Ok(cancellation) => PendingResponse::Accepted { id, request, cancellation },
                Err(error) => PendingResponse::Rejected { id: Some(id), error },
            }),
            IncomingMessage::Invalid(id, error) => Some(PendingResponse::Rejected { id, error }),
            IncomingMessage::Cancellation(id) => {
                if let Some(source) = self.lock_active_requests().remove(&id) {
                    source.cancel_request();
                }
                None
            }
            IncomingMessage::Ignored => None,
        }
    }

    pub fn may_block(&self, pending: &PendingResponse) -> bool {
        match pending {
            PendingResponse::Accepted { request, .. } => self.handler.may_block(request),
            PendingResponse::Rejected { .. } => false,
        }
    }

    /// Runs the handler for an accepted request. Returns `None` if the request was cancelled.
    pub fn compute_response(&self, pending: PendingResponse) -> Option<Value> {
        match pending {
            PendingResponse::Rejected { id, error } => {
                Some(build_error_response(id.as_ref(), error))
            }
            PendingResponse::Accepted { id, request, cancellation } => {
                let result = self.handler.handle_request(request, &cancellation);
                if cancellation.is_cancelled() {
                    return None;
                }

                self.lock_active_requests().remove(&id);
                Some(match result {
                    Ok(result) => build_success_response(&id, result),
                    Err(error) => build_error_response(Some(&id), error),
                })
            }
        }
    }

    /// Interrupts every request in progress. Each still gets a response.
    pub fn interrupt_requests(&self) {
        self.handler.prepare_shutdown();
        self.lock_active_requests().clear();
    }

    fn register_request(&self, id: &RequestId) -> Result<CancellationToken, MessageError> {
        let mut active_requests = self.lock_active_requests();
        if active_requests.contains_key(id) {
            return Err(MessageError::DuplicateId);
        }

        let (source, token) =
            CancellationSource::create_pair().map_err(MessageError::CancellationPipe)?;
        active_requests.insert(id.clone(), source);
        Ok(token)
    }

    fn lock_active_requests(&self) -> MutexGuard<'_, HashMap<RequestId, CancellationSource>> {
        self.active_requests.lock().expect("no thread panics while it holds the lock")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jsonrpc::message::parse_line;

    const REQUEST_LINE: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "check"}"#;

    /// Responds with whether the request is interrupted.
    struct InterruptReporter;

    impl RequestHandler for InterruptReporter {
        fn may_block(&self, _: &Request) -> bool {
            false
        }

        fn handle_request(
            &self,
            _: Request,
            cancellation: &CancellationToken,
        ) -> Result<Value, JsonRpcError> {
            Ok(json!({"interrupted": cancellation.is_interrupted()}))
        }
    }

    fn accept_line(
        dispatcher: &Dispatcher<InterruptReporter>,
        line: &str,
    ) -> Option<PendingResponse> {
        dispatcher.accept_message(parse_line(line.as_bytes()).unwrap().messages.remove(0))
    }

    #[test]
    fn id_is_rejected_only_while_its_request_is_in_progress() {
        let dispatcher = Dispatcher::new(InterruptReporter);
        let first = accept_line(&dispatcher, REQUEST_LINE).unwrap();
        let duplicate = accept_line(&dispatcher, REQUEST_LINE).unwrap();
        assert_eq!(dispatcher.compute_response(duplicate).unwrap()["error"]["code"], -32600);
        assert_eq!(dispatcher.compute_response(first).unwrap()["result"]["interrupted"], false);

        let reuse = accept_line(&dispatcher, REQUEST_LINE).unwrap();
        assert_eq!(dispatcher.compute_response(reuse).unwrap()["result"]["interrupted"], false);
    }

    #[test]
    fn cancelled_request_gets_no_response() {
        let dispatcher = Dispatcher::new(InterruptReporter);
        let pending = accept_line(&dispatcher, REQUEST_LINE).unwrap();
        let cancel_line = r#"{"method": "notifications/cancelled", "params": {"requestId": 1}}"#;
        assert!(accept_line(&dispatcher, cancel_line).is_none());
        assert_eq!(dispatcher.compute_response(pending), None);
    }

    #[test]
    fn interrupted_request_still_gets_response() {
        let dispatcher = Dispatcher::new(InterruptReporter);
        let pending = accept_line(&dispatcher, REQUEST_LINE).unwrap();
        dispatcher.interrupt_requests();
        assert_eq!(dispatcher.compute_response(pending).unwrap()["result"]["interrupted"], true);
    }
}
