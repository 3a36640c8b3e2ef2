//! The fields that the config adds to the body of a provider's requests.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The agent cannot work if one of these is replaced.
const RESERVED_FIELDS: [&str; 6] = ["model", "stream", "system", "messages", "input", "tools"];

/// The `extra_body` table of a provider.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct ExtraBody(Map<String, Value>);

#[derive(Debug, thiserror::Error)]
#[error("extra_body cannot set `{0}`, which sa sets in each request")]
pub struct ReservedField(&'static str);

impl ExtraBody {
    /// Returns the JSON object `body` with these fields. Tables are merged, and other values replaced.
    pub fn merge_into(&self, body: String) -> String {
        if self.0.is_empty() {
            return body;
        }
        let mut fields = serde_json::from_str(&body).expect("a request body is a JSON object");
        merge_objects(&mut fields, &self.0);
        Value::Object(fields).to_string()
    }
}

impl TryFrom<Map<String, Value>> for ExtraBody {
    type Error = ReservedField;

    fn try_from(fields: Map<String, Value>) -> Result<Self, ReservedField> {
        match RESERVED_FIELDS.into_iter().find(|&name| fields.contains_key(name)) {
            Some(name) => Err(ReservedField(name)),
            None => Ok(Self(fields)),
        }
    }
}

fn merge_objects(target: &mut Map<String, Value>, overrides: &Map<String, Value>) {
    for (key, value) in overrides {
        if let Some(Value::Object(target_object)) = target.get_mut(key)
            && let Value::Object(object) = value
        {
            merge_objects(target_object, object);
        } else {
            target.insert(key.clone(), value.clone());
        }
    }
}
