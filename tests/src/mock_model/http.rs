//! A minimal HTTP/1.1 server connection, with the byte-level control that fault injection needs.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::Value;

const MAX_HEADER_COUNT: usize = 100;

pub struct HttpRequest {
    pub method: String,
    pub target: String,
    /// Header values by lowercase name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct HttpConnection {
    stream: BufReader<TcpStream>,
    is_streaming: bool,
}

impl HttpConnection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), is_streaming: false })
    }

    /// Reads the next request. Returns `UnexpectedEof` if the client has closed the connection.
    pub fn read_request(&mut self) -> io::Result<HttpRequest> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(self.read_line()?);
        }
        let mut header_buffer = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut parsed_head = httparse::Request::new(&mut header_buffer);
        parsed_head.parse(&head).map_err(io::Error::other)?;

        let mut headers = BTreeMap::new();
        for header in parsed_head.headers.iter() {
            let value = String::from_utf8_lossy(header.value).into_owned();
            headers.insert(header.name.to_lowercase(), value);
        }

        let mut body = Vec::new();
        if let Some(content_length) = headers.get("content-length") {
            self.read_bytes(content_length.parse().map_err(io::Error::other)?, &mut body)?;
        } else if headers.contains_key("transfer-encoding") {
            self.read_chunked_body(&mut body)?;
        }

        Ok(HttpRequest {
            method: parsed_head.method.unwrap_or_default().to_owned(),
            target: parsed_head.path.unwrap_or_default().to_owned(),
            headers,
            body,
        })
    }

    fn read_chunked_body(&mut self, body: &mut Vec<u8>) -> io::Result<()> {
        while let Ok(httparse::Status::Complete((_, chunk_bytes))) =
            httparse::parse_chunk_size(&self.read_line()?)
        {
            self.read_bytes(chunk_bytes, body)?;
            self.read_line()?;
            if chunk_bytes == 0 {
                break;
            }
        }
        Ok(())
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        if self.stream.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(line)
    }

    fn read_bytes(&mut self, byte_count: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.stream.by_ref().take(byte_count).read_to_end(buffer)
    }

    /// Sends a complete, non-streaming response.
    pub fn send_response(
        &mut self,
        status: u16,
        retry_after: Option<&str>,
        body: Option<&Value>,
    ) -> io::Result<()> {
        let body = body.map_or_default(Value::to_string);
        let mut response = Vec::new();
        write!(response, "HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\n")?;
        if let Some(retry_after) = retry_after {
            write!(response, "retry-after: {retry_after}\r\n")?;
        }
        write!(response, "content-length: {}\r\n\r\n{body}", body.len())?;
        self.stream.get_mut().write_all(&response)
    }

    /// Returns whether an event stream has started and not ended.
    pub fn is_streaming(&self) -> bool {
        self.is_streaming
    }

    /// Sends one chunk of an event stream. The first chunk is preceded by the response headers.
    pub fn send_chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut packet = Vec::with_capacity(bytes.len() + 128);
        if !self.is_streaming {
            self.is_streaming = true;
            packet.extend(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n");
            packet.extend(b"transfer-encoding: chunked\r\n\r\n");
        }
        write!(packet, "{:x}\r\n", bytes.len())?;
        packet.extend_from_slice(bytes);
        packet.extend(b"\r\n");
        self.stream.get_mut().write_all(&packet)
    }

    /// Ends the event stream, and keeps the connection open for another request.
    pub fn end_stream(&mut self) -> io::Result<()> {
        self.send_chunk(b"")?;
        self.is_streaming = false;
        Ok(())
    }

    pub fn close_socket(&mut self) -> io::Result<()> {
        self.stream.get_ref().shutdown(Shutdown::Both)
    }

    /// Discards input until the client closes the connection.
    pub fn wait_for_disconnect(&mut self) -> io::Result<()> {
        io::copy(&mut self.stream, &mut io::sink())?;
        Ok(())
    }
}
