//! Reads lines from stdin, and starts a thread for each line that has a blocking request.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use sa_cli::input::strip_bom;
use serde_json::Value;

use super::dispatcher::{Dispatcher, PendingResponse, RequestHandler};
use super::error::{MessageError, TransportError};
use super::message::{ParsedLine, parse_line};
use super::output::{build_error_response, send_message};

const MAX_LINE_BYTES: u64 = 64 << 20;
/// How long the requests in progress may take to finish after stdin has closed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
enum InputLine {
    Complete(Vec<u8>),
    TooLong,
}

/// The responses that one line of input requires.
struct ResponseGroup {
    pending_responses: Vec<PendingResponse>,
    is_batch: bool,
}

impl ResponseGroup {
    fn from_line(line: ParsedLine, dispatcher: &Dispatcher<impl RequestHandler>) -> Self {
        let mut pending_responses = Vec::new();
        for message in line.messages {
            pending_responses.extend(dispatcher.accept_message(message));
        }
        Self { pending_responses, is_batch: line.is_batch }
    }

    fn may_block(&self, dispatcher: &Dispatcher<impl RequestHandler>) -> bool {
        self.pending_responses.iter().any(|pending| dispatcher.may_block(pending))
    }

    fn send_responses(self, dispatcher: &Dispatcher<impl RequestHandler>) {
        let mut responses = Vec::new();
        for pending in self.pending_responses {
            responses.extend(dispatcher.compute_response(pending));
        }
        match responses.as_slice() {
            [] => {}
            [response] if !self.is_batch => send_message(response),
            _ => send_message(&Value::Array(responses)),
        }
    }
}

/// Passes each request to `handler`, until stdin closes.
pub fn serve_stdio(handler: impl RequestHandler) -> Result<(), TransportError> {
    let dispatcher = Arc::new(Dispatcher::new(handler));
    // Each request thread holds a sender, so the channel disconnects when the last thread exits.
    let (exit_sender, exit_receiver) = mpsc::channel::<!>();

    let mut stdin = io::stdin().lock();
    while let Some(line) =
        read_limited_line(&mut stdin, MAX_LINE_BYTES).map_err(TransportError::ReadStdin)?
    {
        let parse_result = match line {
            InputLine::Complete(bytes) if bytes.trim_ascii().is_empty() => continue,
            InputLine::Complete(bytes) => parse_line(strip_bom(&bytes)),
            InputLine::TooLong => Err(MessageError::TooLong { max_bytes: MAX_LINE_BYTES }),
        };
        let group = match parse_result {
            Ok(parsed_line) => ResponseGroup::from_line(parsed_line, &dispatcher),
            Err(error) => {
                send_message(&build_error_response(None, error));
                continue;
            }
        };
        if !group.may_block(&dispatcher) {
            group.send_responses(&dispatcher);
            continue;
        }

        let dispatcher = dispatcher.clone();
        let exit_sender = exit_sender.clone();
        let run_thread = move || {
            let _exit_sender = exit_sender;
            group.send_responses(&dispatcher);
        };
        thread::Builder::new().spawn(run_thread).map_err(TransportError::SpawnThread)?;
    }

    dispatcher.interrupt_requests();
    drop(exit_sender);
    let _ = exit_receiver.recv_timeout(SHUTDOWN_TIMEOUT);
    Ok(())
}

/// Returns `None` at the end of `input`. A line over `max_bytes` is consumed and discarded.
fn read_limited_line(input: &mut impl BufRead, max_bytes: u64) -> io::Result<Option<InputLine>> {
    let mut bytes = Vec::new();
    if input.by_ref().take(max_bytes).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() as u64 == max_bytes && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(InputLine::TooLong));
    }
    Ok(Some(InputLine::Complete(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_line_is_skipped_without_affecting_next_line() {
        let mut input = &b"abc\nabcdefgh\nxy"[..];
        let mut read_next_line = || read_limited_line(&mut input, 4).unwrap();
        assert_eq!(read_next_line(), Some(InputLine::Complete(b"abc\n".into())));
        assert_eq!(read_next_line(), Some(InputLine::TooLong));
        assert_eq!(read_next_line(), Some(InputLine::Complete(b"xy".into())));
        assert_eq!(read_next_line(), None);
    }
}
