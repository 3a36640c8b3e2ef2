//! The server that a runner sends a model's requests to.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use sa_config::read_text_file;
use sa_model::get_url_address;
use sa_os::environment::{self, PROXY_VARIABLES};
use serde::de::DeserializeOwned;

use crate::check::{CheckError, CheckResult};

const MAX_SETTINGS_BYTES: u64 = 8 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BaseUrl {
    /// The CLI chooses the provider when it starts.
    Unknown,
    /// The CLI's built-in URL for the provider.
    Default,
    /// Has no trailing slash. It may contain a password, so it is never stored or printed.
    Custom(String),
}

impl BaseUrl {
    pub(crate) fn from_setting(url: Option<String>) -> Self {
        match url {
            Some(url) => Self::Custom(url.trim().trim_end_matches('/').to_owned()),
            None => Self::Default,
        }
    }

    /// Returns the URL of a custom server. `Custom` may also hold the name of a platform.
    pub(crate) fn into_url(self) -> Option<String> {
        match self {
            Self::Custom(url) if url.contains("://") => Some(url),
            _ => None,
        }
    }

    /// Opens a TCP connection to a custom server, and sends nothing. Returns `None` for a URL that may be reachable
    /// only through a proxy.
    pub(crate) fn check_connection(&self) -> Option<CheckResult> {
        let Self::Custom(url) = self else { return None };
        let address = parse_address(url)?;
        let is_loopback =
            ["localhost:", "127.", "[::1]:"].iter().any(|prefix| address.starts_with(prefix));
        let has_proxy = PROXY_VARIABLES.iter().any(|name| environment::get_text(name).is_some());
        if has_proxy && !is_loopback {
            return None;
        }

        Some(match connect_to_address(&address) {
            Ok(()) => Ok(address),
            Err(source) => Err(CheckError::ServerUnreachable { address, source }),
        })
    }
}

/// Returns the JSON settings of a CLI, or their defaults if the file is missing or invalid.
pub(crate) fn read_json_settings<T: DeserializeOwned + Default>(path: &Path) -> T {
    let text = read_text_file(path, MAX_SETTINGS_BYTES).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// Returns the `HOST:PORT` of an HTTP or HTTPS URL.
fn parse_address(url: &str) -> Option<String> {
    let (scheme, _) = url.split_once("://")?;
    let default_port = match scheme {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };

    let address = get_url_address(url);
    if address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) {
        return Some(address.to_owned());
    }
    Some(format!("{address}:{default_port}"))
}

fn connect_to_address(address: &str) -> io::Result<()> {
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    for socket_address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&socket_address, CONNECT_TIMEOUT) {
            Ok(_) => return Ok(()),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_address_adds_default_port_and_omits_password() {
        for (url, expected) in [
            ("http://me:secret@host:8080/v1", Some("host:8080")),
            ("http://[::1]:80", Some("[::1]:80")),
            ("https://me:123@host/v1:2", Some("host:443")),
            ("http://[::1]/v1", Some("[::1]:80")),
            ("BEDROCK", None),
        ] {
            assert_eq!(parse_address(url).as_deref(), expected);
        }
    }
}
