//! Queries and assertions on the events that sa-native emits.

use sa_tests::*;

/// Consecutive events, oldest first.
#[derive(Debug)]
pub struct EventList {
    events: Vec<Value>,
}

impl EventList {
    pub fn new(events: Vec<Value>) -> Self {
        Self { events }
    }

    pub fn find_all(&self, event_type: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == event_type).collect()
    }

    #[track_caller]
    pub fn find_last(&self, event_type: &str) -> &Value {
        let Some(event) = self.find_all(event_type).pop() else {
            panic!("no {event_type} event in {self:?}")
        };
        event
    }

    /// Formats each message as `role: text`.
    pub fn format_transcript(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for event in self.find_all("message_end") {
            let message = &event["message"];
            let role = message["role"].as_str().unwrap();
            lines.push(format!("{role}: {}", get_message_text(message)));
        }
        lines
    }

    /// Asserts that the last reply has `stop_reason`, and returns its error message or else its text.
    #[track_caller]
    pub fn assert_stop_reason(&self, stop_reason: &str) -> String {
        let reply = &self.find_last("message_end")["message"];
        assert_eq!(reply["stopReason"], stop_reason, "{reply}");
        match reply["errorMessage"].as_str() {
            Some(error_message) => error_message.to_owned(),
            None => get_message_text(reply),
        }
    }
}

/// Concatenates the text blocks of `message`.
pub fn get_message_text(message: &Value) -> String {
    let blocks = message["content"].as_array().unwrap();
    blocks.iter().filter_map(|block| block["text"].as_str()).collect()
}
