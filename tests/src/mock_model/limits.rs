//! The limits of a provider, which reject requests before their scripts are read.

use std::time::{Duration, Instant};

/// Limits that no client is told. The default has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProviderLimits {
    /// The number of requests that are served at once.
    pub max_concurrency: Option<usize>,
    /// A token bucket that holds the requests of one second.
    pub requests_per_second: Option<f64>,
    /// A token bucket that holds one minute. Each request takes [`TOKENS_PER_REQUEST`].
    pub tokens_per_minute: Option<f64>,
}

/// The default usage of a reply.
pub const TOKENS_PER_REQUEST: f64 = 120.0;

/// A state in which every request is rejected.
#[derive(Clone, Copy, Debug)]
pub enum ProviderFault {
    /// Lasts until it is replaced.
    Outage { status: u16 },
    /// Status 429, with the remaining time in `Retry-After` and in the message.
    ExhaustedQuota { reset_at: Instant },
}

/// The counts since the server started.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestCounts {
    pub accepted_count: usize,
    pub rejected_count: usize,
}

pub struct ErrorResponse {
    pub status: u16,
    pub retry_after: Option<String>,
    pub message: String,
}

#[derive(Default)]
struct TokenBucket {
    used_tokens: f64,
    refilled_at: Option<Instant>,
}

impl TokenBucket {
    /// Returns whether `token_count` tokens were available. The bucket gains `capacity` in each `period`.
    fn take_tokens(&mut self, token_count: f64, capacity: f64, period: Duration) -> bool {
        let now = Instant::now();
        let elapsed = self.refilled_at.replace(now).map_or_default(|time| now - time);
        self.used_tokens =
            (self.used_tokens - capacity * elapsed.div_duration_f64(period)).max(0.0);
        if self.used_tokens + token_count > capacity.max(token_count) {
            return false;
        }
        self.used_tokens += token_count;
        true
    }
}

#[derive(Default)]
pub struct RequestLimiter {
    pub limits: ProviderLimits,
    pub fault: Option<ProviderFault>,
    pub counts: RequestCounts,
    active_count: usize,
    request_bucket: TokenBucket,
    token_bucket: TokenBucket,
}

impl RequestLimiter {
    /// After `Ok`, the request counts as active until [`Self::end_request`].
    pub fn start_request(&mut self) -> Result<(), ErrorResponse> {
        if let Some(response) = self.check_fault().or_else(|| self.check_limits()) {
            self.counts.rejected_count += 1;
            return Err(response);
        }
        self.counts.accepted_count += 1;
        self.active_count += 1;
        Ok(())
    }

    pub fn end_request(&mut self) {
        self.active_count -= 1;
    }

    fn check_fault(&self) -> Option<ErrorResponse> {
        match self.fault? {
            ProviderFault::Outage { status } => {
                Some(ErrorResponse { status, retry_after: None, message: String::new() })
            }
            ProviderFault::ExhaustedQuota { reset_at } => {
                let seconds = reset_at.checked_duration_since(Instant::now())?.as_secs() + 1;
                Some(ErrorResponse {
                    status: 429,
                    retry_after: Some(seconds.to_string()),
                    message: format!("You have reached your usage limit. Try again in {seconds}s."),
                })
            }
        }
    }

    fn check_limits(&mut self) -> Option<ErrorResponse> {
        let ProviderLimits { max_concurrency, requests_per_second, tokens_per_minute } =
            self.limits;
        let is_allowed = max_concurrency.is_none_or(|max_count| self.active_count < max_count)
            && requests_per_second.is_none_or(|capacity| {
                self.request_bucket.take_tokens(1.0, capacity, Duration::from_secs(1))
            })
            && tokens_per_minute.is_none_or(|capacity| {
                self.token_bucket.take_tokens(TOKENS_PER_REQUEST, capacity, Duration::from_mins(1))
            });
        if is_allowed {
            return None;
        }
        Some(ErrorResponse { status: 429, retry_after: None, message: String::new() })
    }
}
