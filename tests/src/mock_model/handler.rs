//! Serves one connection: routes each request, and sends the reply that its script specifies.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use serde_json::Value;

use super::encoder::{self, DeltaKind, EventEncoder, FinishReason};
use super::http::{HttpConnection, HttpRequest};
use super::limits::ErrorResponse;
use super::plan::plan_reply;
use super::request::ModelRequest;
use super::script::ReplyStep;
use super::state::SharedState;
use crate::model_api::ModelApi;

/// The delay after each non-ASCII byte of `::split`. Without it, the client would often receive a
/// whole multi-byte character in one read.
const SPLIT_CHARACTER_DELAY: Duration = Duration::from_millis(2);

pub fn serve_connection(
    stream: TcpStream,
    connection_index: usize,
    shared: &SharedState,
) -> io::Result<()> {
    let mut connection = HttpConnection::new(stream)?;
    loop {
        let HttpRequest { method, target, headers, body } = connection.read_request()?;
        let received_at = Instant::now();

        if !target.starts_with('/') {
            shared.lock_state().blocked_requests.push(format!("{method} {target}"));
            return send_error(&mut connection, 403, "the mock server does not proxy requests");
        }
        if let Some(barrier) = target.strip_prefix("/open/") {
            shared.open_barrier(barrier);
            connection.send_response(200, None, None)?;
            continue;
        }
        let Some(api) = detect_api(&target) else {
            connection.send_response(404, None, None)?;
            continue;
        };

        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let model = body["model"].as_str().unwrap_or_default().to_owned();
        let request =
            Arc::new(ModelRequest { api, model, body, headers, received_at, connection_index });
        shared.update_state(|state| state.requests.push(Arc::clone(&request)));

        let admission = shared.lock_state().limiter.start_request();
        if let Err(ErrorResponse { status, retry_after, message }) = admission {
            let body = encoder::build_error_body(status, &message);
            connection.send_response(status, retry_after.as_deref(), Some(&body))?;
            continue;
        }
        handle_model_request(&request, &mut connection, ActiveRequest(shared))?;
    }
}

/// Counts against the concurrency limit until it is dropped.
struct ActiveRequest<'a>(&'a SharedState);

impl Drop for ActiveRequest<'_> {
    fn drop(&mut self) {
        self.0.lock_state().limiter.end_request();
    }
}

fn detect_api(target: &str) -> Option<ModelApi> {
    let path = target.split('?').next()?;
    match path.rsplit('/').next()? {
        "completions" => Some(ModelApi::Chat),
        "messages" => Some(ModelApi::Messages),
        "responses" => Some(ModelApi::Responses),
        _ => None,
    }
}

fn handle_model_request(
    request: &ModelRequest,
    connection: &mut HttpConnection,
    active_request: ActiveRequest,
) -> io::Result<()> {
    // Plan first, so that a request for an unknown model also counts towards `::times`.
    let plan = plan_reply(request, active_request.0);
    if request.model.contains("unknown") {
        return send_error(connection, 404, "");
    }
    match plan {
        Ok(steps) => send_reply(&steps, request, connection, active_request),
        Err(error) => send_error(connection, 400, &format!("mock model: {error}")),
    }
}

fn send_error(connection: &mut HttpConnection, status: u16, message: &str) -> io::Result<()> {
    connection.send_response(status, None, Some(&encoder::build_error_body(status, message)))
}

fn send_reply(
    steps: &[ReplyStep],
    request: &ModelRequest,
    connection: &mut HttpConnection,
    active_request: ActiveRequest,
) -> io::Result<()> {
    let usage = steps.iter().find_map(|step| match step {
        ReplyStep::Usage(usage) => Some(*usage),
        _ => None,
    });
    let encoder = encoder::create_encoder(request.api, &request.model, usage.unwrap_or_default());
    let mut stream = EventStream { connection, encoder };

    let mut finish_reason = FinishReason::Stop;
    for step in steps {
        match step {
            ReplyStep::Text(text) => stream.send_delta(DeltaKind::Text, text)?,
            ReplyStep::Thinking(text) => stream.send_delta(DeltaKind::Thinking, text)?,
            ReplyStep::SplitText(text) => stream.send_text_bytewise(text)?,
            ReplyStep::Deltas { count, size_bytes } => {
                let text = "x".repeat(*size_bytes);
                for _ in 0..*count {
                    stream.send_delta(DeltaKind::Text, &text)?;
                }
            }
            ReplyStep::ToolCall(scripted_call) => {
                let call = scripted_call.to_tool_call(&request.get_tool_names());
                stream
                    .send_events(|encoder| encoder.encode_tool_call(&call.name, &call.arguments))?;
                finish_reason = FinishReason::ToolCalls;
            }
            ReplyStep::MalformedEvent => {
                stream.send_events(|encoder| encoder.get_malformed_event().into())?
            }
            ReplyStep::Barrier(name) => active_request.0.block_at_barrier(name),
            ReplyStep::Sleep(duration) => thread::sleep(*duration),
            ReplyStep::HttpError { status, retry_after, message } => {
                return stream.send_http_error(*status, retry_after.as_deref(), message);
            }
            ReplyStep::Hang => {
                stream.ensure_started()?;
                return stream.connection.wait_for_disconnect();
            }
            ReplyStep::EndBodyEarly => {
                stream.ensure_started()?;
                return stream.connection.end_stream();
            }
            ReplyStep::Disconnect => {
                stream.ensure_started()?;
                return stream.connection.close_socket();
            }
            ReplyStep::RejectReasoning => {
                if let Some((name, _)) = request.get_reasoning_parameter() {
                    let message = format!("Unsupported parameter: '{name}'");
                    return send_error(stream.connection, 400, &message);
                }
            }
            ReplyStep::ToolOutput
            | ReplyStep::Empty
            | ReplyStep::LengthLimit
            | ReplyStep::Refusal
            | ReplyStep::Stall
            | ReplyStep::Usage(_) => {}
        }
    }

    if steps.contains(&ReplyStep::LengthLimit) {
        finish_reason = FinishReason::Length;
    }
    if steps.contains(&ReplyStep::Refusal) {
        finish_reason = FinishReason::Refusal;
    }
    if steps.contains(&ReplyStep::Stall) {
        stream.send_events(|encoder| {
            encoder.encode_end(finish_reason).replace("data: [DONE]\n\n", "")
        })?;
        return stream.connection.wait_for_disconnect();
    }
    // The client may send its next request as soon as it has the last event.
    drop(active_request);
    stream.send_events(|encoder| encoder.encode_end(finish_reason))?;
    stream.connection.end_stream()
}

/// An event stream that starts only with its first event, so that an HTTP error status can still
/// follow a barrier.
struct EventStream<'a> {
    connection: &'a mut HttpConnection,
    encoder: Box<dyn EventEncoder>,
}

impl EventStream<'_> {
    fn ensure_started(&mut self) -> io::Result<()> {
        if self.connection.is_streaming() {
            return Ok(());
        }
        self.connection.send_chunk(self.encoder.encode_start().as_bytes())
    }

    fn send_events(
        &mut self,
        encode_events: impl FnOnce(&mut dyn EventEncoder) -> String,
    ) -> io::Result<()> {
        self.ensure_started()?;
        self.connection.send_chunk(encode_events(self.encoder.as_mut()).as_bytes())
    }

    fn send_delta(&mut self, kind: DeltaKind, text: &str) -> io::Result<()> {
        self.send_events(|encoder| encoder.encode_delta(kind, text))
    }

    fn send_text_bytewise(&mut self, text: &str) -> io::Result<()> {
        self.ensure_started()?;
        for byte in self.encoder.encode_delta(DeltaKind::Text, text).bytes() {
            self.connection.send_chunk(&[byte])?;
            if !byte.is_ascii() {
                thread::sleep(SPLIT_CHARACTER_DELAY);
            }
        }
        Ok(())
    }

    /// Responds with `status`, or sends an error event if the stream has already started.
    fn send_http_error(
        &mut self,
        status: u16,
        retry_after: Option<&str>,
        message: &str,
    ) -> io::Result<()> {
        if self.connection.is_streaming() {
            self.send_events(|encoder| encoder.encode_error(status, message))?;
            return self.connection.end_stream();
        }
        let body = encoder::build_error_body(status, message);
        self.connection.send_response(status, retry_after, Some(&body))
    }
}
