//! Reads a response stream on background threads, so that the controller can interrupt it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sa_model::ModelApi;

use crate::api::decoder::{DecodedReply, StreamDecoder, StreamState};
use crate::api::error::ApiError;
use crate::api::http::{HttpEndpoint, ResponseStream, release_connection};
use crate::api::prompt_cache::CacheWriteLock;
use crate::api::request::RequestPurpose;
use crate::api::sse::read_event;
use crate::control::{Controller, Interrupted};
use crate::events::{self, DeltaKind};

/// The timeout for each event after the stop reason. Some servers never close the stream.
const TRAILING_EVENT_TIMEOUT: Duration = Duration::from_secs(5);
const POISONED_LOCK: &str = "a stream thread panicked";

pub struct StreamReader {
    endpoint: Arc<HttpEndpoint>,
    /// The last response. Its connection can be reused after its remaining bytes are read.
    previous_stream: Option<ResponseStream>,
}

impl StreamReader {
    pub fn new(endpoint: HttpEndpoint) -> Self {
        Self { endpoint: Arc::new(endpoint), previous_stream: None }
    }

    /// Posts `body` and passes the events of the response to `decoder`.
    pub fn post_and_decode(
        &mut self,
        api: ModelApi,
        body: String,
        decoder: &SharedDecoder,
        controller: &mut Controller,
    ) -> Result<Result<(), ApiError>, Interrupted> {
        controller.process_pending_commands()?;

        let endpoint = Arc::clone(&self.endpoint);
        let previous_stream = self.previous_stream.take();
        let thread_decoder = decoder.clone();
        let mut result = controller.run_blocking(move || {
            if let Some(stream) = previous_stream {
                release_connection(stream);
            }
            thread_decoder.decode_stream(endpoint.post_request(api, body)?)
        })?;

        loop {
            let stream = match result {
                Ok(DecodedStream::Open(stream)) => stream,
                Ok(DecodedStream::Ended(stream)) => {
                    self.previous_stream = Some(stream);
                    return Ok(Ok(()));
                }
                Err(error) => return Ok(Err(error)),
            };

            let deadline = Instant::now() + TRAILING_EVENT_TIMEOUT;
            let thread_decoder = decoder.clone();
            let decode_next_event = move || thread_decoder.decode_stream(stream);
            match controller.run_blocking_until(Some(deadline), decode_next_event)? {
                Some(next_result) => result = next_result,
                None => return Ok(Ok(())),
            }
        }
    }
}

enum DecodedStream {
    /// The reply is complete, but more events may follow.
    Open(ResponseStream),
    Ended(ResponseStream),
}

/// A decoder that the agent's thread shares with the thread that reads the stream.
#[derive(Clone)]
pub struct SharedDecoder {
    /// `None` after [`Self::take_reply`].
    decoder: Arc<Mutex<Option<Box<dyn StreamDecoder>>>>,
    /// Released at the first delta, which shows that the provider has processed the prompt.
    cache_lock: Arc<Mutex<Option<CacheWriteLock>>>,
    purpose: RequestPurpose,
}

impl SharedDecoder {
    pub fn new(decoder: Box<dyn StreamDecoder>, purpose: RequestPurpose) -> Self {
        Self { decoder: Arc::new(Mutex::new(Some(decoder))), cache_lock: Arc::default(), purpose }
    }

    pub fn set_cache_lock(&self, lock: CacheWriteLock) {
        *self.cache_lock.lock().expect(POISONED_LOCK) = Some(lock);
    }

    /// Returns the reply decoded so far. A detached thread emits no deltas after this call, and
    /// closes its connection at the next event.
    pub fn take_reply(self) -> DecodedReply {
        let decoder = self.decoder.lock().expect(POISONED_LOCK).take();
        *self.cache_lock.lock().expect(POISONED_LOCK) = None;
        decoder.expect("`take_reply` is called once").into_reply()
    }

    /// Decodes at least one event, and continues until the reply is complete or `stream` ends.
    fn decode_stream(&self, mut stream: ResponseStream) -> Result<DecodedStream, ApiError> {
        while let Some(data) = read_event(&mut stream)? {
            let mut decoder = self.decoder.lock().expect(POISONED_LOCK);
            let Some(decoder) = decoder.as_mut() else { break };
            match decoder.decode_event(&data, &mut |kind, text| self.emit_delta(kind, text))? {
                StreamState::InProgress => {}
                StreamState::ReplyComplete => return Ok(DecodedStream::Open(stream)),
                StreamState::Ended => break,
            }
        }
        Ok(DecodedStream::Ended(stream))
    }

    fn emit_delta(&self, kind: DeltaKind, text: &str) {
        // An empty thinking delta reports that the model is reasoning without a summary.
        if text.is_empty() && !matches!(kind, DeltaKind::Thinking) {
            return;
        }
        if let Some(lock) = self.cache_lock.lock().expect(POISONED_LOCK).take() {
            lock.mark_written();
        }
        match self.purpose {
            RequestPurpose::Reply => events::emit_delta(kind, text),
            // A thinking delta resets the supervisor's idle timeout without adding to the answer.
            RequestPurpose::Summary => events::emit_delta(DeltaKind::Thinking, text),
        }
    }
}
