//! The HTTP proxy through which commands reach the allowed hosts.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sa_os::environment;

use super::relay::relay_streams;
use crate::control_directory::ControlDirectory;
use crate::hosts::{HostRules, is_loopback_address, split_port};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HOST_BYTES: usize = 255;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const HTTP_PORT: u16 = 80;

/// The request line and the headers of a client.
struct RequestHead {
    method: String,
    host: String,
    port: u16,
    /// `None` for `CONNECT`.
    path: Option<String>,
    /// Each has its line ending. Those that concern the connection to the proxy are omitted.
    headers: String,
}

/// The user's own proxy, through which this one connects.
struct UpstreamProxy {
    host: String,
    port: u16,
    /// A header with its line ending, or empty.
    authorization: String,
}

pub(super) struct HttpProxy {
    hosts: Arc<HostRules>,
    directory: ControlDirectory,
}

impl HttpProxy {
    pub fn new(hosts: Arc<HostRules>, directory: ControlDirectory) -> Self {
        Self { hosts, directory }
    }

    pub fn serve_client(&self, client: &TcpStream) {
        let mut reader = BufReader::new(client);
        let Some(head) = read_head(&mut reader) else {
            return send_error(client, "400 Bad Request", "the sandbox's proxy accepts only HTTP");
        };
        let RequestHead { host, port, .. } = &head;
        if !self.hosts.allows_host(host, *port) {
            self.directory.append_denial(host, *port);
            let message = format!(
                "the sandbox denies {host}:{port}; only the user can allow it, with --allow-net"
            );
            return send_error(client, "403 Denied by the sandbox", &message);
        }

        match self.forward_request(client, &head, reader.buffer()) {
            Ok(server) => relay_streams(client, &server),
            Err(error) => send_error(
                client,
                "502 Bad Gateway",
                &format!("cannot connect to {host}:{port}: {error}"),
            ),
        }
    }

    /// Returns the connection to the server. `buffered_bytes` are those that `client` has sent after `head`.
    fn forward_request(
        &self,
        mut client: &TcpStream,
        head: &RequestHead,
        buffered_bytes: &[u8],
    ) -> io::Result<TcpStream> {
        let RequestHead { method, host, port, path, headers } = head;
        let authority =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        // Only the first request of a connection is checked.
        let headers = format!("{headers}Connection: close\r\n");

        let mut server = match find_upstream_proxy(head) {
            Some(upstream) => {
                // A tunnel, because the user's proxy would forward further plain requests to any host.
                let mut server = TcpStream::connect((upstream.host.as_str(), upstream.port))?;
                open_tunnel(&mut server, &authority, &upstream.authorization)?;
                server
            }
            None => self.connect_directly(host, *port)?,
        };
        match path {
            Some(path) => {
                server.write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n").as_bytes())?
            }
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
        }
        server.write_all(buffered_bytes)?;
        Ok(server)
    }

    fn connect_directly(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut result = Err(io::ErrorKind::PermissionDenied.into());
        for address in (host, port).to_socket_addrs()? {
            // A name under an allowed domain can resolve to any address.
            if is_local_address(address.ip())
                && !self.hosts.allows_host(&address.ip().to_string(), port)
            {
                continue;
            }
            result = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

fn is_local_address(address: IpAddr) -> bool {
    let is_link_local = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || is_loopback_address(address)
}

fn send_error(mut client: &TcpStream, status: &str, message: &str) {
    let length = message.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{message}\n"
    );
    let _ = client.write_all(response.as_bytes());
}

/// Returns the lines before the first empty one, each with its line ending.
fn read_lines(reader: impl BufRead) -> Option<Vec<String>> {
    let mut reader = reader.take(MAX_HEAD_BYTES);
    let mut lines = Vec::new();
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line).ok()? == 0 {
            return None;
        }
        if line.trim_end().is_empty() {
            return Some(lines);
        }
        lines.push(line);
    }
}

fn read_head(reader: &mut impl BufRead) -> Option<RequestHead> {
    // Another protocol, such as SOCKS, would wait for a response without sending a line.
    if !reader.fill_buf().ok()?.first()?.is_ascii_uppercase() {
        return None;
    }
    let lines = read_lines(reader)?;
    let (request_line, header_lines) = lines.split_first()?;
    let (method, remainder) = request_line.split_once(' ')?;
    let (target, _) = remainder.split_once(' ')?;

    let (authority, path) = match target.strip_prefix("http://") {
        Some(url) => {
            let (authority, path) = url.split_once('/').unwrap_or((url, ""));
            (authority, Some(format!("/{path}")))
        }
        None if method == "CONNECT" => (target, None),
        None => return None,
    };
    let (host, port) = split_port(authority)?;
    let is_host_character = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    if host.is_empty() || host.len() > MAX_HOST_BYTES || !host.bytes().all(is_host_character) {
        return None;
    }

    let mut headers = String::new();
    for line in header_lines {
        let name = line.to_ascii_lowercase();
        if !name.starts_with("connection:") && !name.starts_with("proxy-") {
            headers += line;
        }
    }
    Some(RequestHead {
        method: method.into(),
        host: host.into(),
        port: port.unwrap_or(HTTP_PORT),
        path,
        headers,
    })
}

fn find_upstream_proxy(head: &RequestHead) -> Option<UpstreamProxy> {
    let read_variable = |name: &str| {
        environment::get_text(name).or_else(|| environment::get_text(&name.to_uppercase()))
    };
    for suffix in read_variable("no_proxy").unwrap_or_default().split(',') {
        let suffix = suffix.trim().trim_prefix('*').trim_prefix('.');
        if !suffix.is_empty() && (head.host == suffix || head.host.ends_with(&format!(".{suffix}")))
        {
            return None;
        }
    }

    let name = if head.path.is_some() { "http_proxy" } else { "https_proxy" };
    let url = read_variable(name).or_else(|| read_variable("all_proxy"))?;
    let authority = url.trim_prefix("http://").trim_end_matches('/');
    let (authorization, address) = match authority.rsplit_once('@') {
        Some((user, address)) => {
            let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
            (format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(user)), address)
        }
        None => (String::new(), authority),
    };
    let (host, port) = split_port(address)?;
    Some(UpstreamProxy { host: host.to_owned(), port: port.unwrap_or(HTTP_PORT), authorization })
}

fn open_tunnel(proxy: &mut TcpStream, authority: &str, authorization: &str) -> io::Result<()> {
    let request =
        format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{authorization}\r\n");
    proxy.write_all(request.as_bytes())?;
    // A larger buffer could consume the first bytes from the server.
    let lines = read_lines(BufReader::with_capacity(1, proxy)).unwrap_or_default();
    let status_line = lines.first().map_or("no response", |line| line.trim_end());
    if status_line.split(' ').nth(1) != Some("200") {
        return Err(io::Error::other(format!("the upstream proxy responded with {status_line}")));
    }
    Ok(())
}
