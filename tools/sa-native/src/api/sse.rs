//! Reads server-sent events. Every API repeats the event type in `data`, so other fields are ignored.
//!
//! Ollama sends one JSON object on each line instead.

use std::io::{BufRead, Take};

use crate::api::error::ApiError;

/// Returns the data of the next event, or `None` at the end of `stream`.
pub fn read_event(stream: &mut Take<impl BufRead>) -> Result<Option<Vec<u8>>, ApiError> {
    let mut data = Vec::new();
    let mut line = Vec::new();
    loop {
        line.clear();
        stream.read_until(b'\n', &mut line).map_err(ApiError::ReadStream)?;
        if stream.limit() == 0 {
            return Err(ApiError::StreamTooLarge);
        }

        if line.starts_with(b"{") && data.is_empty() {
            return Ok(Some(line));
        }
        if let Some(fragment) = line.strip_prefix(b"data:") {
            data.extend_from_slice(fragment);
        } else if line.trim_ascii().is_empty() && !data.trim_ascii().is_empty() {
            return Ok(Some(data));
        } else if line.is_empty() {
            return Ok(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::io::{BufReader, Read};

    use super::*;

    fn read_all_events(input: &str, buffer_bytes: usize) -> Vec<String> {
        let mut stream = BufReader::with_capacity(buffer_bytes, input.as_bytes()).take(10_000);
        let mut events = Vec::new();
        while let Some(data) = read_event(&mut stream).unwrap() {
            events.push(String::from_utf8(data).unwrap());
        }
        events
    }

    #[test]
    fn events_are_complete_when_bytes_arrive_singly() {
        let input = ": ping\r\n\r\nevent: a\r\ndata: é\r\ndata:日\r\n\r\n\ndata: 🦀\n";
        assert_eq!(read_all_events(input, 1), [" é\r\n日\r\n", " 🦀\n"]);
    }

    #[test]
    fn stream_over_size_limit_is_rejected() {
        let mut stream = b"data: long event\n\n".take(10);
        assert_matches!(read_event(&mut stream), Err(ApiError::StreamTooLarge));
    }

    #[test]
    fn random_stream_yields_events_in_order() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..1000 {
            let newline = rng.choice(["\n", "\r\n"]).unwrap();
            let mut input = String::new();
            let mut expected = Vec::new();
            for event_index in 0..rng.u8(..5) {
                let mut data = String::new();
                for _ in 0..rng.u8(1..3) {
                    let ignored_line = rng.choice([": data: no", "event: data", "id: 1"]).unwrap();
                    let fragment = rng.choice(["é", " 日 ", "data: ", ":", "{}"]).unwrap();
                    let data_line = format!("{fragment}{event_index}{newline}");
                    input += &format!("{ignored_line}{newline}data:{data_line}");
                    data += &data_line;
                }
                input += &newline.repeat(rng.usize(1..3));
                expected.push(data);
            }
            assert_eq!(read_all_events(&input, rng.usize(1..20)), expected, "{input:?}");
        }
    }
}
