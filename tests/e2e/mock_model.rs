//! The mock model server, tested through a plain HTTP client.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use sa_tests::*;

struct HttpClient {
    stream: BufReader<TcpStream>,
}

impl HttpClient {
    fn new(model: &MockModelServer) -> Self {
        Self {
            stream: BufReader::new(TcpStream::connect(("127.0.0.1", model.get_port())).unwrap()),
        }
    }

    /// Sends `conversation`, in which a leading `>` marks a tool result and any other text is a user message.
    fn send_conversation(&mut self, model: &str, conversation: &[&str]) -> &mut Self {
        let messages = conversation.iter().flat_map(|text| match text.strip_prefix('>') {
            Some(output) => vec![
                json!({"role": "assistant", "tool_calls": [{"function": {"name": "ls"}}]}),
                json!({"role": "tool", "content": output}),
            ],
            None => vec![json!({"role": "user", "content": text})],
        });
        let messages: Value = messages.collect();
        let body = json!({"model": model, "stream": true, "messages": messages}).to_string();
        let headers =
            format!("POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {}", body.len());
        self.stream.get_mut().write_all(format!("{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        self
    }

    /// Reads a complete event stream, or the headers of an error response.
    fn read_response(&mut self) -> String {
        let mut text = String::new();
        loop {
            assert!(self.stream.read_line(&mut text).unwrap() > 0, "truncated response: {text}");
            let terminator =
                if text.starts_with("HTTP/1.1 200") { "\r\n0\r\n\r\n" } else { "\r\n\r\n" };
            if text.ends_with(terminator) {
                return text;
            }
        }
    }
}

#[test]
fn server_selects_reply_from_conversation() {
    let server = MockModelServer::start_on_free_port();
    server.add_rule("Summarise", "::say summary");
    let cases: &[(&str, &[&str], &str)] = &[
        ("m", &["use std::io; ::std::fmt"], r#""echo: use std::io; ::std::fmt""#),
        ("m", &["hi ::usage 7 8"], r#""echo: hi""#),
        ("m", &["::read a", ">text"], r#""result: text""#),
        ("m", &["::read a ::read b ::say c", ">1", ">2"], r#""content":"c""#),
        ("m", &["::say a ::then ::say b", "fix it"], r#""content":"b""#),
        ("m", &["::say a ::then ::say b", "fix it", "more"], r#""echo: more""#),
        ("m", &["::say a", "::say b"], r#""content":"b""#),
        ("m", &["::repeat", ">1", ">2", "wrap up", ">3"], r#""name":"ls""#),
        ("m", &["::repeat ::then ::say ok", ">1", "wrap up"], r#""content":"ok""#),
        ("m", &["Summarise this: ::hang"], r#""content":"summary""#),
        ("test-small", &["::only small ::http 429 after=7"], "retry-after: 7"),
        ("test-large", &["::only small ::http 429 ::say b"], r#""content":"b""#),
        ("m", &["::times 1 ::http 500 ::times 1 ::http 529"], "HTTP/1.1 500"),
        ("m", &["::times 1 ::http 500 ::times 1 ::http 529"], "HTTP/1.1 529"),
        ("m", &["::times 1 ::http 500 ::times 1 ::http 529"], "HTTP/1.1 200"),
        ("m", &["::sing"], "HTTP/1.1 400"),
        ("unknown", &["hi"], "HTTP/1.1 404"),
    ];
    for (model_id, conversation, expected) in cases {
        let response =
            HttpClient::new(&server).send_conversation(model_id, conversation).read_response();
        assert!(response.contains(expected), "{conversation:?} got {response}");
    }
}

#[test]
fn server_keeps_connections_alive_after_many_wait_at_barrier() {
    // This process holds both ends of each connection, and its descriptor limit may be 1,024.
    const CLIENT_COUNT: usize = 300;
    let server = MockModelServer::start_on_free_port();
    let mut clients: Vec<_> = (0..CLIENT_COUNT).map(|_| HttpClient::new(&server)).collect();
    for client in &mut clients {
        client.send_conversation("m", &["::barrier all ::say one"]);
    }
    server.wait_for_arrivals("all", CLIENT_COUNT);
    server.open_barrier("all");
    for client in &mut clients {
        assert!(client.read_response().contains(r#""one""#));
        assert!(client.send_conversation("m", &["two"]).read_response().contains("echo: two"));
    }
    assert_eq!(server.get_requests().len(), 2 * CLIENT_COUNT);
    assert!(server.get_requests().iter().all(|request| request.connection_index < CLIENT_COUNT));
}

#[test]
fn server_rejects_and_records_proxy_request() {
    let server = MockModelServer::start_on_free_port();
    let mut client = HttpClient::new(&server);
    client.stream.get_mut().write_all(b"CONNECT example.invalid:443 HTTP/1.1\r\n\r\n").unwrap();
    assert!(client.read_response().starts_with("HTTP/1.1 403"));
    assert_eq!(server.get_blocked_requests(), ["CONNECT example.invalid:443"]);
}
