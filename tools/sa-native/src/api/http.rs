//! Posts a request to a provider and opens the response stream.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Take};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, SystemTime};

use sa_model::{ModelApi, ModelError, NativeModel};
use sa_os::environment;
use ureq::http::uri::InvalidUri;
use ureq::http::{HeaderMap, Response, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Body, BodyReader, Proxy};

use crate::api::error::ApiError;
use crate::api::error_body::convert_error_response;
use crate::api::proxy::{InvalidProxy, select_proxy};
use crate::api::tls::TlsConnector;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Allows for a model that reasons without streaming. sa-launch's idle timeout is the tighter limit.
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(30);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
const INPUT_BUFFER_BYTES: usize = 64 << 10;
const OUTPUT_BUFFER_BYTES: usize = 32 << 10;
const MAX_STREAM_BYTES: u64 = 1 << 30;
const MAX_ERROR_BODY_BYTES: u64 = 64 << 10;

pub type ResponseStream = Take<BufReader<BodyReader<'static>>>;

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("invalid base URL for {model}: {source}")]
    BaseUrl { model: String, source: InvalidUri },
    #[error(transparent)]
    Proxy(#[from] InvalidProxy),
}

pub struct HttpEndpoint {
    http_client: ureq::Agent,
    base_url: String,
    /// The host and port of `base_url`, without the user information, which may contain a password.
    authority: String,
    headers: BTreeMap<String, String>,
    /// The environment variable that names the proxy, if one is used.
    proxy_variable: Option<&'static str>,
    has_received_response: AtomicBool,
}

impl HttpEndpoint {
    pub fn new(model: &NativeModel) -> Result<Self, EndpointError> {
        let url: Uri = build_url(&model.base_url, model.api)
            .parse()
            .map_err(|source| EndpointError::BaseUrl { model: model.to_string(), source })?;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let selected_proxy = select_proxy(&url, environment::get_text)?;

        Ok(Self {
            base_url: model.base_url.clone(),
            authority: authority.rsplit('@').next().unwrap_or_default().to_owned(),
            headers: build_headers(model),
            proxy_variable: selected_proxy.as_ref().map(|selected| selected.variable),
            http_client: build_http_client(selected_proxy.map(|selected| selected.proxy)),
            has_received_response: AtomicBool::new(false),
        })
    }

    pub fn post_request(&self, api: ModelApi, body: String) -> Result<ResponseStream, ApiError> {
        let mut request = self.http_client.post(build_url(&self.base_url, api));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = request.send(body).map_err(|error| self.convert_transport_error(error))?;
        self.has_received_response.store(true, Ordering::Relaxed);

        let mime_type = response.body().mime_type();
        let is_document = matches!(mime_type, Some("application/json" | "text/html"));
        if is_document || !response.status().is_success() {
            return Err(read_error_response(response).into());
        }
        Ok(BufReader::new(response.into_body().into_reader()).take(MAX_STREAM_BYTES))
    }

    fn convert_transport_error(&self, source: ureq::Error) -> ApiError {
        let authority = self.authority.clone();
        if let Some(variable) = self.proxy_variable
            && self.is_permanent_proxy_error(&source)
        {
            return ApiError::Proxy { authority, variable, source };
        }

        match &source {
            // rustls reports a certificate that fails verification as `InvalidData`.
            ureq::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData => {
                ApiError::Certificate { authority, source }
            }
            _ => ApiError::Connection { authority, source },
        }
    }

    /// A proxy that has worked before may be restarting. Otherwise its address is wrong.
    fn is_permanent_proxy_error(&self, error: &ureq::Error) -> bool {
        let is_unreachable = match error {
            // ureq has the status of a rejected CONNECT only in this text. With 5xx, the provider is down.
            ureq::Error::ConnectProxyFailed(reason) => return reason.contains("responded 4"),
            ureq::Error::Io(error) => error.kind() == io::ErrorKind::ConnectionRefused,
            error => matches!(error, ureq::Error::HostNotFound | ureq::Error::ConnectionFailed),
        };
        is_unreachable && !self.has_received_response.load(Ordering::Relaxed)
    }
}

/// Reads `stream` to its end, which returns its connection to the pool. If the server keeps the
/// stream open for `DRAIN_TIMEOUT`, the next request opens a new connection instead of blocking.
pub fn release_connection(mut stream: ResponseStream) {
    let (sender, receiver) = mpsc::channel();
    let drain_stream = move || sender.send(io::copy(&mut stream, &mut io::sink()));
    if thread::Builder::new().spawn(drain_stream).is_ok() {
        let _ = receiver.recv_timeout(DRAIN_TIMEOUT);
    }
}

fn build_url(base_url: &str, api: ModelApi) -> String {
    let root_url = base_url.trim_end_matches("/v1");
    match api {
        ModelApi::ChatCompletions => format!("{base_url}/chat/completions"),
        ModelApi::Responses => format!("{base_url}/responses"),
        ModelApi::Anthropic => format!("{root_url}/v1/messages"),
        ModelApi::Ollama => format!("{root_url}/api/chat"),
    }
}

/// The extra headers of `model` replace those with the same name.
fn build_headers(model: &NativeModel) -> BTreeMap<String, String> {
    let mut headers = BTreeMap::new();
    let mut set_header =
        |name: &str, value: &str| headers.insert(name.to_owned(), value.to_owned());
    set_header("content-type", "application/json");
    if model.api == ModelApi::Anthropic {
        set_header("anthropic-version", "2023-06-01");
        if let Some(api_key) = &model.api_key {
            set_header("x-api-key", api_key);
        }
    } else if let Some(api_key) = &model.api_key {
        set_header("authorization", &format!("Bearer {api_key}"));
    }
    for (name, value) in model.extra_headers.iter_headers() {
        set_header(name, value);
    }
    headers
}

fn build_http_client(proxy: Option<Proxy>) -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .user_agent(concat!("sa-native/", env!("CARGO_PKG_VERSION")))
        .proxy(proxy)
        // Following a redirect would send the API key to another host.
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(TRANSFER_TIMEOUT))
        .timeout_per_write(Some(TRANSFER_TIMEOUT))
        .input_buffer_size(INPUT_BUFFER_BYTES)
        .output_buffer_size(OUTPUT_BUFFER_BYTES)
        .build();
    let connector = SocksConnector::default()
        .chain(ConnectProxyConnector::default())
        .chain(TcpConnector::default())
        .chain(TlsConnector::default());
    ureq::Agent::with_parts(config, connector, DefaultResolver::default())
}

fn read_error_response(response: Response<Body>) -> ModelError {
    let (head, body) = response.into_parts();
    let mut body_bytes = Vec::new();
    // The status already identifies the error, so a partial body is sufficient.
    let _ = body.into_reader().take(MAX_ERROR_BODY_BYTES).read_to_end(&mut body_bytes);
    let mut error = convert_error_response(head.status, &String::from_utf8_lossy(&body_bytes));

    // The retry headers describe the HTTP status, not an error event in a successful response.
    if head.status.is_success() {
        return error;
    }
    let now = SystemTime::now();
    if let Some(delay) = parse_retry_delay(&head.headers, now) {
        error = error.with_retry_delay(delay, now);
    }
    if get_header(&head.headers, "x-should-retry") == Some("false") {
        error = error.without_retry();
    }
    error
}

/// Returns the delay from `retry-after-ms`, or else from `retry-after` as seconds or a date.
fn parse_retry_delay(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let parse_seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    if let Some(scaled_delay) = get_header(headers, "retry-after-ms").and_then(parse_seconds) {
        return Some(scaled_delay / 1000);
    }

    let retry_after = get_header(headers, "retry-after")?;
    if let Some(delay) = parse_seconds(retry_after) {
        return Some(delay);
    }
    let retry_time = httpdate::parse_http_date(retry_after).ok()?;
    Some(retry_time.duration_since(now).unwrap_or_default())
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_delay_accepts_milliseconds_seconds_and_date() {
        for (name, value, expected_ms) in [
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "1.5", Some(1500)),
            ("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT", Some(60_000)),
            ("retry-after", "-1", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(name, value.parse().unwrap());
            let delay = parse_retry_delay(&headers, SystemTime::UNIX_EPOCH);
            assert_eq!(delay, expected_ms.map(Duration::from_millis), "{name}: {value}");
        }
    }
}
