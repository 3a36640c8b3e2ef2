//! Proxies and certificates.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

/// Reaches this host's own servers, but is not a loopback address, so a proxy applies to it.
const PROXIED_HOST: &str = "0.0.0.0";

fn create_proxied_environment(scheme: &str, server: &HandlerServer) -> TestEnvironment {
    let mut env = create_native_environment();
    env.set_variable("OPENAI_BASE_URL", format!("{scheme}://{PROXIED_HOST}:{}", server.get_port()));
    env.set_variable("SA_MODEL", "openai/model");
    env
}

#[test]
fn proxy_is_selected_as_in_curl() {
    let server = HandlerServer::start_with_handler(|_| build_chat_answer("direct"));
    let proxy = HandlerServer::start_with_handler(|_| build_chat_answer("proxied"));
    let address = format!("127.0.0.1:{}", proxy.get_port());
    let env = create_proxied_environment("http", &server);

    for (assignments, expected) in [
        (format!("https_proxy={address}"), "direct\n"),
        (format!("http_proxy={address} NO_PROXY= no_proxy=example.com,0.0.0.0/8"), "direct\n"),
        (format!("http_proxy={address} all_proxy=socks5://{address}"), "proxied\n"),
        (format!(r"http_proxy='http://CORP\me:pass@{address}'"), "proxied\n"),
    ] {
        env.run_shell(format!("{assignments} sa-launch -w task")).assert_stdout_eq(expected);
    }
    let last_request = proxy.get_requests().pop().unwrap();
    assert_eq!(last_request.headers["proxy-authorization"], "Basic Q09SUFxtZTpwYXNz");
}

#[test]
fn unusable_proxy_fails_at_once_without_direct_connection() {
    let server = HandlerServer::start_with_handler(|_| build_chat_answer("direct"));
    let proxy = HandlerServer::start_with_handler(|_| build_error_response(407, "log in"));
    let mut env = create_proxied_environment("https", &server);
    env.set_variable("https_proxy", proxy.get_url());
    assert_failure(&env, &["task"], "provider", "the proxy in https_proxy failed");
    assert_eq!(proxy.get_requests().len(), 1);

    // The port is bound but has no listener, so that a connection is refused and no other test can use it.
    let socket = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    );
    let socket = TcpListener::from(socket.unwrap());
    rustix::net::bind(&socket, &std::net::SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0)).unwrap();
    for scheme in ["http", "socks5"] {
        env.set_variable("https_proxy", format!("{scheme}://{}", socket.local_addr().unwrap()));
        assert_failure(&env, &["task"], "provider", "the proxy in https_proxy failed");
    }

    env.set_variable("https_proxy", format!("ftp://me:secret@127.0.0.1:{}", proxy.get_port()));
    let output = env.run_command("sa-launch", ["-w", "task"]).assert_exit_code(1);
    output.assert_stderr_contains("invalid https_proxy").assert_stderr_excludes("secret");
    assert!(server.get_requests().is_empty());
}

/// Creates `NAME.pem` with `openssl req -x509`, serves the answer "secure" with it, and returns the port.
fn start_tls_server(env: &TestEnvironment, name: &str, options: &str) -> u16 {
    env.run_shell(format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
         -keyout {name}.key -out {name}.pem {options}"
    ))
    .assert_success();
    let certificate =
        CertificateDer::from_pem_file(env.resolve_path(format!("{name}.pem"))).unwrap();
    let key = PrivateKeyDer::from_pem_file(env.resolve_path(format!("{name}.key"))).unwrap();
    #[allow(deprecated, reason = "sa-native is built with the same provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![certificate], key).unwrap());

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let chunk = json!({"choices": [{"delta": {"content": "secure"}, "finish_reason": "stop"}]});
        let response = format!("HTTP/1.1 200 OK\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n");
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(Arc::clone(&config)).unwrap();
            let mut stream = StreamOwned::new(connection, socket);
            // An error means that the client has rejected the certificate or has exited.
            let _ = stream.write_all(response.as_bytes());
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    port
}

#[test]
fn self_signed_certificate_is_accepted_only_if_trusted_and_for_its_name() {
    let mut env = create_native_environment();
    if !env.require_programs(&["openssl"]) {
        return;
    }
    let address_option = "-addext subjectAltName=IP:127.0.0.1";
    for (name, options, trusted_name, expected_error) in [
        ("address", format!("-subj /CN=server {address_option}"), "address", None),
        ("common", "-subj /CN=127.0.0.1".to_owned(), "common", None),
        (
            "untrusted",
            format!("-subj /CN=server {address_option}"),
            "address",
            Some("UnknownIssuer"),
        ),
        ("other", "-subj /CN=other".to_owned(), "other", Some("not valid for")),
        (
            "overridden",
            "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:other".to_owned(),
            "overridden",
            Some("not valid for"),
        ),
    ] {
        let port = start_tls_server(&env, name, &options);
        env.set_variable("OPENAI_BASE_URL", format!("https://127.0.0.1:{port}"));
        env.set_variable("SSL_CERT_FILE", env.resolve_path(format!("{trusted_name}.pem")));
        let args = ["-m", "openai/model", "task"];
        match expected_error {
            Some(text) => assert_failure(&env, &args, "provider", text),
            None => {
                assert_answer(&env, &args, "secure");
            }
        }
    }
}
