//! The connections of a sandboxed command. The only servers are those of the test, on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

/// Starts a server that responds with the request line. As a proxy, it is also the server behind each tunnel.
fn start_echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut stream, _) = listener.accept()?;
            let mut lines = BufReader::new(stream.try_clone()?).lines().map_while(Result::ok);
            let mut body = String::new();
            while let Some(request_line) = lines.next() {
                lines.find(String::is_empty);
                body += &format!("{request_line}\n");
                if !request_line.starts_with("CONNECT") {
                    write!(
                        stream,
                        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
                        body.len()
                    )?;
                    break;
                }
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            }
        }
    });
    port
}

test_each_kernel!(allowed_host_is_reached_through_proxy_of_user, |env| {
    let proxy_url = format!("http://127.0.0.1:{}", start_echo_server());
    env.set_variable("http_proxy", &proxy_url);
    env.set_variable("https_proxy", &proxy_url);

    let script =
        "curl -s http://a.docs.invalid/page; curl -s --proxytunnel http://b.docs.invalid:81/
        curl -s http://docs.invalid/";
    run_sandboxed(env, &["--allow-net", "*.docs.invalid"], script)
        .assert_success()
        .assert_stdout_contains("CONNECT a.docs.invalid:80 HTTP/1.1\nGET /page HTTP/1.1\n")
        .assert_stdout_contains("CONNECT b.docs.invalid:81 HTTP/1.1\nGET / HTTP/1.1\n")
        .assert_stdout_contains("the sandbox denies docs.invalid:80")
        .assert_stderr_contains("was denied docs.invalid:80; --allow-net");
});

test_each_kernel!(loopback_service_is_reached_only_at_allowed_port, |env| {
    let allowed_port = start_echo_server();
    let other_port = start_echo_server();
    let script = format!(
        "for port in {allowed_port} {other_port}; do
            curl -s http://127.0.0.1:$port/direct/$port || true
            curl -s --noproxy '' http://127.0.0.1:$port/proxied/$port
        done"
    );

    run_sandboxed(env, &["--allow-net", &format!("localhost:{allowed_port}")], &script)
        .assert_stdout_contains(&format!(
            "GET /direct/{allowed_port} HTTP/1.1\nGET /proxied/{allowed_port} "
        ))
        .assert_stdout_excludes(&format!("/{other_port}"));
    run_sandboxed(env, &["--allow-net", "*"], &script)
        .assert_stdout_contains(&format!("/direct/{other_port}"));
});

test_each_runner!(
    denied_host_is_explained_and_recorded,
    [Pi, NativeOpenai, Claude, Codex],
    |env| {
        if !require_landlock() {
            return;
        }
        let task = "::sh curl -sS https://registry.invalid/ ::say TASK_FAILED: no network";
        let record = run_to_record(env, &["--write", task]);

        assert_eq!(record["denied"], json!(["registry.invalid:443"]), "{record}");
        assert_contains(record["error"].as_str().unwrap(), "--allow-net registry.invalid:443");
        let request = env.get_model_server().get_last_request();
        assert!(request.contains_text("Your shell is sandboxed"));
        // Codex reads the output of a command itself, so it gets only the proxy's status.
        let explanation =
            if env.get_runner() == Runner::Codex { "403" } else { "with --allow-net" };
        assert_contains(&request.get_tool_results().concat(), explanation);
    }
);

test_each_kernel!(gate_reaches_server_that_agent_started, |env| {
    let script = r#"python3 -c '
import http.server, os
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
with open("port", "w") as file: file.write(str(server.server_port))
os.chdir("/usr")
if not os.fork(): server.serve_forever()' > /dev/null 2>&1"#;
    run_in_agent(env, &["--write", "--gate", "curl -sf http://127.0.0.1:$(cat port)/"], script);
});
