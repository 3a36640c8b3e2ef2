//! Finds and removes the line that `launcher.sh` prints after a remote command has succeeded.

use sa_store::RunId;

pub struct SuccessMarker {
    line: Vec<u8>,
    /// The end of the output so far, if it is a prefix of `line`.
    withheld_bytes: Vec<u8>,
    is_found: bool,
}

impl SuccessMarker {
    pub fn new(run_id: RunId) -> Self {
        // Output rarely ends in `<`, so bytes are rarely withheld.
        let line = format!("<sa-success:{run_id}>\n").into_bytes();
        Self { line, withheld_bytes: Vec::new(), is_found: false }
    }

    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// Removes the marker, or a trailing prefix of it, from the next chunk of `output`. Bytes after the marker
    /// are kept, because a background process such as tee may still be writing the answer.
    pub fn filter_output(&mut self, output: &mut Vec<u8>) {
        output.splice(..0, self.withheld_bytes.drain(..));
        if let Some(offset) = memchr::memmem::find(output, &self.line) {
            output.drain(offset..offset + self.line.len());
            self.is_found = true;
        } else if let Some(prefix_length) =
            (1..self.line.len()).rfind(|&length| output.ends_with(&self.line[..length]))
        {
            self.withheld_bytes = output.split_off(output.len() - prefix_length);
        }
    }

    /// Appends the withheld bytes to the last chunk of `output`.
    pub fn flush_withheld_bytes(&mut self, output: &mut Vec<u8>) {
        output.append(&mut self.withheld_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_chunks(marker: &mut SuccessMarker, input: &str, chunk_bytes: usize) -> String {
        let mut output = Vec::new();
        for chunk in input.as_bytes().chunks(chunk_bytes) {
            let mut chunk = chunk.to_vec();
            marker.filter_output(&mut chunk);
            output.append(&mut chunk);
        }
        marker.flush_withheld_bytes(&mut output);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn marker_is_removed_at_any_chunk_size() {
        let run_id = RunId::generate_random();
        let input = format!("answer <<sa-success:{run_id}>\nrest");
        for chunk_bytes in 1..=input.len() {
            let mut marker = SuccessMarker::new(run_id);
            assert_eq!(filter_chunks(&mut marker, &input, chunk_bytes), "answer <rest");
            assert!(marker.is_found());
        }
    }

    #[test]
    fn incomplete_marker_stays_in_output() {
        let mut marker = SuccessMarker::new(RunId::generate_random());
        assert_eq!(filter_chunks(&mut marker, "answer <sa-succ", 4), "answer <sa-succ");
        assert!(!marker.is_found());
    }
}
